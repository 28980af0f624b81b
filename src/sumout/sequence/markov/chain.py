"""The Markov chain of any fixed order."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from sumout.arguments import as_count, listed
from sumout.arrays import MISSING, Bools, Codes, Floats, Ints, frozen
from sumout.distributions.categorical import Marginal
from sumout.errors import DataError, ImpossibleEvidence, Message, ModelError, Remedy, TooLarge, listing, notice
from sumout.labels import Label
from sumout.memory import require
from sumout.remedies import CHOOSE_ORDER
from sumout.sequence.base import forecast_frame
from sumout.sequence.dynamic.previous import lagged
from sumout.sequence.markov.counts import KNESER_NEY, TransitionCounts, checked_smoothing, count, recount, smoothed
from sumout.sequence.markov.first_order import FirstOrder, LowRankChain
from sumout.sequence.markov.ngram import NgramModel, last_window
from sumout.sequence.markov.selection import Candidate, choose_order
from sumout.sequence.markov.transitions import check_closed, from_mapping, from_matrix
from sumout.sequence.markov.trie import Trie
from sumout.sequence.steps import START, TimeSteps, sequence_list
from sumout.sequence.symbols import Alphabet, Symbols, learn_alphabet
from sumout.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

    from sumout.network.network import Network
    from sumout.network.nodes.node import Node
    from sumout.sequence.dynamic.model import DynamicNetwork

_MOST_PARENTS = 30


class CommunicatingClass(NamedTuple):
    """States of a Markov chain that all lead to each other.

    Attributes:
        states: The states. Above order 1 they are contexts.
        closed: Whether the chain never leaves the class.
        period: Every return takes a multiple of this many steps. None if there is no way to return.

    Example:
        >>> sumout.MarkovChain({"a": {"b": 1}, "b": {"a": 1}}).classes()
        [CommunicatingClass(states=('a', 'b'), closed=True, period=2)]
    """

    states: tuple[Any, ...]
    closed: bool
    period: int | None


class MarkovChain(NgramModel, Shown):
    """A Markov chain, or n-gram model: each symbol depends on the `order` symbols before it.

    Args:
        transitions: Maps each state, or for a higher order each tuple of states, to the probabilities of the next.
        initial: A distribution over those same keys, or one of them. By default they are equally likely.

    Example:
        >>> weather = sumout.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.5, "rain": 0.5}})
        >>> weather.next(["sun", "rain"])
        {'sun': 0.5, 'rain': 0.5}
    """

    predictor: Trie
    tallies: TransitionCounts  # the counts of a fitted chain, or the probabilities of a given one
    smoothing: str | None
    """How a fitted chain's counts are smoothed. None if the probabilities were given."""
    alpha: float
    """What additive smoothing adds to each count."""
    candidates: tuple[Candidate, ...]
    """The rows of `selection`."""

    def __init__(self, transitions: Mapping[Any, Mapping[Any, float]], initial: object = None) -> None:
        self._set(**vars(self.from_rows(*from_mapping(transitions, initial))))

    @classmethod
    def from_array(cls, states: Iterable[Label], matrix: Any, initial: object = None) -> Self:
        """Make a first-order chain from its transition matrix.

        Args:
            states: The states, in the order of the rows and the columns.
            matrix: A dense or SciPy sparse matrix, with a row for each current state.
            initial: A list or a mapping of probabilities, or one state. By default all are equally likely.

        Returns:
            A `MarkovChain`.

        Example:
            >>> sumout.MarkovChain.from_array(["up", "down"], [[0.9, 0.1], [0.6, 0.4]]).next(["down"])
            {'up': 0.6, 'down': 0.4}
        """
        return cls.from_rows(*from_matrix(states, matrix, initial))

    @classmethod
    def fit(
        cls,
        sequences: Any,
        order: int | Literal["auto"] = 1,
        *,
        smoothing: str | None = "auto",
        alpha: float | None = None,
        criterion: str = "held-out",
        max_order: int | None = None,
        states: Iterable[Label] | None = None,
        gaps: object = (),
    ) -> Self:
        """Count the n-grams of some sequences, and smooth the counts.

        Args:
            sequences: A list of sequences, a table or a path.
            order: How many symbols of the past a prediction uses. With "auto", `selection` shows the comparison.
            smoothing: "kneser-ney", which is the default, "plain-kneser-ney", "additive" or "none".
            alpha: What additive smoothing adds to each count, by default 1. Giving it implies that smoothing.
            criterion: How `order="auto"` chooses: "held-out" or "bic".
            max_order: The highest order that "auto" tries. By default it stops two past the best.
            states: The whole alphabet, where the sequences may not show all of it.
            gaps: Symbols that mean a missing value. No transition is counted across one.

        Returns:
            A `MarkovChain`.

        Raises:
            TooLarge: If the counts of that order might not fit in memory.

        Example:
            >>> sumout.MarkovChain.fit(["aabab"], smoothing="none").next("a")
            {'a': 0.333333, 'b': 0.666667}
        """
        name, alpha = checked_smoothing(smoothing, alpha)
        alphabet, steps = learn_alphabet(sequences, states=states, gaps=gaps)
        return cls.from_stream(alphabet, steps.stream(), order, name, alpha, criterion, max_order)._noting_dead_ends()

    @classmethod
    def from_stream(
        cls,
        alphabet: Alphabet,
        stream: Codes,
        order: int | Literal["auto"],
        smoothing: str = KNESER_NEY,
        alpha: float = 0.0,
        criterion: str = "held-out",
        max_order: int | None = None,
    ) -> Self:
        """As `fit`, for the models that are built of chains and have coded their sequences already.

        :meta private:
        """
        candidates: Sequence[Candidate] = ()
        if isinstance(order, str) and order.lower() == "auto":
            max_order = None if max_order is None else as_count(max_order, "max_order")
            order, candidates = choose_order(stream, len(alphabet), smoothing, alpha, criterion, max_order)
        elif max_order is not None or criterion != "held-out":
            raise ModelError(Message("A highest order and a criterion are for choosing the order", CHOOSE_ORDER))
        order = as_count(order, "The order, unless it is 'auto',")
        counts = count(stream, order, len(alphabet), smoothing)
        return cls._assembled(alphabet, counts, smoothing, alpha)._with(candidates=tuple(candidates))

    @classmethod
    def from_rows(
        cls,
        alphabet: Alphabet,
        rows: Codes,
        weights: Floats,
        smoothing: str | None = None,
        alpha: float = 0.0,
        candidates: Sequence[Candidate] = (),
    ) -> Self:
        """The chain with these `tallies.leaves()`, as a file holds them.

        :meta private:
        """
        if smoothing is None:
            check_closed(alphabet, rows)
        counts = recount(rows, weights, len(alphabet), smoothing)
        return cls._assembled(alphabet, counts, smoothing, alpha)._with(candidates=tuple(candidates))

    def update(self, sequences: Any) -> Self:
        """Fit to more sequences, as if they had been there from the start.

        Args:
            sequences: A list of sequences, a table or a path.

        Returns:
            A new `MarkovChain` of the same order. New states come after the old.

        Raises:
            ModelError: If the order was chosen by "auto", since all the sequences together might choose another.

        Example:
            >>> sumout.MarkovChain.fit(["aba"], smoothing="none").update(["aa"]).next("a")
            {'a': 0.5, 'b': 0.5}
        """
        self._require_counts()
        if self.candidates:
            raise ModelError(
                Message(
                    "This order was chosen from the sequences, and more of them might change the choice. Fit to "
                    "all of them",
                    Remedy("fit a chain that can be updated", "order", self.order),
                )
            )
        sequences = sequence_list(sequences, like=self.domain)
        steps, alphabet = self.domain.encode_all(sequences), self.domain
        if steps.unseen:
            alphabet = Alphabet([*self.states, *steps.unseen], alphabet.gaps, alphabet.recipe, alphabet.spells)
            steps = alphabet.encode_all(sequences)
        if steps.values.max(initial=MISSING) == MISSING:
            return self
        old, new = self.tallies.leaves(), count(steps.stream(), self.order, len(alphabet)).leaves()
        rows, weights = np.concatenate([old[0], new[0]]), np.concatenate([old[1], new[1]])
        return self.from_rows(alphabet, rows, weights, self.smoothing, self.alpha)._noting_dead_ends()

    @property
    def n_parameters(self) -> int:
        """The free transition probabilities. A fitted chain has one for each count, up to those of a full row."""
        widths = np.diff(self.tallies.shape.entries[self.tallies.first_leaf :])[self.tallies.complete()]
        free = len(self.states) - 1
        return len(widths) * free if self.smoothing is None else int(np.minimum(widths, free).sum())

    @property
    def selection(self) -> "pd.DataFrame | None":
        """The orders that `order="auto"` compared. A small `p_value` says that the data remember more than that."""
        import pandas as pd

        if not self.candidates:
            return None
        table = pd.DataFrame(list(self.candidates))
        return table.assign(chosen=table["order"] == self.order).set_index("order")

    @cached_property
    def matrix(self) -> Floats:
        """The transition matrix: the probability of each next state (column) after each state (row)."""
        if self.order > 1:
            raise ModelError(
                Message(
                    f"A chain of order {self.order} has no matrix over its states",
                    Remedy("have the probabilities after one context", "next", python="use next(context)"),
                )
            )
        return frozen(self.predictor.rows(np.arange(len(self.states), dtype=np.int32)[:, None]))

    def counts(self) -> "pd.DataFrame":
        """List the n-grams that a fitted chain has seen.

        Returns:
            A frame of each `context`, `next` symbol and `count`, commonest first.

        Example:
            >>> sumout.MarkovChain.fit(["abab"]).counts().values.tolist()
            [['a', 'b', 2], ['b', 'a', 1]]
        """
        import pandas as pd

        self._require_counts()
        rows, counts = self.tallies.leaves()
        kept = np.flatnonzero(rows[:, 0] >= 0)
        kept = kept[np.argsort(-counts[kept], kind="stable")]
        contexts, symbols = self._names(rows[kept, :-1]), self.domain.decode(rows[kept, -1])
        return pd.DataFrame({"context": contexts, "next": symbols, "count": counts[kept].astype(np.int64)})

    def forecast(self, context: Symbols = (), steps: int = 1) -> "pd.DataFrame":
        """Predict several steps ahead.

        Args:
            context: The sequence so far.
            steps: How many steps to predict.

        Returns:
            A frame of probabilities, with a row for each step and a column for each state.

        Example:
            >>> weather = sumout.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.5, "rain": 0.5}})
            >>> weather.forecast(["rain"], steps=3)["sun"].round(2).tolist()
            [0.5, 0.7, 0.78]
        """
        steps = as_count(steps, "The number of steps", 1)
        require(16 * steps * len(self.states), f"A forecast of {steps:,} steps")
        table = np.empty((steps, len(self.states)))
        if steps == 1:
            table[0] = np.asarray(self.next(context))
        elif wide := self._low_rank:
            for step in range(steps):
                table[step] = wide.step(table[step - 1]) if step else np.asarray(self.next(context))
        else:
            chain, belief = self._start(context)
            for step in range(steps):
                belief = chain.step(belief)
                table[step] = chain.by_symbol(belief)
        return forecast_frame(table, self.states)

    def long_run(self, context: Symbols = ()) -> Marginal:
        """Find the expected share of time in each state, over a sequence without end.

        Args:
            context: The sequence so far. It matters only if there are several closed classes.

        Returns:
            A `Marginal` over the states.

        Example:
            >>> weather = sumout.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.5, "rain": 0.5}})
            >>> weather.long_run()
            {'sun': 0.833333, 'rain': 0.166667}
        """
        if self._low_rank:
            return self.stationary()[0]
        chain, belief = self._start(context)
        return Marginal(self.domain, chain.by_symbol(chain.long_run.occupancy(belief)))

    def stationary(self) -> list[Marginal]:
        """Find the stationary distributions.

        Returns:
            A `Marginal` for each closed class. Every other stationary distribution is a mixture of these.

        Example:
            >>> sumout.MarkovChain({"a": {"b": 1}, "b": {"a": 1}}).stationary()
            [{'a': 0.5, 'b': 0.5}]
        """
        if self._low_rank and (only := self._low_rank.stationary()) is not None:
            return [Marginal(self.domain, only)]
        classes, last, size = self._first_order.long_run, self._first_order.last, len(self.states)
        closed = [classes.members[label] for label in np.flatnonzero(classes.closed)]
        require(8 * len(closed) * size, f"Listing {len(closed):,} stationary distributions")
        distributions = (np.bincount(last[members], classes.stationary[members], size) for members in closed)
        return [Marginal(self.domain, np.asarray(each, float)) for each in distributions]

    def classes(self) -> list[CommunicatingClass]:
        """Find the communicating classes.

        Returns:
            A `CommunicatingClass` for each, in the order of their first states.

        Example:
            >>> rows = {"on": {"on": 0.5, "won": 0.1, "lost": 0.4}, "won": {"won": 1}, "lost": {"lost": 1}}
            >>> [(each.states, each.closed) for each in sumout.MarkovChain(rows).classes()]
            [(('on',), False), (('won',), True), (('lost',), True)]
        """
        classes, first, names = self._first_order.long_run, self._first_order.first_complete, self._contexts
        return [
            CommunicatingClass(tuple(names[i - first] for i in members), bool(closed), int(period) or None)
            for members, closed, period in zip(classes.members, classes.closed, classes.periods(), strict=True)
            if members[0] >= first
        ]

    def absorption(self, targets: object = None) -> "pd.DataFrame":
        """Find the absorption probabilities: where the chain ends, or which target it reaches first.

        Args:
            targets: A state or a list of states. By default, the closed classes.

        Returns:
            A frame with a row for each state (above order 1, each context) and a column for each end.

        Example:
            >>> rows = {"on": {"on": 0.5, "won": 0.1, "lost": 0.4}, "won": {"won": 1}, "lost": {"lost": 1}}
            >>> sumout.MarkovChain(rows).absorption().loc["on"].round(2).to_dict()
            {'won': 0.2, 'lost': 0.8}
        """
        import pandas as pd

        chain, (wanted, kinds) = self._first_order, self._ends(targets)
        if targets is None:
            ends = [each.states if len(each.states) > 1 else each.states[0] for each in self.classes() if each.closed]
        else:
            ends = self.domain.decode(np.flatnonzero(wanted))
        groups = np.where(wanted, np.cumsum(wanted) - 1, -1)[kinds]
        table = chain.long_run.absorption(groups, len(ends))[chain.first_complete :]
        return pd.DataFrame(table, pd.Index(self._contexts, tupleize_cols=False), pd.Index(ends, tupleize_cols=False))

    def hitting_times(self, targets: object = None) -> "pd.Series[float]":
        """Find the expected number of steps to a target.

        Args:
            targets: A state or a list of states. By default, those of the closed classes.

        Returns:
            A series over the states (above order 1, the contexts). It is infinite where no target need be reached.

        Example:
            >>> rows = {"on": {"on": 0.5, "won": 0.1, "lost": 0.4}, "won": {"won": 1}, "lost": {"lost": 1}}
            >>> sumout.MarkovChain(rows).hitting_times().to_dict()
            {'on': 2.0, 'won': 0.0, 'lost': 0.0}
        """
        import pandas as pd

        chain, (wanted, kinds) = self._first_order, self._ends(targets)
        times = chain.long_run.hitting_times(wanted[kinds])[chain.first_complete :]
        return pd.Series(times, pd.Index(self._contexts, tupleize_cols=False), name="steps")

    def to_network(self, steps: int) -> "Network":
        """Unroll the chain into a Bayesian network.

        Args:
            steps: The number of symbols.

        Returns:
            A `Network` of the variables X1, X2 and so on.

        Example:
            >>> weather = sumout.MarkovChain({"sun": {"sun": 0.9, "rain": 0.1}, "rain": {"sun": 0.5, "rain": 0.5}})
            >>> weather.to_network(3).given({"X1": "sun", "X3": "rain"}).marginal("X2")
            {'sun': 0.642857, 'rain': 0.357143}
        """
        from sumout.sequence.dynamic.conversion import unrolled

        steps = as_count(steps, "The number of steps", 1)
        return unrolled(self, partial(self._nodes, min(self.order, steps - 1)), steps)

    def to_dynamic(self) -> "DynamicNetwork":
        """Write the chain as a dynamic network, with a full CPT over the last `order` symbols.

        Returns:
            A `DynamicNetwork` of one variable, which is named after its column, or else X.

        Example:
            >>> sumout.MarkovChain.fit(["abaabb"], order=2).to_dynamic().nodes[0].parents
            ('X[t-2]', 'X[t-1]')
        """
        from sumout.sequence.dynamic.conversion import as_dynamic

        return as_dynamic(self, partial(self._nodes, self.order))

    def _nodes(self, deepest: int, names: Sequence[Label]) -> tuple[list["Node"], list["Node"]]:
        """That of a step with so many before it, and the initial ones."""
        from sumout.network.nodes.discrete import Discrete

        if deepest > _MOST_PARENTS:
            raise TooLarge(f"Each variable would have {deepest} parents. Use a lower order")
        size, nodes = len(self.states), list["Node"]()
        require(32 * size ** (deepest + 1), f"A CPT over {deepest:,} earlier symbols", "Use a lower order")
        for depth in range(deepest + 1):
            windows = np.full((size**depth, depth + 1), START, np.int32)
            windows[:, 1:] = np.arange(size**depth)[:, None] // size ** np.arange(depth - 1, -1, -1) % size
            cpt = self.predictor.rows(windows).reshape([size] * (depth + 1))
            parents = [lagged(names[0], lag) for lag in range(depth, 0, -1)]
            nodes.append(Discrete.from_array(names[0], self.states, cpt, parents))
        return nodes[-1:], nodes[:-1]

    @classmethod
    def _assembled(cls, alphabet: Alphabet, counts: TransitionCounts, smoothing: str | None, alpha: float) -> Self:
        chain, predictor = cls.__new__(cls), smoothed(counts, len(alphabet), smoothing, alpha)
        chain._set(domain=alphabet, predictor=predictor, tallies=counts, smoothing=smoothing, alpha=alpha)
        return chain

    @property
    def _sums_gaps(self) -> bool:
        return self.smoothing is None or super()._sums_gaps

    @cached_property
    def _low_rank(self) -> LowRankChain | None:
        wide = self.order == 1 and self.predictor.dense and not self._sums_gaps
        return LowRankChain(self.predictor) if wide else None

    @cached_property
    def _contexts(self) -> list[Any]:
        return self._names(self._first_order.windows()[self._first_order.first_complete :])

    def _seeds(self) -> Codes:
        if self.order <= 1:
            return np.arange(len(self.states), dtype=np.int32)[:, None]
        leaves = np.flatnonzero(self.tallies.complete()) + self.tallies.first_leaf
        return self.tallies.shape.windows(leaves.astype(np.int32), self.order)

    def _start(self, context: Symbols) -> tuple[FirstOrder, Floats]:
        """The first-order form, and the distribution of its state after a context."""
        stream, chain = self._context(context), self._first_order
        window = last_window(stream, chain.width)
        if self._hangs_on_gap(stream):
            return chain, self._belief(stream)
        if chain.state(window) is None:
            chain = FirstOrder(self.predictor, np.vstack([self._seeds(), window]))
        return chain, (np.arange(len(chain.last)) == chain.state(window)).astype(float)

    def _context(self, context: Symbols) -> Codes:
        stream = super()._context(context)
        if self.smoothing is None and self.order > 1:
            window = last_window(stream, self.order)
            if MISSING not in window and self._first_order.state(window) is None:
                raise ImpossibleEvidence(f"The chain cannot reach {self.domain.decode(window[window >= 0])!r}")
        return stream

    def _checked(self, steps: TimeSteps) -> TimeSteps:
        if steps.unseen and self.smoothing is None:
            raise DataError(f"The chain has no state {listing(steps.unseen)}. Its states are {listing(self.states)}")
        return super()._checked(steps)

    def _names(self, windows: Codes) -> list[Any]:
        """A state for each window of one symbol, and otherwise a tuple."""
        if windows.shape[1] == 1:
            return self.domain.decode(windows[:, 0])
        return list(map(tuple, self.domain.decode(windows)))

    def _ends(self, targets: Any) -> tuple[Bools, Ints]:
        """Which symbols are targets, or without any which classes are closed; and that of each first-order state."""
        chain = self._first_order
        if targets is not None:  # one more symbol, never wanted, stands for the start
            return np.isin(np.arange(len(self.states) + 1), list(map(self.domain.index, listed(targets)))), chain.last
        if self.smoothing and len(np.unique(chain.long_run.labels[chain.first_complete :])) == 1:
            notice("Every state of this fitted chain leads to every other, so it never ends; name the ends as targets")
        return chain.long_run.closed, chain.long_run.labels

    def _require_counts(self) -> None:
        if self.smoothing is None:
            raise ModelError("This chain was given its probabilities, so it has no counts; use MarkovChain.fit")

    def _noting_dead_ends(self) -> Self:
        shape = self.tallies.shape
        ends = np.setdiff1d(shape.symbols[: shape.entries[1]], shape.edges[1 : shape.children[1]], assume_unique=True)
        if self.order and len(ends):
            notice(f"Nothing ever follows {listing(self.domain.decode(ends), 6)}, so what comes next is a guess")
        return self
