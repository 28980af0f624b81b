"""The verbs that the classifiers of tables and of texts share. Every answer derives from one sum of logarithms."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import IO, TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from sumout.arguments import as_count, listed
from sumout.arrays import Floats, log_softmax
from sumout.classify.estimator import Estimator
from sumout.classify.evaluation import Evaluation, calibration, evaluation, held_evidence
from sumout.classify.examples import Examples
from sumout.classify.fitted import ClassStatistics, EvidenceScorer, Fitted, widened
from sumout.cluster.pieces import Watcher
from sumout.data.dataset import row_weight
from sumout.data.inputs import open_data, reading_of, row_spans
from sumout.data.schema import Case, Schema
from sumout.data.source import Progress
from sumout.errors import DataError, Message, ModelError, Remedy, listing
from sumout.files import PathLike
from sumout.labels import Label, Labels
from sumout.memory import require
from sumout.network.network import Network
from sumout.network.provenance import Provenance
from sumout.tables.table import Table
from sumout.threads import spread

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 1 << 16
_CALIBRATION_FOLDS = 5
_CALIBRATION_CELLS = 1 << 21


class Classifier(Estimator, ABC):
    """What `NaiveBayes` and `TextClassifier` share: a prior, plus a share of evidence from each feature.

    Both follow scikit-learn's conventions, so fitting changes the classifier, and what was learned has a name that
    ends in an underscore.

    Example:
        >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
        >>> isinstance(model, sumout.Classifier), model.class_count_.tolist()
        (True, [2.0, 1.0])
    """

    smoothing: float
    select: int | None
    calibrated: bool
    priors: Mapping[Any, float] | str | None
    case: Case | None
    missing: str | Iterable[str] | None

    _COUNTED_UNDER: ClassVar[tuple[str, ...]]
    """The settings that cannot change between calls of `partial_fit`."""

    fitted_: Fitted
    classes_: NDArray[Any]
    """The classes, in the order of the columns of `predict_proba`."""
    class_count_: Floats
    """The number of training rows in each class, or the sum of their weights."""
    class_prior_: Floats
    """The prior probability of each class."""
    schema_: Schema
    """The `Schema` by which later tables are read."""

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: Progress | None = None, **options: Any
    ) -> Self:
        """Learn from these rows alone.

        Args:
            X: The rows: a path, a frame, an array, or mappings from names to values. `TextClassifier` also takes
                a list of texts.
            y: The name of the column of classes, or a class for each row.
            sample_weight: The name of a column, or a number for each row. A row of weight 2 counts as two rows.
                Weights that average less than 1 are shares, and their mean counts as one row.
            progress: Told a stage, how much of it is done, and how much is expected.
            **options: Those of `read_table`.

        Returns:
            This classifier.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.classes_.tolist()
            ['cold', 'flu']
        """
        examples = self._examples(X, y, sample_weight, None, (), progress, options)
        fitted = self._trained(examples, None)
        fitted.scorer.report(final=True)
        return self.adopt(fitted)

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> Self:
        """Add these rows to the earlier ones. New classes and values may come at any time.

        Args:
            X: The rows, in any form that `fit` takes.
            y: As in `fit`. By default it is the column that held the earlier rows' classes.
            classes: Classes to know of before any row shows them.
            sample_weight: As in `fit`. By default it is the column that weighed the training rows, if any did.
            progress: Told a stage, how much of it is done, and how much is expected.
            **options: Those of `read_table`.

        Returns:
            This classifier.

        Raises:
            ModelError: It is calibrated and has rows already, since calibration needs them all.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.partial_fit({"Cough": ["none"]}, ["well"]).classes_.tolist()
            ['cold', 'flu', 'well']
        """
        earlier: Fitted | None = getattr(self, "fitted_", None)
        for name in self._COUNTED_UNDER:
            if earlier and plain(getattr(self, name)) != earlier.settings[name]:
                raise ModelError(f"The earlier rows were counted with {name}={earlier.settings[name]!r}; use fit")
        if earlier and self.calibrated and (not earlier.calibration or earlier.calibration.final):
            raise ModelError(
                Message(
                    "A calibrated classifier needs all its rows at once, and the earlier ones are not kept. Refit it "
                    "with them all",
                    Remedy("go on without calibration", "calibrated", False),
                )
            )
        examples = self._examples(X, y, sample_weight, earlier, listed(classes), progress, options)
        fitted = self._trained(examples, earlier)
        if not earlier or fitted.scorer.left_out != earlier.scorer.left_out:
            fitted.scorer.report(final=False)
        return self.adopt(fitted)

    def predict(self, X: Any, **options: Any) -> NDArray[Any]:
        """Find the most probable class of each row.

        Args:
            X: The rows, in any form that `fit` takes.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            A class for each row. On a cluster it is a lazy Dask series.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.predict({"Cough": "dry"}).tolist()
            ['cold']
        """
        classes = self._fitted().class_array()
        return self._gathered(X, options, lambda logs: classes[logs.argmax(axis=0)], 1)

    def predict_proba(self, X: Any, **options: Any) -> Floats:
        """Find the posterior probability of each class in each row.

        Args:
            X: The rows, in any form that `fit` takes.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            An array (rows, classes), in the order of `classes_`. On a cluster it is a lazy Dask frame.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.predict_proba({"Cough": "wet"}).round(2).tolist()
            [[0.43, 0.57]]
        """
        return self._gathered(X, options, _probabilities, len(self._fitted().classes))

    def predict_log_proba(self, X: Any, **options: Any) -> Floats:
        """Find the natural logarithms of `predict_proba`, which stay exact where the probabilities round to 0.

        Args:
            X: The rows, in any form that `fit` takes.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            An array (rows, classes).

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.predict_log_proba({"Cough": "wet"}).round(2).tolist()
            [[-0.85, -0.56]]
        """
        return self._gathered(X, options, log_softmax, len(self._fitted().classes))

    def write_predictions(
        self, X: Any, destination: PathLike | IO[bytes], *, progress: Progress | None = None, **options: Any
    ) -> None:
        """Write the table with each row's most probable class and its probabilities, a chunk at a time.

        Args:
            X: The rows, in any form that `fit` takes.
            destination: A path, or a binary stream for CSV.
            progress: Told a stage, how much of it is done, and how much is expected.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.write_predictions({"Cough": ["dry"]}, "answers.csv")
            >>> sumout.read_table("answers.csv").shape
            (1, 4)
        """
        from sumout.distributions.predictions import Target, write_predictions

        fitted, (table, ignore) = self._fitted(), self._opened(X, options)

        def answer(piece: Table) -> Iterator[tuple[list[Any], Floats]]:
            for scored in fitted.scores(piece, ignore, range(len(piece.names))):
                yield scored.carried, _probabilities(scored.logs)

        target = Target(fitted.class_node().name, fitted.classes.values)
        write_predictions(table, [target], answer, destination, partial(Watcher(progress), "Predicting"))

    def explain(
        self,
        X: Any,
        label: Label | None = None,
        against: Label | None = None,
        *,
        rows: int | Iterable[int] | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Split the log-odds of one class against another into the prior's and each feature's share.

        Args:
            X: The rows, in any form that `fit` takes.
            label: The class to explain. By default it is each row's most probable.
            against: The class to compare it with. By default it is the most probable of the others.
            rows: The positions in X of the rows to explain. By default it is all of them.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            A frame with the columns row, class, against, feature, value and log_odds. A row's shares come largest
            first, after the prior, and sum to its log-odds.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.explain({"Cough": "wet"}).log_odds.round(2).tolist()
            [-0.69, 0.98]
        """
        fitted, (table, ignore) = self._fitted(), self._opened(X, options)
        chosen = None if rows is None else {as_count(row, "A row's position") for row in listed(rows)}
        return fitted.explanation(table, ignore, chosen, label, against)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> float:
        """Find the accuracy. A row of a class that training never saw counts as wrong.

        Args:
            X: The rows, in any form that `fit` takes.
            y: The name of the column of classes, or a class for each row.
            sample_weight: As in `fit`. By default it is the column that weighed the training rows, if any did.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            The share of the rows whose most probable class is the true one.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> model.score({"Cough": ["dry", "wet"]}, ["cold", "cold"])
            0.5
        """
        return self._evaluated(X, y, sample_weight, True, None, options).accuracy

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: Progress | None = None, **options: Any
    ) -> Evaluation:
        """Find the accuracy, log-loss and confusion matrix on test rows.

        Args:
            X: The rows, in any form that `fit` takes.
            y: As in `fit`. By default it is the column that the classifier was trained to predict.
            sample_weight: As in `fit`. By default it is the column that weighed the training rows, if any did.
            progress: Told a stage, how much of it is done, and how much is expected.
            **options: Those of `read_table`, and `ignore` for columns that are no evidence.

        Returns:
            An `Evaluation`.

        Raises:
            DataError: A row is of a class that training never saw.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> round(model.evaluate({"Cough": ["wet"]}, ["flu"]).log_loss, 2)
            0.56
        """
        return self._evaluated(X, self._fitted().target if y is None else y, sample_weight, False, progress, options)

    def cross_validate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        folds: int = 5,
        seed: int = 0,
        progress: Progress | None = None,
        **options: Any,
    ) -> Evaluation:
        """Test these settings on each stratified fold, after training on the others. This classifier is not changed.

        Args:
            X: The rows, in any form that `fit` takes.
            y: The name of the column of classes, or a class for each row.
            sample_weight: The name of a column, or a number for each row. A row of weight 2 counts as two rows.
            folds: The number of folds.
            seed: Fixes which rows are in each fold.
            progress: Told a stage, how much of it is done, and how much is expected.
            **options: Those of `read_table`.

        Returns:
            An `Evaluation` of all the rows.

        Example:
            >>> sumout.NaiveBayes().cross_validate([["a"], ["b"]] * 10, [0, 1] * 10).accuracy
            1.0
        """
        folds, seed = as_count(folds, "folds", 2), as_count(seed, "seed")
        examples = self._examples(X, y, sample_weight, None, (), progress, options).remembered()
        whole = self._counted(examples, None)
        whole.scorer.report(final=True)
        if whole.statistics.totals.max() < 2 and sample_weight is None:
            raise DataError("No class has more than one row, so there is nothing to cross-validate")
        tests = ((self._trained(rest, None), held) for rest, held in examples.split(folds, seed))
        return evaluation(examples.classes, tests, None)

    def to_network(self, calibrated: bool = True) -> Network:
        """Make a network that gives the same probabilities for the class, and answers any other question too.

        Args:
            calibrated: False gives a calibrated classifier's answers before calibration, as no network matches it.

        Returns:
            A `Network` with the class as its root.

        Example:
            >>> model = sumout.NaiveBayes().fit({"Cough": ["dry", "dry", "wet"]}, ["cold", "cold", "flu"])
            >>> round(model.to_network().given({"Cough": "wet"}).marginal("class")["flu"], 2)
            0.57
        """
        fitted = self._fitted()
        if calibrated and fitted.calibration:
            raise ModelError(
                Message(
                    "No network gives a calibrated classifier's answers",
                    Remedy("have its answers before calibration", "calibrated", False),
                )
            )
        root = fitted.class_node()
        left_out = {name: why for name, why in self.schema_.left_out.items() if name != root.name}
        schema = replace(self.schema_, columns=(), left_out=left_out)
        record = Provenance(rows=round(fitted.statistics.totals.sum()), schema=schema)
        return Network([root, *fitted.scorer.nodes(root.name)], provenance=None if schema == Schema() else record)

    @property
    def information_(self) -> dict[Label, float]:
        """The features in use, each with its mutual information with the class, in nats, most first."""
        return dict(sorted(self._fitted().scorer.information().items(), key=lambda item: -item[1]))

    def adopt(self, fitted: Fitted) -> Self:
        """Answer from now on by what was fitted or loaded.

        :meta private:
        """
        self.fitted_, self.classes_, self.schema_ = fitted, fitted.class_array(), fitted.scorer.schema(fitted.reading)
        self.class_count_, self.class_prior_ = fitted.class_weights(), fitted.priors.copy()
        return self

    def assembled(
        self, reading: Schema, target: Label | None, classes: Sequence[Label], statistics: ClassStatistics
    ) -> Fitted:
        """What these settings make of statistics, however they were gathered.

        :meta private:
        """
        self._check()
        if not statistics.totals.any():
            raise DataError("Every row's weight is zero, so nothing can be learned")
        labels = Labels(classes, "label", "the training rows")
        priors = _priors(self.priors, labels, statistics.totals)
        settings = {name: plain(value) for name, value in self.get_params().items()}
        return Fitted(settings, reading, target, labels, priors, statistics, self._scorer(statistics, reading))

    @abstractmethod
    def _rows(self, X: Any, fitted: Fitted | None) -> object:
        """What `open_data` is to open."""

    @abstractmethod
    def _count(self, examples: Examples, earlier: Any) -> ClassStatistics:
        """The statistics of these rows, added to the earlier ones."""

    @abstractmethod
    def _scorer(self, statistics: Any, reading: Schema) -> EvidenceScorer: ...

    @abstractmethod
    def _typed(self, table: Table, y: Any, earlier: Fitted | None) -> Table:
        """The table with its types worked out, for training."""

    def _check(self) -> None:
        smoothing = self.smoothing
        if isinstance(smoothing, bool) or not isinstance(smoothing, Real) or not 0 <= float(smoothing) < 1e100:
            raise ModelError(f"smoothing must be a finite number, 0 or more, not {smoothing!r}")
        if self.select is not None:
            as_count(self.select, "select", 1)
        if self.case not in (None, "merge", "keep"):
            raise ModelError(f"case must be 'merge' or 'keep', not {self.case!r}")
        for name, usual in self.defaults().items():
            if isinstance(usual, bool) and not isinstance(getattr(self, name), bool | np.bool_):
                raise ModelError(f"{name} must be True or False, not {getattr(self, name)!r}")

    def _fitted(self) -> Fitted:
        self._require_fitted()
        return self.fitted_

    def _opened(self, X: Any, options: dict[str, Any]) -> tuple[Table, list[Any]]:
        fitted, ignore = self._fitted(), listed(options.pop("ignore", None))
        return open_data(self._rows(X, fitted), self.schema_, **options), ignore

    def _examples(
        self,
        X: Any,
        y: Any,
        weights: Any,
        earlier: Fitted | None,
        promised: Sequence[Any],
        progress: Progress | None,
        options: dict[str, Any],
    ) -> Examples:
        self._check()
        for name in options.keys() & self.defaults().keys() - {"missing"}:
            raise ModelError(f"{name}= is a setting of the classifier: say {type(self).__name__}({name}=...)")
        y = earlier.target if earlier and y is None else y
        changed = {k: v for k, v in self.get_params().items() if not earlier or plain(v) != earlier.settings[k]}
        rows, schema = self._rows(X, earlier), (self.schema_ if earlier else Schema()).told(changed)
        table = self._typed(open_data(rows, schema, **options), y, earlier)
        reading = reading_of(rows, (earlier.reading if earlier else Schema()).told(changed), options)
        examples = Examples(table, y, weights, reading, progress)
        examples.find_classes(earlier.classes.values if earlier else (), promised)
        return examples

    def _counted(self, examples: Examples, earlier: Fitted | None) -> Fitted:
        before = np.array([earlier.class_weights().sum(), earlier.rows] if earlier else [0.0, 0.0])
        if not examples.roles.is_weighted and (not earlier or earlier.row_weight == 1):
            fitted = self._added(examples, earlier)
            return fitted._replace(rows=float(before[1] + (fitted.statistics.totals.sum() - before[0])))
        weight, rows = (before + examples.size()).tolist()
        unit = row_weight(weight, rows)
        if earlier and earlier.row_weight != unit:
            earlier = earlier._replace(statistics=earlier.statistics.scaled(earlier.row_weight / unit))
        return self._added(examples.in_units_of(unit), earlier)._replace(rows=rows, row_weight=unit)

    def _added(self, examples: Examples, earlier: Fitted | None) -> Fitted:
        classes = examples.classes
        if not earlier:
            fitted = self.assembled(examples.reading, examples.name, classes.values, self._count(examples, None))
            return fitted._replace(class_type=examples.class_type)
        places = [classes.index(label) for label in earlier.classes.values]
        statistics = self._count(examples, earlier.statistics.widened(places, len(classes)))
        fitted = self.assembled(examples.reading, earlier.target, classes.values, statistics)
        kept = earlier.calibration if self.calibrated else None
        kept = kept and kept._replace(biases=widened(kept.biases, places, len(classes)))
        return fitted._replace(class_type=earlier.class_type, calibration=kept)

    def _trained(self, examples: Examples, earlier: Fitted | None) -> Fitted:
        """Calibration is fitted on the largest batch of rows so far, each tested by a model made without it."""
        fitted = self._counted(examples, earlier)
        totals = fitted.statistics.totals
        rows = float(totals.sum() - (earlier.class_weights().sum() / fitted.row_weight if earlier else 0))
        if not self.calibrated or (fitted.calibration and fitted.calibration.rows > rows):
            return fitted
        share = _CALIBRATION_CELLS / len(totals) / max(1, examples.table.expected_rows())
        pieces: list[tuple[Any, ...]] = []
        for number, (rest, held) in enumerate(examples.remembered().split(_CALIBRATION_FOLDS, 1)):
            try:
                others = self._counted(rest, earlier)
            except DataError:  # the whole was counted without fault, so these are too few rows to learn from
                continue
            tested = held.in_units_of(fitted.row_weight)
            pieces += tested.merged((), partial(held_evidence, others, share, number), operator.add, "Testing")
        found = calibration(pieces, totals, rows)
        return fitted._replace(calibration=found and found._replace(final=not earlier))

    def _evaluated(
        self, X: Any, y: Any, weights: Any, lenient: bool, progress: Progress | None, options: dict[str, Any]
    ) -> Evaluation:
        fitted, (table, ignore) = self._fitted(), self._opened(X, options)
        examples = Examples(table, y, weights, fitted.reading, progress)
        examples.classes, examples.lenient = fitted.classes, lenient
        ignore = [*ignore, *(table.names[at] for at in examples.carried)]
        return evaluation(fitted.classes, [(fitted, examples)], ignore)

    def _gathered(self, X: Any, options: dict[str, Any], answer: Callable[[Floats], Any], width: int) -> NDArray[Any]:
        """On a cluster it is a lazy Dask series of classes, or a frame with a column for each."""
        fitted, (table, ignore) = self._fitted(), self._opened(X, options)

        def of(piece: Table) -> NDArray[Any]:
            require(16 * width * piece.expected_rows(), "An answer for each row", "Stream them with write_predictions.")
            parts = [answer(scored.logs) for scored in fitted.scores(piece, ignore, ())]
            return np.asarray(np.concatenate(parts or [answer(np.empty((len(fitted.classes), 0)))], axis=-1).T)

        def framed(piece: Table) -> Any:
            if (found := of(piece)).ndim == 2:
                return piece.frame(fitted.classes.values, found.T, False)
            name = fitted.class_node().name
            return piece.frame([name], found[None], False)[name].astype(found.dtype)

        return cast(NDArray[Any], table.answer(framed)) if table.partitioned else of(table)


def plain(setting: Any) -> Any:
    """A copy of a setting in Python's own types, with lists for sequences."""
    if isinstance(setting, Mapping):
        return {plain(key): plain(value) for key, value in setting.items()}
    if isinstance(setting, np.generic):
        return setting.item()
    return [*map(plain, setting)] if isinstance(setting, Iterable) and not isinstance(setting, str) else setting


def _probabilities(logs: Floats) -> Floats:
    """Overwrites `logs`, a block at a time so that each stays in the cache."""
    size = max(256, _BLOCK_CELLS // len(logs))

    def convert(span: tuple[int, int]) -> None:
        for start in range(*span, size):
            block = logs[:, start : min(start + size, span[1])]
            block -= block.max(axis=0)
            np.exp(block, out=block)
            block /= block.sum(axis=0)

    spread(convert, row_spans(logs.shape[1]))
    return logs


def _priors(given: Any, classes: Labels, totals: Floats) -> Floats:
    if given is None or (isinstance(given, str) and given == "equal"):
        shares = totals if given is None else (totals > 0).astype(np.float64)
        return np.asarray(shares / shares.sum())
    if not isinstance(given, Mapping) or not all(isinstance(p, Real) and float(p) > 0 for p in given.values()):
        raise ModelError(f"priors is 'equal', or maps each class to a probability above 0, not {given!r}")
    if not math.isclose(sum(given.values()), 1, abs_tol=0.005):
        raise ModelError(f"The priors must sum to 1, not {sum(given.values()):g}")
    shares = np.zeros(len(classes))
    for label, p in given.items():
        shares[classes.fits(label)] = p
    if not shares.all():
        raise ModelError(f"The priors leave out {listing(np.array(classes.values, object)[shares == 0])}")
    shares *= totals > 0
    return np.asarray(shares / shares.sum())
