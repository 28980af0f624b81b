"""The most probable explanations of the findings: marginal MAP."""

import math

import numpy as np
from fastapi import APIRouter
from pydantic import Field

from sumout import Discrete, EvidenceError, Label, Network, Posterior, TooLarge
from sumout.web import limits
from sumout.web.answers.asking import About, FrameView, plain, served, unused
from sumout.web.answers.costs import cost_of, marginal_cost
from sumout.web.lanes import LaneTask

router = APIRouter()

_EXPLAINED = 5  # variables in an explanation, unless they are named


class Best(About):
    over: list[str] | None = Field(
        None, min_length=1, description="By default the target, and the causes that the findings moved most."
    )


@served(router, "/best")
def best(net: Network, about: Best) -> LaneTask[FrameView]:
    """Marginal MAP: the likeliest combinations of some variables' states, as `Posterior.most_probable` gives them."""
    post = about.posterior(net)
    over = [net[name].name for name in about.over] if about.over else _worth_explaining(net, post, about)

    def run() -> FrameView:
        found = post.most_probable(about.top, over) if over else []
        rows = [{"states": plain(each.states), "probability": each.probability} for each in found]
        return FrameView(rows=rows, total=len(rows))

    return LaneTask(_joint_cost(post, over) * (1 + about.top), run)


def _worth_explaining(net: Network, post: Posterior, about: About) -> list[Label]:
    """The target, then ancestors of it and of the findings: first causes first, and those that moved most."""
    target, prior = net[about.target].name, post.network.given()
    known = {*post.observed, *about.fixed(net), *(node.name for node in net.decisions)}
    related = {target} | net.graph.ancestors(target, *post.evidence)
    names = [node.name for node in net.nodes if node.is_discrete and node.name in related and node.name not in known]
    if len(names) > _EXPLAINED and cost_of(post, names) + cost_of(prior, names) < limits.QUICK_OPERATIONS:
        before, after = prior.marginals(*names), post.marginals(*names)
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
    child = Discrete.from_array(unused(net, "child"), [0, 1], np.full((*shape, 2), 0.5), over)
    return marginal_cost(Network([*net.nodes, child]).given(post.evidence), child.name)
