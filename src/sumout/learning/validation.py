"""How far a learned network can be trusted: its arcs under resampling, and its answers on rows that it has not seen."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sumout.arguments import as_count, generator
from sumout.arrays import Floats, Ints
from sumout.cluster.pieces import Watcher
from sumout.data.dataset import Dataset, PartitionedDataset
from sumout.data.source import Progress
from sumout.errors import DataError, Message, ModelError, Remedy
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.learning.parameters.em import FitSettings
from sumout.learning.parameters.expectation import log_likelihoods
from sumout.learning.parameters.fit import Structure, as_amount, fit_dataset, read_for
from sumout.learning.structure.discovery import discover
from sumout.learning.structure.learn import learn_predictor
from sumout.learning.structure.numbers import settle_numbers, with_bins
from sumout.learning.structure.plan import Edges, SearchPlan, check_options, prepare
from sumout.learning.structure.scores import row_unit
from sumout.learning.structure.targeting import log_predictions, predictions
from sumout.memory import budget, require
from sumout.network.network import Network
from sumout.statistics import figures
from sumout.threads import spread
from sumout.time_limit import Workload

if TYPE_CHECKING:
    import pandas as pd

_Result = TypeVar("_Result")
Learner = Callable[[Dataset, Ints], tuple[Network, Dataset]]
"""From all rows and those to learn from, to a network and all rows with its bins."""


@dataclass(frozen=True)
class CrossValidation:
    """The result of `cross_validate`: means over all rows, each judged by a network that was made without it.

    Attributes:
        log_likelihood: Of a row, in nats, with its missing values summed out.
        stderr: The standard error of `log_likelihood`.
        log_loss: Minus the log-probability, or log-density, of the target given the rest of its row.
        accuracy: The share of rows whose discrete target is its most probable state.
        folds: `log_likelihood` for each fold.
        auc: The area under the ROC curve. With more than two states, the mean of each one's against the rest.
        calibration_error: The mean gap between `predicted` and `observed` in `calibration`. Chance alone leaves some.
        calibration: For each tenth of the rows, in order of probability: `rows`, the mean probability that was
            `predicted`, and the share that was `observed`. It is of the second of two states, or else of the most
            probable one.
        rmse: The root mean squared error of a continuous target's posterior mean.
        log_loss_stderr: The standard error of `log_loss`.
        accuracy_stderr: That of `accuracy`.
        auc_stderr: That of `auc`.
        calibration_error_stderr: That of `calibration_error`.
        rmse_stderr: That of `rmse`.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> len(sumout.cross_validate(rows, [("Smoker", "Cancer")], folds=3).folds)
        3
    """

    log_likelihood: float
    stderr: float
    log_loss: float | None = None
    accuracy: float | None = None
    folds: tuple[float, ...] = field(default=(), repr=False)
    auc: float | None = None
    calibration_error: float | None = None
    calibration: tuple[dict[str, float], ...] = field(default=(), repr=False, hash=False)
    rmse: float | None = None
    log_loss_stderr: float | None = field(default=None, repr=False)
    accuracy_stderr: float | None = field(default=None, repr=False)
    auc_stderr: float | None = field(default=None, repr=False)
    calibration_error_stderr: float | None = field(default=None, repr=False)
    rmse_stderr: float | None = field(default=None, repr=False)


class _Judged(NamedTuple):
    """The rows of a fold that have weight. The last four fields are of those that show the target."""

    weights: Floats
    log_likelihoods: Floats
    target_weights: Floats = np.zeros(0)
    log_losses: Floats = np.zeros(0)
    truth: NDArray[Any] = np.zeros(0)
    predictions: Floats = np.zeros((0, 0))
    """(states, rows), or the posterior means (rows,)."""


def edge_strengths(
    data: object, replicates: int = 100, *, progress: Progress | None = None, **options: Any
) -> "pd.DataFrame":
    """Find how often each pair of variables is linked in graphs that are learned from bootstrap samples.

    Args:
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        replicates: The number of bootstrap samples.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: Those of `learn`.

    Returns:
        A pandas frame with a row for each pair that ever was linked, from the strongest down. `strength` is the share
        of graphs with the link. `direction` is the share of those in which it runs from `parent` to `child`, where a
        link that the data could not direct counts half.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> sumout.edge_strengths(rows[["Smoker", "Bronchitis"]], replicates=3)
               parent   child  strength  direction
        0  Bronchitis  Smoker       1.0        0.5
    """
    import pandas as pd

    replicates = as_count(replicates, "replicates", 1)
    plan, dataset = prepare(data, progress, **options)
    dataset = with_bins(plan := settle_numbers(plan, dataset), dataset)
    votes = Counter(itertools.chain(*repeated(partial(_replicate, plan), replicates, dataset, "Resampling", progress)))
    rows = [
        (a, b, (n + votes[b, a]) / (2 * replicates), n / (n + votes[b, a]))
        for (a, b), n in votes.items()
        if (n, str(b)) > (votes[b, a], str(a))
    ]
    rows.sort(key=lambda row: (-row[2], -row[3], str(row[0]), str(row[1])))
    return pd.DataFrame(rows, columns=["parent", "child", "strength", "direction"])


def cross_validate(
    data: object,
    structure: Structure | None = None,
    *,
    folds: int = 10,
    target: Label | None = None,
    prior: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> CrossValidation:
    """Judge `learn`, or `fit` with a given structure, by k-fold cross-validation.

    Args:
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        structure: A `Graph`, a list of (parent, child) edges, or a `Network`, whose states, cuts and `schema` are then
            used. By default the graph is learned afresh in each fold.
        folds: The number of folds.
        target: A column whose predictions are judged too.
        prior: As in `learn` or `fit`.
        seed: Fixes the folds and the searches.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: Those of `learn`, or with a structure those of `fit` for reading the table.

    Returns:
        A `CrossValidation`.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> sumout.cross_validate(rows, [("Either", "Xray")], target="Xray", folds=3).accuracy > 0.9
        True
    """
    folds, seed = as_count(folds, "folds", 2), as_count(seed, "seed")
    if isinstance(data, Graph | Network):
        raise ModelError("cross_validate takes the data first, and then the structure, if there is one")
    learner: Learner
    if structure is None:
        plan, dataset = prepare(data, progress, target=target, prior=prior, seed=seed, **options)
        learner = partial(learn_predictor, settle_numbers(plan, dataset))
    else:
        check_options(options, (), "cross_validate with a given structure")
        graph, dataset = read_for(structure, data, options)
        target = None if target is None else graph.names.match(target, ModelError)
        learner = partial(_fitted, graph, FitSettings() if prior is None else FitSettings(as_amount(prior, "prior")))
    if len(dataset) < (least := max(folds, 4)):
        raise DataError(f"{folds:,} folds need at least {least:,} rows, and there are {len(dataset):,}")
    position = None if target is None else dataset.index(target)
    results = repeated(partial(_judge, learner, seed, folds, position), folds, dataset, "Cross-validating", progress)
    weights, logs = (np.concatenate(each) for each in list(zip(*results, strict=True))[:2])
    if not len(logs) or np.isinf(logs).any():
        raise DataError(
            Message(
                "With no prior some held-out rows are impossible, so there is no finite mean",
                Remedy("use the usual prior", "prior", unset=True),
            )
        )
    by_fold = (figures.mean(each.log_likelihoods, each.weights).value if len(each.weights) else 0.0 for each in results)
    shown = [each for each in results if len(each.truth)]
    of_target = _target_figures(shown) if shown else {}
    return CrossValidation(*figures.mean(logs, weights), folds=tuple(by_fold), **of_target)


def _target_figures(folds: Sequence[_Judged]) -> dict[str, Any]:
    """The fields of `CrossValidation` that speak of the target."""
    weights, losses, truth = (np.concatenate(each) for each in list(zip(*folds, strict=True))[2:5])
    found: dict[str, figures.FigureOfMerit | None] = {"log_loss": figures.mean(losses, weights)}
    fields: dict[str, Any] = {}
    if folds[0].predictions.ndim == 1:
        found["rmse"] = figures.root_mean_square(np.concatenate([f.predictions for f in folds]) - truth, weights)
    else:
        states = max(len(fold.predictions) for fold in folds)  # a target in bins may have fewer in some fold
        p = np.hstack([np.pad(fold.predictions, [(0, states - len(fold.predictions)), (0, 0)]) for fold in folds])
        hit = p.argmax(axis=0) == truth
        found["accuracy"], found["auc"] = figures.mean(hit.astype(np.float64), weights), figures.auc(p, truth, weights)
        event = (p[1], truth == 1) if states == 2 else (p.max(axis=0), hit)
        found["calibration_error"], bins = figures.calibration(*event, weights)
        fields["calibration"] = tuple(dict(zip(bins._fields, row, strict=True)) for row in np.array(bins).T.tolist())
    for name, figure in found.items():
        fields[name], fields[f"{name}_stderr"] = figure or (None, None)
    return fields


def repeated(
    work: Callable[[Dataset, int], _Result], n: int, data: Dataset, stage: str, progress: Progress | None
) -> list[_Result]:
    """`work` on the rows for 0 to n - 1. The calls are independent, and each takes a copy of the rows."""
    meter, done = partial(Watcher(progress), stage), itertools.count(1)
    if isinstance(data, PartitionedDataset):
        return data.each(work, range(n), meter)
    needed = 3 * sum(array.nbytes + 1 for array in data.arrays) + 16 * len(data)
    require(needed, f"{stage} {len(data):,} rows", "Use fewer rows or columns.")

    def reported(i: int) -> _Result:
        with Workload(n, "fits").part():  # each on its own, so that a refusal does not depend on the threads
            result = work(data, i)
        meter(next(done), n)
        return result

    return spread(reported, range(n), most=max(1, budget() // needed))


def _replicate(plan: SearchPlan, data: Dataset, index: int) -> Edges:
    """Two votes for each link of one bootstrap sample's graph: one for each direction, if that is open."""
    rng = np.random.default_rng([plan.seed, index])
    if data.weights is None:
        sample = data.take(rng.integers(len(data), size=len(data)))
    else:  # a weight is a number of cases, each of which is drawn on its own
        cases = min(round(data.total_weight * row_unit(data)), 1 << 62)
        sample = data.weighted(rng.multinomial(cases, data.weights / data.total_weight).astype(np.float64))
    # Resampling adds chance to that of the rows themselves, worth half a nat a parameter (Steck and Jaakkola, 2003).
    rule = plan.rule._replace(dispersion=plan.rule.dispersion + 0.5)
    found = discover(dataclasses.replace(plan, rule=rule, seed=int(rng.integers(1 << 32))), sample)
    undirected = set(found.undirected)
    return (*found.graph.edges, *((b, a) if (a, b) in undirected else (a, b) for a, b in found.graph.edges))


def _fitted(graph: Graph, settings: FitSettings, data: Dataset, training: Ints) -> tuple[Network, Dataset]:
    return fit_dataset(graph, data.take(training), settings), data


def _judge(learner: Learner, seed: int, folds: int, target: int | None, data: Dataset, fold: int) -> _Judged:
    rows = generator(seed).permutation(len(data))
    if target is not None:  # each fold gets its share of each state
        rows = rows[np.argsort(data.arrays[target][rows], kind="stable")]
    net, data = learner(data, np.sort(np.delete(rows, np.s_[fold::folds])))
    weights, rows = np.ones(len(data)) if data.weights is None else data.weights, rows[fold::folds]
    rows = rows[weights[rows] > 0]
    logs = log_likelihoods(net, data.take(rows))
    if target is None or np.isinf(logs).any() or not (shown := ~data.is_missing(target)[rows]).any():
        return _Judged(weights[rows], logs)
    held = data.take(rows[shown])
    scale, truth = held.columns[target].scale, held.arrays[target]
    losses, predicted = -log_predictions(net, held, target, logs[shown]), predictions(net, held, target)
    truth = scale.restore(truth) if scale else truth
    return _Judged(weights[rows], logs, weights[rows[shown]], losses, truth, predicted)
