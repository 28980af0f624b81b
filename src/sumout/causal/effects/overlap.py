"""Overlap (positivity): whether rows of every kind could have had each treatment."""

import math
from collections.abc import Sequence

import numpy as np

from sumout.arrays import Bools, Floats
from sumout.causal.effects.empty_regions import NEGLIGIBLE_SHARE, SHARP_EDGE, empty_regions
from sumout.causal.effects.study import Study, covariates_of
from sumout.data.dataset import Dataset
from sumout.errors import Message, NotIdentifiable, Remedy
from sumout.labels import Label
from sumout.statistics.figures import CaseWeights

_LARGE_SHARE = 1 / 3
_EXPECTED_IN_A_STATE, _EXPECTED_IN_A_REGION = 8, 20
_SLIM = 0.05  # of the overall probability
_FEW, _MOST_ALONE = 5, 0.2  # cases; the share of the cases that may be almost alone in their state


def checked_cases(study: Study, names: Sequence[Label]) -> list[str]:
    """Refuse rows that are too few to compare, by treatment or by the states of a covariate, and give any cautions."""
    cases, (treatment, *covariates) = study.weights.cases, study.covariates([study.treatment, *names])
    if not study.arms and cases.sum() < _FEW:
        raise NotIdentifiable(f"A slope and its interval need at least {_FEW} rows", [study.treatment])
    for arm in study.arms:
        if (count := cases[treatment.values == arm].sum()) < 2:
            others = [Remedy(f"choose the {role} state", role) for role in ("treated", "control")]
            raise NotIdentifiable(
                Message(
                    f"There is no overlap: {'only one' if count else 'no'} row has {study.treatment!r} = "
                    f"{study.column(study.treatment).labels.values[arm]!r}, so there is nothing to compare",
                    *(others if len(study.arms) > 2 else ()),
                ),
                [study.treatment],
            )
    for name, (codes, card, positions) in zip(names, covariates, strict=True):
        if card > 2 and positions is None and study.weights.mean((np.bincount(codes, cases) < 2)[codes]) > _MOST_ALONE:
            raise NotIdentifiable(f"There is no overlap: many states of {name!r} have only one row. Merge them", [name])
    is_event = bool(study.column(study.outcome).states)
    sides = (cases[(treatment.values == arm) & (study.response == side)].sum() for arm in study.arms for side in (0, 1))
    caution = f"Under one treatment, a state of {study.outcome} has fewer than {_FEW} cases, so the interval is rough"
    return [caution] if is_event and min(sides, default=_FEW) < _FEW else []


def checked_overlap(
    data: Dataset, names: Sequence[Label], weights: CaseWeights, has: Bools, propensity: Floats, what: str
) -> tuple[str, ...]:
    """Refuse if a part of the rows, which these covariates mark out, never `has` what the answer needs.

    Where chance could just explain that, the result is a caution.
    """
    covariates, suspect = covariates_of(data, names), None
    for name, (codes, card, _) in zip(names, covariates, strict=True):
        if card:
            expected = np.bincount(codes, weights.cases, card) * weights.mean(has)
            lacking = (np.bincount(codes, has, card) == 0) & (expected >= _EXPECTED_IN_A_STATE)
            _refuse(data, [name], weights, lacking[codes], what)
    for region in empty_regions(covariates, weights.cases, has):
        marks = [names[at] for at in region.marks]
        if region.expected >= _EXPECTED_IN_A_REGION:
            _refuse(data, marks, weights, region.rows, what)
        suspect = suspect or (marks, region.rows)
    beyond = propensity < propensity[has].min()
    if beyond.any() and _is_no_accident(beyond, weights, has, propensity):
        _refuse(data, _narrowest(data, names, beyond), weights, beyond, what)
    if not suspect:
        return ()
    marks, rows = suspect
    kind = f"{weights.mean(rows):.0%} of the rows, which have {_described(data, marks, rows)}"
    return (f"Overlap is in doubt: of {kind}, none has {what}. If none could have, the answer for them is a guess",)


def slim_share(propensity: Floats, weights: CaseWeights) -> float:
    """The share of the rows whose propensity is a small fraction of the usual one."""
    return weights.mean(propensity < _SLIM * weights.mean(propensity))


def inverse_probabilities(has: Bools, propensity: Floats, weights: CaseWeights) -> Floats:
    """1 / propensity for the rows that `has` marks, and 0 for others, scaled to a mean of 1.

    Propensities have a floor that falls as the cases grow (after Gruber and others, 2022).
    """
    cases = max(weights.cases.sum(), 3)
    floor = weights.mean(has) * min(0.2, 5 / (math.sqrt(cases) * math.log(cases)))
    inverse = has / np.maximum(propensity, floor)
    return np.asarray(inverse / weights.mean(inverse))


def _is_no_accident(beyond: Bools, weights: CaseWeights, has: Bools, propensity: Floats) -> bool:
    """The lowest propensities always go without by chance. A rule shows in their number, or in a sharp edge."""
    cases = weights.cases[beyond].sum()
    if (usual := cases * weights.mean(has)) >= _EXPECTED_IN_A_REGION and weights.mean(beyond) >= _LARGE_SHARE:
        return True
    if weights.cases[beyond] @ propensity[beyond] > SHARP_EDGE * usual:  # as of small groups that had bad luck
        return False
    order = np.flatnonzero(~beyond)[np.argsort(propensity[~beyond])]
    as_many_again = np.diff(np.minimum(weights.cases[order].cumsum(), cases), prepend=0)
    expected = as_many_again @ propensity[order]
    return bool(expected >= max(_EXPECTED_IN_A_REGION, SHARP_EDGE * usual))


def _refuse(data: Dataset, names: Sequence[Label], weights: CaseWeights, rows: Bools, what: str) -> None:
    if (share := weights.mean(rows)) < NEGLIGIBLE_SHARE:
        return
    where = _described(data, names, rows)
    raise NotIdentifiable(
        Message(
            f"There is no overlap: {share:.0%} of the rows, which have {where}, are of a kind that never has "
            f"{what}. The answer for them would be a guess",
            Remedy("ask about the other rows", "given"),
        ),
        names,
    )


def _narrowest(data: Dataset, names: Sequence[Label], rows: Bools) -> list[Label]:
    """The covariate whose range among some rows leaves out most others, and up to two more that leave out many."""
    counts = {name: _region(data, name, rows)[0] for name in names}
    first, *others = sorted(names, key=counts.__getitem__)
    return [first, *(name for name in others[:2] if counts[name] < (1 - _LARGE_SHARE) * len(data))]


def _described(data: Dataset, names: Sequence[Label], rows: Bools) -> str:
    return " and ".join(f"{name!r} {_region(data, name, rows)[1]}" for name in names)


def _region(data: Dataset, name: Label, rows: Bools) -> tuple[int, str]:
    """How many rows have this covariate within the range that it has in some rows, and that range in words."""
    values, states = data.arrays[data.index(name)], data.columns[data.index(name)].states
    if states:
        own = np.unique(values[rows])
        return int(np.isin(values, own).sum()), "= " + " or ".join(repr(states[at]) for at in own[:6])
    low, high = values[rows].min(), values[rows].max()
    return int(((low <= values) & (values <= high)).sum()), f"from {low:.4g} to {high:.4g}"
