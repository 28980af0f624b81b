"""`effect`: read the rows, choose the estimator, and give each contrast its interval."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from sumout.arguments import is_finite, listed
from sumout.arrays import Bools
from sumout.causal.effects.choice import chosen_estimator
from sumout.causal.effects.completeness import CompleteRows
from sumout.causal.effects.instrumental import ConditionalTest, Instrumented
from sumout.causal.effects.overlap import checked_cases
from sumout.causal.effects.plug_in import PlugIn
from sumout.causal.effects.question import arms_of, as_number, doses_of, is_graded, matching, responses_of, subgroups
from sumout.causal.effects.report import Contrast, Effect, e_value, robustness_value
from sumout.causal.effects.study import EffectEstimator, Estimated, InstrumentMoments, Study, in_words, numbers_of
from sumout.data.dataset import Dataset
from sumout.data.matching import checked_kinds
from sumout.data.schema import Schema
from sumout.data.source import DataOptions, DataSource
from sumout.errors import (
    DataError,
    EvidenceError,
    Message,
    ModelError,
    NotIdentifiable,
    Remedy,
    TooLarge,
    listing,
    notice,
    prefixed,
)
from sumout.graph.adjustment import CausalQuery
from sumout.graph.dag import Graph
from sumout.graph.independencies import Variables, matched, statement
from sumout.labels import Label, Labels
from sumout.learning.parameters.fit import Structure, as_structure
from sumout.network.evidence import Between
from sumout.network.network import Network
from sumout.statistics.figures import CaseWeights

_MOST_CONTRASTS = 500


def effect(
    structure: Structure,
    data: object,
    treatment: Label | None = None,
    outcome: Label | None = None,
    *,
    treated: object = None,
    control: object = None,
    event: object = None,
    by: Variables = (),
    given: Mapping[Any, object] | None = None,
    adjust: Variables | None = None,
    instrument: Variables = (),
    level: float = 0.95,
    survey: bool = False,
    **options: Unpack[DataOptions],
) -> Effect:
    """Estimate the average causal effect of a treatment on an outcome, with a confidence interval.

    It adjusts for confounders if it can. Otherwise it evaluates the formula that identifies the effect, such as a front
    door, and failing that it uses an instrument. The effect of a continuous treatment is that of one unit more: an
    average of the dose-response slope, in which rows count by how much their dose varies given the covariates.

    Args:
        structure: A `Graph`, a list of (parent, child) edges, or a `Network`. A variable with no column is hidden.
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        treatment: The variable that is set. By default, the one that the graph marks.
        outcome: The one that responds, likewise.
        treated: The state to compare with the control. By default, each other state. Of a continuous treatment, a
            number, which needs one for `control` too.
        control: By default a state such as "no" or "placebo", or else the first.
        event: The state of the outcome whose probability is compared. By default the second of two, or each of more.
            Numbers are compared by their mean.
        by: Variables within whose subgroups the effect is estimated too. A continuous one is split into thirds, or at
            its cuts in `kinds`.
        given: Ask only about the rows with these states, or within these ranges (`Between`).
        adjust: The covariates, in place of the most efficient set. They are checked against the graph.
        instrument: Use these instruments, even if there is another way.
        level: The confidence level.
        survey: Take `weights` as sampling weights, as fractional ones are, and not as numbers of cases.
        **options: How to read the table, as in `fit`.

    Returns:
        An `Effect`.

    Raises:
        NotIdentifiable: The graph does not let the data tell, or some kind of row never has one of the treatments.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> age = rng.normal(size=5000)
        >>> drug = rng.normal(size=5000) < age / 2
        >>> rows = {"Age": age, "Drug": drug, "Pain": age**2 + age - 2 * drug + rng.normal(size=5000)}
        >>> found = sumout.effect(sumout.parse_graph("Drug <- Age -> Pain, Drug -> Pain"), rows, "Drug", "Pain")
        >>> round(found.estimate, 1), found.adjusted
        (-2.0, ('Age',))
    """
    if not is_finite(level) or not 0 < level < 1:
        raise ModelError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    if not isinstance(given := {} if given is None else given, Mapping):
        raise EvidenceError(f"given= maps variables to states or ranges, unlike {given!r}; by= takes names alone")
    graph, schema = as_structure(structure)
    given = {graph.names.match(name): value for name, value in given.items()}
    query = _query(graph, treatment, outcome, [*listed(by), *given])
    _require_directions(structure, query)
    (treatment,), (outcome,) = query.treatments, query.outcomes
    rows, counts, cuts = _read(graph, schema, data, query, matched(graph.names, by), options)
    are_counts = not survey and _are_counts(rows)
    rows = as_number(rows, outcome) if outcome in counts and event is None else rows

    is_dose = treatment in counts and treated is None and control is None and is_graded(rows, treatment)
    covariates = None if adjust is None else matched(graph.names, adjust)
    estimator = chosen_estimator(graph, rows, query, is_dose, covariates, matched(graph.names, instrument))
    if (is_dose and not isinstance(estimator, PlugIn)) or (treatment in counts and isinstance(estimator, Instrumented)):
        rows = as_number(rows, treatment)
    rows = rows.select(map(rows.index, [treatment, outcome, *estimator.variables]))
    if not isinstance(estimator, PlugIn) and not any(rows.n_missing[rows.index(name)] for name in given):
        rows = _some(rows.take(matching(rows, given)), given)  # a formula can need the other rows too

    complete = CompleteRows(rows, _case_weights(rows, are_counts))
    _some(complete.data.take(inside := matching(complete.data, given)), given)
    arms = arms_of(complete.data.take(inside), treatment, treated, control)
    doses = doses_of(complete.data, treatment, treated, control)
    studies = {
        own: Study(complete.data, complete.weights, treatment, outcome, arms, values, doses)
        for own, values in responses_of(complete.data, outcome, event)
    }
    return _Analysis(estimator, complete, float(level), [*complete.cautions]).effect(studies, given, cuts, inside)


def _query(graph: Graph, treatment: object, outcome: object, groups: Sequence[Label]) -> CausalQuery:
    sides = listed(treatment) or graph.treatments, listed(outcome) or graph.outcomes
    for what, names in zip(("treatment", "outcome"), sides, strict=True):
        if len(names) != 1:
            raise EvidenceError(
                f"Name one {what}, " + (f"not {listing(names)}" if names else "as the graph marks none")
            )
    return CausalQuery(*statement(graph.names, *sides, groups))


def _require_directions(structure: Structure, query: CausalQuery) -> None:
    """The treatment's parents are an adjustment set, so only the directions of its own arcs matter."""
    if isinstance(structure, Network) and structure.provenance:
        for a, b in structure.provenance.undirected:
            if query.treatments[0] in (a, b):
                raise NotIdentifiable(
                    Message(
                        f"The data could not tell the direction of {a!r} -> {b!r}, and the effect depends on it",
                        Remedy("trust the arcs as they are", "graph", python="give the network's graph in its place"),
                    ),
                    (a, b),
                )


def _read(
    graph: Graph, schema: Schema, data: object, query: CausalQuery, by: Sequence[Label], options: DataOptions
) -> tuple[Dataset, set[Label], dict[Label, Any]]:
    """The rows that count, the columns whose states are three or more whole numbers, and the cuts of each of `by`.

    A network's bins are not used, and those of `by` only form the subgroups, since bins would leave confounding behind.
    """
    asked, cuts = [name for part in query for name in part], dict.fromkeys(by)
    if unseen := [name for name in asked if name in graph.hidden]:
        raise NotIdentifiable(f"The graph marks {listing(unseen)} as not measured", unseen)
    if isinstance(said := options.get("kinds"), Mapping):
        names, kinds = Labels(said, "column", "kinds"), dict(said)
        for name in (name for name in by if name in names):
            (kind,) = checked_kinds({name: kinds[key := names.match(name)]}, graph.names).values()
            if isinstance(kind, tuple):
                cuts[name], kinds[key] = kind, "continuous"
        options["kinds"] = kinds
    measured = [name for name in graph.nodes if name not in graph.hidden]
    reading = dataclasses.replace(schema, columns=(), inferred=())
    source = DataSource(data, measured, schema=reading, optional=set(measured).difference(asked), **options)
    source.bin_evenly(source.said("binned"))
    rows = source.gathered()
    if absent := [name for name in measured if name not in rows.names.values]:
        spare = Labels(source.roles.unused, "column", "the table")
        offers = (f". Is the column {near!r} meant for {name!r}?" for name in absent if (near := spare.nearest(name)))
        notice(f"These variables have no column, and are taken as hidden: {listing(absent)}{next(offers, '')}")
    if rows.weights is not None and not len(rows := rows.take(rows.weights > 0)):
        raise DataError("Every weight is 0, so there are no cases to compare")
    typed = {source.roles.headers.values[at] for at in source.roles.kinds}
    counts = {
        column.name
        for column in rows.columns
        if column.name in source.inferred - typed and numbers_of(column) is not None and len(column.labels) > 2
    }
    return rows, counts, cuts


def _are_counts(rows: Dataset) -> bool:
    """Whether the weights are numbers of cases: whole, or the cells of a table of frequencies."""
    if rows.weights is None or np.allclose(rows.weights, rows.weights.round(), rtol=1e-9, atol=0):
        return True
    if 2 * len(rows) < math.prod(rows.cards.tolist()) or len(rows.continuous):
        return False
    if np.unique(rows.codes(), axis=1).shape[1] < len(rows):
        return False
    if rows.total_weight < len(rows):
        raise DataError("These weights are shares, and an interval needs the number of cases. Multiply them by it")
    return True


def _case_weights(rows: Dataset, are_counts: bool) -> CaseWeights:
    total = np.ones(len(rows)) if rows.weights is None else rows.weights
    return CaseWeights(total, np.ones(len(rows)) if are_counts else total)


def _some(rows: Dataset, given: Mapping[Label, object]) -> Dataset:
    if not len(rows):
        raise DataError(f"No row with all its values matches {given!r}")
    return rows


@dataclasses.dataclass
class _Analysis:
    """Runs an estimator on each subgroup, and gathers what is to be said of the results."""

    estimator: EffectEstimator
    complete: CompleteRows
    level: float
    cautions: list[str]

    def effect(
        self, studies: Mapping[Label | None, Study], given: Mapping[Label, Any], by: Mapping[Label, Any], rows: Bools
    ) -> Effect:
        study = next(iter(studies.values()))
        whole = {name: _described(study, name, value) for name, value in given.items()}
        groups = [(whole, rows)]
        for group, own in subgroups(study.data, by, rows):
            groups.append((whole | group, own))
            if len(groups) > _MOST_CONTRASTS:
                break
        if len(groups) * len(studies) * max(1, len(study.arms) - 1) > _MOST_CONTRASTS:
            raise TooLarge(
                Message(
                    f"This takes over {_MOST_CONTRASTS} contrasts. Form fewer subgroups",
                    Remedy("compare one state of the treatment", "treated"),
                    Remedy("report one state of the outcome", "event"),
                )
            )
        found = [[each for item in studies.items() for each in self._contrasts(*item, *group)] for group in groups]
        told: dict[str, Any] = dict(self.estimator.described(study))
        told["assumptions"] = (*told.get("assumptions", ()), *self._assumptions())
        for caution in (cautions := tuple(dict.fromkeys(self.cautions))):
            notice(caution)
        contrasts = tuple(each for own in found for each in own)
        told |= {"treatment": study.treatment, "outcome": study.outcome, "level": self.level}
        return Effect(**told, main=found[0][-1], cautions=cautions, contrasts=contrasts)

    def _assumptions(self) -> Iterator[str]:
        complete = self.complete
        if complete.lacking:
            lost = len(complete.all_weights.total) - len(complete.data)
            notice(f"{lost:,} rows lack a value of {listing(complete.lacking)}. Complete rows like them stand in")
            yield (
                f"Whether a row lacks {in_words(complete.lacking)} depends only on its values in the fuller columns "
                f"(missing at random). {lost:,} rows do, and the others are weighted to stand in for them."
            )
        if complete.all_weights.cases.max() > 1:
            yield "Each weight is a number of independent cases, and not a survey's sampling weight."

    def _contrasts(
        self, event: Label | None, study: Study, group: dict[Label, Label], rows: Bools
    ) -> Iterator[Contrast]:
        where = "Where " + " and ".join(f"{name} is {value}" for name, value in group.items()) + ": " if group else ""
        try:
            self.cautions += [where + each for each in checked_cases(study.take(rows), self.estimator.variables)]
            results = self.estimator.estimate(study, rows)
        except NotIdentifiable as error:
            raise NotIdentifiable(prefixed(where, error), error.variables) from None
        for found, (treated, control) in zip(results, study.compared, strict=True):
            self.cautions += [where + each for each in found.cautions]
            contrast = self._with_interval(found, event is not None)
            yield dataclasses.replace(
                contrast, treated=treated, control=control, event=event, group=group, rows=int(rows.sum())
            )

    def _with_interval(self, found: Estimated, is_probability: bool) -> Contrast:
        from scipy.special import stdtrit

        effect, weights = self.complete.augmented(found.effect), self.complete.all_weights
        value, (stderr, freedom) = effect.value, effect.spread(weights)
        # A few rows that happen to agree on an event give both a large error and a small standard error. That is
        # beyond Satterthwaite's formula, which takes the two as independent.
        freedom = max(freedom / 2, 1) if is_probability else freedom
        quantile = float(stdtrit(freedom, (1 + self.level) / 2))
        low, high, more = value - quantile * stderr, value + quantile * stderr, dict[str, Any]()
        if found.moments and stderr:
            moments = InstrumentMoments(*([*map(self.complete.augmented, side)] for side in found.moments))
            low, high, more["gap"] = ConditionalTest(moments, weights).confidence_set(value, stderr, quantile)
        if found.bias_scale is not None:
            more["robustness"] = robustness_value(value, found.bias_scale)
            more["robustness_of_interval"] = robustness_value(max(low, -high, 0), found.bias_scale)
            if is_probability and found.baseline is not None:
                more["e_value"] = e_value(found.baseline, value)
        return Contrast(
            estimate=value,
            low=low,
            high=high,
            stderr=stderr,
            baseline=found.baseline,
            overlap=found.overlap,
            strength=found.strength,
            **more,
        )


def _described(study: Study, name: Label, value: Any) -> Label:
    """A value of `given` as a label."""
    if isinstance(value, Between):
        low, high = (None if end is None else f"{end:.15g}" for end in (value.low, value.high))
        return f"{low} to {high}" if low and high else f"{low} and up" if low else f"up to {high}" if high else "any"
    return study.column(name).labels.match(value)
