"""What each finding does to a target: when it alone is left out, and as its Shapley share of the whole change."""

import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import EvidenceError, Label, Network, Posterior, Sampling
from sumout.web import limits
from sumout.web.answers.asking import About, FrameView, served
from sumout.web.answers.cases import Estimable
from sumout.web.answers.costs import marginal_cost, sampling_cost
from sumout.web.lanes import LaneTask

router = APIRouter()

_MOST_SUBSETS, _LEAST_EACH, _MOST_PERMUTED = 8192, 8, 64  # as `Posterior.shares` has them
_FEWEST_SAMPLES = 2000  # for a subset
_AS_ROWS = {True: 20, False: 5}  # how much quicker subsets of hard findings are as a table, if exact and if not


class Apportioned(About, Estimable):
    pass


class Share(BaseModel):
    findings: list[str] = Field(description="One variable, or all of many interventions.")
    share: float | None = Field(description="Null if the shares of the observations would take too long.")
    stderr: float = 0.0
    without: float | None = Field(default=None, description="With the other findings alone, where that is known.")


class SharesView(BaseModel):
    """Of a state's probability, or of a mean. `prior`, the shares and `rest` sum to `posterior`."""

    prior: float
    rows: list[Share] = Field(description="The interventions and then the observations, each from the largest down.")
    rest: float = Field(description="The shares that `top` leaves out.")
    posterior: float
    total: int = Field(description="How many rows there were before `top` cut the observations short.")


class _Value(NamedTuple):
    value: float
    stderr: float


@served(router, "/why")
def why(net: Network, about: About) -> LaneTask[FrameView]:
    """What each observation changes when it alone is left out, as `Posterior.explain` gives it."""
    post = about.posterior(net)

    def run() -> FrameView:
        return FrameView.of(post.explain(about.target, about.state, shares=False).reset_index(), about.top)

    return LaneTask(_leaving_out_cost(post, about.target), run)


@served(router, "/shares")
def shares(net: Network, about: Apportioned) -> LaneTask[SharesView]:
    """The Shapley shares of the findings. The interventions come first, as the observations are made after them."""
    post, names = about.asked(net), list(about.do)
    groups = [[name] for name in names] if len(names) <= limits.SHARED_INTERVENTIONS else [names]
    options, sharing = _affordable(post, about.target)
    is_shared = bool(about.samples) or sharing <= limits.EXTRA_OPERATIONS

    def run() -> SharesView:
        marginal: Any = post.marginal(about.target)
        state = about.state
        if state is None and net[about.target].is_discrete:
            state = str(max(marginal, key=marginal.get))

        @cache
        def value(done: frozenset[str], observed: bool = False) -> _Value:
            case = {"do": {name: about.do[name] for name in done}, "evidence": about.evidence if observed else {}}
            return _value(about.model_copy(update=case).asked(net).marginal(about.target), state)

        first = _of_interventions(net, groups, value, is_exact=post.method.is_exact)
        then = _of_observations(post, about.target, state, options if is_shared else None)
        return SharesView(
            prior=value(frozenset()).value,
            rows=first + then[: about.top],
            rest=math.fsum(row.share or 0.0 for row in then[about.top :]),
            posterior=_value(marginal, state).value,
            total=len(first) + len(then),
        )

    intervening = (2 ** len(groups) + len(groups)) * marginal_cost(post, about.target)
    leaving_out = 0 if about.samples else _leaving_out_cost(post, about.target)
    return LaneTask(intervening + leaving_out + (sharing if is_shared else 0), run)


def _of_interventions(
    net: Network, groups: Sequence[list[str]], value: Callable[..., _Value], is_exact: bool
) -> list[Share]:
    """Each group's mean contribution over all orders of making the interventions, before anything is observed."""
    orders, rows = list(itertools.permutations(groups)), []
    for group in groups:
        earlier = [frozenset(itertools.chain(*order[: order.index(group)])) for order in orders]
        steps = [(value(done), value(done.union(group))) for done in earlier]
        share = math.fsum(after.value - before.value for before, after in steps) / len(steps)
        stderr = max(math.hypot(before.stderr, after.stderr) for before, after in steps)
        row = Share(findings=[str(net[name].name) for name in group], share=share, stderr=stderr)
        if is_exact:
            with suppress(EvidenceError):  # what was observed may be impossible without the intervention
                row.without = value(frozenset(itertools.chain(*groups)).difference(group), True).value
        rows.append(row)
    return sorted(rows, key=lambda row: -abs(row.share or 0.0))


def _of_observations(post: Posterior, target: str, state: str | None, options: dict[str, Any] | None) -> list[Share]:
    without: dict[Any, float] = {}
    if not isinstance(post.method, Sampling):
        table = post.explain(target, state, shares=False)
        without = table.sort_values("change", key=abs, ascending=False, kind="stable")["without"].to_dict()
    if options is None:
        return [Share(findings=[str(name)], share=None, without=p) for name, p in without.items()]
    found = post.shares(target, state, **options).itertuples()
    return [Share(findings=[str(name)], share=x, stderr=e, without=without.get(name)) for name, x, e in found]


def _value(marginal: Any, state: str | None) -> _Value:
    if state is None:
        return _Value(marginal.mean, marginal.stderr or 0.0)
    return _Value(marginal[state], marginal.stderr[state] if marginal.stderr else 0.0)


def _affordable(post: Posterior, target: Label) -> tuple[dict[str, Any], float]:
    """The options with which `Posterior.shares` is brisk, or as near to that as it gets, and its operations."""
    net, n, each = post.network, len(post.evidence), marginal_cost(post, target)
    least = min(2**n, _LEAST_EACH * (min(n, _MOST_PERMUTED) if post.method.is_exact else n)) if n else 0
    if isinstance(post.method, Sampling):
        samples = int(limits.BRISK_OPERATIONS / sampling_cost(net, max(least, 1)))
        samples = min(max(samples, _FEWEST_SAMPLES), post.method.n)
        return {"subsets": least, "method": Sampling(samples)}, least * sampling_cost(net, samples) + 2 * each
    if len(post.observed) == n:
        each /= _AS_ROWS[post.method.is_exact]
    if post.method.is_exact and net.is_exact:  # a subset observes less, which can cost far more than all findings do
        each += net.cost((), [target, *post.evidence]).operations
    subsets = max(least, int(min(limits.BRISK_OPERATIONS / each, _MOST_SUBSETS)))
    return {"subsets": subsets}, min(subsets, 2**n) * each


def _leaving_out_cost(post: Posterior, target: Label) -> float:
    """One backward pass serves all the findings of an exact posterior, widened by the states of the one left out."""
    widest = max([1, *(len(post.network[name].states) for name in post.evidence)])
    return marginal_cost(post, target) * (2 + widest if post.method.is_exact else 1 + len(post.evidence))
