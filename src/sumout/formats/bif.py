"""The Bayesian Interchange Format (BIF).

It is read as JavaBayes, bnlearn, aGrUM and pgmpy write it, and written in the dialect that most tools read: keyed
rows, and few quotes.
"""

import itertools
import re
from collections.abc import Iterator

from sumout.errors import ModelError, prefixed
from sumout.formats.draft import CUTS, DeclaredFamily, NetworkDraft, point
from sumout.formats.keyed import ProbabilityBlock
from sumout.formats.scanner import C_COMMENTS, Scanner, floats
from sumout.formats.source import ModelFile, Place
from sumout.formats.writing import UNTITLED, Capabilities, cpt_rows, fitted, numbers_text
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Notes

STRING = r'"[^"\n]*+"'

_NAME = re.compile(rf'{STRING}|[^"{{}};\n]+')
_LIST = re.compile(rf'(?:{STRING}|[^"{{}};]++)*+')
_HEADER = re.compile(rf'(?:{STRING}|[^"{{}};()]++|\([^"{{}};()]*+\))*+')
_KEY = re.compile(rf'(?:{STRING}|[^"{{}};()]++)*+')
_COUNT = re.compile(r"[0-9]{1,18}")
# An unquoted state may hold brackets, so a key that is not simple runs to the last one in the statement.
_ROW = re.compile(rf'\s*+\(([^"(){{}};]*+|(?:{STRING}|[^"{{}};\n]){{0,10000}})\)([^;(){{}}]*+);')
# Free text, which ends with its line where the semicolon was forgotten and another statement follows.
PROPERTY = re.compile(
    rf"(?:{STRING}|[^;\n]|\n\s*+(?![(}}]|(?:property|type|table|default)\b))*+;?",
    re.IGNORECASE,
)
_WORDS = re.compile(rf'{STRING}|[^\s",]+')
_PHRASES = re.compile(rf'{STRING}|[^\s",][^",]*')
_BEFORE_BAR = re.compile(rf'((?:{STRING}|[^"|])*+)\|(.*)', re.DOTALL)
_POSITION = re.compile(r'"?position\s*=\s*\(([^()]*)\)', re.IGNORECASE)
_CUTS = re.compile(rf'"?{CUTS}\s*=\s*\(([^()]*)\)')
_OBSERVED = re.compile(r'"?observed\s', re.IGNORECASE)
_FUNCTION = re.compile(r'"?function\b[\s=:"]*(\w+)', re.IGNORECASE)

_BARE = re.compile(r"(?!.*/[/*])[^\s{}()\[\];,|]+")
_QUOTABLE = r'[^"\x00-\x1f\x7f-\x9f]+'
# What pyAgrum, the strictest reader, takes as a name, quoted or not.
_IDENTIFIER = (
    r"(?!(?:network|variable|probability|property|type|discrete|table|default)\Z)"
    r"(?![0-9]+[eE][-0-9])[0-9]*[A-Za-z_][A-Za-z0-9_.-]*"
)
_LIMITS = Capabilities(
    "BIF",
    names=_QUOTABLE,
    states=_QUOTABLE,
    rule="a label there cannot be empty, or have a double quote or a control character",
    plain_names=_IDENTIFIER,
    plain_states=f"{_IDENTIFIER}|-?[0-9]+",
    # pgmpy takes these for the start of a block or a comment even inside the network's name.
    network_notes={"title": rf"(?!{UNTITLED}\Z|.*(?:variable|probability|[{{}}\\]|/[/*])){_QUOTABLE}"},
    bins=True,
)


def read(source: ModelFile) -> Network:
    return _BifReader(source).network()


class _BifReader(Scanner):
    def __init__(self, source: ModelFile) -> None:
        super().__init__(source, C_COMMENTS, STRING, "{}()[];,|")
        holds_more = any(map(source.text.lower().__contains__, ("property", "//", "/*")))  # the large files do not
        self.draft = NetworkDraft(source, "probability block", "bif" if holds_more else None)

    def network(self) -> Network:
        title, blocks = None, []
        while self.peek():
            if self.accept("variable"):
                self._variable()
            elif self.accept("probability"):
                at, header = self.at, self.enclosed("()", _HEADER, "a variable's name")
                blocks.append((at, header, self._probability(header)))
            elif title is None and self.accept("network"):
                title = "" if self.peek() == "{" else _unquoted(self.read(_NAME, "the network's name"))
                for _ in self.block():
                    self._property("'property' or '}'")
            elif not self.accept(";"):
                raise self.unexpected("'network'" if title is None else "'variable' or 'probability'")
        if not self.draft.variables:
            raise self.unexpected("a variable")
        for at, header, block in blocks:  # only now, since a name with spaces is known by its declaration
            if parts := _BEFORE_BAR.match(header):
                child, *parents = _unquoted(parts[1]), *self._names(parts[2])
            else:
                child, *parents = self._names(header) or [""]
            block.define(child, parents, at)
        return self.draft.network(None if title == UNTITLED else title)

    def _property(self, expected: str) -> str:
        if not self.accept("property"):
            raise self.unexpected(expected)
        return self.read(PROPERTY, "a property")

    def _variable(self) -> None:
        at, name = self.at, _unquoted(self.read(_NAME, "a variable's name"))
        states, properties = None, []
        for statement in self.block():
            if states is None and self.accept("type"):
                states = self._states(name, statement)
            else:
                properties.append(self._property("'property' or '}'" if states else "'type'"))
        if states is None:
            raise self.source.invalid(f"{name!r} has no type, which lists its states", at)
        declare(self.draft, name, at, states, Notes(), properties)

    def _states(self, name: str, at: int) -> list[str]:
        if not self.accept("discrete"):
            raise self.unexpected(f"'discrete' as the type of {name!r}")
        count = int(self.enclosed("[]", _COUNT, "the number of states"))
        states = _split(self.enclosed("{}", _LIST, "states"), count)
        self.accept(";")
        self.draft.check_states(name, count, len(states), at)
        return states

    def _probability(self, header: str) -> ProbabilityBlock:
        block = ProbabilityBlock(self, self.draft, _key)
        for at in block.statements(_ROW):
            if block.table is None and self.accept("table"):
                block.table = block.numbers()
            elif block.default is None and self.accept("default"):
                block.default = block.numbers()
            elif self.peek() == "(":  # not a whole row: find what is wrong with it
                self.enclosed("()", _KEY, "states")
                block.numbers()
                raise self.source.error("This row cannot be read", at)
            elif function := _FUNCTION.match(self._property("a row, one 'table', one 'default' or '}'")):
                block.set_function(function[1], header.partition("|")[0].strip(), at)
        return block

    def _names(self, text: str) -> list[str]:
        phrases = [_unquoted(phrase) for phrase in _PHRASES.findall(text)]
        return phrases if all(name in self.draft.variables for name in phrases) else _words(text)


def declare(
    draft: NetworkDraft, name: str, at: Place, states: list[str] | None, notes: Notes, properties: list[str]
) -> None:
    """Add a variable, taking in the properties that XMLBIF has too."""
    cuts = None
    for text in properties:
        if found := _POSITION.match(text):
            notes["position"] = point(floats(found[1]))
        elif found := _CUTS.match(text):
            cuts = found[1]
        elif _OBSERVED.match(text):
            draft.observed(name)
    draft.declare(name, at, states, notes, draft.edges(name, at, cuts))


def _key(family: DeclaredFamily, row: re.Match[str]) -> list[int]:
    key = _split(row[1], len(family.axes))
    if len(key) != len(family.axes):
        message = f"A row of {family.name!r} names {len(key)} states for its {len(family.axes)} parents"
        raise family.source.invalid(message, row.start(1))
    try:
        return [axis.index(state, ModelError) for axis, state in zip(family.axes, key, strict=True)]
    except ModelError as error:
        raise family.source.invalid(prefixed(f"In a row of {family.name!r}: ", error), row.start(1)) from None


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def _words(text: str) -> list[str]:
    return [_unquoted(word) for word in _WORDS.findall(text)]


def _split(text: str, count: int) -> list[str]:
    """The labels of a list. Spaces part them too, unless commas and quotes alone give the `count` expected."""
    phrases = _PHRASES.findall(text)
    return [_unquoted(phrase) for phrase in phrases] if len(phrases) == count else _words(text)


def write(model: object) -> Iterator[str]:
    network = fitted(model, _LIMITS)
    yield f'network "{network.title}" {{\n}}' if network.title else f"network {UNTITLED} {{\n}}"
    for node in network.nodes:
        yield f"variable {_word(node.name)} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(map(_word, node.states))} }};"
        yield from (f"  property {text};" for text in properties(node))
        yield "}"
    for node in network.nodes:
        given = f" | {', '.join(map(_word, node.parents))}" if node.parents else ""
        yield f"probability ( {_word(node.name)}{given} ) {{"
        keys = itertools.product(*([_word(state) for state in states] for states in node.parent_states or ()))
        for key, row in zip(keys, cpt_rows(node), strict=True):
            yield f"  ({', '.join(key)}) {row};" if key else f"  table {row};"
        yield "}"


def properties(node: Node) -> Iterator[str]:
    """The properties that `declare` reads."""
    for key, values in ((CUTS, node.cuts), ("position", node.position)):
        if values is not None:
            yield f"{key} = ({numbers_text(values)})"


def _word(label: Label) -> str:
    return str(label) if _BARE.fullmatch(str(label)) else f'"{label}"'
