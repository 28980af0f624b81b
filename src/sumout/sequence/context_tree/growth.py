"""Growing a tree of every context whose shorter form repeats, and pruning it to those worth their price."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumout.arrays import MISSING, Bools, Codes, Floats
from sumout.errors import Message, Remedy, TooLarge
from sumout.memory import require
from sumout.sequence.markov.trie import TrieShape, offsets_of, owners
from sumout.sequence.steps import START

_PASSAGE_BITS = 11
_BYTES_PER_SYMBOL = 80
_BYTES_PER_ENTRY = 120


class CountTree(NamedTuple):
    """A tree of contexts with what was seen after each."""

    shape: TrieShape
    counts: Codes
    passages: Codes
    """For each entry, the number of separate passages of the training data in which it occurs."""
    above: Codes
    """For each entry, that of the same symbol in the parent. The root's are their own."""
    parents: Codes
    totals: Codes

    def pruned(self, price: float) -> "CountTree":
        """The subtree with the greatest gain after paying `price` for each node. At no price it is the whole."""
        if not price:
            return self
        values = gains_of(self.shape, self.counts, self.above) - price
        levels = list(itertools.pairwise(self.shape.levels()))
        for (top, first), (_, last) in reversed(list(itertools.pairwise(levels))):
            values[top:first] += np.bincount(self.parents[first:last] - top, values[first:last].clip(0), first - top)
        kept = values > 0
        kept[0] = True
        for first, last in levels[1:]:
            kept[first:last] &= kept[self.parents[first:last]]
        return self._cut(kept)

    def _cut(self, kept: Bools) -> "CountTree":
        shape, widths = self.shape, np.diff(self.shape.entries)
        entries = np.repeat(kept, widths)
        new_nodes, new_entries = offsets_of(kept), offsets_of(entries)
        children = new_nodes[shape.children[np.append(kept, True)]]
        cut = TrieShape(children, shape.edges[kept], offsets_of(widths[kept]), shape.symbols[entries])
        above, parents = new_entries[self.above[entries]], new_nodes[self.parents[kept]]
        return CountTree(cut, self.counts[entries], self.passages[entries], above, parents, self.totals[kept])


def gains_of(shape: TrieShape, counts: Codes, above: Codes) -> Floats:
    """For each node, the bits that its own frequencies save over its parent's on the training data."""
    logs = np.log2(counts / np.add.reduceat(counts, shape.entries[:-1])[owners(shape.entries)])
    return np.add.reduceat(counts * (logs - logs[above]), shape.entries[:-1])


def grow(stream: Codes, size: int, max_order: int) -> CountTree:
    """The positions `at` stay sorted by node, next symbol and place, so that each entry is a run of them."""
    what = f"A context tree on {len(stream):,} symbols"
    advice = Message("Use a Markov chain", Remedy("grow a shallower tree", "max_order"))
    require(_BYTES_PER_SYMBOL * len(stream), what, advice)
    at = np.flatnonzero(stream >= 0)
    at = at[np.argsort(stream[at], kind="stable")]
    keys, above = np.zeros(len(at), np.int64), np.zeros(len(at), np.int32)
    levels: list[tuple[Codes, ...]] = []
    n_nodes = n_entries = 0
    while len(at):
        symbols, new_node = stream[at], _changes(keys)
        new_entry = new_node | _changes(symbols)
        nodes, entries = np.flatnonzero(new_node), np.flatnonzero(new_entry)
        require(_BYTES_PER_ENTRY * (n_entries + len(entries)), what, advice)
        if n_entries + len(entries) >= 2**31:
            raise TooLarge(f"{what} needs more than the limit of {2**31:,} counts. {advice}")
        parents, edges = np.divmod(keys[nodes], size - START)
        counts, totals = np.diff(entries, append=len(at)), np.diff(nodes, append=len(at))
        passages = np.add.reduceat(new_entry | _changes(at >> _PASSAGE_BITS), entries, dtype=np.int32)
        widths = np.add.reduceat(new_entry, nodes, dtype=np.int32)
        links = above[entries] if levels else np.arange(len(entries))
        level = (edges + START, widths, symbols[entries], counts, passages, links, parents, totals)
        levels.append(tuple(column.astype(np.int32) for column in level))
        if len(levels) > max_order:
            break
        extended = (totals > 1) & (edges > 0 if n_nodes else True)
        older = stream[np.maximum(at - len(levels), 0)]
        going = np.flatnonzero(np.repeat(extended, totals) & (older != MISSING))
        keys = (np.repeat(np.arange(len(nodes)) + n_nodes, totals) * (size - START) + older - START)[going]
        places = np.argsort(keys, kind="stable")
        keys, going = keys[places], going[places]
        at, above = at[going], np.repeat(np.arange(len(entries), dtype=np.int32) + n_entries, counts)[going]
        n_nodes, n_entries = n_nodes + len(nodes), n_entries + len(entries)
    return _joined(levels)


def _joined(levels: list[tuple[Codes, ...]]) -> CountTree:
    edges, widths, symbols, counts, passages, links, parents, totals = map(np.concatenate, zip(*levels, strict=True))
    edges[0] = 0
    children = offsets_of(np.bincount(parents[1:], minlength=len(edges))) + 1
    return CountTree(TrieShape(children, edges, offsets_of(widths), symbols), counts, passages, links, parents, totals)


def _changes(values: NDArray[Any]) -> Bools:
    return np.concatenate([[True], values[1:] != values[:-1]])
