"""What the bodies of requests have in common."""

import itertools
import math
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints

from sumout.web import limits


def _rising(cuts: list[float]) -> list[float]:
    if any(low >= high for low, high in itertools.pairwise(cuts)):
        raise ValueError("Each cut must be greater than the one before it")
    return cuts


NewLabel: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Note: TypeAlias = Annotated[str, StringConstraints(max_length=100_000)]
Coordinate: TypeAlias = Annotated[float, Field(ge=-1e7, le=1e7)]
Cuts: TypeAlias = Annotated[list[FiniteFloat], Field(max_length=limits.STATES - 1), AfterValidator(_rising)]
Ends: TypeAlias = tuple[FiniteFloat | None, FiniteFloat | None]
"""The least and the greatest number of a range. None is no limit."""


class Body(BaseModel):
    """A misspelt field must be an error, or it would be a finding that is silently ignored."""

    model_config = ConfigDict(extra="forbid")


class OfNode(Body):
    node: str


def as_range(ends: Ends) -> tuple[float, float] | None:
    low, high = ends
    if low is None and high is None:
        return None
    return -math.inf if low is None else low, math.inf if high is None else high
