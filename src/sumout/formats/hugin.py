"""Hugin's NET language, read as Hugin, SamIam, UnBBayes, GeNIe, aGrUM, bnlearn and pgmpy write it."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sumout.arrays import Floats
from sumout.distributions.categorical import ROW_TOLERANCE
from sumout.errors import FormatError
from sumout.formats.draft import DeclaredFamily, NetworkDraft, point
from sumout.formats.scanner import Scanner, Statements, Value, floats, quoted, unquoted
from sumout.formats.source import ModelFile
from sumout.formats.writing import (
    IDENTIFIER,
    KEEP_ALL,
    Capabilities,
    bin_edges,
    fitted,
    nested,
    nested_table,
    numbers_text,
)
from sumout.labels import Label, bin_names, number_text
from sumout.network.network import Network
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.node import Node, Notes

# SamIam escapes a quote, and Hugin has no escapes: so a backslash that ends a field, as in a path, stands for itself.
STRING = r'"(?:[^"\\]++|\\(?!";[ \t]*\n)(?s:.)|\\)*+(?:"|\Z)'
_STATES = re.compile(rf'\((?:{STRING}|[^"){{}}]++)*+\)')  # aGrUM's are bare, even with a semicolon in them
_STATE = re.compile(rf'{STRING}|[^\s"]+')
_NORMAL = re.compile(r"(?i)[\s()]*+normal\s*+\(([^(),]*+),([^(),]*+)\)")

_TERM_NAME = r"[\w.]++(?:-[^\W\d][\w.]*+)*+"  # a name in a sum, where a hyphen before a digit is a minus sign
_TERM = re.compile(rf"\s*+([+-]?)\s*+([+-]?[0-9.]++(?:[eE][+-]?[0-9]+)?)\s*+(?:\*\s*+({_TERM_NAME})\s*+)?")
_REFUSED = {"function": "function", "temporal": "dynamic", "instance": "instance (object-oriented)"}

_QUOTABLE = r'[^"\x00-\x08\x0b\x0c\x0e-\x1f]+'  # Hugin has no way to write a double quote
LIMITS = Capabilities(
    "Hugin NET",
    states=_QUOTABLE,
    rule="a name there has only letters, digits, '_', '.' and '-', and a state cannot be empty or have a double quote",
    plain_names=rf"(?!(?:net|node|potential|data|experience)\Z)_*{IDENTIFIER}",
    node_notes={"title": _QUOTABLE, "description": _QUOTABLE},
    network_notes={"title": _QUOTABLE, "description": _QUOTABLE},
    positions=1,
    bins=True,
    bounds=True,
    continuous=True,
    diagrams=True,
)
# pgmpy looks for keywords and comments inside strings too. Strings side by side are one, so a note is parted there.
_IN_KEYWORD = re.compile(r"(?<=node)(?=\s)|(?<=states)(?=\s*=)|(?<=data)(?=\s*=)|(?<=potential)(?=\s*\()|(?<=/)(?=\*)")
Y_IS_UP = "sumout_y_is_up"
"""The field by which a file that sumout wrote afresh tells that its positions are still Hugin's."""
_NEW_ROW = "\n    "
_FAR = "1e38"  # the outer edge of bins: pyAgrum cannot read -infinity, and this fits in single precision
_OPEN_ENDS = {-float(_FAR): -math.inf, float(_FAR): math.inf}


def read(source: ModelFile) -> Network:
    return _HuginReader(source).network()


class _HuginReader(Scanner):
    def __init__(self, source: ModelFile) -> None:
        super().__init__(source, r"%[^\n]*", STRING, "{}();,|=:")
        self.draft = NetworkDraft(source, "potential", "net")
        self.fields = Statements()
        self.decisions: set[Label] = set()
        self.utilities: set[Label] = set()
        self.state_values: dict[Label, list[float] | None] = {}  # None where the states are intervals

    def network(self) -> Network:
        if self.accept("class"):
            self.fields["name"] = Value(self.at, self.name("the name of the class"))
            for _ in self.block():
                self._statement()
            if self.peek():
                raise self.unexpected("the end of the file, since sumout reads only one class")
        while self.peek():
            self._statement()
        self.draft.y_is_up = self._is_by_hugin or Y_IS_UP in self.fields
        title = _text(self.fields, "label") or _text(self.fields, "name")
        return self.draft.network(title, _text(self.fields, "hr_desc"))

    @property
    def _is_by_hugin(self) -> bool:
        """Or by SamIam, which writes Hugin's settings and follows its conventions."""
        return any(key.startswith("hr_compile") for key in self.fields)

    def _statement(self) -> None:
        at = self.at
        continuous = not self.accept("discrete") and self.accept("continuous")
        if self.accept("node"):
            self._variable(self.name("a node's name"), at, continuous)
        elif self.accept("decision"):
            self._variable(name := self.name("a decision's name"), at, False)
            self.draft.decision(name)
            self.decisions.add(name)
        elif self.accept("utility"):
            self._variable(name := self.name("a utility's name"), at, True)
            self.utilities.add(name)
        elif self.accept("potential"):
            self._potential(at)
        elif self.accept("net"):
            self.fields |= self._block()
        elif kind := _REFUSED.get(self.peek().lower()):
            self.take()
            self.draft.refuse(kind, self.name("a node's name"), at)
            while self.peek() not in ("{", ""):  # the bindings of an instance
                self.take()
            self.skip_block()
        elif not self.accept(";"):
            key = self.name("'node' or 'potential'")
            if not self.accept("="):
                raise self.source.error(f"Expected 'net', 'node' or 'potential', but found {key[:40]!r}", at)
            self.fields[key.lower()] = self.value()

    def _block(self) -> Statements:
        fields = Statements()
        for _ in self.block():
            key = self.name("a field or '}'").lower()
            self.expect("=")
            if key in fields and key in ("states", "data"):
                raise self.source.invalid(f"The field {key!r} is given twice", self.at)
            if key == "states":
                fields[key] = Value(self.at, self.read(_STATES, "a list of states in brackets"))
                self.accept(";")
            else:
                fields[key] = self.value()
        return fields

    def _variable(self, name: str, at: int, stateless: bool) -> None:
        fields = self._block()
        position = point(floats(fields["position"].text.strip("()")))
        notes = Notes(title=_text(fields, "label"), description=_text(fields, "hr_desc"), position=position)
        if stateless:
            return self.draft.declare(name, at, None, notes)
        states = [unquoted(state) for state in _STATE.findall(fields["states"].text[1:-1]) if state != ","]
        subtype = _text(fields, "subtype").lower()
        values = self.levels(fields["state_values"])
        edges = values if subtype == "interval" and values else None
        implied: Sequence[object] = bin_names(edges) if edges else [number_text(value) for value in values]
        implied = ("false", "true") if subtype == "boolean" else implied
        if states and len(implied) != len(states):
            implied = range(len(states))
        named = [state or other for state, other in zip(states, implied, strict=False)] or implied
        if edges:
            edges[0], edges[-1] = (_OPEN_ENDS.get(end, end) for end in (edges[0], edges[-1]))
        self.state_values[name] = None if edges else values
        self.draft.declare(name, at, named, notes, edges)

    def _potential(self, at: int) -> None:
        self.expect("(")
        name = self.name("a node's name")
        if self.peek() != ")":
            self.expect("|")
        parents, fields = self.names(), self._block()
        # What the potential of a decision holds is only the policy from which Hugin would start.
        has_equation = name not in self.decisions and bool(fields["model_data"].text.strip("(), \t\n"))
        default = "0" if name in self.utilities else "1"  # of a table that was never generated
        if has_equation and not fields["data"].text.strip(f"(){default} \t\n"):
            if name in self.utilities:
                return self.draft.define(name, parents, at, partial(self._tabulated, fields))
            self.draft.refuse("equation", name, at)
        elif has_equation:
            self.draft.remark("The CPTs saved for {} are used, and the expressions beside them are not", name)
        self.draft.define(name, parents, at, partial(self._node, fields.get("data", Value(at, ""))))

    def _node(self, data: Value, family: DeclaredFamily) -> Node:
        if family.name in self.utilities:
            return family.utility(self.flattened(data), data.at) if data.text else self.draft.blank_utility(family)
        if not family.states:
            return self._continuous(data, family)
        values, size = np.array(self.flattened(data)), len(family.states)
        if size > 1 and len(values) == math.prod(family.shape):
            self._rescale(values.reshape(-1, size), family.name)
        return family.flat(values, data.at)

    def _tabulated(self, fields: Statements, family: DeclaredFamily) -> Node:
        from sumout.formats.utility_equations import Input, equation_table

        parents = zip(family.parents, family.axes, strict=True)
        inputs = {str(parent): Input(axis, self.state_values[parent]) for parent, axis in parents}
        (at, text), by = fields["model_data"], fields["model_nodes"].text.strip("()").split()
        with self.source.blamed(at):
            return family.utility(equation_table(family.name, text[1:-1], inputs, {}, by), at)

    def _rescale(self, rows: Floats, name: Label) -> None:
        """Hugin saves rows as they were typed, and takes them as weights. In any other file they are a mistake."""
        with np.errstate(invalid="ignore", over="ignore"):
            sums = rows.sum(axis=1)
        positive = (rows >= 0).all(axis=1) & (sums > 0) & np.isfinite(sums)
        allowed = positive if self._is_by_hugin else (rows == 1).all(axis=1)
        if (weights := allowed & (abs(sums - 1) > ROW_TOLERANCE)).any():
            rows[weights] /= sums[weights, None]
            self.draft.remark("Rows of {} do not sum to 1, and are rescaled as Hugin does", name)

    def _continuous(self, data: Value, family: DeclaredFamily) -> Continuous:
        """Each case is `normal (intercept + weight * parent ..., variance)`."""
        cases, end = [], 0
        while case := _NORMAL.match(data.text, end):
            cases.append(case)
            end = case.end()
        if data.text[end:].strip("() \t\n"):
            raise self.source.error(f"Expected normal (mean, variance) for {family.name!r}", data.at + end)
        family.check_count(len(cases), family.n_rows, "normal distributions", data.at)
        columns = {None: 0} | {parent: column for column, parent in enumerate(family.on, 2)}
        rows = [[0.0] * family.shape[-1] for _ in cases]  # the intercept, the sd, the weights
        for row, case in zip(rows, cases, strict=True):
            at = data.at + case.start(1)
            for parent, weight in self._terms(case[1], at):
                if parent not in columns:
                    raise self.source.invalid(f"{parent!r} is not a continuous parent of {family.name!r}", at)
                row[columns[parent]] += weight
            variance = floats(case[2]) or []
            if len(variance) != 1 or variance[0] < 0:
                raise self.source.invalid(f"The variance of {family.name!r} must be a number, 0 or more", at)
            row[1] = math.sqrt(variance[0])
        array = np.reshape(rows, family.shape)
        return Continuous.from_arrays(
            family.name, array[..., 0], array[..., 2:], array[..., 1], family.parents, family.on, **family.notes
        )

    def _terms(self, text: str, at: int) -> Iterator[tuple[str | None, float]]:
        """The parent and the weight of each term of a sum, which has at least one. A constant has no parent."""
        end = 0
        while not end or end < len(text):
            term = _TERM.match(text, end)
            if not term or (end and not term[1]) or not (number := floats(term[2])):
                raise self.source.error(f"Expected a sum such as 1.5 + 2 * X, but found {text.strip()[:60]!r}", at)
            yield term[3], -number[0] if term[1] == "-" else number[0]
            end = term.end()


def _text(fields: Statements, key: str) -> str:
    """A field's text. Strings side by side are one."""
    text = fields[key].text
    return "".join(map(unquoted, re.findall(STRING, text))) if text.startswith('"') else text


def write(model: object) -> Iterator[str]:
    network = fitted(model, LIMITS)
    upwards = [f'  {Y_IS_UP} = "true";'] * any(node.y_is_up for node in network.all_nodes)
    yield from ("net", "{", "  node_size = (80 40);", *upwards, *_notes(network), "}")
    for node in network.all_nodes:
        keyword = node.role if node.role != "chance" else "node" if node.is_discrete else "continuous node"
        yield from (f"{keyword} {node.name}", "{", *_fields(node), "}")
    for node in network.all_nodes:
        if node.role == "chance" and not node.is_discrete:
            by, on, array = node.linear_gaussian()
            parents, data = by + on, nested(_normals(node.name, on, array), array.shape[:-1], _NEW_ROW)
        else:
            parents, data = node.parents, "" if node.role == "decision" else nested_table(node, " ", _NEW_ROW)
        given = f" | {' '.join(map(str, parents))}" if parents else ""
        given = given.replace("node ", "node\n")  # or pgmpy takes the end of a parent's name for the keyword
        yield from (f"potential ( {node.name}{given} )", "{", *[f"  data = {data};"] * bool(data), "}")


def _notes(owner: Node | Network) -> list[str]:
    notes = {"label": owner.title, "HR_Desc": owner.description}
    return [f"  {key} = {' '.join(map(quoted, _IN_KEYWORD.split(text)))};" for key, text in notes.items() if text]


def _fields(node: Node) -> Iterator[str]:
    if node.is_discrete:
        yield f"  states = ( {' '.join(map(quoted, node.states))} );"
    if node.cuts is not None:
        yield "  subtype = interval;"
        end = _FAR if all(abs(cut) < float(_FAR) for cut in node.cuts) else "infinity"
        edges = (number_text(edge).replace("inf", end) for edge in bin_edges(node))
        yield f"  state_values = ({' '.join(edges)});"
    yield from _notes(node)
    if node.position:
        yield f"  position = ({numbers_text(node.position, ' ')});"


def _normals(name: Label, on: Sequence[Label], array: Floats) -> Iterator[str]:
    for parent in on:
        if not re.fullmatch(_TERM_NAME, str(parent)):
            raise FormatError(f"Hugin NET would read the name {parent!r} as a subtraction. {KEEP_ALL}")
    for intercept, sd, *weights in array.reshape(-1, len(on) + 2).tolist():
        if not math.isclose(math.sqrt(sd * sd), sd):
            raise FormatError(f"Hugin NET cannot hold the sd {sd!r} of {name!r} as a variance. {KEEP_ALL}")
        terms = (f" {'-' if w < 0 else '+'} {abs(w)!r} * {parent}" for w, parent in zip(weights, on, strict=True))
        yield f"normal ( {intercept!r}{''.join(terms)}, {sd * sd!r} )"
