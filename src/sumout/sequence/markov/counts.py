"""Counting n-grams by sorting, and smoothing the counts: interpolated modified Kneser-Ney, additive, or none.

A context that meets a gap or the start of its sequence is padded with `MISSING`, so every leaf lies at the full depth.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumout.arguments import is_finite
from sumout.arrays import MISSING, Bools, Codes, Floats, Ints
from sumout.compiled import kernel
from sumout.errors import Message, ModelError, Remedy, TooLarge, listing
from sumout.memory import require
from sumout.remedies import CHOOSE_ORDER
from sumout.sequence.markov.monotone import monotone
from sumout.sequence.markov.trie import Trie, TrieShape, owners, shell_sort
from sumout.sequence.steps import START
from sumout.threads import spread

MAX_ORDER = 100
KNESER_NEY, PLAIN_KNESER_NEY, ADDITIVE, NONE = SMOOTHINGS = ("kneser-ney", "plain-kneser-ney", "additive", "none")

_DISCOUNTING = {KNESER_NEY: 10, PLAIN_KNESER_NEY: 1}
"""How many n-grams must have each of the counts 1 to 4 for three discounts to be estimated from them."""

_THREADED = 1 << 19  # the number of entries from which threads are worth starting
_KEY_BITS = 63
_BYTES_PER_SYMBOL = 48
_BYTES_PER_ENTRY = 56  # with its share of a node, and the copy made when the levels are joined
_LEAST_DISCOUNT = 0.05  # keeps every probability above zero, even after `MAX_ORDER` steps of backing off


class TransitionCounts(NamedTuple):
    """A count for each entry of a tree whose leaves are the contexts of length `order`."""

    shape: TrieShape
    counts: Floats
    order: int

    @property
    def first_leaf(self) -> int:
        return self.shape.levels()[-2]

    def leaves(self) -> tuple[Codes, Floats]:
        """A row for each count of a leaf, holding its window and then its symbol; and those counts."""
        shape, first = self.shape, self.first_leaf
        begin = shape.entries[first]
        require(8 * (self.order + 4) * (len(self.counts) - int(begin)), "Listing the counts")
        windows = shape.windows(owners(shape.entries[first:]) + np.int32(first), self.order)
        return np.column_stack([windows, shape.symbols[begin:]]), self.counts[begin:]

    def complete(self) -> Bools:
        """Which leaves are `order` symbols, with no padding."""
        return self.shape.edges[self.first_leaf :] >= 0


class _Level(NamedTuple):
    edges: Codes
    children: Codes
    entries: Codes
    symbols: Codes
    counts: Floats


def require_order(order: int, n_symbols: int, size: int) -> None:
    """Refuse an order whose contexts might not fit."""
    if order > MAX_ORDER:
        raise TooLarge(
            Message(
                f"The order may be at most {MAX_ORDER}, not {order:,}. A context tree can look further back",
                CHOOSE_ORDER,
            )
        )
    entries = sum(min(n_symbols, (size + 1) ** (depth + 1)) for depth in range(order + 1))
    what, advice = f"Order {order} on {n_symbols:,} symbols", "Use a lower order"
    require(_BYTES_PER_SYMBOL * n_symbols + _BYTES_PER_ENTRY * entries, what, advice)
    if max(entries, n_symbols) >= 2**31:
        raise TooLarge(f"{what} may need more than the limit of {2**31:,} counts. {advice}")


def count(stream: Codes, order: int, size: int, smoothing: str | None = None) -> TransitionCounts:
    """The counts of a stream.

    For Kneser-Ney, a shorter context has continuation counts: of the distinct symbols that came before it.
    """
    require_order(order, len(stream), size)
    return _counted(stream, np.flatnonzero(stream >= 0), None, order, size, smoothing)


def recount(rows: Codes, weights: Floats, size: int, smoothing: str | None = None) -> TransitionCounts:
    """The counts of weighted rows like those of `TransitionCounts.leaves`, which may repeat."""
    order = rows.shape[1] - 1
    require_order(order, len(rows), size)
    return _counted(rows.ravel(), np.arange(order, rows.size, order + 1), weights, order, size, smoothing)


def _counted(
    stream: Codes, at: Ints, weights: Floats | None, order: int, size: int, smoothing: str | None
) -> TransitionCounts:
    """A key holds a node and then as many older codes as fit; the last keys end with the symbol itself."""
    bits = (size - 1 - START).bit_length()
    keys, branches, done, used = np.zeros(len(at), np.int64), [], 0, 0
    while order + 1 - done > (room := (_KEY_BITS - used) // bits):
        _pack(stream, at, done, room, bits, False, keys)
        nodes, keys = np.unique(keys, return_inverse=True)
        done, used = done + room, len(nodes).bit_length()
        branches += _branches(nodes, room, bits)
    _pack(stream, at, done, order - done, bits, True, keys)
    del at
    if weights is None:
        keys.sort()
    else:
        places = np.argsort(keys, kind="stable")
        keys, weights = keys[places], weights[places]
    starts, _ = _runs(keys, 0)
    counts = (
        np.subtract(starts[1:], starts[:-1], dtype=float) if weights is None else np.add.reduceat(weights, starts[:-1])
    )
    *branches, (entries, symbols) = branches + _branches(keys[: len(counts)], order + 1 - done, bits)
    del keys, starts
    edges = [np.zeros(1, np.int32), *(codes for _, codes in branches)]
    levels = [_Level(edges.pop(), np.zeros(len(entries), np.int32), entries, symbols, counts)]
    while branches:
        levels.append(_above(levels[-1], edges.pop(), branches.pop()[0], size, smoothing in _DISCOUNTING))
    return _joined(levels[::-1])


def _branches(keys: Ints, n_levels: int, bits: int) -> list[tuple[Codes, Codes]]:
    """From distinct sorted keys, which it overwrites: for each level down, its parents' offsets and its codes."""
    branches = []
    for _ in range(n_levels):
        branches.append(_runs(keys, bits))
        keys = keys[: len(branches[-1][0]) - 1]
    return branches[::-1]


def _runs(keys: Ints, bits: int) -> tuple[Codes, Codes]:
    starts, codes = np.empty(len(keys) + 1, np.int32), np.empty(len(keys) if bits else 0, np.int32)
    return starts[: _split(keys, bits, starts, codes) + 1], codes


def _above(level: _Level, edges: Codes, children: Codes, size: int, continuations: bool) -> _Level:
    most = min(len(level.symbols), len(edges) * size) + 1
    above = _Level(edges, children, np.zeros(len(children), np.int32), np.empty(most, np.int32), np.empty(most))
    n = _merge(level, above, continuations, np.zeros(size), np.arange(float(size)))
    return above._replace(symbols=above.symbols[:n], counts=above.counts[:n])


def _joined(levels: list[_Level]) -> TransitionCounts:
    n_nodes = n_entries = 0
    for level in levels:
        n_nodes += len(level.edges)
        np.add(level.children, n_nodes, out=level.children)
        np.add(level.entries, n_entries, out=level.entries)
        n_entries += len(level.symbols)
    columns: list[list[NDArray[Any]]] = [
        [level.counts for level in levels],
        [*(level.children[:-1] for level in levels), levels[-1].children[-1:]],
        [level.edges for level in levels],
        [*(level.entries[:-1] for level in levels), levels[-1].entries[-1:]],
        [level.symbols for level in levels],
    ]
    counts, *shape = spread(np.concatenate, columns, 1 if n_entries < _THREADED else None)
    return TransitionCounts(TrieShape(*shape), counts, len(levels) - 1)


@kernel
def _pack(stream: Codes, at: Ints, skip: int, n: int, bits: int, last: bool, keys: Ints) -> None:
    """Append to each key `n` older codes, after the `skip` that it stands for; and, if `last`, its own symbol."""
    mask = (1 << n * bits) - 1
    older = 0
    for i in range(len(at)):
        here = at[i]
        if skip == 0 and n > 0 and i > 0 and at[i - 1] == here - 1:
            older = (older >> bits) | (stream[here - 1] - START) << (n - 1) * bits
        else:
            ended = False
            for back in range(1, skip + n + 1):
                code = MISSING if ended else stream[here - back]
                ended = code < 0
                older = (older << bits | (code - START)) & mask
        key = keys[i] << n * bits | older
        keys[i] = key << bits | (stream[here] - START) if last else key


@kernel
def _split(keys: Ints, bits: int, starts: Codes, codes: Codes) -> int:
    """Move the low bits of sorted keys to `codes`, keep what remains once each, and give how many that is."""
    n, previous = 0, -1
    for i in range(len(keys)):
        if bits:
            codes[i] = (keys[i] & ((1 << bits) - 1)) + START
        key = keys[i] >> bits
        keys[n], starts[n] = key, i
        n += key != previous
        previous = key
    starts[n] = len(keys)
    return n


@kernel
def _merge(level: _Level, above: _Level, continuations: bool, tally: Floats, codes: Floats) -> int:
    """Sum the entries of each node's children into its own, and give the number of those."""
    symbols, n, narrow = above.symbols, 0, len(tally) <= 8
    for node in range(len(above.edges)):
        first = n
        for child in range(above.children[node], above.children[node + 1]):
            once = continuations and level.edges[child] != MISSING
            for entry in range(level.entries[child], level.entries[child + 1]):
                symbol = level.symbols[entry]
                if not narrow:
                    symbols[n] = symbol
                    n += tally[symbol] == 0
                tally[symbol] += 1.0 if once else level.counts[entry]
        if narrow or 8 * (n - first) >= len(tally):
            n = first
            for symbol in range(len(tally)):
                symbols[n] = symbol
                n += tally[symbol] != 0
        else:
            shell_sort(symbols, first, n, codes)
        for entry in range(first, n):
            above.counts[entry] = tally[symbols[entry]]
            tally[symbols[entry]] = 0
        above.entries[node + 1] = n
    return n


def checked_smoothing(smoothing: object, alpha: object) -> tuple[str, float]:
    """The name of a smoothing, and what it adds to each count. Giving `alpha` alone means additive smoothing."""
    if smoothing == "auto":
        smoothing = KNESER_NEY if alpha is None else ADDITIVE
    name = str(smoothing).lower().replace("_", "-").replace(" ", "-")
    if name not in SMOOTHINGS:
        raise ModelError(f"The smoothing must be one of {listing(SMOOTHINGS)}, not {smoothing!r}")
    if alpha is None:
        return name, float(name == ADDITIVE)
    if name != ADDITIVE:
        raise ModelError(f"alpha belongs to additive smoothing, not to {name!r}")
    if not (is_finite(alpha) and 1e-100 <= float(alpha) <= 1e100):
        raise ModelError(
            Message(f"alpha must be a positive number, not {alpha!r}", Remedy("add nothing", "smoothing", "none"))
        )
    return name, float(alpha)


def smoothed(counts: TransitionCounts, size: int, smoothing: str | None, alpha: float) -> Trie:
    """The predictions of counts that were made for the same `smoothing`."""
    shape, interpolated = counts.shape, smoothing != ADDITIVE
    trie = Trie(shape, np.empty(len(shape.symbols)), np.empty(len(shape.edges)), counts.order, size, interpolated)

    def smooth_level(level: tuple[int, int]) -> None:
        first, last = level
        discounts = np.zeros(4)
        if smoothing in _DISCOUNTING:
            frequencies = np.zeros(6, np.int64)
            _count_counts(shape, counts.counts, first, last, frequencies)
            discounts[1:] = _discounts(frequencies[1:5].tolist(), _DISCOUNTING[smoothing])
        _normalise(trie, counts.counts, first, last, discounts, alpha * size)

    spread(smooth_level, list(itertools.pairwise(shape.levels()))[::-1], 1 if len(trie.weights) < _THREADED else None)
    return monotone(trie, counts.counts) if smoothing == KNESER_NEY else trie


def _discounts(frequencies: list[int], enough: int) -> list[float]:
    """Chen and Goodman's discounts for counts of 1, 2 and more; one for all, where too few counts are small."""
    n1, n2, n3, n4 = frequencies
    if not n1:
        return [0.5] * 3
    single = n1 / (n1 + 2 * max(n2, 1))
    if min(frequencies) >= enough:
        three = [single, 2 - 3 * single * n3 / n2, 3 - 4 * single * n4 / n3]
        if min(three) >= _LEAST_DISCOUNT:
            return three
    return [max(single, _LEAST_DISCOUNT)] * 3


@kernel
def _count_counts(shape: TrieShape, counts: Floats, first: int, last: int, frequencies: Ints) -> None:
    for entry in range(shape.entries[first], shape.entries[last]):
        frequencies[int(min(counts[entry], 5.0))] += 1
    for node in range(first, last):
        if shape.edges[node] == MISSING:  # padding repeats the counts of a shorter context
            for entry in range(shape.entries[node], shape.entries[node + 1]):
                frequencies[int(min(counts[entry], 5.0))] -= 1


@kernel
def _normalise(trie: Trie, counts: Floats, first: int, last: int, discounts: Floats, added: float) -> None:
    """weight = (count - discount) / (total + added), and the backoff is what that leaves."""
    shape, weights, backoff = trie.shape, trie.weights, trie.backoff
    for node in range(first, last):
        total = spare = added
        for entry in range(shape.entries[node], shape.entries[node + 1]):
            total += counts[entry]
        for entry in range(shape.entries[node], shape.entries[node + 1]):
            discount = discounts[int(min(counts[entry], 3.0))]
            weights[entry] = (counts[entry] - discount) / total
            spare += discount
        backoff[node] = spare / total
