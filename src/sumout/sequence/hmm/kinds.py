"""Which kind of emission suits the training sequences, or each of their columns."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.poisson import are_counts
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.labels import Label
from sumout.sequence.hmm.baum_welch import BaumWelch
from sumout.sequence.hmm.emissions import CategoricalEstimator, GaussianEstimator
from sumout.sequence.hmm.forward_backward import backward_pass, forward_pass
from sumout.sequence.hmm.kernels import PaddedChain
from sumout.sequence.hmm.mixed import EmissionPart, Emitter, MixedEmitter, MixedEstimator, part_estimator
from sumout.sequence.readers.recipe import MOST_CODES, are_amounts, recipe_of
from sumout.sequence.records import Records, codes_in, learn_records
from sumout.sequence.series import Measurements, keyed, learn_measurements
from sumout.sequence.steps import TimeSteps, is_source
from sumout.sequence.symbols import Alphabet, learn_alphabet

EMISSION_UNITS = {"categorical": "events", "gaussian": "numbers", "diagonal": "numbers", "poisson": "numbers"}
"""Each kind of emission, with the unit in which a table is read for it."""

_GLANCE = 1000
_TRIAL_STEPS, _TRIAL_RESTARTS, _TRIAL_ITERATIONS, _TRIAL_TOLERANCE = 4000, 4, 30, 1e-3

_AS_MEASUREMENTS = Remedy("take them as measurements", "emissions", "gaussian")


class TypedSteps(NamedTuple):
    """The steps of training sequences, with the kinds of their variables."""

    domain: Alphabet | Measurements
    steps: TimeSteps
    apart: frozenset[int] = frozenset()
    """The measurements that are to be correlated with no other."""
    open: tuple[int, ...] = ()
    """The columns of whole numbers that may yet prove to be counts."""

    def estimator(self, prior: float) -> Any:
        domain, values = self.domain, self.steps.values
        if isinstance(domain, Alphabet):
            return CategoricalEstimator(domain, values, prior)
        d = len(domain.variables)
        if not isinstance(domain, Records) and len(self.apart) in (0, d):
            return GaussianEstimator(domain, values, diagonal=bool(self.apart))
        domain = _as_records(domain)
        joint = tuple(at for at in domain.numeric if at not in self.apart | domain.counts)
        return MixedEstimator(
            domain, values, [(at,) for at in range(d) if at not in joint] + [joint] * bool(joint), prior
        )

    def settled(self, k: int, prior: float, seed: int | None) -> "TypedSteps":
        """With those of the `open` columns as counts that a Poisson for each of k states describes best, by BIC.

        Only the spread within a state tells a count from a code or a rounded measurement. So a short fit takes them all
        as counts, and each kind is then judged under the states that it found.
        """
        if not (possible := [at for at in self.open if _may_be_poisson(self._numbers(at), k)]):
            return self
        counted, first = self._counting(possible), slice(_TRIAL_STEPS)
        steps = counted.steps.head(_TRIAL_STEPS)
        em = BaumWelch(steps, counted.estimator(prior or 1.0), prior or 1.0, None)
        starts = em.random_starts(min(k, len(steps.values)), _TRIAL_RESTARTS, seed)
        initial, matrix, emitter, *_ = em.best_trial(
            starts, _TRIAL_ITERATIONS, _TRIAL_TOLERANCE * len(steps.values)
        ).parameters
        chain = PaddedChain.of(initial, matrix)
        backward_pass(chain, steps, beliefs := forward_pass(chain, emitter.likelihoods, steps, keep=True).beliefs)

        def merit(kinds: TypedSteps, at: int) -> float:
            estimator = part_estimator(_as_records(kinds.domain), kinds.steps.values, (at,), 1.0)
            values = EmissionPart((at,), flat := estimator.flat(chain.k)).of(kinds.steps.values[first])
            fitted = estimator.m_step(flat, flat.statistics(values, beliefs))[0]
            logs = np.minimum(fitted.likelihoods(values).by_step(), 0)  # a density on whole numbers may pass 1
            fit = (beliefs[:, : chain.k] * logs[:, : chain.k]).sum()
            return float(fit - fitted.n_parameters * math.log(len(values)) / 2)

        return self._counting([at for at in possible if merit(counted, at) > merit(self, at)])

    def _numbers(self, at: int) -> Floats:
        column = self.steps.values[:, at]
        alphabet = _as_records(self.domain).alphabets.get(at)
        return column if alphabet is None else np.array([*alphabet.states, np.nan])[codes_in(column)]

    def _counting(self, positions: Collection[int]) -> "TypedSteps":
        if not positions:
            return self
        old, values = _as_records(self.domain), self.steps.values.copy()
        for at in positions:
            values[:, at] = self._numbers(at)
        alphabets = {at: alphabet for at, alphabet in old.alphabets.items() if at not in positions}
        domain = Records(old.names, alphabets, old.counts.union(positions), old.recipe)
        return self._replace(domain=domain, steps=self.steps._replace(values=values))


def check_kinds(kinds: object) -> None:
    for kind in kinds.values() if isinstance(kinds, Mapping) else [kinds] * (kinds is not None):
        if not isinstance(kind, str) or kind not in EMISSION_UNITS:
            raise ModelError(
                f"emissions must be one of {listing(EMISSION_UNITS)}, or map columns to those, not {kind!r}"
            )


def unit_for(kinds: Any) -> str | None:
    """The unit in which a table is read, if `emissions=` settles that."""
    return (EMISSION_UNITS[kinds] if isinstance(kinds, str) else "records") if kinds else None


def observations(sequences: list[Any], kinds: Any, gaps: object) -> TypedSteps:
    """The steps of training sequences, with the kinds that are given, and otherwise those that suit them."""
    listed = sequences if recipe_of(sequences) else [list(s) if isinstance(s, Iterator) else s for s in sequences]
    recipe = recipe_of(sequences)
    unit = unit_for(kinds) or (recipe and recipe.unit)
    if kinds == "categorical" and listed and (names := keyed(listed[0])[1]):
        kinds, unit = dict.fromkeys(names, kinds), "records"
    if unit in ("numbers", "records") if unit else any(map(_is_measured, listed)):
        if gaps != ():
            raise ModelError(
                Message(
                    "Gaps are marked among symbols, and these are measurements",
                    Remedy("read them so", "gaps", unset=True),
                )
            )
        return _of_one_kind(listed, kinds) if isinstance(kinds, str) else _by_column(listed, kinds or {})
    alphabet, steps = learn_alphabet(listed, gaps=gaps)
    numbers = sum(type(symbol) is int for symbol in alphabet.states)
    if not unit and numbers > MOST_CODES and not isinstance(listed[0], bytes):
        if gaps == () and numbers == len(alphabet) and are_amounts(np.array(alphabet.decode(steps.values), float)):
            notice(
                Message(
                    "The whole numbers are taken as measurements",
                    Remedy("take them as symbols", "emissions", "categorical"),
                )
            )
            return _of_one_kind(listed, "gaussian")
        notice(
            Message(
                f"The {numbers:,} different whole numbers are taken as symbols",
                _AS_MEASUREMENTS,
                Remedy("take them as counts", "emissions", "poisson"),
            )
        )
    return TypedSteps(alphabet, steps)


def estimator_like(emitter: Emitter, steps: TimeSteps, kind: Any, gaps: object, prior: float) -> Any:
    """The estimator for the emissions of a starting model."""
    if not steps.observed().any():
        raise DataError("The sequences hold no values, so there is nothing to fit")
    domain = emitter.domain
    own = ["categorical"] if isinstance(domain, Alphabet) else ["gaussian", "diagonal"]
    if isinstance(domain, Records):
        own = ["poisson"] * (len(domain.counts) == len(domain.variables))
    if gaps != () or (kind and kind not in own):
        raise ModelError("The starting model settles the kind of emissions and the gaps; leave those out")
    if steps.unseen:
        raise DataError("The sequences hold symbols that the starting model lacks; fit a new model to them")
    if isinstance(emitter, MixedEmitter):
        return MixedEstimator(emitter.domain, steps.values, [part.positions for part in emitter.parts], prior)
    return TypedSteps(domain, steps, frozenset(range(len(domain.variables) * (kind == "diagonal")))).estimator(prior)


def _of_one_kind(sequences: list[Any], kind: str) -> TypedSteps:
    domain, steps = learn_measurements(sequences)
    every = frozenset(range(len(domain.variables)))
    if kind == "poisson":
        return TypedSteps(counts := Records(domain.names, {}, every, domain.recipe), counts.checked(steps))
    return TypedSteps(domain, steps, every if kind == "diagonal" else frozenset())


def _by_column(sequences: list[Any], kinds: Mapping[Label, str]) -> TypedSteps:
    """Plain measurements go by the short road, which needs no reader of tables."""
    symbolic = [name for name, kind in kinds.items() if kind == "categorical"]
    found = refusal = None
    try:
        found = TypedSteps(*learn_measurements(sequences))
    except DataError as error:
        refusal = error
    if found is None or symbolic or _may_hold_codes(found):
        records = learn_records(sequences, symbolic, kinds.keys() - symbolic)
        found = TypedSteps(records, records.encode_all(sequences)) if records.alphabets else found
    if found is None:
        raise refusal  # type: ignore[misc]
    said = {_as_records(found.domain).names.index(name, ModelError): kind for name, kind in kinds.items()}
    found = found._counting([at for at, kind in said.items() if kind == "poisson"])
    _as_records(found.domain).checked(found.steps)
    free = [at for at in range(len(found.domain.variables)) if at not in said and len(found.domain.variables) > 1]
    alphabets = _as_records(found.domain).alphabets
    numbered = [at for at in free if at not in alphabets or set(map(type, alphabets[at].states)) == {int}]
    return found._replace(
        apart=frozenset(at for at, kind in said.items() if kind == "diagonal"),
        open=tuple(at for at in numbered if _are_all_counts(found._numbers(at))),
    )


def _as_records(domain: Any) -> Records:
    return domain if isinstance(domain, Records) else Records(domain.names, {}, (), domain.recipe)


def _may_hold_codes(found: TypedSteps) -> bool:
    """Whether some column starts with a few whole numbers. One that stands alone must be a flag."""
    columns = [np.unique(column[~np.isnan(column)]) for column in found.steps.values[:_GLANCE].T]
    if len(columns) == 1:
        return not found.domain.recipe and set(columns[0]) <= {0, 1}
    return any(len(values) <= MOST_CODES and not (values % 1).any() for values in columns)


def _are_all_counts(column: Floats) -> bool:
    return all(are_counts(np.nan_to_num(part)).all() for part in (column[:_GLANCE], column))


def _may_be_poisson(column: Floats, k: int) -> bool:
    """The mean square of a change is at least twice the mean count, and a state spans about five units of the root."""
    counts = column[~np.isnan(column)]
    if len(np.unique(counts[:_TRIAL_STEPS])) <= 2:
        return False
    is_noisy = np.mean(np.diff(counts) ** 2) > 1.2 * counts.mean()
    return bool(is_noisy and len(np.unique(np.sqrt(counts).round())) <= 7 * k)


def _is_measured(sequence: Any) -> bool:
    """Whether a sequence holds fractions or vectors."""
    if is_source(sequence) or isinstance(sequence, str | bytes):
        return is_source(sequence)
    if hasattr(sequence, "__array__") and ((array := np.asarray(sequence)).dtype.kind != "O" or array.ndim > 1):
        if array.ndim == 2 and array.shape[1] == 1 and array.dtype.kind != "f":
            raise DataError(
                Message("A column of whole numbers could be either; for symbols, flatten it", _AS_MEASUREMENTS)
            )
        return array.ndim > 1 or (array.dtype.kind == "f" and bool((np.floor(array) < array).any()))
    kinds = set(map(type, sequence))
    if any(issubclass(kind, list | tuple | dict | np.ndarray) for kind in kinds):
        return True
    fractional = tuple(kind for kind in kinds if issubclass(kind, float | np.floating))
    return bool(fractional) and any(isinstance(step, fractional) and np.floor(step) < step for step in sequence)
