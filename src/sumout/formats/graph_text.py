"""Bare graphs as people type them: `dag { a -> b }` or DOT, a bnlearn model string, or a list of edges."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from sumout.errors import FormatError, Message, ModelError, listing
from sumout.formats.scanner import C_COMMENTS, ESCAPED_STRING, Scanner, floats, quoted, unquoted
from sumout.formats.source import ModelFile
from sumout.formats.writing import KEEP_ALL, TEXT, holds, refuse_dynamic
from sumout.graph.dag import Graph
from sumout.labels import Label
from sumout.network.markov import MarkovNetwork
from sumout.network.network import Network

MAX_EDGES = 2_000_000
MAX_DEPTH = 64

_OPENING = r"(?i)(?:strict\s+)?(?:dag|digraph|graph|pdag|mag|pag)\b[^{}\n<>,;]*+\s*+\{"
_NAME = re.compile(rf'{ESCAPED_STRING}|(?:[^\s"{{}}\[\];,=<>@:→←↔-]|-(?![->]))++')
# A name in any quotes. Within a word, as in Crohn's or X', the mark is no quote.
_QUOTED = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"'
    r"""|(?<![^\s{;,>→←↔-])['`‘“]((?:(?!->|<-)[^"\\\n]){1,200}?)['`’”](?=\s*+(?:[][{};,<→←↔'`‘“-]|\Z)|\s)"""
)
_LINK = re.compile(r"\s*+(<-+>|-+>|<-+|--+|→|←|↔)")
_ATTRIBUTES = re.compile(rf'\s*+\[((?:{ESCAPED_STRING}|[^"\]]++)*+)\]')
_ATTRIBUTE = re.compile(rf'({ESCAPED_STRING}|[^\s,;="]++)(?:\s*+=\s*+({ESCAPED_STRING}|[^\s,;"]++))?')
_MARKS = {
    "hidden": ("latent", "unobserved", "l", "u"),
    "treatments": ("exposure", "source", "e"),
    "outcomes": ("outcome", "target", "o"),
    "adjusted": ("adjusted", "a"),
}
"""dagitty's words for each of a graph's marks, the usual one first."""
_BRACKET = re.compile(r"\s*+\[([^][|]++)(?:\|([^][|]++))?\]")
_LAG = re.compile(r"(?<=.)\[t-[0-9]+\]\Z")
_ARROW = r"(?<!-)-++>|<-|→|←|↔"
_PIECE = re.compile(r'"[^"\n]*+"|<-++>|(?<!-)-++>|<-++|(?<=\s)--++(?=\s)|[→←↔,;\n]')
_IF_TABLE = "If it is a table, learn or fit makes a model of it; in a command, the model comes before the table"
_HEADERS = [("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"), ("tail", "head")]


def parse_graph(text: str) -> Graph:
    """Read a directed acyclic graph from text, in any notation that `load` reads from a file.

    Args:
        text: Arrows (`a -> b, b -> c`), dagitty or DOT (`dag { a -> b }`), a bnlearn model string (`[a][b|a]`), or
            lines of a parent and a child. `a <-> b` is a hidden common cause, and `a[t-1]` is `Previous("a")`.

    Returns:
        The `Graph`, whose names are text.

    Raises:
        FormatError: If the text is malformed, or the graph has a cycle.

    Example:
        >>> sumout.parse_graph("Flu -> Sinus <- Allergy").edges
        (('Flu', 'Sinus'), ('Allergy', 'Sinus'))
    """
    if not isinstance(text, str):
        raise FormatError(f"Expected a graph as text, such as 'a -> b', not a {type(text).__name__}")
    source = ModelFile("", b"")
    source.text = text.replace("\r\n", "\n").replace("\r", "\n")
    return read(source)


def read(source: ModelFile) -> Graph:
    if not re.match(r"""\s*+'?\[""", source.text):  # a model string has no quotes within it
        source.text = _QUOTED.sub(lambda name: f'"{name[1]}"' if name[1] else name[0], source.text)
    reader = _GraphReader(source)
    text = re.sub(r"(?m)^[ \t]*+(?:#|//).*", lambda comment: " " * len(comment[0]), source.text)
    start = re.sub(r"(?s)\A\s*(?:/\*.*?\*/\s*)*+", "", text)
    is_list = False
    if re.match(_OPENING, start):
        reader.braces()
    elif re.match(r"""["']?\[""", start):
        reader.model_string(text)
    elif re.search(_ARROW, text):
        reader.arrows(text)
    else:
        reader.columns(text)
        is_list = True
    if not reader.nodes:
        raise source.error("The graph has no nodes. Write it like 'a -> b, b -> c'", 0)
    try:
        return reader.graph()
    except ModelError as error:
        raise source.invalid(Message(error, _IF_TABLE * is_list), 0) from None


def write(model: object, keyword: str = "dag") -> list[str]:
    refuse_dynamic(model, "This format")
    graph = model.diagram if isinstance(model, Network) else model
    if not isinstance(graph, Graph):
        raise FormatError(f"This format holds a Graph, or that of a network, not a {type(model).__name__}")
    if isinstance(model, Network) and model.hidden:
        graph = Graph(graph.edges, graph.nodes, hidden=model.hidden)
    is_dot = keyword == "digraph"
    arcs = (f"{quoted(a)} -> {quoted(b)}" for a, b in graph.edges)
    form = "{} -> {} [dir=both, style=dashed, constraint=false]" if is_dot else "{} <-> {}"
    links = (form.format(*map(quoted, pair)) for pair in graph.confounded)
    return _lines(keyword, graph.nodes, _declarations(graph, is_dot), arcs, links)


def _declarations(graph: Graph, is_dot: bool) -> Iterator[str]:
    """Each node with its attributes. In DOT each of those needs a value, and y grows upwards."""
    attributes: dict[Label, list[str]] = {node: [] for node in graph.nodes}
    for mark, words in _MARKS.items():
        for node in getattr(graph, mark):
            attributes[node].append(words[0] + "=true" * is_dot)
    for node, (x, y) in graph.positions.items():
        attributes[node].append(f'pos="{_decimal(x)},{_decimal(0 - y if is_dot else y)}"')
    return (quoted(node) + f" [{','.join(own)}]" * bool(own) for node, own in attributes.items())


def _decimal(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def _write_dot(model: object) -> list[str]:
    if not isinstance(model, MarkovNetwork):
        return write(model, "digraph")
    pairs = (pair for names, _ in model.factors for pair in itertools.combinations(sorted(names, key=str), 2))
    links = (" -- ".join(map(quoted, pair)) for pair in dict.fromkeys(pairs))
    return _lines("graph", model.variables, map(quoted, model.variables), links)


DOT = SimpleNamespace(read=read, write=_write_dot)


def _lines(keyword: str, nodes: Sequence[Label], *statements: Iterable[str]) -> list[str]:
    for node in nodes:
        if not holds(TEXT, node):
            raise FormatError(f"A name in a graph cannot be empty or have a control character: {node!r}. {KEEP_ALL}")
    return [f"{keyword} {{", *(f"  {statement};" for statement in itertools.chain(*statements)), "}"]


class _GraphReader:
    def __init__(self, source: ModelFile) -> None:
        self.source = source
        self.nodes: dict[str, None] = {}
        self.edges: list[tuple[str, str]] = []
        self._confounded: list[tuple[str, str]] = []
        self._attributes: dict[str, dict[str, str]] = {}
        self._opening = ""

    def graph(self) -> Graph:
        def marked(*words: str) -> list[str]:
            return [
                node for node, own in self._attributes.items() if any(own.get(w) in ("", "true", "1") for w in words)
            ]

        if self._confounded and re.match(r"[mp]ag\b", self._opening):
            raise ModelError("In a MAG or a PAG an arc may hide a common cause too, so it is no causal graph")
        if selected := marked("selected", "s"):
            self.source.notice(f"The mark 'selected' on {listing(selected)} is dropped: no answer allows for selection")
        upwards, positions = "digraph" in self._opening, {}
        for node, own in self._attributes.items():
            if len(at := floats(own.get("pos", "").rstrip("!")) or []) == 2:
                positions[node] = at[0], 0 - at[1] if upwards else at[1]
        marks: dict[str, Any] = {mark: marked(*words) for mark, words in _MARKS.items()}
        return Graph(self.edges, self.nodes, confounded=self._confounded, positions=positions, **marks)

    def braces(self) -> None:
        scanner = Scanner(self.source, rf"{C_COMMENTS}|(?<!\S)#[^\n]*", ESCAPED_STRING, "{}[];,=<>-")
        self._opening = scanner.read(re.compile(_OPENING), "'dag {'").lower()
        self._group(scanner, 1)
        scanner.accept(";")
        if scanner.peek():
            raise scanner.unexpected("the end of the graph")

    def model_string(self, text: str) -> None:
        text, end = re.sub(r"""\A(\s*+)(["'])(.*)\2\s*\Z""", r"\1 \3", text, flags=re.DOTALL), 0
        families = {}
        while found := _BRACKET.match(text, end):
            child, end = found[1].strip(), found.end()
            if child in families:
                raise self.source.invalid(f"{child!r} has a second pair of brackets", end)
            families[child] = [parent.strip() for parent in found[2].split(":")] if found[2] else []
        if text[end:].strip():
            raise self.source.error(f"Expected [child|parent:parent], but found {text[end:].strip()[:40]!r}", end)
        self._add(families, 0)
        for child, parents in families.items():
            if unknown := [parent for parent in parents if parent not in families]:
                raise self.source.invalid(f"The parent {unknown[0]!r} of {child!r} has no brackets of its own", 0)
            self._join(parents, "->", [child], 0)

    def arrows(self, text: str) -> None:
        """Chains such as `a -> b <- c`, parted by commas, semicolons or lines. A name may have spaces."""
        start, previous, link = 0, "", ""
        for mark in _PIECE.finditer(text + "\n"):
            if mark[0].startswith('"'):
                continue
            written, at, start = text[start : mark.start()].strip(), start, mark.end()
            name, is_link = written.strip('"'), mark[0] not in ",;\n"
            if re.search(r"[][{}]", _LAG.sub("", written)) and name == written:
                raise self.source.error(f"Expected a name, but found {written[:40]!r}; put it in double quotes", at)
            if " " in written and name == written and not (link or is_link):
                raise self.source.error(f"{written[:40]!r} has no arrow; if it is a node, put it in double quotes", at)
            if written or link or is_link:
                self._add([name], at)
            if link:
                self._join([previous], link, [name], at)
            previous, link = name, mark[0] if is_link else ""

    def columns(self, text: str) -> None:
        """A parent and a child on each line, perhaps under a header. A lone node has an empty field beside it."""
        rows = self._rows(text)
        wanted, width = [0, 1], 2
        for number, (_, cells) in enumerate(rows[:20]):
            folded = [cell.lower() for cell in cells]
            if header := next((pair for pair in _HEADERS if set(pair) <= set(folded)), None):
                wanted, width, rows = [folded.index(word) for word in header], len(cells), rows[number + 1 :]
                break
        for at, cells in rows:
            if len(cells) <= max(wanted) or any(cells[width:]):
                message = f"Expected a parent and a child, but this line has {len(cells):,} fields; is this a graph?"
                raise self.source.error(f"{message} {_IF_TABLE}", at)
            self._add(ends := [cells[i] for i in wanted if cells[i]], at)
            self._join(ends[:1], "->", ends[1:], at)

    def _rows(self, text: str) -> list[tuple[int, list[str]]]:
        lines = [line for line in re.finditer(r".+", text) if line[0].strip(" \t,;")]
        separator = next((mark for mark in "\t;," if lines and mark in lines[-1][0]), " ")
        rows = []
        for line in lines:
            try:
                cells = next(csv.reader([line[0].strip(" ")], delimiter=separator, skipinitialspace=True))
            except csv.Error as error:
                raise self.source.error(f"This line cannot be read: {error}", line.start()) from None
            rows.append((line.start(), [cell.strip() for cell in cells]))
        return rows

    def _group(self, scanner: Scanner, depth: int) -> list[str]:
        """Read statements up to a closing brace, giving the nodes that they name."""
        if depth > MAX_DEPTH:
            raise self.source.error(f"Braces may be nested at most {MAX_DEPTH} deep", scanner.at)
        named: list[str] = []
        while not scanner.accept("}"):
            if scanner.accept(";", ","):
                continue
            named += (left := self._operand(scanner, depth))
            steps = []
            for link in scanner.repeated(_LINK):
                named += (right := self._operand(scanner, depth))
                steps.append((left, link, right))
                left = right
            pairs = (pair for block in scanner.repeated(_ATTRIBUTES) for pair in _ATTRIBUTE.findall(block[1]))
            attributes = {unquoted(key): unquoted(value) for key, value in pairs}
            direction = attributes.get("dir")
            if direction in ("none", "back") or (direction == "both" and not steps):
                raise self.source.error("With this 'dir' an edge is no arc from parent to child", scanner.at - 1)
            for before, link, after in steps:
                self._join(before, "<->" if direction == "both" else link[1], after, link.start(1))
            for node in left if attributes and not steps else ():
                self._attributes.setdefault(node, {}).update(attributes)
        return list(dict.fromkeys(named))

    def _operand(self, scanner: Scanner, depth: int) -> list[str]:
        if scanner.accept("subgraph") and scanner.peek() != "{":
            scanner.read(_NAME, "the name of the subgraph")
        if scanner.accept("{"):
            return self._group(scanner, depth + 1)
        at, word = scanner.at, scanner.read(_NAME, "a name or '}'")
        if scanner.accept("="):  # a setting of the drawing
            scanner.read(_NAME, "a value")
            return []
        if word in ("node", "edge", "graph") and scanner.peek() == "[":
            return []
        if word[0] in "'`‘“":
            raise self.source.error(f"The quote in {word[:40]!r} is not closed; put the name in double quotes", at)
        self._add([unquoted(word)], at)
        return [unquoted(word)]

    def _add(self, names: Iterable[str], at: int) -> None:
        self.nodes.update(dict.fromkeys(names))
        if "" in self.nodes:
            raise self.source.error("A name is missing here", at)

    def _join(self, left: list[str], link: str, right: list[str], at: int) -> None:
        forward, backward = link.endswith((">", "→", "↔")), link.startswith(("<", "←", "↔"))
        if not (forward or backward):
            raise self.source.error(f"The edge {link[:9]!r} has no single direction; write ->, <- or <->", at)
        if len(self.edges) + len(self._confounded) + len(left) * len(right) > MAX_EDGES:
            raise self.source.too_large(f"A graph may have at most {MAX_EDGES:,} edges", at)
        edges = self._confounded if forward and backward else self.edges
        edges += [(a, b) if forward else (b, a) for a in left for b in right]
