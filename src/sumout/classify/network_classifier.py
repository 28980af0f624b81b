"""`learn(target=)` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import MISSING, Floats, Ints, logarithm
from sumout.classify.estimator import Estimator, named_rows
from sumout.classify.examples import Examples
from sumout.classify.fitted import class_array
from sumout.data.inputs import open_data
from sumout.data.schema import Case, Kind, Schema
from sumout.errors import DataError, Message, Remedy
from sumout.labels import Label, Labels
from sumout.network.network import Network
from sumout.tables.frames import FrameTable
from sumout.tables.readers.read import whole_frame
from sumout.tables.table import Table

_MOST_REPEATED = 20_000
_CHUNK_ROWS = 1 << 16


@dataclass(eq=False, repr=False)
class NetworkClassifier(Estimator):
    """A classifier that is a whole Bayesian network: `learn(target=)` under scikit-learn's conventions.

    Columns may hold numbers or text, and need no scaling or encoding. A missing value is summed out, and so is one that
    training never saw. The table must fit in memory.

    Args:
        method: As in `learn`, like all the settings.
        prior: The equivalent sample size of the CPTs.
        numeric: Makes every column of measurements "continuous" or "binned".
        kinds: Settles single columns.
        ignore: Columns to leave out.
        max_parents: The most parents of any variable.
        time_limit: Seconds for the search.
        case: "merge" or "keep", for values that differ only in letter case.
        missing: The markers of a missing value.
        seed: Fixes all randomness.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> model = sumout.NetworkClassifier().fit(rows[["Smoker", "Dyspnoea"]], rows.Bronchitis)
        >>> model.network_.variables
        ('Smoker', 'Dyspnoea', 'Bronchitis')
    """

    method: Any = None
    prior: float | None = None
    numeric: Literal["auto", "continuous", "binned"] = "auto"
    kinds: Mapping[Any, Kind] | None = None
    ignore: Label | Iterable[Label] | None = None
    max_parents: int | None = None
    time_limit: float | None = None
    case: Case | None = None
    missing: str | Iterable[str] | None = None
    seed: int = 0

    network_: Network = field(init=False)
    """The learned `Network`, which answers any other question too and can be saved."""
    target_: Label = field(init=False)
    """Its variable for the class: the name of `y`, or "class"."""
    classes_: NDArray[Any] = field(init=False)
    """The classes, in the order of the columns of `predict_proba`."""
    columns_: tuple[Label, ...] = field(init=False)
    """The columns of X in order, with those that are left out."""
    n_features_in_: int = field(init=False)
    """Their number."""
    feature_names_in_: Any = field(init=False)
    """Their names as an array, if all are text."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the network.

        Args:
            X: The rows: a path, a frame, an array, or mappings from names to values.
            y: The name of the column of classes, or a class for each row.
            sample_weight: The name of a column, or a number for each row. A row of weight 2 counts as two rows.

        Returns:
            This classifier.

        Example:
            >>> model = sumout.NetworkClassifier().fit({"Cough": ["dry", "wet"] * 9}, ["cold", "flu"] * 9)
            >>> model.classes_.tolist()
            ['cold', 'flu']
        """
        from sumout.learning.structure.learn import learn

        reading = Schema().told(self.get_params())
        table = open_data(named_rows(X, type(self).__name__, None), reading)
        examples = Examples(table.typed(), y, sample_weight, reading)
        examples.find_classes((), ())
        truth, weights = _targets(examples)
        if len(shown := np.unique(truth[truth >= 0])) < 2:
            raise DataError("The rows show only one class" if len(shown) else "Every row's weight is zero")
        frame = _as_pandas(X, table)
        frame = frame.iloc[:, [at for at in range(frame.shape[1]) if at not in examples.carried]]
        columns, target = tuple(frame.columns), _free_name(examples, frame.columns)
        rows, classes = np.flatnonzero(truth >= 0), class_array(examples.classes, examples.class_type)
        weights = weights[rows]
        if not (weights % 1).any() and weights.sum() <= max(_MOST_REPEATED, len(rows)):
            rows = rows.repeat(weights.astype(np.int64))  # so that the inner folds are those of the repeated rows
        frame = frame.iloc[rows].reset_index(drop=True)
        frame[target] = classes[truth[rows]]
        settings = {name: value for name, value in self.get_params().items() if value is not None}
        settings["kinds"] = {**(self.kinds or {}), target: "discrete"}
        if len(rows) != weights.sum() or (weights % 1).any():
            settings["weights"] = weights
        self.network_, self.target_, self.classes_ = learn(frame, target=target, **settings), target, classes
        self._set_columns(columns)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Find the most probable class of each row.

        Args:
            X: The rows, in any form that `fit` takes.

        Returns:
            A class for each row.

        Example:
            >>> model = sumout.NetworkClassifier().fit({"Cough": ["dry", "wet"] * 9}, ["cold", "flu"] * 9)
            >>> model.predict({"Cough": "dry"}).tolist()
            ['cold']
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """Find the posterior probability of each class in each row.

        Args:
            X: The rows, in any form that `fit` takes. A column of classes in it is no evidence.

        Returns:
            An array (rows, classes), in the order of `classes_`.

        Example:
            >>> model = sumout.NetworkClassifier().fit({"Cough": ["dry", "wet"] * 9}, ["cold", "flu"] * 9)
            >>> model.predict_proba({"Cough": [None]}).round(2).tolist()
            [[0.5, 0.5]]
        """
        return self._probabilities(self._opened(X), ())

    def predict_log_proba(self, X: Any) -> Floats:
        """Find the natural logarithms of `predict_proba`.

        Args:
            X: The rows, in any form that `fit` takes.

        Returns:
            An array (rows, classes).

        Example:
            >>> model = sumout.NetworkClassifier().fit({"Cough": ["dry", "wet"] * 9}, ["cold", "flu"] * 9)
            >>> model.predict_log_proba({"Cough": [None]}).round(2).tolist()
            [[-0.69, -0.69]]
        """
        return logarithm(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Find the accuracy. A row of a class that training never saw counts as wrong.

        Args:
            X: The rows, in any form that `fit` takes.
            y: The name of the column of classes, or a class for each row.
            sample_weight: As in `fit`.

        Returns:
            The share of the rows whose most probable class is the true one.

        Example:
            >>> model = sumout.NetworkClassifier().fit({"Cough": ["dry", "wet"] * 9}, ["cold", "flu"] * 9)
            >>> model.score({"Cough": ["dry", "wet"]}, ["cold", "cold"])
            0.5
        """
        examples = Examples(table := self._opened(X), y, sample_weight, Schema().told(self.get_params()))
        examples.classes, examples.lenient = Labels(self.classes_.tolist(), "label", "the training rows"), True
        truth, weights = _targets(examples)
        if not (total := weights @ (truth != MISSING)):
            raise DataError("No row has a class and a weight above zero, so there is nothing to judge by")
        return float(weights @ (self._probabilities(table, examples.carried).argmax(axis=1) == truth) / total)

    def _opened(self, X: Any) -> Table:
        self._require_fitted()
        return open_data(named_rows(X, type(self).__name__, self.columns_), self.network_.schema)

    def _probabilities(self, table: Table, unused: Iterable[int]) -> Floats:
        net, states = self.network_, self.network_[self.target_].labels
        if len(net) == 1:  # every column was left out
            found = np.tile(net[self.target_].cpt(), (len(table), 1))
        else:
            ignore: list[Any] = [name for at, name in enumerate(table.names) if at in unused or name == self.target_]
            found = np.asarray(net.given_rows(table, ignore=ignore, unknown="skip").marginal(self.target_), np.float64)
        probabilities = np.zeros((len(found), len(self.classes_)))  # a class whose rows had no weight is no state
        for at, label in enumerate(self.classes_.tolist()):
            if states.fits(label):
                probabilities[:, at] = found[:, states.index(label)]
        return probabilities


def _as_pandas(X: Any, table: Table) -> Any:
    if table.partitioned:
        raise DataError(
            Message(
                "This classifier takes rows in memory",
                Remedy("learn on a cluster", "learn", python="use sumout.learn(data, target=...)"),
            )
        )
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    return table.held() if isinstance(table, FrameTable) else whole_frame(table)


def _targets(examples: Examples) -> tuple[Ints, Floats]:
    """The class and the weight of every row."""
    chunks = [known for _, _, known in examples.chunks((), _CHUNK_ROWS, "Reading")]
    return np.concatenate([each.truth for each in chunks]), np.concatenate([each.each_weight() for each in chunks])


def _free_name(examples: Examples, columns: Iterable[Label]) -> Label:
    """The name of the classes, which no column of X may have."""
    taken = set(map(str, columns))
    if isinstance(examples.name, str) and examples.name in taken:
        raise DataError(
            f"X still holds {examples.name!r}, the column of the classes, which would give them away. Drop it, or "
            f"say fit(X, {examples.name!r})"
        )
    name = "class" if examples.name is None else examples.name
    while str(name) in taken:
        name = f"{name}_"
    return name
