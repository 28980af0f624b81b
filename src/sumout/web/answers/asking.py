"""What the questions share: their bodies, and serving one in its lane."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, get_args

import pandas as pd
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import BaseNetwork, Network
from sumout.web import limits
from sumout.web.answers.cases import Case
from sumout.web.lanes import LaneTask, answered
from sumout.web.models.routes import Model

Top: TypeAlias = Annotated[int, Field(ge=1, le=limits.ANSWER_ROWS, description="The most rows to give.")]
_Plan: TypeAlias = Callable[[Network, Any], LaneTask[Any]]


class About(Case):
    target: str
    state: str | None = Field(None, description="By default, the target's most probable one.")
    top: Top = 10


class FrameView(BaseModel):
    rows: list[dict[str, Any]] = Field(description="With the library's columns. A number that is not finite is null.")
    total: int = Field(description="How many there were before `top` cut them short.")

    @classmethod
    def of(cls, table: pd.DataFrame, top: int) -> "FrameView":
        records = table.head(top).to_dict("records")
        rows = [{str(key): cell if key == "irrelevant" else plain(cell) for key, cell in r.items()} for r in records]
        return cls(rows=rows, total=len(table))


def served(router: APIRouter, path: str) -> Callable[[_Plan], object]:
    """Serve a function that costs a question. Its parameter `about` is the body of the request."""

    def register(plan: _Plan) -> object:
        async def answer(document: Model, request: Request, body: Any) -> Any:
            net = document.history.current.net
            return await answered(request, lambda: plan(net, body))

        answer.__annotations__["body"] = plan.__annotations__["about"]
        (view,) = get_args(plan.__annotations__["return"])
        return router.post(path, name=plan.__name__, description=plan.__doc__, response_model=view)(answer)

    return register


def unused(net: BaseNetwork, name: str) -> str:
    while name in net:
        name += "'"
    return name


def plain(value: Any) -> Any:
    """Labels as text, as everywhere in the API."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return value if isinstance(value, float | None) else str(value)
