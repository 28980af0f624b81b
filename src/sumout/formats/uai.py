"""The format of the UAI inference competitions, whose variables and states are the integers from 0."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.categorical import ROW_TOLERANCE
from sumout.errors import FormatError, Message, ModelError, notice
from sumout.files import PathLike
from sumout.formats.draft import MAX_PARENTS, MAX_STATES, agrum_order
from sumout.formats.scanner import floats
from sumout.formats.source import ModelFile, read_source
from sumout.formats.writing import KEEP_ALL, Capabilities, fitted
from sumout.network.markov import MarkovNetwork
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete

_LIMITS = Capabilities("UAI", names=None, states=None, positions=None)
# Neither tool signs its files, but each has a layout of its own. aGrUM ends the line of sizes with a space, and adds
# comments. pgmpy leaves one blank line, after the scopes, and puts each table on one line as Python prints it.
_BY_AGRUM = re.compile(r"BAYES\n[0-9]+\n(?:[0-9]+ )++\n[0-9]+\n(?:[0-9]+ )++ +# |MARKOV\n[0-9]+ # nbr Nodes\n")
_LIKE_AGRUM = re.compile(r"BAYES(?:\n[0-9][0-9 ]*+)++\n\n\n[0-9]++\n  [0-9]")  # once its comments are removed
_BY_PGMPY = re.compile(r"BAYES(?:\n[0-9]++(?: [0-9]++)*+)++\n(?:\n[0-9]++\n(?:[0-9]++[.e][0-9e-]++ ?)++)++\n?\Z")
_AGRUM_SCOPE = re.compile(r"(?m)^[0-9]++ # \{([0-9, ]*+)\}$")
_Factor: TypeAlias = tuple[Sequence[int], Floats]


class _UaiWords:
    """The file as a stream of words, in which line ends mean nothing."""

    def __init__(self, source: ModelFile) -> None:
        self.source = source
        self._text = re.sub(r"#.*", lambda comment: " " * len(comment[0]), source.text)
        self.words = self._text.split()
        self.taken = 0

    def peek(self) -> str:
        return self.words[self.taken] if self.taken < len(self.words) else ""

    def place(self, back: int = 0) -> int:
        """Where the next word starts, or the one `back` words before it."""
        word = next(itertools.islice(re.finditer(r"\S+", self._text), self.taken - back, None), None)
        return word.start() if word else len(self._text)

    def unexpected(self, what: str) -> FormatError:
        return self.source.unexpected(what, self.peek(), self.place())

    def integer(self, what: str, least: int = 0, below: float = math.inf) -> int:
        word = self.peek()
        if not (word.isascii() and word.isdigit() and len(word) < 19 and least <= int(word) < below):
            raise self.unexpected(what)
        self.taken += 1
        return int(word)

    def weights(self, count: int, what: str) -> Floats:
        values = np.array(floats(" ".join(self.words[self.taken : self.taken + count])) or [])
        if len(values) != count or not 0 <= values.min() <= values.max() < math.inf:
            while _is_weight(self.peek()):
                self.taken += 1
            raise self.unexpected(f"a number that is finite and not negative in {what}")
        self.taken += count
        return values

    def end(self, why: str) -> None:
        if self.peek():
            raise self.unexpected(f"the end of the file, {why}")


def read(source: ModelFile) -> Network | MarkovNetwork:
    words = _UaiWords(source)
    kind = words.peek().upper()
    if kind not in ("BAYES", "MARKOV"):
        raise words.unexpected("'BAYES' or 'MARKOV'")
    words.taken = 1
    n = words.integer("the number of variables", 1)
    sizes = [words.integer(f"the number of states of variable {i}", 1) for i in range(n)]
    if sum(sizes) > MAX_STATES:
        message = f"The variables have {sum(sizes):,} states; a file may have {MAX_STATES:,} in all"
        raise source.too_large(message, words.place(1))
    scopes = [_scope(words, i, n) for i in range(words.integer("the number of factors"))]
    factors: list[_Factor] = []
    for i, scope in enumerate(scopes):
        shape = [sizes[variable] for variable in scope]
        size = math.prod(shape)
        words.integer(f"{size} as the size of factor {i}", size, size + 1)
        factors.append((scope, words.weights(size, f"factor {i}").reshape(shape)))
    words.end("after the last factor")
    writer = source.writer or _writer(source, kind, sizes, factors)
    if kind == "MARKOV" and writer == "agrum":
        factors = _by_comments(source, sizes, factors)
    if kind == "BAYES":
        factors = _reordered(factors, writer)
        try:
            return _network(sizes, factors)
        except ModelError as error:
            read = "This file says BAYES, but is read as a Markov network, the product of its factors"
            source.notice(Message(read, error))
    return MarkovNetwork(dict(enumerate(map(range, sizes))), factors)


def load_evidence(path: PathLike) -> dict[int, int]:
    """Read a UAI evidence file.

    Args:
        path: The file, which may be gzipped. It may start with a count of one sample, as older ones do.

    Returns:
        The state of each observed variable, as `given` takes it for the model in a `.uai` file.

    Raises:
        FormatError: If the file is missing or malformed, or holds several samples.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("asia.uai.evid").write_text("2  0 1  6 0")
        >>> sumout.load_evidence("asia.uai.evid")
        {0: 1, 6: 0}
    """
    words = _UaiWords(read_source(path))
    if len(words.words) % 2 == 0:
        words.integer("a count of observations and that many pairs (variable, state), for one sample", 1, 2)
    evidence: dict[int, int] = {}
    for _ in range(count := words.integer("the number of observed variables")):
        variable, state = words.integer("the number of a variable"), words.integer("the number of a state")
        if evidence.setdefault(variable, state) != state:
            raise words.source.error(f"Variable {variable} is given two different states", words.place(2))
    words.end(f"after {count:,} observations; it may hold only one sample")
    return evidence


def write(model: object) -> Iterator[str]:
    if isinstance(model, MarkovNetwork):
        kind, nodes, factors = "MARKOV", model.nodes, list(model.factors)
    else:
        kind, nodes = "BAYES", fitted(model, _LIMITS).nodes
        factors = [((*node.parents, node.name), node.cpt()) for node in nodes]
    numbers = {node.name: str(i) for i, node in enumerate(nodes)}
    yield from (kind, str(len(nodes)), " ".join(str(len(node.states)) for node in nodes), str(len(factors)))
    yield from (" ".join([str(len(scope)), *(numbers[name] for name in scope)]) for scope, _ in factors)
    for _, table in factors:
        rows = table.reshape(-1, table.shape[-1] if table.ndim else 1).tolist()
        yield from ("", str(table.size), *(" ".join(map(repr, row)) for row in rows))
    if any(repr((node.name, *node.states)) != repr((i, *range(len(node.states)))) for i, node in enumerate(nodes)):
        notice(f"UAI keeps no names: the variables and their states are numbered from 0, in order. {KEEP_ALL}")


def _scope(words: _UaiWords, factor: int, n_variables: int) -> list[int]:
    count = words.integer(f"the number of variables of factor {factor}")
    if count > MAX_PARENTS + 1:
        message = f"Factor {factor} has {count:,} variables; it may have at most {MAX_PARENTS + 1}"
        raise words.source.too_large(message, words.place(1))
    what = f"a variable of factor {factor}, from 0 to {n_variables - 1}"
    scope = [words.integer(what, 0, n_variables) for _ in range(count)]
    if len(set(scope)) < count:
        raise words.source.invalid(f"Factor {factor} names one variable twice", words.place(1))
    return scope


def _writer(source: ModelFile, kind: str, sizes: list[int], factors: list[_Factor]) -> str:
    """The tool whose order the tables are in. pgmpy's mostly shows in the sums, since it puts the child slowest."""
    if _BY_AGRUM.match(source.text):
        return "agrum"
    if kind == "MARKOV":
        return "standard"
    if _LIKE_AGRUM.match(source.text) and _differ(factors, _reordered(factors, "agrum")):
        doubt = "This file is laid out as pyAgrum's are, whose tables are not in the order that the format lays down"
        raise source.unknown_writer(doubt, "agrum", 0)
    theirs = _reordered(factors, "pgmpy")
    if (fits := _are_cpts(theirs)) != _are_cpts(factors):
        return "pgmpy" if fits else "standard"
    if _differ(factors, theirs) and sizes == sorted(sizes, key=str) and _BY_PGMPY.match(source.text):
        doubt = "This file is laid out as pgmpy's are, whose tables are not in the order that the format lays down"
        raise source.unknown_writer(doubt, "pgmpy", 0)
    return "standard"


def _differ(factors: list[_Factor], others: list[_Factor]) -> bool:
    return not all(np.array_equal(one, other) for (_, one), (_, other) in zip(factors, others, strict=True))


def _are_cpts(factors: list[_Factor]) -> bool:
    if len({scope[-1] for scope, _ in factors if scope}) < len(factors):
        return False
    with np.errstate(over="ignore"):
        return all(abs(table.sum(axis=-1) - 1).max() <= ROW_TOLERANCE for _, table in factors)


def _reordered(factors: list[_Factor], writer: str) -> list[_Factor]:
    """The CPTs that a tool meant by these, which were read with the last variable of the scope changing fastest."""
    if writer == "agrum":
        return [(scope, agrum_order(table.ravel(), table.shape) if scope else table) for scope, table in factors]
    if writer == "pgmpy":
        return [(scope, table.ravel().reshape(table.shape, order="F")) for scope, table in factors]
    return factors


def _by_comments(source: ModelFile, sizes: list[int], factors: list[_Factor]) -> list[_Factor]:
    """aGrUM lists a Markov factor's scope in any order. A comment has the table's own, the fastest variable first."""
    orders = [list(map(int, re.findall(r"[0-9]{1,18}", found))) for found in _AGRUM_SCOPE.findall(source.text)]
    if list(map(sorted, orders)) != [sorted(scope) for scope, _ in factors]:
        raise source.error("aGrUM gives the order of each table in a comment, and these do not match the scopes", 0)
    return [
        (order, table.ravel().reshape([sizes[variable] for variable in order], order="F"))
        for order, (_, table) in zip(orders, factors, strict=True)
    ]


def _network(sizes: list[int], factors: list[_Factor]) -> Network:
    by_child = {scope[-1]: (scope[:-1], table) for scope, table in factors if scope}
    if not len(by_child) == len(factors) == len(sizes):
        raise ModelError("In a Bayesian network each variable comes last in exactly one factor")
    return Network(Discrete.from_array(i, range(size), by_child[i][1], by_child[i][0]) for i, size in enumerate(sizes))


def _is_weight(word: str) -> bool:
    values = floats(word) or []
    return len(values) == 1 and 0 <= values[0] < math.inf
