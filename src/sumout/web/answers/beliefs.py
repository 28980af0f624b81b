"""The API for beliefs: the marginals that the cards show."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import (
    Label,
    NotIdentifiable,
    Posterior,
    TooLarge,
    Unreliable,
    collect_notices,
)
from sumout.web import limits
from sumout.web.answers.cases import Estimable
from sumout.web.answers.costs import cost_of, sampling_cost
from sumout.web.answers.strategies import Dilemma
from sumout.web.lanes import LaneTask, answered
from sumout.web.models.routes import Model
from sumout.web.problems import problems_of

router = APIRouter()

_BINS = 72  # of a density
_SECONDS = 1.0  # after which the remaining variables go without a density


class Query(Estimable):
    variables: list[str] | None = Field(None, min_length=1, description="By default, all.")
    densities: bool = Field(False, description="Add a curve for each continuous variable.")


class Density(BaseModel):
    low: float
    high: float
    values: list[float] = Field(description="The mean density in each of equal bins from `low` to `high`.")


class Beliefs(BaseModel):
    revision: int
    marginals: dict[str, dict[str, float]] = Field(description="A probability by state, or `mean` and `sd`.")
    log_evidence: float | None = Field(description="Null if the data do not determine it after `do`.")
    densities: dict[str, Density] = {}
    stderr: dict[str, dict[str, float]] | None = Field(None, description="Of each marginal that is an estimate.")
    notices: list[str] = Field([], description="What to know of the estimates, such as a mean that may not exist.")


@router.post("/query")
async def query(document: Model, request: Request, body: Query) -> Beliefs:
    """The marginals given some findings."""
    history = document.history
    return await answered(request, lambda: beliefs(body.dilemma(history.current.net), history.number, body))


def beliefs(dilemma: Dilemma, revision: int, query: Query) -> LaneTask[Beliefs]:
    post = dilemma.posterior(query.method)
    operations = sampling_cost(post.network, query.samples) if query.samples else cost_of(post, query.variables)
    return LaneTask(operations, lambda: beliefs_of(post, revision, query))


def beliefs_of(post: Posterior, revision: int, query: Query) -> Beliefs:
    with collect_notices() as notices:
        found = post.marginals(*query.variables or ())
        densities = _densities(post, found) if query.densities and not query.samples else {}
    errors = {str(name): fields_of(each.stderr) for name, each in found.items() if each.stderr is not None}
    return Beliefs(
        revision=revision,
        marginals={str(name): fields_of(marginal) for name, marginal in found.items()},
        log_evidence=_log_evidence(post),
        densities=densities,
        stderr=errors or None,
        notices=problems_of(notices),
    )


def _log_evidence(post: Posterior) -> float | None:
    try:
        return post.log_evidence
    except NotIdentifiable:
        return None


def fields_of(found: Any) -> dict[str, float]:
    """Of a marginal, or of its standard error, which for a continuous variable is that of the mean."""
    if isinstance(found, Mapping):
        return {str(state): p for state, p in found.items()}
    return {"mean": found} if isinstance(found, float) else {"mean": found.mean, "sd": found.sd}


def _densities(post: Posterior, marginals: Mapping[Label, Any]) -> dict[str, Density]:
    """A curve for each uncertain continuous variable whose mixture is small enough."""
    if post.network.is_discrete:
        return {}
    found, sizes, deadline = {}, _components(post), time.thread_time() + _SECONDS
    for name, marginal in marginals.items():
        if sizes.get(name, math.inf) <= limits.COMBINATIONS and marginal.sd > 0 and time.thread_time() < deadline:
            with suppress(TooLarge, Unreliable):
                if curve := _curve(marginal):
                    found[str(name)] = curve
    return found


def _curve(marginal: Any) -> Density | None:
    """From the cdf, so that a peak narrower than a bin is not missed."""
    if hasattr(marginal, "components"):
        weights, means, sds = marginal.components
        seen = weights >= 1e-3 * weights.max()
        low, high = float((means - 3.5 * sds)[seen].min()), float((means + 3.5 * sds)[seen].max())
    else:  # the far end of a long tail would squeeze the rest into a few bins
        low, high = marginal.quantile([1e-3, 0.99])
    edges = np.linspace(low - (high - low) / 50, high + (high - low) / 50, _BINS + 1)
    if not (np.diff(edges) > 0).all():
        return None
    return Density(low=edges[0], high=edges[-1], values=(np.diff(marginal.cdf(edges)) / np.diff(edges)).tolist())


def _components(post: Posterior) -> dict[Label, int]:
    """A bound on the size of each mixture: the combinations of the unobserved discrete parents in its component."""
    from scipy.cluster.hierarchy import DisjointSet

    net, observed = post.network, set(post.observed)
    groups: DisjointSet[Label] = DisjointSet([node.name for node in net.nodes if not node.is_discrete])
    for parent, child in ((parent, name) for name in groups for parent in net[name].parents if parent in groups):
        groups.merge(parent, child)
    sizes: dict[Label, int] = {}
    for group in groups.subsets():
        unobserved = {parent for name in group for parent in net[name].parents} - group - observed
        sizes |= dict.fromkeys(group, math.prod(len(net[name].states) for name in unobserved))
    return sizes
