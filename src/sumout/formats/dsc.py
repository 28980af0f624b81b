"""Microsoft's belief network format, .dsc, as MSBN, GeNIe and bnlearn write it."""

import re
from collections.abc import Iterator

import numpy as np

from sumout.errors import ModelError
from sumout.formats.draft import DeclaredFamily, NetworkDraft, point
from sumout.formats.keyed import ProbabilityBlock
from sumout.formats.scanner import C_COMMENTS, ESCAPED_STRING, Scanner, Statements, floats, quoted, unquoted
from sumout.formats.source import ModelFile
from sumout.formats.writing import IDENTIFIER, TEXT, UNTITLED, Capabilities, fitted, numbers_text
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Notes
from sumout.network.nodes.noisy_max import NoisyMax

_SIGNS = (":", "=", "is")
_ROW = re.compile(r"\s*+\(([^(){};]*+)\)\s*+[:=]?([^;(){}]*+);")
_KEY = re.compile(r"[0-9]{1,18}")
_TYPE = re.compile(r"(?is)discrete\s*\[\s*([0-9]{1,18})\s*\]\s*=?\s*(?:\{(.*)\})?")
_STATE = re.compile(rf'{ESCAPED_STRING}|[^\s",]+')


def read(source: ModelFile) -> Network:
    scanner = Scanner(source, C_COMMENTS, ESCAPED_STRING, "{}()[];,|:=")
    draft = NetworkDraft(source, "probability block", "dsc")
    if not scanner.accept("network"):
        scanner.name("'belief network'")
        scanner.expect("network")
    title = scanner.name("the network's name") if scanner.peek().startswith('"') else ""
    while word := scanner.peek().lower():
        if scanner.accept("node"):
            _variable(scanner, draft)
        elif scanner.accept("probability"):
            _probability(scanner, draft)
        elif word in ("{", "service", "partitions", "properties", "domain", "global"):
            scanner.skip_block()
        elif not scanner.accept(";"):
            raise scanner.unexpected("'node' or 'probability'")
    return draft.network(None if title == UNTITLED else title)


def _variable(scanner: Scanner, draft: NetworkDraft) -> None:
    at, name = scanner.at, scanner.name("a node's name")
    fields = Statements()
    for _ in scanner.block():
        key = scanner.name("a field or '}'").lower()
        scanner.accept(*_SIGNS)
        fields[key] = scanner.value()
    if not (found := _TYPE.fullmatch(fields["type"].text)):
        raise scanner.source.error(f'{name!r} needs a type such as: discrete [ 2 ] = {{ "yes", "no" }};', at)
    count = int(found[1])
    states = range(count) if found[2] is None else [unquoted(state) for state in _STATE.findall(found[2])]
    draft.check_states(name, count, len(states), at)
    position = point(floats(fields["position"].text.strip("()")))
    draft.declare(name, at, states, Notes(title=unquoted(fields["name"].text), position=position))


def _probability(scanner: Scanner, draft: NetworkDraft) -> None:
    scanner.expect("(")
    at, name = scanner.at, scanner.name("a node's name")
    scanner.accept("|")
    parents = scanner.names()
    block = ProbabilityBlock(scanner, draft, _key, numbered=True)
    for statement in block.statements(_ROW):
        if scanner.accept("function"):
            scanner.accept(*_SIGNS)
            block.set_function(scanner.value().text, name, statement)
        elif block.default is None and scanner.accept("default"):
            scanner.accept(*_SIGNS)
            block.default = block.numbers()
        elif block.table is None and not parents:
            block.table = block.numbers()
        else:
            raise scanner.unexpected("a whole row such as '(0, 1): 0.2, 0.8;' or '}'")
    block.define(name, parents, at)


def _key(family: DeclaredFamily, row: re.Match[str]) -> list[int]:
    words = row[1].replace(",", " ").split()
    if len(words) == len(family.axes):
        key = [
            int(word) if _KEY.fullmatch(word) else axis.index(unquoted(word), ModelError)
            for word, axis in zip(words, family.axes, strict=True)
        ]
        if all(position < len(axis) for position, axis in zip(key, family.axes, strict=True)):
            return key
    message = f"The row ({row[1]}) of {family.name!r} must number one state of each parent, counting from 0"
    raise family.source.invalid(message, row.start(1))


def _has_first_states_absent(node: Node) -> bool:
    if not isinstance(node, NoisyMax) or not node.parents or node.descending:
        return False
    return all(rows[0, 0] == 1 for rows in node.effects)


LIMITS = Capabilities(
    "DSC",
    plain_names=IDENTIFIER,
    node_notes={"title": TEXT},
    network_notes={"title": rf"(?!{UNTITLED}\Z){TEXT}"},
    positions=1,
    compact=_has_first_states_absent,
)


def write(model: object) -> Iterator[str]:
    network = fitted(model, LIMITS)
    yield f"belief network {quoted(network.title or UNTITLED)}"
    for node in network.nodes:
        yield f"node {node.name} {{"
        if node.title:
            yield f"  name : {quoted(node.title)};"
        yield f"  type : discrete [ {len(node.states)} ] = {{ {', '.join(map(quoted, node.states))} }};"
        if node.position:
            yield f"  position : ({numbers_text(node.position)});"
        yield "}"
    for node in network.nodes:
        given = f" | {', '.join(map(str, node.parents))}" if node.parents else ""
        yield f"probability ( {node.name}{given} ) {{"
        if isinstance(node, NoisyMax):
            yield "  function : max;"
        for key, row in _rows(node):
            start = f"({', '.join(map(str, key))}) :" if key else ""
            yield f"  {start} {', '.join(map(repr, row))};"
        yield "}"


def _rows(node: Node) -> Iterator[tuple[list[int], list[float]]]:
    if not isinstance(node, NoisyMax):
        # bnlearn ignores the keys, and takes the first parent to change fastest.
        for backwards in np.ndindex(node.cpt().shape[-2::-1]):
            yield list(backwards[::-1]), node.cpt()[backwards[::-1]].tolist()
        return
    idle = [0] * len(node.parents)
    yield idle, node.leak.tolist()
    for parent, rows in enumerate(node.effects):
        for state in range(1, len(rows)):
            yield [*idle[:parent], state, *idle[parent + 1 :]], rows[state].tolist()
