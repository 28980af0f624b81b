"""The API for questions about a target: why, what to check next, marginal MAP, sensitivity and independence."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import (
    Discrete,
    EvidenceError,
    Graph,
    Label,
    Network,
    Posterior,
    TooLarge,
)
from sumout.web import limits
from sumout.web.cases import Case
from sumout.web.lanes import LaneTask, answered, cost_of
from sumout.web.models import Model

router = APIRouter(prefix="/api/models/{model}", tags=["questions"])


_EXPLAINED = 5  # variables in an explanation, unless they are named
_PER_ENTRY = 1e3  # operations for each row of a table of sensitivities


class About(Case):
    target: str
    state: str | None = Field(None, description="By default, the target's most probable one.")
    top: int = Field(10, ge=1, le=1000, description="The most rows to give.")


class Best(About):
    over: list[str] | None = Field(
        None, min_length=1, description="By default the target, and the causes that the findings moved most."
    )


class Pair(Case):
    a: str
    b: str


class FrameView(BaseModel):
    rows: list[dict[str, Any]] = Field(description="With the library's columns. A number that is not finite is null.")
    total: int = Field(description="How many there were before `top` cut them short.")


class Dependence(BaseModel):
    independent: bool
    path: list[str] = Field(default=[], description="A shortest open path.")
    arrows: list[str] = []
    colliders: list[str] = []


_Plan: TypeAlias = Callable[[Network, Posterior, Any], LaneTask[FrameView]]


def _route(path: str) -> Callable[[_Plan], object]:
    """Serve a function that costs a question. Its last parameter, `about`, is the body of the request."""

    def register(plan: _Plan) -> object:
        async def answer(document: Model, request: Request, body: Any) -> Any:
            net = document.history.current.net
            return await answered(request, lambda: plan(net, body.posterior(net), body))

        answer.__annotations__["body"] = plan.__annotations__["about"]
        return router.post(path, name=plan.__name__, description=plan.__doc__, response_model=FrameView)(answer)

    return register


@_route("/why")
def why(net: Network, post: Posterior, about: About) -> LaneTask[FrameView]:
    """Each finding's effect on the target, as `Posterior.explain` gives it."""
    # Leaving a finding out can make the question harder, by at most its number of states.
    widest = max([1, *(len(net[name].states) for name in post.evidence)])
    operations = cost_of(post, [about.target]) * (len(post.evidence) + widest)
    return LaneTask(
        operations, lambda: _rows(post.explain(about.target, about.state, shares=False).reset_index(), about.top)
    )


@_route("/next")
def what_next(net: Network, post: Posterior, about: About) -> LaneTask[FrameView]:
    """What each further finding would tell, as `Posterior.value_of_information` gives it."""
    known = {*post.observed, *about.fixed(net), net[about.target].name}
    candidates = [node.name for node in net.nodes if node.is_discrete and node.name not in known]

    def run() -> FrameView:
        return _rows(post.value_of_information(about.target, candidates).reset_index(), about.top)

    return LaneTask(cost_of(post) * (len(net[about.target].states) or 1), run)


@_route("/sensitivity")
def sensitivity(net: Network, post: Posterior, about: About) -> LaneTask[FrameView]:
    """The entries of the CPTs that move the target, as `Posterior.sensitivity` gives them."""

    def run() -> FrameView:
        table = post.sensitivity(about.target, about.state)
        return _rows(table[(table["derivative"] != 0) & ~table["variable"].isin(about.fixed(net))], about.top)

    passes = 2 * (len(net[about.target].states) or 1)
    return LaneTask(cost_of(post, [about.target]) * passes + _PER_ENTRY * net.n_parameters, run)


@_route("/best")
def best(net: Network, post: Posterior, about: Best) -> LaneTask[FrameView]:
    """Marginal MAP: the likeliest combinations of some variables' states, as `Posterior.most_probable` gives them."""
    over = [net[name].name for name in about.over] if about.over else _worth_explaining(net, post, about)

    def run() -> FrameView:
        found = post.most_probable(about.top, over) if over else []
        rows = [{"states": _plain(each.states), "probability": each.probability} for each in found]
        return FrameView(rows=rows, total=len(rows))

    return LaneTask(_joint_cost(post, over) * (1 + about.top), run)


@router.post("/independence")
def independence(document: Model, body: Pair) -> Dependence:
    """Whether two variables are d-separated, given the findings on the others."""
    net = document.history.current.net
    post, ends = body.posterior(net), [net[name].name for name in (body.a, body.b)]
    certain = [*post.observed, *body.fixed(net)]
    # Soft evidence acts as an observed child of its variable.
    weighed = [*(name for name in post.evidence if name not in ends), *post.network.constraints]
    soft = {_unused(net, f"likelihood of {name}"): name for name in weighed if name not in certain}
    arcs = [(parent, node.name) for node in post.network.nodes for parent in node.parents]
    graph = Graph([*arcs, *((name, child) for child, name in soft.items())], net.variables)
    path = graph.open_path(ends[0], ends[1], [name for name in (*certain, *soft) if name not in ends])
    if path is None:
        return Dependence(independent=True)
    nodes, colliders = list(map(str, path.nodes)), list(map(str, path.colliders))
    return Dependence(independent=False, path=nodes, arrows=list(path.arrows), colliders=colliders)


def _worth_explaining(net: Network, post: Posterior, about: About) -> list[Label]:
    """The target, then ancestors of it and of the findings: first causes first, and those that moved most."""
    target = net[about.target].name
    known = {*post.observed, *about.fixed(net)}
    related = {target} | net.graph.ancestors(target, *post.evidence)
    names = [node.name for node in net.nodes if node.name in related - known and node.is_discrete]
    if len(names) > _EXPLAINED and cost_of(post, names) + cost_of(net.given(), names) < limits.QUICK_OPERATIONS:
        before, after = net.given().marginals(*names), post.marginals(*names)
        moved = {name: np.abs(np.array(after[name]) - np.array(before[name])).sum() for name in names}
        names.sort(key=lambda name: (moved[name] < 0.01, bool(net[name].parents), -moved[name]))
    chosen = sorted(names, key=lambda name: name != target)[:_EXPLAINED]
    while math.prod(len(net[name].states) for name in chosen) > limits.COMBINATIONS / 100 and len(chosen) > 1:
        chosen.pop()
    return chosen


def _joint_cost(post: Posterior, over: list[Label]) -> float:
    """Keeping some variables together to the end costs what a common child of them would."""
    net = post.network
    if continuous := [name for name in over if not net[name].is_discrete]:
        raise EvidenceError(f"Explanations rank states, and {continuous[0]!r} is continuous")
    shape = [len(net[name].states) for name in over]
    if math.prod(shape) > limits.COMBINATIONS or len(over) > 30:
        raise TooLarge(f"The variables of an explanation may have {limits.COMBINATIONS:,} combinations; name fewer")
    child = Discrete.from_array(_unused(net, "child"), [0, 1], np.full((*shape, 2), 0.5), over)
    return cost_of(Network([*net.nodes, child]).given(post.evidence), [child.name])


def _unused(net: Any, name: str) -> str:
    while name in net:
        name += "'"
    return name


def _rows(table: pd.DataFrame, top: int) -> FrameView:
    records = table.head(top).to_dict("records")
    rows = [{str(key): cell if key == "irrelevant" else _plain(cell) for key, cell in row.items()} for row in records]
    return FrameView(rows=rows, total=len(table))


def _plain(value: Any) -> Any:
    """Labels as text, as everywhere in the API."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value if isinstance(value, float | None) else str(value)
