"""Netica's DNET format, .dne, read as Netica, GeNIe and CaMML write it."""

import bisect
import math
import operator
import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sumout.errors import ModelError, listing, notice
from sumout.formats.draft import DeclaredFamily, NetworkDraft, point
from sumout.formats.scanner import C_COMMENTS, ESCAPED_STRING, Scanner, Statements, Value, floats, quoted, unquoted
from sumout.formats.source import ModelFile, shortened
from sumout.formats.writing import TEXT, Capabilities, bin_edges, fitted, nested_table, numbers_text
from sumout.labels import Label, bin_names, number_text
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node, Notes

_UNTITLED = "Untitled"
_LIST = re.compile(rf'\((?:{ESCAPED_STRING}|[^"()=]++)*+\)')
_ITEM = re.compile(rf'((?:{ESCAPED_STRING}|[^",]++)*+),')
_ENTRY = re.compile(r"[^\s(),]+")
_IMPOSSIBLE = "@imposs"
_BLANKS = ("@undef", "*", _IMPOSSIBLE)
"""What stands for an entry that was never given, or one for parents' states that cannot occur together."""
_BLANK = re.compile("|".join(map(re.escape, _BLANKS)))
_BLANK_ROWS = "Rows of {} are left blank or marked impossible; in them each state is equally likely"
_CENTER = re.compile(r"\bcenter\s*=\s*\(([^()]*)\)")
# A line that ends in a backslash goes on after the indent of the next, or after the `\|` that marks where it starts.
_CONTINUATION = re.compile(r"(\\\\)|\\\n[ \t]*(?:\\\|)?")
_FIELDS = {"kind", "discrete", "states", "statetitles", "numstates", "levels", "parents", "probs", "functable"}
_FIELDS |= {"equation", "delays", "title", "comment", "evidence", "value", "likelihood", "visual", "inputs", "eqndirty"}

_NAME = r"[A-Za-z][A-Za-z0-9_]{0,29}"
LIMITS = Capabilities(
    "Netica DNET",
    plain_names=_NAME,
    node_notes={"title": TEXT, "description": TEXT},
    network_notes={"title": TEXT, "description": TEXT},
    positions=1,
    bins=True,
    bounds=True,
    diagrams=True,
)


def read(source: ModelFile) -> Network:
    return _NeticaReader(source).network()


class _NeticaReader(Scanner):
    def __init__(self, source: ModelFile) -> None:
        super().__init__(source, C_COMMENTS, ESCAPED_STRING, "{}();,=")
        self.draft = NetworkDraft(source, "CPT", "dne")
        self.classes: dict[str, Statements] = {}
        self.constants: dict[str, Statements] = {}  # captions, and the parameters of equations
        self.state_values: dict[Label, list[float] | None] = {}  # None where the levels are the edges of bins

    def network(self) -> Network:
        self.expect("bnet")
        name = self.name("the network's name")
        fields, variables = Statements(), []
        for at in self.block():
            is_class = self.accept("define")
            if self.accept("node", "param"):
                node, own = self.name("a node's name"), self._block()
                if is_class:
                    self.classes[node] = own
                elif _text(own, "kind").lower() == "constant":
                    self.constants[node] = own
                else:
                    variables.append((node, at, own))
            else:
                self._field(fields)
        self.accept(";")
        if self.peek():
            raise self.unexpected("the end of the file, since sumout reads only one network")
        for variable in variables:
            self._variable(*variable)
        title = _text(fields, "title") or (None if name == _UNTITLED else name)
        return self.draft.network(title, _text(fields, "comment"))

    def _block(self) -> Statements:
        """The fields of a node, after those of the classes that it names in brackets."""
        inherited, own = Statements(), Statements()
        if self.accept("("):
            while not self.accept(")"):
                if self.peek() not in self.classes:
                    raise self.unexpected("a class of nodes that is defined above")
                inherited |= self.classes[self.take()]
                self.accept(",")
        for _ in self.block():
            self._field(own)
        self.accept(";")
        return Statements(inherited | own)

    def _field(self, fields: Statements) -> None:
        at, key = self.at, self.name("a field or '}'").lower()
        if key == "node":
            raise self.source.error("A node starts here, but the one before it has no closing '}'", at)
        if self.accept("="):
            if key in fields and key in ("states", "levels", "parents", "probs", "functable"):
                raise self.source.invalid(f"The field {key!r} is given twice", at)
            value = self.value()
        else:
            value = self.skip_block()
            self.accept(";")
        if key in _FIELDS:
            fields[key] = value

    def _variable(self, name: str, at: int, fields: Statements) -> None:
        kind = _text(fields, "kind").lower() or "nature"
        parents = [parent for parent in self._list(fields, "parents") if parent not in self.constants]
        table = fields.get("probs") or fields.get("functable")
        binned = _text(fields, "discrete").lower() == "false"
        if kind not in ("nature", "decision", "utility"):
            return self.draft.refuse(kind, name, at)
        if fields["delays"].text.strip("()0, \t\n"):
            return self.draft.refuse("dynamic", name, at)
        if "equation" in fields and not table and kind == "nature":
            return self.draft.refuse("equation", name, at)
        center = _CENTER.search(fields["visual"].text)
        position = point(floats(center[1])) if center else None
        notes = Notes(title=_text(fields, "title"), description=_text(fields, "comment"), position=position)
        if kind == "utility":
            self.draft.declare(name, at, None, notes)
            return self.draft.define(name, parents, at, partial(self._utility, fields))
        levels = self.levels(fields["levels"])
        if binned and not levels and "states" not in fields:
            return self.draft.refuse("undiscretised continuous", name, at)
        states = self._states(fields, bin_names(levels) if binned else [number_text(level) for level in levels])
        self.draft.declare(name, at, states, notes, levels if binned and levels else None)
        self.state_values[name] = None if binned else levels
        if kind == "decision":
            self.draft.decision(name)
        if not table:
            self.draft.define(name, parents, at, self._uniform)
        elif "probs" in fields:
            self.draft.define(name, parents, at, partial(self._probs, table))
        else:
            self.draft.define(name, parents, at, partial(self._function, table, levels, binned))
        if fields.keys() & {"evidence", "value", "likelihood"}:
            self.draft.observed(name)

    def _states(self, fields: Statements, of_levels: list[str]) -> Sequence[object]:
        """The names of the states, or failing those their titles, their levels or their numbers."""
        lists = [items for items in (self._list(fields, "states"), self._list(fields, "statetitles")) if items]
        lists += [of_levels] if of_levels else []
        if lists:
            columns = [items for items in lists if len(items) == len(lists[0])]
            return [next(filter(None, names), i) for i, names in enumerate(zip(*columns, strict=True))]
        count = _text(fields, "numstates")
        return range(int(count) if re.fullmatch(r"[0-9]{1,18}", count) else 0)

    def _list(self, fields: Statements, key: str) -> list[str]:
        """The items of a list, where an empty one keeps its place."""
        if key not in fields:
            return []
        at, text = fields[key]
        if not _LIST.fullmatch(text):
            raise self.source.error(f"Expected {key} = (first, second, ...);", at)
        return [_string(item.strip()) for item in _ITEM.findall(text[1:-1] + ",")] if text[1:-1].strip() else []

    def _utility(self, fields: Statements, family: DeclaredFamily) -> Node:
        table = fields.get("functable") or fields.get("probs")
        if _text(fields, "equation").strip() and not family.on and (not table or "@undef" in table.text):
            return self._tabulated(fields, family)
        if not table:
            return self.draft.blank_utility(family)
        if "equation" in fields and _text(fields, "eqndirty").lower() == "true":
            self.draft.remark(
                "The tables saved for {} are used, though their equations have changed since", family.name
            )
        numbers = table.text.replace(_IMPOSSIBLE, "0".ljust(len(_IMPOSSIBLE)))  # such a case has no weight
        return family.utility(self.flattened(Value(table.at, numbers)), table.at)

    def _tabulated(self, fields: Statements, family: DeclaredFamily) -> Node:
        from sumout.formats.utility_equations import Input, equation_table

        links = dict(zip(self._list(fields, "parents"), self._list(fields, "inputs"), strict=False))  # other names
        parents = zip(map(str, family.parents), family.axes, strict=True)
        inputs = {links.get(parent) or parent: Input(axis, self.state_values[parent]) for parent, axis in parents}
        values = {links.get(name) or name: floats(own["value"].text) for name, own in self.constants.items()}
        constants = {name: value[0] for name, value in values.items() if value}
        equation = re.sub(C_COMMENTS, " ", _text(fields, "equation"))
        text = equation.partition("=")[2].rjust(len(equation))  # an error gives a position in the whole
        with self.source.blamed(at := fields["equation"].at):
            return family.utility(equation_table(family.name, text, inputs, constants), at)

    def _uniform(self, family: DeclaredFamily) -> Discrete:
        self.draft.remark("The file gives no CPT for {}; each state is equally likely, as Netica takes it", family.name)
        return family.determined([None] * family.n_rows, family.at)

    def _probs(self, table: Value, family: DeclaredFamily) -> Discrete:
        if "#" in table.text:
            return self._function(table, [], False, family)
        size = len(family.states)
        values = np.array(self.flattened(Value(table.at, _BLANK.sub(lambda blank: "0" * len(blank[0]), table.text))))
        if not len(values) or len(values) != family.n_rows * (size - 1):
            family.check_count(len(values), family.n_rows * size, "numbers", table.at)
        rows = values.reshape(family.n_rows, -1)
        if rows.shape[1] < size:  # old files leave out the last probability of each row
            with np.errstate(invalid="ignore", over="ignore"):
                rest = 1 - rows.sum(axis=1, keepdims=True)
            rows = np.hstack([rows, np.where(rest > 1e-15, rest, 0)])
        if _BLANK.search(table.text):
            rows[self._blank_rows(table, family)] = 1 / size
        return family.flat(rows.ravel(), table.at)

    def _blank_rows(self, table: Value, family: DeclaredFamily) -> list[int]:
        """The rows without a number. Beside numbers, an impossible entry is 0, and any other blank is a fault."""
        entries, blank = _ENTRY.findall(table.text), []
        width = len(entries) // family.n_rows
        for number in range(family.n_rows):
            row = set(entries[number * width : (number + 1) * width])
            if row.issubset(_BLANKS):
                blank.append(number)
                self.draft.remark(_BLANK_ROWS, family.name)
            elif unknown := sorted(row.intersection(_BLANKS) - {_IMPOSSIBLE}):
                message = f"{family.row_text(number)} is unfinished: expected a number, but found {unknown[0]!r}"
                raise self.source.invalid(message, table.at + table.text.index(unknown[0]))
        return blank

    def _function(self, table: Value, levels: list[float], binned: bool, family: DeclaredFamily) -> Discrete:
        """Each entry is a state's name, `#` and its number, or a value on the scale of the levels."""
        entries = _ENTRY.findall(table.text)
        by_value = {level: position for position, level in enumerate(levels[: len(family.states)])}
        positions: dict[str, int | None] = {}
        for entry in dict.fromkeys(entries):
            value = (floats(entry) or [math.nan])[0]
            if entry in _BLANKS:
                positions[entry] = None
                self.draft.remark(_BLANK_ROWS, family.name)
            elif re.fullmatch(r"#[0-9]{1,18}", entry) and int(entry[1:]) < len(family.states):
                positions[entry] = int(entry[1:])
            elif family.cuts is not None and levels and levels[0] <= value <= levels[-1]:
                positions[entry] = bisect.bisect_right(family.cuts, value)
            elif binned and levels and levels[0] >= value >= levels[-1]:  # a bin still holds its lower edge
                positions[entry] = bisect.bisect_left(levels[1:-1], -value, key=operator.neg)
            elif not binned and value in by_value:
                positions[entry] = by_value[value]
            else:
                positions[entry] = family.states.index(entry, ModelError)
        return family.determined([positions[entry] for entry in entries], table.at)


def _text(fields: Statements, key: str) -> str:
    return _string(fields[key].text)


def _string(text: str) -> str:
    return unquoted(_CONTINUATION.sub(r"\1", text) if "\\" in text else text)


def write(model: object) -> Iterator[str]:
    network = fitted(model, LIMITS)
    if accented := [text for text in _texts(network) if not text.isascii()]:
        spelt = f"{listing(dict.fromkeys(accented), 5)} is written as UTF-8"
        notice(shortened(f"Netica DNET is an ASCII format; {spelt}, which Netica may show as other letters"))
    name = network.title if re.fullmatch(_NAME, network.title or "") else _UNTITLED
    yield from ("// ~->[DNET-1]->~", "", f"bnet {name} {{", *_notes(network))
    if any(node.position for node in network.all_nodes):
        yield "visual V1 {};"
    for node in network.all_nodes:
        yield from ("", f"node {node.name} {{", *(f"\t{line}" for line in _fields(node)), "\t};")
    yield "};"


def _texts(network: Network) -> Iterator[str]:
    """All that is written in quotes."""
    yield from filter(None, (network.title, network.description))
    for node in network.all_nodes:
        yield from filter(None, (node.title, node.description, *map(str, node.states)))


def _notes(owner: Node | Network) -> list[str]:
    notes = {"title": owner.title, "comment": owner.description}
    return [f"{key} = {quoted(text)};" for key, text in notes.items() if text]


def _fields(node: Node) -> Iterator[str]:
    is_chance = node.role == "chance"
    yield f"kind = {'NATURE' if is_chance else node.role.upper()};"
    yield f"discrete = {'TRUE' if node.is_discrete and node.cuts is None else 'FALSE'};"
    yield f"chance = {'CHANCE' if is_chance else 'DETERMIN'};"
    if node.is_discrete:
        yield from _domain(node)
    yield f"parents = ({', '.join(map(str, node.parents))});"
    if node.role != "decision":
        yield f"{'probs' if is_chance else 'functable'} =\n\t\t" + nested_table(node, ", ", ",\n\t\t") + ";"
    yield from _notes(node)
    if node.position:
        yield f"visual V1 {{center = ({numbers_text(node.position)});}};"


def _domain(node: Node) -> Iterator[str]:
    if all(re.fullmatch(_NAME, str(state)) for state in node.states):
        yield f"states = ({', '.join(map(str, node.states))});"
    else:  # states need no names, and their titles may be any text
        yield f"numstates = {len(node.states)};"
        yield f"statetitles = ({', '.join(map(quoted, node.states))});"
    if node.cuts is not None:
        yield f"levels = ({numbers_text(bin_edges(node)).replace('inf', 'INFINITY')});"
