"""Testing independence on data: one statement, or all that a graph implies."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, get_args

import numpy as np

from sumout.arguments import as_count, generator, listed
from sumout.arrays import Ints
from sumout.data.dataset import Dataset
from sumout.data.source import DataOptions, Progress, read_variables
from sumout.errors import DataError, Message, ModelError, Remedy, TooLarge, listing, notice
from sumout.graph.dag import Graph
from sumout.graph.independencies import Independence, Variables, statement
from sumout.labels import Label, Labels, as_label
from sumout.learning.independence.contingency import Crosstab, Outcome, group_rows, permutation_test, sequential_test
from sumout.learning.independence.regression import correlation_test, mixed_test
from sumout.learning.parameters.fit import Structure, as_structure
from sumout.memory import require
from sumout.remedies import as_kind

if TYPE_CHECKING:
    import pandas as pd

Test: TypeAlias = Literal["auto", "g", "chi-square", "permutation", "correlation", "mixed"]

_SPELLINGS = {"chi2": "chi-square", "chi_square": "chi-square"}
_SUITABLE = Remedy("use a test that suits the columns", "test", "auto")
_OF_STATES = ("g", "chi-square", "permutation")
_MOST_TESTS = 1_000_000
_MOST_PERMUTATIONS = 10_000_000


@dataclass(frozen=True)
class IndependenceTest:
    """The evidence against "x is independent of y, given these", from `independence_test`.

    Attributes:
        x: One variable.
        y: The other.
        given: The conditions.
        test: The name of the test that was used.
        statistic: Its statistic.
        dof: The degrees of freedom. With none, the rows say nothing either way.
        p_value: Small if the rows speak against independence.
        rows: The rows that have a value in all these columns, each counted by its weight.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> found = sumout.independence_test(rows, "Smoker", "Bronchitis")
        >>> found.test, found.dof, found.rows
        ('g', 1, 500)
    """

    x: Label
    y: Label
    given: tuple[Label, ...]
    test: str
    statistic: float
    dof: int
    p_value: float
    rows: int

    @property
    def statement(self) -> Independence:
        """The `Independence` that was tested."""
        return Independence((self.x,), (self.y,), self.given)

    @property
    def figures(self) -> str:
        """The test, its statistic, the degrees of freedom and the rows, as text."""
        return f"{self.test} test, statistic {self.statistic:.4g}, dof {self.dof:,}, {self.rows:,} rows"

    def __str__(self) -> str:
        return f"{self.statement}: p = {self.p_value:.3g} ({self.figures})"


@dataclass(frozen=True)
class GraphCheck:
    """The independences of a graph that the data reject, from `check_graph`. It is true if there are none.

    Attributes:
        failures: An `IndependenceTest` for each, the clearest first. Each `p_value` is corrected for the number of
            tests, by Holm's method.
        tested: How many statements were tested.
        untested: The statements on which the rows say nothing either way.
        alpha: The level of all the tests together.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> check = sumout.check_graph(sumout.Graph(nodes=["Smoker", "Bronchitis"]), rows)
        >>> check.summary
        '1 of 1 implied independences fail at level 0.05'
    """

    failures: tuple[IndependenceTest, ...]
    tested: int
    untested: int
    alpha: float

    @property
    def passed(self) -> bool:
        """Whether no test failed."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> "pd.DataFrame":
        """Give the failures as a table.

        Returns:
            A pandas frame with a row for each, and a column for each field of `IndependenceTest`.

        Example:
            >>> rows = sumout.example("asia").sample(500, seed=0)
            >>> check = sumout.check_graph(sumout.Graph(nodes=["Smoker", "Bronchitis"]), rows)
            >>> check.to_frame()["dof"].tolist()
            [1]
        """
        import pandas as pd

        columns = [field.name for field in dataclasses.fields(IndependenceTest)]
        return pd.DataFrame(map(dataclasses.astuple, self.failures), columns=columns)

    @property
    def summary(self) -> str:
        """How many tests failed, as a sentence."""
        found = f"{len(self.failures):,} of {self.tested:,} implied independences fail at level {self.alpha:g}"
        return found + (f"; the rows say nothing on {self.untested:,} more" if self.untested else "")

    def __str__(self) -> str:
        return "\n  ".join([self.summary, *map(str, self.failures)])


def independence_test(
    data: object,
    x: Label,
    y: Label,
    given: Variables = (),
    *,
    test: Test = "auto",
    permutations: int = 10_000,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> IndependenceTest:
    """Test two columns for conditional independence, on the rows that have all the values involved.

    Args:
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        x: The name of one column.
        y: That of another.
        given: The columns to condition on.
        test: "g", "chi-square", "permutation", "correlation" or "mixed". By default discrete columns get the G test, or
            a permutation test where the table is thin; continuous ones get partial correlation, and a mixture the mixed
            test.
        permutations: The number drawn by `test="permutation"`.
        seed: Fixes the permutations.
        **options: How to read the table, as in `fit`. `weights` must be whole numbers of cases.

    Returns:
        An `IndependenceTest`.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> sumout.independence_test(rows, "Smoker", "Bronchitis").p_value < 0.001
        True
    """
    test = _known_test(test)
    named = [as_label(name, "The name of one column") for name in (x, y, *listed(given))]
    names = Labels(dict.fromkeys(named), "column", "the test")
    asked = statement(names, named[0], named[1], named[2:], DataError)
    dataset = read_variables(data, names.values, numeric=test == "correlation", **options)
    tester = Tester(dataset, test, seed, permutations, enough=500)
    found = tester.run(0, 1, range(2, 2 + len(asked.given)))
    if found.rows < 2:
        raise DataError(f"A test needs two or more rows that have values for all of {listing(names.values)}")
    return found


def check_graph(
    structure: Structure,
    data: object,
    *,
    alpha: float = 0.05,
    test: Test = "auto",
    seed: int = 0,
    progress: Progress | None = None,
    **options: Unpack[DataOptions],
) -> GraphCheck:
    """Test the local Markov property: each variable against each of its non-descendants, given its parents.

    With hidden nodes or bidirected edges, the statements are those of `Graph.independencies`, among the measured ones.

    Args:
        structure: A `Graph`, a list of (parent, child) edges, or a `Network`, whose states, cuts and `schema` are then
            used.
        data: A table in any form: a pandas, Polars, Arrow or Dask frame, columns or records in Python, an array, or a
            path.
        alpha: If the graph is right, the probability that any test fails is at most this.
        test: As in `independence_test`, but not "permutation".
        seed: Fixes the permutations that the default draws.
        progress: Called with a stage, how much of it is done, and how much is expected.
        **options: How to read the table, as in `fit`.

    Returns:
        A `GraphCheck`.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)
        >>> sumout.check_graph([("Smoker", "Bronchitis"), ("Smoker", "Cancer")], rows).passed
        True
    """
    test = _known_test(test)
    if test == "permutation":
        raise ModelError(Message("A fixed number of permutations cannot outlast the correction", _SUITABLE))
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ModelError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}")
    graph, schema = as_structure(structure, options.get("kinds"))
    measured = [name for name in graph.nodes if name not in graph.hidden]
    questions = _implied(graph, measured)
    dataset = read_variables(data, measured, schema, test == "correlation" and not schema.columns, **options)
    tester, results = Tester(dataset, test, seed), []
    for done, question in enumerate(questions, 1):
        if (result := tester.run(*question)).dof:
            results.append(result)
        if progress:
            progress("Testing", done, len(questions))
    if questions and not results:
        raise DataError("The rows are too few or too alike to test any independence of this graph")
    if not questions:
        notice("This graph links every pair of variables, so it implies no independence that could fail")
    return GraphCheck(_rejected(results, alpha), len(results), len(questions) - len(results), float(alpha))


class Tester:
    """Tests among the columns of a dataset, by position. No result depends on the order of columns, rows or calls."""

    def __init__(
        self, data: Dataset, test: Test = "auto", seed: int = 0, permutations: int = 10_000, enough: int = 20
    ) -> None:
        """The default's permutations stop once `enough` reach the statistic, so p errs by 1 / sqrt(enough) of it."""
        self._data, self._test, self._enough = _counted(data), test, enough
        self._seed, self._permutations = as_count(seed, "seed"), as_count(permutations, "permutations", 1)
        if self._permutations > _MOST_PERMUTATIONS:
            raise TooLarge(f"permutations may be at most {_MOST_PERMUTATIONS:,}")
        if test in _OF_STATES and (odd := [data.columns[i].name for i in data.continuous]):
            raise DataError(
                Message(
                    f"The {test} test is for discrete columns, and {listing(odd)} is continuous",
                    _SUITABLE,
                    as_kind("binned", *odd),
                )
            )
        if test == "correlation" and (odd := [data.columns[i].name for i in data.discrete]):
            raise DataError(Message(f"Correlation is for continuous columns, unlike {listing(odd)}", _SUITABLE))
        self._grouped: tuple[list[int], Ints] = [], group_rows([], len(self._data))

    def run(self, x: int, y: int, given: Iterable[int] = ()) -> IndependenceTest:
        names, given = self._data.names.values, list(given)
        columns = [i for part in ((x, y), given) for i in sorted(part, key=lambda i: str(names[i]))]
        data = self._data.select(columns)
        groups = self._groups([i for i in columns[2:] if self._data.cards[i]])
        if self._data.n_missing[columns].any():
            whole = ~np.any([data.is_missing(i) for i in range(len(columns))], axis=0)
            data, groups = data.take(whole), groups[whole]
        test, outcome = self._outcome(data, groups) if len(data) else (self._test, Outcome.chi_square(0, 0))
        conditions = tuple(names[i] for i in given)
        return IndependenceTest(names[x], names[y], conditions, test, *outcome, int(data.total_weight))

    def _groups(self, columns: list[int]) -> Ints:
        """Runs of tests share their conditions, so the last grouping is kept. Missing counts as a state here."""
        last, groups = self._grouped
        if columns != last:
            groups = group_rows((self._data.arrays[i].astype(np.int64) + 1 for i in columns), len(self._data))
            self._grouped = columns, groups
        return groups

    def _outcome(self, data: Dataset, groups: Ints) -> tuple[str, Outcome]:
        if not len(data.continuous) and self._test != "mixed":
            return self._of_states(Crosstab(data.arrays[0], data.arrays[1], groups, data.weights))
        if data.weights is not None:
            require(64 * len(data.columns) * data.total_weight, "A test of continuous columns with these weights")
            rows = np.repeat(np.arange(len(data)), data.weights.astype(np.int64))
            data, groups = data.take(rows), groups[rows]
        (x, y, *_), numbers = data.arrays, data.numbers(i for i in data.continuous if i > 1).T
        if len(data.discrete) or self._test == "mixed":
            return "mixed", mixed_test(x, y, groups, numbers)
        return "correlation", correlation_test(x, y, numbers, assume_normal=self._test == "correlation")

    def _of_states(self, table: Crosstab) -> tuple[str, Outcome]:
        if self._test == "chi-square":
            return "chi-square", table.chi_square_test()
        if self._test == "g" or (self._test == "auto" and not table.is_thin()):
            return "g", table.g_test()
        if self._test == "auto":
            return "permutation", sequential_test(table, generator(self._seed), self._enough)
        return "permutation", permutation_test(table, generator(self._seed), self._permutations)


def _known_test(test: Any) -> Any:
    word = str(test).strip().lower()
    return Labels(get_args(Test), "test", "independence").match(_SPELLINGS.get(word, word), ModelError)


def _counted(data: Dataset) -> Dataset:
    """The rows that stand for at least one case."""
    if data.weights is None:
        return data
    if (fractions := data.weights[data.weights != np.rint(data.weights)]).size:
        raise DataError(
            f"A test takes a weight as a number of cases, so it must be whole, unlike {fractions[0]:g}. Shares and "
            "survey weights do not say how much evidence there is"
        )
    if not data.weights.any():
        raise DataError("Every weight is 0, so there are no cases to test")
    return data.take(data.weights > 0)


def _implied(graph: Graph, measured: Sequence[Label]) -> list[tuple[int, int, Sequence[int]]]:
    """The local Markov statements, a pair of variables at a time and each once, by position among `measured`."""
    position = {name: at for at, name in enumerate(measured)}
    if (most := len(graph.nodes) * (len(graph.nodes) - 1)) > _MOST_TESTS:
        raise TooLarge(f"Checking this graph takes up to {most:,} tests, and the limit is {_MOST_TESTS:,}")
    questions: dict[object, tuple[int, int, Sequence[int]]] = {}
    for each in sorted(graph.independencies(), key=lambda each: str(each.x[0])):
        (x,), others, given = ([position[name] for name in part] for part in each)
        parents = frozenset(given)
        for y in others:
            questions.setdefault((min(x, y), max(x, y), parents), (x, y, given))
    return list(questions.values())


def _rejected(results: list[IndependenceTest], alpha: float) -> tuple[IndependenceTest, ...]:
    """Holm's correction, which holds however the tests depend on each other."""
    ranked = sorted(results, key=lambda each: (each.p_value, -abs(each.statistic), str(each.x), str(each.y)))
    corrected = itertools.accumulate((each.p_value * (len(ranked) - i) for i, each in enumerate(ranked)), max)
    return tuple(dataclasses.replace(each, p_value=p) for each, p in zip(ranked, corrected, strict=True) if p <= alpha)
