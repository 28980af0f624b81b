"""Which estimator a graph and the kinds of its columns call for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sumout.arrays import Bools
from sumout.causal.effects.back_door import Adjustment
from sumout.causal.effects.front_door import FrontDoor
from sumout.causal.effects.instrumental import Instrumented
from sumout.causal.effects.plug_in import PlugIn
from sumout.causal.effects.study import EffectEstimator, Estimated, Linearised, Study, covariates_of
from sumout.data.dataset import Dataset
from sumout.errors import DataError, EvidenceError, Message, NotIdentifiable, listing
from sumout.graph.adjustment import BackDoor, CausalQuery
from sumout.graph.dag import Graph
from sumout.graph.identification import identify
from sumout.labels import Label
from sumout.remedies import as_kind
from sumout.statistics.smoothing import cells_of

_CASES_IN_A_CELL = 10


@dataclass(frozen=True)
class NoPath:
    variables: tuple[Label, ...]

    def described(self, study: Study) -> Mapping[str, object]:
        return {"method": f"The graph alone, which has no directed path from {study.treatment} to {study.outcome}"}

    def estimate(self, study: Study, rows: Bools) -> list[Estimated]:
        return [Estimated(Linearised(0.0, np.zeros(len(study))))] * max(1, len(study.arms) - 1)


def chosen_estimator(
    graph: Graph,
    data: Dataset,
    query: CausalQuery,
    is_dose: bool,
    adjust: Sequence[Label] | None,
    instruments: Sequence[Label],
) -> EffectEstimator:
    """What the user asks for, or else the first that applies of adjustment, a formula and instruments."""
    hidden = [name for name in graph.nodes if name not in data.names.values]
    dag, (treatment,), (outcome,) = graph.causal_dag(hidden), query.treatments, query.outcomes
    if affected := dag.listed(dag.downstream([treatment]).intersection(query.given)):
        raise EvidenceError(
            f"A subgroup must be settled before the treatment, and {treatment!r} affects {listing(affected)}"
        )
    asked = query._replace(given=tuple(dict.fromkeys([*query.given, *(adjust or ())])))
    if instruments:
        found = Instrumented.find(dag, asked, instruments)
        if not found or {*found.instruments} != {*instruments}:
            raise NotIdentifiable(
                f"By the graph and the columns, {listing(instruments)} is no instrument here", instruments
            )
        return found
    if adjust is not None:
        if not BackDoor(dag, query).adjusts(adjust):
            raise NotIdentifiable(
                f"By the graph and the columns, [{listing(adjust)}] is no adjustment set here", adjust
            )
        return Adjustment(asked.given)
    if outcome not in dag.downstream([treatment]):
        return NoPath(query.given)
    incomplete = {name for name, count in zip(data.names.values, data.n_missing, strict=True) if count}
    for avoided in (incomplete.difference(*query), ()):
        if (covariates := BackDoor(graph.causal_dag([*hidden, *avoided]), query).efficient_set()) is not None:
            return Adjustment(dag.listed({*covariates, *query.given}))
    try:
        estimand = identify(dag, query)
    except NotIdentifiable:
        if instrumented := Instrumented.find(dag, query):
            return instrumented
        raise
    door = FrontDoor.find(dag, query)
    formula = PlugIn(estimand, door.mediators if door else ())
    names = [treatment, *formula.variables]
    continuous = [name for name in names if not data.cards[data.index(name)]]
    if door and (is_dose or continuous or _has_thin_cells(data.select(map(data.index, names)))):
        return door
    if not continuous:
        return formula
    if instrumented := Instrumented.find(dag, query):
        return instrumented
    raise DataError(
        Message(
            f"The effect is identified, as {estimand}, but that is evaluated only over discrete variables, unlike "
            f"{listing(continuous)}. Bins would give an answer, with some bias",
            as_kind("binned", *continuous),
        )
    )


def _has_thin_cells(data: Dataset) -> bool:
    """Whether some combination of states has too few cases for its frequencies to be trusted."""
    data = data.take(np.asarray((data.codes() >= 0).all(axis=0)))
    counts = np.bincount(cells_of(covariates_of(data, data.names.values), len(data)), data.weights)
    return len(counts) < math.prod(data.cards.tolist()) or bool(counts.min() < _CASES_IN_A_CELL)
