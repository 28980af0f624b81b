"""What n-gram models compute with: a trie of contexts in flat arrays, and two of those mixed through word classes.

A *stream* is an array of codes with `START` before each sequence. A *window* is a row of the last `order` codes,
oldest first, padded on the left with `START` or `MISSING`. At a gap the context starts again.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.compiled import inlined, int64, kernel, subroutine
from sumout.errors import Message, Remedy
from sumout.memory import require
from sumout.sequence.steps import START

if TYPE_CHECKING:
    from scipy.sparse import csr_array


_UNCOUNTED = 0.5  # stands in for a count of zero
_BELOW_ONE = 1 - 1e-16


class TrieShape(NamedTuple):
    """A tree of contexts, breadth first. Node 0 is the empty context, and a child looks one symbol further back."""

    children: Codes
    """The children of node i are `children[i] : children[i + 1]`, in the order of their edges."""
    edges: Codes
    """The oldest code of each context."""
    entries: Codes
    """The symbols seen after node i are `symbols[entries[i] : entries[i + 1]]`, in order."""
    symbols: Codes

    def parents(self) -> Codes:
        """The parent of each node. The root is its own."""
        return np.concatenate([np.zeros(1, np.int32), owners(self.children)])

    def levels(self) -> list[int]:
        """The first node of each depth, and then the number of nodes."""
        firsts = [0]
        while firsts[-1] < len(self.edges):
            firsts.append(int(self.children[firsts[-1]]))
        return firsts

    def windows(self, nodes: Codes, width: int) -> Codes:
        """The contexts of some nodes of depth `width`."""
        parents, windows = self.parents(), np.empty((len(nodes), width), np.int32)
        for column in range(width):
            windows[:, column] = self.edges[nodes]
            nodes = parents[nodes]
        return windows


def owners(offsets: Codes) -> Codes:
    """For each item of some consecutive ranges, the range that holds it."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def offsets_of(lengths: object) -> Codes:
    """Where consecutive ranges of these lengths start, and where the last ends."""
    return np.concatenate([np.zeros(1, np.int32), np.cumsum(np.asarray(lengths), dtype=np.int32)])


class Trie(NamedTuple):
    """P(x | node) = weight(node, x) + backoff(node) P(x | parent), with the uniform distribution above the root.

    Unless `interpolated`, the uniform distribution stands in for every parent, and for every unknown context. A weight
    may be negative, to take back some of what the parent gives.
    """

    shape: TrieShape
    weights: Floats
    backoff: Floats
    order: int
    size: int
    interpolated: bool = True

    @staticmethod
    def of_weights(shape: TrieShape, weights: Floats, size: int) -> "Trie":
        """The trie in which each node passes to its parent what its weights leave."""
        return Trie(shape, weights, 1 - np.add.reduceat(weights, shape.entries[:-1]), len(shape.levels()) - 2, size)

    @property
    def dense(self) -> bool:
        """Whether every symbol can follow every context, as after smoothing."""
        return bool(self.backoff[0] > 0)

    def probabilities(self, stream: Codes, step: int = 1) -> Floats:
        """The probability of the last of every `step` codes given those before it, and 1 where it is no symbol."""
        result = np.ones(len(stream) // step)
        _probabilities(self, stream, step, np.empty(self.order + 1, np.int32), result)
        return result

    def paths(self, windows: Codes) -> Codes:
        """The nodes that predict after each window, shortest context first, and then -1."""
        paths = np.full((len(windows), self.order + 1), -1, np.int32)
        _paths(self, np.array(windows, np.int32, order="C"), paths)
        return paths

    def rows(self, windows: Codes) -> Floats:
        """The distribution of the symbol after each window."""
        require_rows(len(windows), self.size)
        rows = np.full((len(windows), self.size), 1 / self.size)
        _rows(self, self.paths(windows), rows)
        return rows

    def successors(self, windows: Codes) -> "csr_array":
        """`rows`, without the zeros."""
        return sparse(self.rows(windows)) if self.dense else self.own(self.paths(windows).max(axis=1))

    def own(self, nodes: Codes) -> "csr_array":
        """A row of weights for each of some nodes."""
        return sparse((self.weights, self.shape.symbols, self.shape.entries), (len(self.backoff), self.size))[nodes]

    def draw(self, stream: Codes, begin: int, random: np.random.Generator) -> None:
        """Overwrite the stream from `begin` on with a sample."""
        _draw(self, stream, begin, random.random(len(stream) - begin), np.empty(self.order + 1, np.int32))


class ClassPredictor:
    """P(w | past) = weight P(class of w | classes of the past) P(w | its class) + (1 - weight) P_words(w | past).

    A word never seen belongs to the class with the most rare words. The methods are those of `Trie`.
    """

    def __init__(self, classes: Codes, counts: Ints, groups: Trie, words: Trie | None, weight: float) -> None:
        self.classes, self.counts, self.groups, self.words, self.weight = classes, counts, groups, words, weight
        self.order, self.size, self.dense = groups.order, len(classes), True
        masses = np.maximum(counts, _UNCOUNTED)
        rare = np.argmax(np.bincount(classes, masses**-2))
        self._classes = np.concatenate([classes, [rare, START, MISSING]]).astype(np.int32)  # indexed by any code
        totals = np.bincount(classes, masses)
        self._within = np.concatenate([np.append(masses, _UNCOUNTED) / totals[self._classes[:-2]], [1.0, 1.0]])

    def probabilities(self, stream: Codes, step: int = 1) -> Floats:
        p = self.groups.probabilities(self._classes[stream], step) * self._within[stream[step - 1 :: step]]
        return p if self.words is None else self._mixed(p, self.words.probabilities(stream, step))

    def rows(self, windows: Codes) -> Floats:
        require_rows(len(windows), self.size)
        rows = self.groups.rows(self._classes[windows])[:, self.classes] * self._within[: self.size]
        return rows if self.words is None else self._mixed(rows, self.words.rows(windows))

    def successors(self, windows: Codes) -> "csr_array":
        return sparse(self.rows(windows))

    def draw(self, stream: Codes, begin: int, random: np.random.Generator) -> None:
        members = np.argsort(self.classes, kind="stable").astype(np.int32)
        entries = offsets_of(np.bincount(self.classes))
        uniforms, path = random.random((len(stream) - begin, 3)), np.empty(self.order + 1, np.int32)
        membership = (self._classes, members, entries, np.cumsum(self._within[members]))
        words = self.groups if self.words is None else self.words
        _draw_by_class(self.groups, words, self.weight, membership, stream, self._classes[stream], uniforms, path)

    def _mixed(self, by_class: Floats, by_word: Floats) -> Floats:
        return by_word + self.weight * (by_class - by_word)


Predictor: TypeAlias = Trie | ClassPredictor


def sparse(entries: Any, shape: tuple[int, int] | None = None) -> "csr_array":
    """A sparse matrix. SciPy's are slow to load, and fitting, scoring and drawing need none."""
    from scipy.sparse import csr_array

    return csr_array(entries, shape)


def require_rows(n_contexts: int, size: int) -> None:
    require(
        64 * n_contexts * size,
        f"Working through {n_contexts:,} contexts with {size:,} next symbols each",
        Message("Use a lower order or fewer states", Remedy("keep a chain sparse", "smoothing", "none")),
    )


@subroutine
def find(values: Codes, low: int, high: int, value: int) -> int:
    """The place of a value in a sorted range, or -1."""
    n = high - low
    while n > 1:
        half = n >> 1
        low += half if values[low + half] <= value else 0
        n -= half
    return low if n == 1 and values[low] == value else -1


@inlined
def shell_sort(symbols: Codes, first: int, last: int, keys: Floats) -> None:
    """Sort a range of symbols by their keys."""
    stride = last - first
    while stride > 1:
        stride = max(1, stride * 2 // 5) | 1
        for i in range(first + stride, last):
            symbol, j = symbols[i], i
            while j - stride >= first and keys[symbols[j - stride]] > keys[symbol]:
                symbols[j] = symbols[j - stride]
                j -= stride
            symbols[j] = symbol


@subroutine
def _walk(trie: Trie, stream: Codes, at: int, path: Codes) -> int:
    """Put in `path` the nodes that predict `stream[at]`, and give their number."""
    shape, node, n = trie.shape, int64(0), 1
    path[0] = 0
    for back in range(1, min(trie.order, at) + 1):
        code = int64(stream[at - back])
        if code == MISSING:
            break
        node = find(shape.edges, int64(shape.children[node]), int64(shape.children[node + 1]), code)
        if node < 0:
            return n if trie.interpolated else 0
        n += trie.interpolated
        path[n - 1] = node
        if code == START:
            break
    return n


@inlined
def _entry(trie: Trie, node: int, symbol: int) -> int:
    return find(trie.shape.symbols, int64(trie.shape.entries[node]), int64(trie.shape.entries[node + 1]), symbol)


@inlined
def _probability(trie: Trie, path: Codes, n: int, symbol: int) -> float:
    """What the first `n` nodes of a path give a symbol."""
    p = 1 / trie.size
    for depth in range(n):
        entry = _entry(trie, path[depth], symbol)
        p = trie.backoff[path[depth]] * p + (trie.weights[entry] if entry >= 0 else 0.0)
    return p


@kernel
def _probabilities(trie: Trie, stream: Codes, step: int, path: Codes, result: Floats) -> None:
    for i in range(len(result)):
        at = (i + 1) * step - 1
        if stream[at] >= 0:
            result[i] = _probability(trie, path, _walk(trie, stream, at, path), int64(stream[at]))


@kernel
def _paths(trie: Trie, windows: Codes, paths: Codes) -> None:
    for row in range(len(windows)):
        if _walk(trie, windows[row], windows.shape[1], paths[row]) == 0:
            paths[row, 0] = -1


@kernel
def _rows(trie: Trie, paths: Codes, rows: Floats) -> None:
    for row in range(len(paths)):
        scale = 1.0
        for step in range(paths.shape[1]):
            scale *= trie.backoff[paths[row, step]] if paths[row, step] >= 0 else 1.0
        for symbol in range(trie.size):
            rows[row, symbol] *= scale
        scale = 1.0
        for step in range(paths.shape[1] - 1, -1, -1):
            node = paths[row, step]
            if node >= 0:
                for entry in range(trie.shape.entries[node], trie.shape.entries[node + 1]):
                    rows[row, trie.shape.symbols[entry]] += scale * trie.weights[entry]
                scale *= trie.backoff[node]


@inlined
def _picked(trie: Trie, node: int, mass: float) -> tuple[int, float]:
    """The symbol at which a node's positive weights add up to `mass`, and how far into its weight that is."""
    entry, last = int64(trie.shape.entries[node]), int64(trie.shape.entries[node + 1]) - 1
    while entry < last and mass >= trie.weights[entry]:
        mass -= max(trie.weights[entry], 0.0)
        entry += 1
    return int64(trie.shape.symbols[entry]), mass / trie.weights[entry] if mass < trie.weights[entry] else 0.0


@subroutine
def _drawn(trie: Trie, stream: Codes, at: int, uniform: float, path: Codes) -> int:
    """The symbol at `stream[at]` that a uniform number picks. What each choice leaves of it is uniform again."""
    n = source = _walk(trie, stream, at, path)
    while source and uniform >= 1 - trie.backoff[path[source - 1]]:
        source -= 1
        uniform = min((uniform - (1 - trie.backoff[path[source]])) / trie.backoff[path[source]], _BELOW_ONE)
    if source:
        symbol, uniform = _picked(trie, path[source - 1], uniform)
    else:
        symbol = int64(uniform * trie.size)
        uniform = uniform * trie.size - symbol
    # A node's positive weights exceed 1 - backoff by its negative ones, so what those take back picks from the excess.
    for depth in range(source, n):
        node = path[depth]
        entry = _entry(trie, node, symbol)
        if entry >= 0 and trie.weights[entry] < 0:
            inherited = trie.backoff[node] * _probability(trie, path, depth, symbol)
            mass = uniform * inherited
            if mass + trie.weights[entry] >= 0:
                uniform = (mass + trie.weights[entry]) / (inherited + trie.weights[entry])
            else:
                for earlier in range(trie.shape.entries[node], entry):
                    mass -= min(trie.weights[earlier], 0.0)
                symbol, uniform = _picked(trie, node, 1 - trie.backoff[node] + mass)
    return symbol


@kernel
def _draw(trie: Trie, stream: Codes, begin: int, uniforms: Floats, path: Codes) -> None:
    for at in range(begin, len(stream)):
        stream[at] = _drawn(trie, stream, at, uniforms[at - begin], path)


@kernel
def _draw_by_class(
    groups: Trie,
    words: Trie,
    weight: float,
    membership: tuple[Codes, Codes, Codes, Floats],
    stream: Codes,
    class_stream: Codes,
    uniforms: Floats,
    path: Codes,
) -> None:
    """The running sum of the members' probabilities passes a whole number at the end of each class."""
    classes, members, entries, running = membership
    for i in range(len(uniforms)):
        at = len(stream) - len(uniforms) + i
        if uniforms[i, 0] < weight:
            group = _drawn(groups, class_stream, at, uniforms[i, 1], path)
            low, last = entries[group], entries[group + 1] - 1
            stream[at] = members[low + np.searchsorted(running[low:last], group + uniforms[i, 2], side="right")]
        else:
            stream[at] = _drawn(words, stream, at, uniforms[i, 1], path)
        class_stream[at] = classes[stream[at]]
