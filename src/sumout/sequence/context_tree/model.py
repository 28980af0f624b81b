"""The variable-order Markov model. Its pruning price and its interpolation are chosen on held-out stretches."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumout.arguments import as_count, is_finite
from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.errors import ModelError, Remedy
from sumout.labels import Label
from sumout.memory import require
from sumout.sequence.context_tree.growth import CountTree, gains_of, grow
from sumout.sequence.context_tree.interpolation import N_CONSTANTS, HeldOutSymbols, Interpolator, fit_constants
from sumout.sequence.markov.counts import require_order
from sumout.sequence.markov.monotone import monotone
from sumout.sequence.markov.ngram import NgramModel
from sumout.sequence.markov.selection import folds, simplest
from sumout.sequence.markov.trie import Trie, owners
from sumout.sequence.steps import START
from sumout.sequence.symbols import Alphabet, learn_alphabet
from sumout.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

_ANY_GAIN = 0.01
_SLACK = 0.0025  # the share of what memory saves that may be given up for a smaller tree
_TRIAL_ITERATIONS, _ITERATIONS = 10, 25


class ContextTree(NgramModel, Shown):
    """A variable-order Markov model: contexts of many lengths, each interpolated with the shorter ones.

    Make one with `fit`.

    Attributes:
        price: The bits that each context, with those that extend it, had to save on the training data.

    Example:
        >>> tree = sumout.ContextTree.fit(["the cat sat on the mat. " * 5], price=1)
        >>> list(tree.next("on the ").top(1))
        ['m']
    """

    predictor: Trie
    interpolated: Trie  # the predictor before it is made monotone
    tallies: Codes  # the count of each of its entries
    is_monotone: bool
    price: float

    def __init__(self, alphabet: Alphabet, trie: Trie, tallies: Codes, price: float, is_monotone: bool = True) -> None:
        self._set(domain=alphabet, interpolated=trie, tallies=tallies, price=price, is_monotone=is_monotone)
        self._set(predictor=monotone(trie, tallies) if is_monotone else trie)

    @classmethod
    def fit(
        cls,
        sequences: Any,
        max_order: int = 24,
        *,
        price: float | None = None,
        states: Iterable[Label] | None = None,
        gaps: object = (),
    ) -> Self:
        """Grow a tree, prune it, and fit its interpolation to held-out stretches.

        Args:
            sequences: A list of sequences, a table or a path.
            max_order: The length of the longest context.
            price: The bits that a context must save. A higher price gives a smaller tree. By default it is the
                highest that predicts held-out stretches about as well as any.
            states: The whole alphabet, where the sequences may not show all of it.
            gaps: Symbols that mean a missing value.

        Returns:
            A `ContextTree`.

        Example:
            >>> sumout.ContextTree.fit(["aab" * 40], price=5).order
            2
        """
        require_order(max_order := as_count(max_order, "max_order"), 0, 0)
        if price is not None and not (is_finite(price) and price >= 0):
            raise ModelError(f"The price must be a number of bits, 0 or more, not {price!r}")
        alphabet, steps = learn_alphabet(sequences, states=states, gaps=gaps)
        stream, size = steps.stream(), len(alphabet)
        splits = [(grow(train, size, max_order), test) for train, test in folds(stream)]
        if price is None:
            price = _best_price(splits, np.bincount(stream[stream >= 0]), size)
        parts = _held_out(splits, price, size)
        del splits
        constants = fit_constants([(part, len(part)) for part in parts], _ITERATIONS)
        tree = grow(stream, size, max_order).pruned(price)
        return cls(alphabet, Interpolator(tree, size).trie(constants), tree.counts, float(price))

    @property
    def n_contexts(self) -> int:
        """The number of contexts, with the empty one."""
        return len(self.interpolated.backoff)

    @property
    def n_parameters(self) -> int:
        """One for each symbol seen after a context, up to the free probabilities of a full row."""
        return int(np.minimum(np.diff(self.interpolated.shape.entries), len(self.states) - 1).sum())

    def contexts(self, n: int | None = None) -> "pd.DataFrame":
        """List the contexts that were kept, by the bits that each saves over its form one symbol shorter.

        Args:
            n: How many to list. By default, all.

        Returns:
            A frame. A `context` is a tuple, oldest symbol first, with its `count` and its `gain` in bits. `next`
            followed it most often, in the share `probability` of cases. No longer context extends it if `leaf`, and
            it applies only at the start of a sequence if `at_start`.

        Example:
            >>> best = sumout.ContextTree.fit(["aab" * 40], price=5).contexts(1)
            >>> best[["context", "count", "next"]].values.tolist()
            [[('a', 'a'), 40, 'b']]
        """
        import pandas as pd

        shape = self.interpolated.shape
        owner, size = owners(shape.entries), np.int64(len(self.states))
        above = np.searchsorted(owner * size + shape.symbols, shape.parents()[owner] * size + shape.symbols)
        gains = gains_of(shape, self.tallies, above.astype(np.int32)).clip(0)
        nodes = 1 + np.argsort(-gains[1:], kind="stable")[: None if n is None else as_count(n, "n")]
        require(len(nodes) * (200 + 24 * self.order), "Listing every context", Remedy("list the best few", "n", 100))
        commonest = np.lexsort((-self.tallies, owner))[shape.entries[nodes]]
        counts = np.add.reduceat(self.tallies, shape.entries[:-1])[nodes]
        columns = {
            "context": self._names(nodes),
            "count": counts,
            "gain": gains[nodes],
            "next": self.domain.decode(shape.symbols[commonest]),
            "probability": self.tallies[commonest] / counts,
            "leaf": np.diff(shape.children)[nodes] == 0,
            "at_start": shape.edges[nodes] == START,
        }
        return pd.DataFrame(columns)

    def successor_counts(self, window: tuple[int, ...]) -> Floats:
        """How often each state followed one of the `contexts`, given as codes, in the training data.

        :meta private:
        """
        shape, node = self.interpolated.shape, self.interpolated.paths(np.array([[MISSING, *window]], np.int32)).max()
        entries = slice(shape.entries[node], shape.entries[node + 1])
        return np.asarray(np.bincount(shape.symbols[entries], self.tallies[entries], len(self.states)), float)

    def _names(self, nodes: Ints) -> list[tuple[Any, ...]]:
        shape = self.interpolated.shape
        depths = np.searchsorted(shape.levels(), nodes, "right") - 1
        windows = self.domain.decode(shape.windows(nodes.astype(np.int32), depths.max(initial=0)).clip(0))
        starts = (shape.edges[nodes] == START).tolist()
        return [tuple(w[start:depth]) for w, start, depth in zip(windows, starts, depths.tolist(), strict=True)]


def _best_price(splits: list[tuple[CountTree, Codes]], counts: Ints, size: int) -> float:
    """From a little above BIC's price, at which a true tree is recovered, down to nothing."""
    unigram = counts[counts > 0] / counts.sum()
    prices = [len(unigram) * math.log2(counts.sum() + 1) / 2]
    while prices[-1] > 2:
        prices.append(prices[-1] / 4)
    prices += [_ANY_GAIN, 0.0]
    if not splits:
        return prices[0]
    losses = [_trial(_held_out(splits, price, size)) for price in prices]
    saving = -unigram @ np.log(unigram) - min(loss.mean() for loss in losses)
    return prices[simplest(losses, _SLACK * max(saving, 1e-6))]


def _held_out(splits: list[tuple[CountTree, Codes]], price: float, size: int) -> list[HeldOutSymbols]:
    return [HeldOutSymbols(Interpolator(tree.pruned(price), size), test) for tree, test in splits]


def _trial(parts: list[HeldOutSymbols]) -> Floats:
    """The losses on the second half of each part, with constants fitted to the first halves."""
    constants = fit_constants([(part, len(part) // 2) for part in parts], _TRIAL_ITERATIONS)
    losses = (part.losses(constants, len(part), np.zeros(N_CONSTANTS)) for part in parts)
    return np.concatenate([each[len(each) // 2 :] for each in losses])
