"""What the questions share: their bodies, their costs, and serving one in its lane."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast, get_args

import pandas as pd
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import BaseNetwork, Label, Network, Posterior, Sampling
from sumout.web.cases import Case
from sumout.web.lanes import LaneTask, answered, cost_of, sampling_cost
from sumout.web.models import Model

BRISK_OPERATIONS = 5e8
"""About a second. An answer that can be had more or less finely aims at this."""
_USUAL_DRAWS = 200_000  # what a numerical answer about one variable is worth

_Plan: TypeAlias = Callable[[Network, Any], LaneTask[Any]]


class About(Case):
    target: str
    state: str | None = Field(None, description="By default, the target's most probable one.")
    top: int = Field(10, ge=1, le=1000, description="The most rows to give.")


class Estimable(Case):
    samples: int | None = Field(None, ge=1, le=10**9, description="Answer approximately, from this many samples.")

    def asked(self, net: Network) -> Posterior:
        return self.posterior(net, Sampling(self.samples) if self.samples else None)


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


def marginal_cost(post: Posterior, *names: Label) -> float:
    """The operations for a few marginals, by the posterior's own method."""
    if post.method.is_exact:
        return cost_of(post, names)
    if isinstance(post.method, Sampling):
        return sampling_cost(post, post.method.n)
    return sampling_cost(post, _USUAL_DRAWS) * len(bearing_on(post, *names)) / len(post.network)


def bearing_on(post: Posterior, *names: Label) -> set[Label]:
    """The variables that an answer about these needs: they and those with findings, and their ancestors."""
    net = cast(Network, post.network)
    asked = [*(net[name].name for name in names), *post.evidence]
    return net.graph.ancestors(*asked).union(asked)


def unused(net: BaseNetwork, name: str) -> str:
    while name in net:
        name += "'"
    return name


def plain(value: Any) -> Any:
    """Labels as text, as everywhere in the API."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return value if isinstance(value, float | None) else str(value)
