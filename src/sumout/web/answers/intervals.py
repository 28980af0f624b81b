"""Credible intervals of a learned model's beliefs: the doubt that comes from having few rows."""

from typing import Literal, cast

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import Label, ModelError, Network, Posterior
from sumout.web import limits
from sumout.web.answers.accuracy import is_outdated
from sumout.web.answers.asking import served
from sumout.web.answers.cases import Estimable, Stated
from sumout.web.answers.costs import bearing_on, marginal_cost
from sumout.web.lanes import LaneTask

router = APIRouter()

_FEWEST_DRAWS, _MOST_DRAWS = 199, 1000  # of the parameters, for an interval
_PER_DRAW, _PER_REGRESSION_DRAW, _PER_PARAMETER = 1e5, 1e6, 100  # operations to make one network of the draws

Bounds = dict[str, tuple[float, float]]
Lack = Literal["counts", "edited", "hidden", "slow"]


class Doubted(Estimable):
    target: str
    minus: Stated | None = Field(None, description="Other findings. The interval is of the difference from theirs.")


class IntervalView(BaseModel):
    bounds: Bounds | None = Field(description="The 95% interval of each state's probability, or of the `mean`.")
    lack: Lack | None = Field(description="Why there is none.")
    rows: int = Field(description="That the model was learned from.")


@served(router, "/interval")
def interval(net: Network, about: Doubted) -> LaneTask[IntervalView]:
    """How sure a learned model is of a belief, as `Posterior.interval` gives it."""
    post, rows = about.asked(net), net.provenance.rows if net.provenance else 0
    other = about.model_copy(update=dict(about.minus)).asked(net) if about.minus else None
    draws, operations = affordable_draws(post, about.target, 2 if about.minus else 1)
    lack = lack_of(net, post, about.target, operations) or (other and lack_of(net, other, about.target, operations))

    def run() -> IntervalView:
        found = None if lack else bounds_of(post, about.target, draws, other)
        return IntervalView(bounds=found, lack=None if found else lack or "counts", rows=rows)

    return LaneTask(0 if lack else operations, run)


def affordable_draws(post: Posterior, target: Label, intervals: int = 1) -> tuple[int, float]:
    """The draws for each of so many like intervals, and the operations of all."""
    net = cast(Network, post.network)
    is_plain = net.is_discrete and not (net.provenance and net.provenance.classifies is not None)
    drawing = (_PER_DRAW if is_plain else _PER_REGRESSION_DRAW) + _PER_PARAMETER * net.n_parameters
    each = intervals * (marginal_cost(post, target) + drawing)
    draws = int(min(max(limits.BRISK_OPERATIONS / each, _FEWEST_DRAWS), _MOST_DRAWS))
    return draws, draws * each


def lack_of(net: Network, post: Posterior, target: Label, operations: float) -> Lack | None:
    """Why there can be no interval, where that is known beforehand."""
    if not (record := net.provenance) or not record.rows:
        return "counts"
    if is_outdated(net):
        return "edited"
    if not bearing_on(post, target).isdisjoint(record.hidden):
        return "hidden"
    return "slow" if operations > limits.EXTRA_OPERATIONS else None


def bounds_of(post: Posterior, target: Label, draws: int, minus: Posterior | None = None) -> Bounds | None:
    try:
        found = post.interval(target, draws=draws, minus=minus)
    except ModelError:  # some node keeps no statistics
        return None
    return {str(state): ends for state, ends in found.items()} if isinstance(found, dict) else {"mean": found}
