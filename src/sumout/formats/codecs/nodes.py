"""The kinds of node. Rows and cases are in the order in which the last discrete parent changes fastest."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from pydantic_core import CoreSchema

from sumout.data.scales import LogScale
from sumout.errors import listing
from sumout.formats import fields as js
from sumout.formats.codecs.codec import Codec, CodecTable
from sumout.formats.draft import MAX_PARENTS, DeclaredFamily, admit
from sumout.formats.fields import Field, FieldTypes, list_of, optional
from sumout.labels import Label, Labels
from sumout.network.nodes.binned import Binned
from sumout.network.nodes.continuous import Continuous
from sumout.network.nodes.decision import Decision
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.gate import Gate
from sumout.network.nodes.logistic import Logistic
from sumout.network.nodes.node import Node, Notes
from sumout.network.nodes.noisy_max import NoisyMax
from sumout.network.nodes.origin import Origin
from sumout.network.nodes.utility import Utility

Declared: TypeAlias = dict[str, Labels]
"""The states of each variable of a file, by the text of its name. A continuous one has none."""

_NOTES = FieldTypes(title=optional(js.TEXT), description=optional(js.TEXT), position=optional(list_of(js.NUMBER, 2, 2)))
_NODE = {"name": js.LABEL, **_NOTES.fields, "y_is_up": optional(js.FLAG)}
_DISCRETE = FieldTypes(
    **_NODE,
    states=js.LABELS,
    cuts=optional(js.NUMBERS),
    low=optional(js.NUMBER),
    high=optional(js.NUMBER),
    parents=optional(js.LABELS),
    table=js.MATRIX,
)
_BINNED = FieldTypes(**_DISCRETE.fields, by=js.OBJECTS)
_CUT = FieldTypes(parent=js.LABEL, cuts=js.NUMBERS)
_OPEN_ENDS = {"low": -math.inf, "high": math.inf}
_RANGES = ("within", "intervals")
_EDGES = FieldTypes(low=optional(js.NUMBER), high=optional(js.NUMBER), cuts=optional(js.NUMBERS))
_NOISY_MAX = FieldTypes(
    **_NODE, states=js.LABELS, descending=optional(js.FLAG), parents=js.LABELS, leak=js.NUMBERS, causes=js.OBJECTS
)
_CAUSE = FieldTypes(parent=js.LABEL, state=js.LABEL, effect=js.NUMBERS)
_GATE = FieldTypes(**_NODE, states=js.LABELS, parents=js.LABELS, active=list_of(js.LABELS), at_least=js.INTEGER)
_LOGISTIC = FieldTypes(
    **_NODE,
    states=js.LABELS,
    cuts=optional(js.NUMBERS),
    parents=optional(js.LABELS),
    intercept=js.NUMBERS,
    weights=optional(js.OBJECTS),
)
_WEIGHT = FieldTypes(parent=js.LABEL, state=optional(js.LABEL), log_odds=js.NUMBERS)
_CONTINUOUS = FieldTypes(
    **_NODE,
    by=optional(list_of(js.LABEL, most=63)),  # an array has at most 64 axes
    on=optional(js.LABELS),
    log_shift=optional(js.number(ge=0)),
    intercepts=js.NUMBERS,
    weights=optional(js.MATRIX),
    sds=js.NUMBERS,
)
_DECISION = FieldTypes(**_NODE, states=js.LABELS, parents=optional(js.LABELS))
_UTILITY = FieldTypes(
    **_NODE,
    parents=optional(js.LABELS),
    table=optional(js.NUMBERS),
    weights=optional(js.NUMBERS),
    formula=optional(js.TEXT),
)


def declared_states(variables: Sequence[Field]) -> Declared:
    """A first pass over objects with a `name` and perhaps `states`, since a child may come before its parents."""
    declared: Declared = {}
    for variable in variables:
        name, states = variable["name"], variable.value.get("states")
        if str(name) in declared:
            raise variable.at("name").invalid(f"{name!r} is declared twice")
        if states == []:
            raise variable.at("states").invalid(f"{name!r} has no states; give it at least one")
        with variable.at("states" if states else "name").blamed():
            declared[str(name)] = Labels(states or (), "state", repr(name))
    return declared


def _axes(field: Field, key: str, declared: Declared, noun: str) -> list[Labels]:
    """The states of each of the parents that are listed under `key`."""
    axes = []
    for parent in field[key] or ():
        if not (states := declared.get(str(parent))):
            options = listing(text for text, states in declared.items() if states)
            raise field.at(key).invalid(f"The {noun} {parent!r} of {field['name']!r} is not one of {options}")
        axes.append(states)
    return axes


def _encode_ends(ends: Sequence[float]) -> dict[str, object]:
    return {key: end for key, end in zip(_OPEN_ENDS, ends, strict=False) if math.isfinite(end)}


def _decode_ends(field: Field) -> list[float]:
    return [end if field[key] is None else field[key] for key, end in _OPEN_ENDS.items()]


def _encode_discrete(node: Discrete | Binned) -> dict[str, object]:
    rows = node.array.reshape(-1, len(node.states))
    bounds = _encode_ends(node.bounds or ())
    return {"states": node.states, "cuts": node.cuts, **bounds, "parents": node.parents or None, "table": rows}


def _decode_discrete(field: Field, declared: Declared, notes: Notes) -> Discrete:
    name, states, table = field["name"], declared[str(field["name"])], field.at("table")
    axes = _axes(field, "parents", declared, "parent")
    family = DeclaredFamily(field.source, field, name, states, field["cuts"], notes, field["parents"] or (), axes)
    if any(field[key] is not None for key in _OPEN_ENDS):
        family = family._replace(bounds=_decode_ends(field))
    admit(field.source, [family])
    if len(table.value) != family.n_rows:
        raise table.invalid(
            f"The CPT of {name!r} needs {family.n_rows:,} rows, one for each combination of its parents' states, "
            f"and has {len(table.value):,}"
        )
    for number, row in enumerate(table.value):
        if len(row) != len(states):
            family.sized(row, family.row_text(number), table.at(number))
    return family.discrete(np.array(table.value), table.at)


def _encode_binned(node: Binned) -> dict[str, object]:
    return _encode_discrete(node) | {"by": [{"parent": parent, "cuts": cuts} for parent, cuts in node.by.items()]}


def _decode_binned(field: Field, declared: Declared, notes: Notes) -> Binned:
    by = {each["parent"]: each["cuts"] for each in field.at("by").items(_CUT)}
    axes = {
        str(name): declared.get(str(name), Labels((), "state", ""))
        for name in (field["name"], *(field["parents"] or ()))
    }
    axes |= {str(parent): Labels(Binned.bin_names(cuts), "bin", repr(parent)) for parent, cuts in by.items()}
    return Binned(_decode_discrete(field, axes, notes), by)


def _encode_noisy_max(node: NoisyMax) -> dict[str, object]:
    causes = [
        {"parent": parent, "state": state, "effect": list(row.values())}
        for parent, rows in node.causes.items()
        for state, row in rows.items()
    ]
    fields = {"states": node.states, "descending": node.descending or None, "parents": node.parents}
    return fields | {"leak": node.leak, "causes": causes}


def _decode_noisy_max(field: Field, declared: Declared, notes: Notes) -> NoisyMax:
    states = field["states"]

    def row(numbers: Field) -> dict[Label, float]:
        return dict(zip(states, numbers.array(len(states)).tolist(), strict=True))

    causes: dict[Label, dict[Label, dict[Label, float]]] = {parent: {} for parent in field["parents"]}
    for cause in field.at("causes").items(_CAUSE):
        parent, state = cause["parent"], cause["state"]
        if parent not in causes or state in causes[parent]:
            raise cause.invalid(f"The cause {parent}={state} is given twice, or is not among the parents")
        causes[parent][state] = row(cause.at("effect"))
    return NoisyMax(field["name"], states, causes, row(field.at("leak")), descending=bool(field["descending"]), **notes)


def _encode_gate(node: Gate) -> dict[str, object]:
    return {"states": node.states, "parents": node.parents, "active": [*node.of.values()], "at_least": node.at_least}


def _decode_gate(field: Field, declared: Declared, notes: Notes) -> Gate:
    if not len(field["active"]) == len(field["parents"]) == len(set(field["parents"])):
        raise field.at("active").invalid(f"{field['name']!r} needs a list of active states for each parent, once")
    of = dict(zip(field["parents"], field["active"], strict=True))
    return Gate(field["name"], field["states"], of, field["at_least"], **notes)


def _encode_logistic(node: Logistic) -> dict[str, object]:
    (*_, intercept), *terms = node.terms()
    weights = [
        {"parent": parent, **({} if state is None else {"state": state}), "log_odds": log_odds.tolist()}
        for parent, state, log_odds in terms
    ]
    fields = {"states": node.states, "cuts": node.cuts, "parents": node.parents or None}
    return fields | {"intercept": intercept, "weights": weights or None}


def _decode_logistic(field: Field, declared: Declared, notes: Notes) -> Logistic:
    states = declared[str(field["name"])].values

    def scores(numbers: Field) -> Any:
        log_odds = numbers.array(len(states) - 1).tolist()
        return log_odds[0] if len(states) == 2 else dict(zip(states, [0.0, *log_odds], strict=True))

    given: dict[Label, dict[Label | None, Any]] = {parent: {} for parent in field["parents"] or ()}
    for weight in field.at("weights").items(_WEIGHT) if field["weights"] else ():
        own, state = given.get(weight["parent"]), weight["state"]
        if own is None or state in own or (own and None in (state, *own)):
            raise weight.invalid(f"A weight of {weight['parent']!r} is given twice, or that is not among the parents")
        own[state] = scores(weight.at("log_odds"))
    weights = {parent: own.get(None, own) for parent, own in given.items()}
    return Logistic(field["name"], states, scores(field.at("intercept")), weights, cuts=field["cuts"], **notes)


def _encode_continuous(node: Continuous) -> dict[str, object]:
    return {
        "by": node.by or None,
        "on": node.on or None,
        "log_shift": node.scale.shift if node.scale else None,
        "intercepts": node.intercepts.reshape(-1),
        "weights": node.weights.reshape(-1, len(node.on)) if node.on else None,
        "sds": node.sds.reshape(-1),
    }


def _decode_continuous(field: Field, declared: Declared, notes: Notes) -> Continuous:
    by, on = field["by"] or (), field["on"] or ()
    n = math.prod(shape := [len(axis) for axis in _axes(field, "by", declared, "discrete parent")])
    intercepts, sds = (field.at(key).array(n).reshape(shape) for key in ("intercepts", "sds"))
    weights = field.at("weights").array(n, len(on)) if on or field["weights"] else np.empty(0)
    scale = None if field["log_shift"] is None else LogScale(field["log_shift"])
    return Continuous.from_arrays(
        field["name"], intercepts, weights.reshape(*shape, len(on)), sds, by, on, scale=scale, **notes
    )


def _encode_decision(node: Decision) -> dict[str, object]:
    return {"states": node.states, "parents": node.parents or None}


def _decode_decision(field: Field, declared: Declared, notes: Notes) -> Decision:
    return Decision(field["name"], field["states"], field["parents"] or (), **notes)


def _encode_utility(node: Utility) -> dict[str, object]:
    if node.formula is not None:
        return {"formula": node.formula}
    numbers = {"weights": list(node.weights.values())} if node.weights else {"table": node.array.ravel()}
    return {"parents": node.parents or None, **numbers}


def _decode_utility(field: Field, declared: Declared, notes: Notes) -> Utility:
    name, parents = field["name"], field["parents"] or ()
    if sum(field[key] is not None for key in ("table", "weights", "formula")) != 1:
        raise field.invalid(f"The utility {name!r} needs one of a table, weights and a formula")
    if field["formula"] is not None:
        return Utility(name, parents=parents, formula=field["formula"], **notes)
    if field["weights"] is not None:
        terms = Labels(parents, "parent", repr(name)).values
        return Utility(name, weights=dict(zip(terms, field.at("weights").array(len(terms)), strict=True)), **notes)
    if len(shape := [len(axis) for axis in _axes(field, "parents", declared, "parent")]) > MAX_PARENTS:
        raise field.at("parents").invalid(f"{name!r} has {len(shape):,} parents; a table may have {MAX_PARENTS}")
    return Utility.from_array(name, field.at("table").array(math.prod(shape)).reshape(shape), parents, **notes)


def _formula_codec() -> Codec:
    from sumout.network.nodes.formula import Formula  # other models are spared the language

    def encode(node: Formula) -> dict[str, object]:
        ranges = {key: _encode_edges(getattr(node, key)) for key in _RANGES}
        return {"formula": node.formula, "states": node.states or None, **ranges}

    def decode(field: Field, declared: Declared, notes: Notes) -> Formula:
        within, intervals = (field[key] and _decode_edges(field.at(key)) for key in _RANGES)
        return Formula(
            field["name"], field["formula"], states=field["states"], within=within, intervals=intervals, **notes
        )

    ranges = dict.fromkeys(_RANGES, optional(js.OBJECT))
    return Codec(Formula, FieldTypes(**_NODE, formula=js.TEXT, states=optional(js.LABELS), **ranges), encode, decode)


def _encode_edges(edges: Sequence[float] | None) -> dict[str, object] | None:
    if not edges:
        return None
    return _encode_ends((edges[0], edges[-1])) | ({"cuts": edges[1:-1]} if edges[1:-1] else {})


def _decode_edges(field: Field) -> list[float]:
    low, high = _decode_ends(field := field.checked(_EDGES))
    return [low, *(field["cuts"] or ()), high]


NODES = CodecTable(
    "node",
    discrete=lambda: Codec(Discrete, _DISCRETE, _encode_discrete, _decode_discrete),
    binned=lambda: Codec(Binned, _BINNED, _encode_binned, _decode_binned),
    noisy_max=lambda: Codec(NoisyMax, _NOISY_MAX, _encode_noisy_max, _decode_noisy_max),
    gate=lambda: Codec(Gate, _GATE, _encode_gate, _decode_gate),
    logistic=lambda: Codec(Logistic, _LOGISTIC, _encode_logistic, _decode_logistic),
    continuous=lambda: Codec(Continuous, _CONTINUOUS, _encode_continuous, _decode_continuous),
    formula=_formula_codec,
    decision=lambda: Codec(Decision, _DECISION, _encode_decision, _decode_decision),
    utility=lambda: Codec(Utility, _UTILITY, _encode_utility, _decode_utility),
)
"""These leave out the name and the notes on writing, and take the `Declared` states and the notes on reading."""


def encode_node(node: Node) -> dict[str, object]:
    notes = {key: getattr(node, key) for key in _NOTES.fields}
    return NODES.encode(node, name=node.name, **notes, y_is_up=node.y_is_up or None)


def decode_nodes(items: Sequence[Field], others: Declared | None = None) -> list[Node]:
    """Their parents are among them, or among the `others`."""
    codecs, fields = zip(*map(NODES.checked, items), strict=True)
    declared, nodes = (others or {}) | declared_states(fields), []
    for codec, field in zip(codecs, fields, strict=True):
        with field.blamed():
            origin = {"origin": Origin(None, y_is_up=True)} if field["y_is_up"] else {}
            nodes.append(codec.decode(field, declared, field.given(_NOTES) | origin))
    return nodes


def add_kind(
    kind: str,
    cls: type,
    fields: Mapping[str, CoreSchema],
    encode: Callable[[Any], Mapping[str, object]],
    decode: Callable[..., Node],
) -> None:
    """Add a user's kind of node. A discrete one's states are always written, since its children's CPTs need them."""

    def written(node: Node) -> dict[str, object]:
        return {"states": node.states or None, "parents": node.parents or None, **encode(node)}

    def read(field: Field, declared: Declared, notes: Notes) -> Node:
        own = {"parents": field["parents"] or []} | {key: field[key] for key in fields}
        node = decode(field["name"], **own, **notes)
        if list(node.states) != (field["states"] or []):
            raise field.invalid(f"The states of {node.name!r} must be {list(node.states)}")
        return node

    types = {**_NODE, "states": optional(js.LABELS), "parents": optional(js.LABELS), **fields}
    NODES.add(kind, Codec(cls, FieldTypes(**types), written, read))
