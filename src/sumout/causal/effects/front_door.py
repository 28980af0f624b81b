"""The front door by regression, for continuous variables and for tables with thin cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sumout.arrays import Bools, Floats
from sumout.causal.effects.back_door import partial_slope, propensities, residuals, variation_left
from sumout.causal.effects.overlap import inverse_probabilities
from sumout.causal.effects.study import Estimated, Linearised, Study, in_words, widened
from sumout.errors import DataError, Message, listing
from sumout.graph.adjustment import CausalQuery, front_door_sets
from sumout.graph.admg import CausalDag
from sumout.labels import Label
from sumout.remedies import as_kind
from sumout.statistics.smoothing import Covariate, smooth

_CLEARLY = 3.0  # standard errors


def unconfounded_steps(study: Study, mediators: Sequence[Label]) -> str:
    """What a front door has in place of a robustness value."""
    return (
        f"Nothing unmeasured confounds {in_words(mediators)} with {study.treatment} or with {study.outcome}. A "
        f"confounder of {study.treatment} and {study.outcome} alone cannot explain the effect away, however strong."
    )


@dataclass(frozen=True)
class FrontDoor:
    mediators: tuple[Label, ...]
    covariates: tuple[Label, ...]

    @classmethod
    def find(cls, dag: CausalDag, query: CausalQuery) -> "FrontDoor | None":
        """Mediators that meet the criterion given the subgroups alone, or else given all measured earlier causes."""
        treatments, outcomes, given = query
        causes, affected = dag.ancestral(outcomes) - dag.hidden, dag.downstream(treatments)
        first_steps = {name for name in causes if treatments[0] in dag.projection.parents[name]}
        for covariates in (given, dag.listed((causes - affected).union(given))):
            for mediators in (next(front_door_sets(dag, query), ()), dag.listed(first_steps)):
                if (
                    mediators
                    and outcomes[0] not in {*mediators, *dag.cut(into=mediators).downstream(treatments)}
                    and affected.issuperset(mediators)
                    and dag.cut(out_of=treatments).separated(treatments, mediators, covariates)
                    and dag.cut(out_of=mediators).separated(mediators, outcomes, treatments + covariates)
                ):
                    return cls(mediators, covariates)
        return None

    @property
    def variables(self) -> tuple[Label, ...]:
        return self.mediators + self.covariates

    def described(self, study: Study) -> Mapping[str, object]:
        mediators = in_words(self.mediators)
        given = f", adjusted for {in_words(self.covariates)}" if self.covariates else ""
        how = "by its efficient influence function" if study.arms else "as the product of the slopes of its two steps"
        linear = f"Each unit of {mediators} has the same effect on {study.outcome} in every row."
        method = f"The front door through {mediators}{given}, {how}"
        assumptions = unconfounded_steps(study, self.mediators), *(() if study.arms else [linear])
        return {"method": method, "adjusted": self.covariates, "assumptions": assumptions}

    def estimate(self, study: Study, rows: Bools) -> list[Estimated]:
        if study.doses:
            raise DataError(
                Message(
                    f"A front door gives the effect of one unit more of {study.treatment!r}, or compares ranges of it",
                    as_kind("binned", study.treatment),
                )
            )
        own = study.take(rows)
        found = self._contrasts(own) if study.arms else [self._product_of_slopes(own)]
        return [replace(each, effect=widened(each.effect, rows)) for each in found]

    def _contrasts(self, study: Study) -> list[Estimated]:
        """After Fulcher and others (2020). Bayes' rule gives the ratio of the mediators' densities."""
        weights, before = study.weights, study.covariates([study.treatment, *self.covariates])
        codes = before[0].values
        (prior, _), (posterior, doubts) = propensities(study, self.covariates), propensities(study, self.variables)
        outcome = smooth(study.response, [*before, *study.covariates(self.mediators)], weights, focus=True)
        predicted = {state: outcome.at(state) for state in prior}
        averaged = {state: smooth(values, before, weights, focus=True) for state, values in predicted.items()}
        means = []
        for arm in study.arms:
            scores, shift = np.zeros(len(study)), posterior[arm] / np.maximum(prior[arm], 1e-6)
            inverse = inverse_probabilities(codes == arm, prior[arm], weights)
            for state, has in ((state, codes == state) for state in prior):
                ratio = shift * prior[state] * inverse_probabilities(has, posterior[state], weights)
                ratio *= weights.mean(has) / weights.mean(ratio)
                expected = averaged[state].at(arm)
                scores += ratio * (study.response - outcome.held_out) + has * expected
                scores += inverse * prior[state] * (predicted[state] - expected)
            means.append(Linearised.mean(scores, weights))
        return [Estimated(mean.minus(means[0]), baseline=means[0].value, cautions=doubts) for mean in means[1:]]

    def _product_of_slopes(self, study: Study) -> Estimated:
        weights, covariates = study.weights, study.covariates(self.covariates)
        before = [Covariate(study.dose), *covariates]
        steps = [values for name in self.mediators for values in study.indicators(name)]
        value, influence, carried = 0.0, np.zeros(len(study)), np.zeros(len(study))
        for values in steps:
            first, free, _ = partial_slope(study.dose, values, covariates, weights)
            variation_left(study.dose, free, weights, repr(study.treatment), self.covariates)
            others = [*before, *(Covariate(other) for other in steps if other is not values)]
            second, free, _ = partial_slope(values, study.response, others, weights)
            variation_left(values, free, weights, listing(self.mediators), [study.treatment, *self.covariates])
            value += first.value * second.value
            influence += first.value * second.influence + second.value * first.influence
            carried += second.value * values
        self._require_linear(study, residuals(study.response - carried, before, weights))
        return Estimated(Linearised(value, influence))

    def _require_linear(self, study: Study, rest: Floats) -> None:
        flexible = residuals(study.response, study.covariates([study.treatment, *self.variables]), study.weights)
        gain = Linearised.mean(rest**2 - flexible**2, study.weights)
        if gain.value > _CLEARLY * gain.spread(study.weights)[0]:
            raise DataError(
                Message(
                    f"With the continuous treatment {study.treatment!r}, the front door needs {study.outcome!r} to be "
                    f"linear in {listing(self.mediators)}, and it is not",
                    as_kind("binned", study.treatment),
                )
            )
