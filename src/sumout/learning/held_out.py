"""Measuring how well a learned network predicts each of its variables, for it to keep with its provenance."""

import dataclasses
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from sumout.arguments import generator
from sumout.arrays import Floats, Ints, logarithm
from sumout.data.dataset import Dataset
from sumout.data.source import DataSource, Progress
from sumout.errors import DataError, ModelError, collect_notices
from sumout.inference.decisions.rules import at_random
from sumout.labels import Label
from sumout.learning.parameters.em import FitSettings, NetworkFit
from sumout.learning.parameters.families import Families
from sumout.learning.parameters.fit import checked, padded
from sumout.learning.structure.learn import learn_predictor
from sumout.learning.structure.numbers import settle_numbers
from sumout.learning.structure.plan import prepare
from sumout.learning.structure.targeting import predictions
from sumout.learning.validation import Learner, repeated
from sumout.network.network import Network
from sumout.network.provenance import HeldOut
from sumout.statistics import figures

FOLDS = 5
ENOUGH_ROWS = 2000
"""Once so many have been held out, the other folds are spared."""
MOST_ROWS, MOST_NUMERICAL_ROWS, MOST_VARIABLES = 10_000, 500, 200
"""That are judged in one fold."""
_FEWEST_ROWS = 2 * FOLDS


class _Predicted(NamedTuple):
    """For each held-out row that shows a variable. A discrete one has the hit and the log-loss, a number its error."""

    weights: Floats
    model: Floats
    """(1 or 2, rows)."""
    baseline: Floats


def with_held_out(
    net: Network, data: object, structure: Network | None = None, *, progress: Progress | None = None, **options: Any
) -> Network:
    """Measure the held-out accuracy of a network from `learn` or `fit`, and keep it in `provenance.held_out`.

    The network is made afresh without a fifth of the rows, whose variables are each predicted from the rest of their
    row. That is repeated until all rows, or 2,000, have been held out. A network that was learned for a target is
    judged on that alone, and any other on the first 200 variables that have fitted parameters.

    Args:
        net: The network that was made from all the rows.
        data: The table that it was made from.
        structure: The network that `fit` was given. Without one, `net` came from `learn`.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: Those that `learn` or `fit` was given.

    Returns:
        The same `Network`, whose provenance has a `HeldOut` for each variable.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)[["Either", "Xray"]]
        >>> net = sumout.with_held_out(sumout.learn(rows, target="Xray"), rows, target="Xray")
        >>> net.provenance.held_out["Xray"].accuracy > 0.9
        True
    """
    if not (record := net.provenance) or record.edited:
        raise ModelError("Held-out accuracy is measured for a network just as it was learned or fitted")
    names = [
        node.name
        for node in net.nodes
        if node.role == "chance" and not node.is_fixed and node.name not in record.hidden
    ]
    with collect_notices():  # they were given when the network was made
        if structure is None:
            plan, dataset = prepare(data, progress, **options)
            learner: Learner = partial(learn_predictor, settle_numbers(plan, dataset))
            names = names if plan.target is None else [plan.target]
        else:
            learner, dataset = _refitting(structure, record.hidden, data, options)
        if max(len(dataset), dataset.total_weight) < _FEWEST_ROWS:
            raise DataError(f"Held-out accuracy needs at least {_FEWEST_ROWS} rows, and there are {len(dataset)}")
        work = partial(_judge, learner, names[:MOST_VARIABLES])
        count = min(FOLDS, math.ceil(ENOUGH_ROWS * FOLDS / len(dataset)))
        results = repeated(work, count, dataset, "Cross-validating", progress)
    if not (folds := [each for each in results if not isinstance(each, DataError)]):
        raise cast(DataError, results[0])
    judged = {name: [fold[name] for fold in folds if name in fold] for name in names}
    record = dataclasses.replace(record, held_out={name: _figures(own) for name, own in judged.items() if own})
    return Network(net.all_nodes, **net.notes, provenance=record)


def _refitting(net: Network, hidden: Sequence[Label], data: object, options: dict[str, Any]) -> tuple[Learner, Dataset]:
    settings = checked(FitSettings(**{key: value for key, value in options.items() if key in FitSettings._fields}))
    reading = {key: value for key, value in options.items() if key not in (*FitSettings._fields, "hidden", "numeric")}
    shown = [name for name in net.variables if name not in hidden]
    rows = DataSource(data, shown, schema=net.schema, codes=True, **reading).held()
    return partial(_refitted, net, settings), rows


def _refitted(net: Network, settings: FitSettings, data: Dataset, training: Ints) -> tuple[Network, Dataset]:
    """As `fit` does it, so the nodes keep their kinds."""
    (data,) = padded(net.schema.columns, [data])
    fitting = NetworkFit(Families(net.nodes), data.take(training).pieces().map(lambda piece: [piece]), settings)
    nodes = fitting.solve(net.nodes if fitting.unobserved else (), restart=True).parameters.nodes
    return Network(at_random(node) if node.role == "decision" else node for node in nodes), data


def _judge(learner: Learner, names: Sequence[Label], data: Dataset, fold: int) -> dict[Label, _Predicted] | DataError:
    weights = np.ones(len(data)) if data.weights is None else data.weights
    held = _held_weights(weights, fold)
    training = np.flatnonzero(weights > held)
    try:
        net, data = learner(data if data.weights is None else data.weighted(weights - held), training)
    except DataError as error:  # the fold may hold the only values of a sparse column
        return error
    unseen = data.weighted(held).take(held > 0).thinned(MOST_ROWS if net.is_exact else MOST_NUMERICAL_ROWS)
    found = {name: _predicted(net, data.weighted(weights), unseen, data.index(name)) for name in names}
    return {name: each for name, each in found.items() if each}


def _held_weights(weights: Floats, fold: int) -> Floats:
    """What one fold holds out of each row. A row that counts several cases is divided, as those cases would be."""
    rng = generator(0)
    if weights.max() > 1 and (weights == weights.round()).all():
        return np.asarray(rng.multinomial(weights.astype(np.int64), np.full(FOLDS, 1 / FOLDS))[:, fold], np.float64)
    return np.asarray(weights * (rng.permutation(len(weights)) % FOLDS == fold))


def _predicted(net: Network, data: Dataset, unseen: Dataset, at: int) -> _Predicted | None:
    """The baseline sees all the rows. Without the fold, it would guess the very state that the fold has least of."""
    known, unseen = data.select([at]).take(~data.is_missing(at)), unseen.take(~unseen.is_missing(at))
    if not len(unseen):
        return None
    assert unseen.weights is not None
    found, truth, seen = predictions(net, unseen, at), unseen.arrays[at], known.arrays[0]
    if states := unseen.cards[at]:
        counts = np.bincount(seen, known.weights, states)
        usual = np.repeat(counts[:, None] / counts.sum(), len(unseen), axis=1)
        return _Predicted(unseen.weights, _hits_and_losses(found, truth), _hits_and_losses(usual, truth))
    if scale := unseen.columns[at].scale:
        truth, seen = scale.restore(truth), scale.restore(seen)
    errors = np.array([[found - truth], [np.average(seen, weights=known.weights) - truth]])
    answered = np.isfinite(found)  # the rest of a row can be impossible in a network with fixed nodes
    return _Predicted(unseen.weights[answered], *errors[..., answered]) if answered.any() else None


def _hits_and_losses(probabilities: Floats, truth: Ints) -> Floats:
    """A row that the network finds impossible has no probabilities, and counts as a miss."""
    given = np.nan_to_num(probabilities[truth, np.arange(len(truth))])
    return np.array([(probabilities.argmax(axis=0) == truth) & (given > 0), -logarithm(np.minimum(given, 1))])


def _figures(folds: Sequence[_Predicted]) -> HeldOut:
    weights, model, baseline = (np.concatenate(each, axis=-1) for each in zip(*folds, strict=True))
    rows = round(weights.sum()) if (weights == weights.round()).all() else len(weights)
    if len(model) == 1:
        (rmse, stderr), usual = (figures.root_mean_square(each[0], weights) for each in (model, baseline))
        return HeldOut(rows, rmse=rmse, rmse_stderr=stderr, baseline_rmse=usual.value)
    (accuracy, stderr), loss = figures.mean(model[0], weights), float(np.average(model[1], weights=weights))
    usual_accuracy, usual_loss = np.average(baseline, axis=1, weights=weights).tolist()
    return HeldOut(rows, accuracy, stderr, usual_accuracy, loss if math.isfinite(loss) else None, usual_loss)
