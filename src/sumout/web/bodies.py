"""What the bodies of requests have in common."""

from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

NewLabel: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Note: TypeAlias = Annotated[str, StringConstraints(max_length=100_000)]
Coordinate: TypeAlias = Annotated[float, Field(ge=-1e7, le=1e7)]


class Body(BaseModel):
    """A misspelt field must be an error, or it would be a finding that is silently ignored."""

    model_config = ConfigDict(extra="forbid")
