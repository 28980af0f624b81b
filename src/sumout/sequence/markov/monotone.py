"""Isotonic regression of smoothed predictions on their counts, so that a commoner successor is the more probable.

Interpolation alone does not ensure that: what a shorter context favours can overtake what a longer one has seen. Rows
stay sparse. A symbol that never followed a context gets an entry, of negative weight, only if it must be held down.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import Codes, Floats, Ints
from sumout.compiled import inlined, int64, kernel
from sumout.errors import Message, Remedy
from sumout.memory import require
from sumout.sequence.markov.trie import Trie, find, shell_sort

_TIE_BREAK = 1e-3  # the share of a pooled row that goes by its relative frequencies


class _Entries(NamedTuple):
    """Those of the nodes that are done. The last two are filled only for a node with children."""

    symbols: Codes
    weights: Floats
    probabilities: Floats
    falling: Codes
    """The same symbols, the likeliest first. No other symbol is likelier than any of them."""


class _Row(NamedTuple):
    """The symbols of one node that take part, in `falling` order, and what is known of each by its code."""

    falling: Codes
    node: Codes
    """The last node in which it took part."""
    tally: Floats
    inherited: Floats
    """What it gets from the parent."""
    probability: Floats
    key: Floats
    sums: Floats
    lengths: Ints
    """With `sums`, the runs of `falling` that are pooled."""


def monotone(trie: Trie, counts: NDArray[Any]) -> Trie:
    """The nearest trie, row by row from the root, whose probabilities rise with the counts of its entries."""
    shape, size, tallies = trie.shape, trie.size, counts.astype(np.float64, copy=False)
    parents, offsets, backoff = shape.parents(), np.zeros_like(shape.entries), trie.backoff.copy()
    falling, nodes = np.full((2, size), -1, np.int32)
    tally, inherited, probability, key, sums = np.empty((5, size))
    row = _Row(falling, nodes, tally, inherited, probability, key, sums, np.empty(size, np.int64))
    entries, done = _Entries(shape.symbols[:0], trie.weights[:0], trie.weights[:0], shape.symbols[:0]), 0
    while done < len(parents):
        entries = _with_room(entries, 2 * max(len(entries.symbols), len(shape.symbols)) + size)
        done = _regress(trie, tallies, parents, done, offsets, backoff, entries, row)
    shape = shape._replace(entries=offsets, symbols=entries.symbols[: offsets[-1]])
    return trie._replace(shape=shape, weights=entries.weights[: offsets[-1]], backoff=backoff)


def _with_room(entries: _Entries, length: int) -> _Entries:
    require(
        12 * length,
        "Smoothing the counts",
        Message("Use a lower order", Remedy("smooth in less memory", "smoothing", "plain-kneser-ney")),
    )
    longer: list[Any] = []
    for array in map(np.asarray, entries):
        longer.append(np.empty(length, array.dtype))
        longer[-1][: len(array)] = array
    return _Entries(*longer)


@kernel
def _regress(
    trie: Trie, counts: Floats, parents: Codes, begin: int, offsets: Codes, backoff: Floats, new: _Entries, row: _Row
) -> int:
    """Write the nodes from `begin` on for as long as there is room, and give the first that is left."""
    shape = trie.shape
    for node in range(begin, len(parents)):
        first, seen, out = int64(shape.entries[node]), int64(0), int64(offsets[node])
        if out + trie.size > len(new.symbols):
            return node
        total = 0.0
        for entry in range(first, shape.entries[node + 1]):
            symbol = int64(shape.symbols[entry])
            row.inherited[symbol] = _inherited(node, symbol, parents, offsets, backoff, new, trie.size)
            row.probability[symbol] = row.inherited[symbol] + trie.weights[entry]
            row.key[symbol] = -counts[entry] - row.probability[symbol]
            row.tally[symbol], row.node[symbol] = counts[entry], node
            row.falling[seen], new.symbols[out + seen], new.weights[out + seen] = symbol, symbol, trie.weights[entry]
            total += counts[entry]
            seen += 1
        shell_sort(row.falling, 0, seen, row.key)
        runs = int64(0)
        for i in range(seen):
            runs = _pool(row, runs, row.probability[row.falling[i]])

        # The unseen symbols follow, likeliest first, up to one that is in order.
        n, above, at = seen, int64(node), int64(0)
        end = at
        while n < trie.size and (at < end or above > 0):
            if at == end:
                above = int64(parents[above])
                at, end = int64(offsets[above]), int64(offsets[above + 1])
                continue
            symbol = int64(new.falling[at])
            at += 1
            if row.node[symbol] != node:
                row.inherited[symbol] = _inherited(node, symbol, parents, offsets, backoff, new, trie.size)
                if runs == 0 or row.inherited[symbol] * row.lengths[runs - 1] <= row.sums[runs - 1]:
                    break
                row.tally[symbol], row.node[symbol], row.falling[n], new.symbols[out + n] = 0.0, node, symbol, symbol
                runs = _pool(row, runs, row.inherited[symbol])
                n += 1

        if runs < n:
            _level(row, runs, total)
            backoff[node] *= 1 - _TIE_BREAK
            shell_sort(new.symbols, out, out + n, row.key)
            for entry in range(out, out + n):
                symbol = int64(new.symbols[entry])
                new.weights[entry] = row.probability[symbol] - (1 - _TIE_BREAK) * row.inherited[symbol]
        if shape.children[node] < shape.children[node + 1]:
            for i in range(n):
                new.probabilities[out + i], new.falling[out + i] = row.probability[new.symbols[out + i]], row.falling[i]
        offsets[node + 1] = out + n
    return len(parents)


@inlined
def _inherited(
    node: int, symbol: int, parents: Codes, offsets: Codes, backoff: Floats, new: _Entries, size: int
) -> float:
    """The node's backoff times the symbol's probability in its parent, which is done."""
    share, above, entry = backoff[node], int64(node), int64(-1)
    while above > 0 and entry < 0:
        above = int64(parents[above])
        entry = find(new.symbols, int64(offsets[above]), int64(offsets[above + 1]), symbol)
        share *= backoff[above] if entry < 0 else new.probabilities[entry]
    return float(share / size if entry < 0 else share)


@inlined
def _pool(row: _Row, runs: int, probability: float) -> int:
    """Pool adjacent violators: add one more symbol to the runs, so that their means still fall. Gives their number."""
    total, length = probability, int64(1)
    while runs and row.sums[runs - 1] * length < total * row.lengths[runs - 1]:
        runs -= 1
        total, length = total + row.sums[runs], length + row.lengths[runs]
    row.sums[runs], row.lengths[runs] = total, length
    return runs + 1


@inlined
def _level(row: _Row, runs: int, total: float) -> None:
    """Give each symbol the mean of its run, and its code for a key."""
    i = 0
    for run in range(runs):
        mean = row.sums[run] / row.lengths[run]
        for _ in range(row.lengths[run]):
            symbol = row.falling[i]
            row.probability[symbol] = (1 - _TIE_BREAK) * mean + _TIE_BREAK * row.tally[symbol] / total
            row.key[symbol] = symbol
            i += 1
