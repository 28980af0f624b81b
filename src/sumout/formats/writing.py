"""What the writers of other tools' formats share.

What a format cannot hold is refused where it could change an answer, and otherwise reported. A kind of node that it
lacks is expanded or refused here, so a writer meets only the kinds that its `Capabilities` declare.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import Floats
from sumout.errors import FormatError, Message, ModelError, Remedy, TooLarge, listing, notice, prefixed
from sumout.formats.draft import MAX_PARENTS
from sumout.formats.source import shortened
from sumout.labels import Label, number_text
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.network.scenario import Scenario
from sumout.remedies import refitting

KEEP_ALL = "Save as .json, which holds the whole model"
UNROLL = Remedy("unroll it into a plain network", "to_network", python="call to_network(steps)")
_RENAME = "Rename it, or save as .json, which holds any label; .bif and .xml hold most"

MAX_EXPANDED = 5_000_000
"""The most probabilities that nodes without a stored CPT may have, together, when they are written as full CPTs."""

TEXT = r"[^\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]+"
"""What XML and escaped strings can hold."""
IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*"

UNTITLED = "unknown"
"""What BIF, XMLBIF and DSC call a network without a title."""

_TEXTS = ("title", "description")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Capabilities(NamedTuple):
    """What a format holds. Each pattern matches the texts that read back unchanged."""

    format: str
    names: str | None = r"[\w.-]+"
    """None where the format writes no labels."""
    states: str | None = TEXT
    rule: str = "a name there has only letters, digits, '_', '.' and '-', and a state cannot be empty"
    """`names` and `states` in words."""
    plain_names: str = TEXT
    """The labels that the format's own tools accept."""
    plain_states: str = TEXT
    node_notes: Mapping[str, str] = {}
    network_notes: Mapping[str, str] = {}
    positions: float | None = 0
    """The step to which positions are rounded; None if there are none."""
    bins: bool = False
    bounds: bool = False
    """Whether it holds the outer edges of bins."""
    continuous: bool = False
    """Whether it holds conditional linear Gaussian nodes."""
    compact: Callable[[Node], bool] = lambda _: False
    """Whether it has a form of its own for a discrete node that is no plain CPT."""
    equation: Callable[[Node], bool] = lambda _: False
    """Whether it writes a node as an equation."""
    diagrams: bool = False
    """Whether it holds decisions, and utilities that are tables."""
    nested_utilities: bool = False
    """Whether it holds weighted sums and formulas of utilities."""
    cases: bool = False
    """Whether it holds the scenarios in which each finding is one state."""
    state_ids: Callable[[Sequence[Label]], Sequence[Label]] = tuple
    """What other tools will call the states of a node."""


def fitted(model: object, limits: Capabilities) -> Network:
    """The network as the format can hold it. Refuse one that it cannot, and give notice of whatever else is lost."""
    refuse_dynamic(model, limits.format)
    if not isinstance(model, Network):
        raise FormatError(f"{limits.format} holds a Network, not a {type(model).__name__}")
    for node in model.all_nodes:
        _check(node, limits)
    whole, model = model, _with_utility_tables(model.with_scenarios({}), limits)
    valued = {parent for node in model.utilities for parent in node.parents}  # a table needs their states
    equations = [n for n in model.nodes if limits.equation(n) and not (n.name in valued and n.offers("cpt"))]
    for name in (node.name for node in equations if node.name in valued):
        raise FormatError(f"{limits.format} cannot hold a utility that depends on the equation {name!r}. {KEEP_ALL}")
    held = {node.name for node in (*equations, *model.decisions, *filter(limits.compact, model.nodes))}
    foreign = [node for node in model.nodes if node.kind not in ("discrete", "continuous") and node.name not in held]
    network = _expanded(model, [node for node in foreign if node.is_discrete], limits.format)
    if lost := list(_lost_notes(model, limits)):
        nodes = (
            node.with_notes(**_kept_texts(node, limits.node_notes), position=_kept_position(node, limits))
            for node in network.all_nodes
        )
        network = Network(nodes, **_kept_texts(model, limits.network_notes))
    for kind, discrete in dict.fromkeys((_kind(node), node.is_discrete) for node in foreign):
        names = listing((node.name for node in foreign if _kind(node) == kind), 5)
        lost.append(f"the {kind} form of {names}, written as {'full CPTs' if discrete else 'linear Gaussians'}")
    for kind in dict.fromkeys(node.kind for node in equations if node.kind != "formula"):
        names = listing((node.name for node in equations if node.kind == kind), 5)
        lost.append(f"the {kind} form of {names}, written as equations")
    kept = {node.name for node in model.utilities if node.expression}
    if names := listing((node.name for node in whole.utilities if node.expression and node.name not in kept), 5):
        lost.append(f"the formula or weights of {names}, written as tables with the same total utility")
    if bounded := [node.name for node in model.nodes if node.bounds and not limits.bounds]:
        lost.append(f"the range of the bins of {listing(bounded, 5)}, whose outer bins will take any number")
    if whole.hidden:
        names = listing(whole.hidden, 5)
        lost.append(
            f"that the data did not show {names}, so even interventions that they cannot determine are answered"
        )
    if whole.provenance is not None:
        lost.append(
            "how the network was learned: the counts that adding rows needs, and which arcs the data did not direct"
        )
    cases = {name: each for name, each in whole.scenarios.items() if _is_case(name, each, network, limits)}
    if names := listing((name for name in whole.scenarios if name not in cases), 5):
        lost.append(f"the scenarios {names}" + ", since a case has only findings of one state" * limits.cases)
    if lost:
        notice(shortened(f"{limits.format} does not keep {'; '.join(lost)}. {KEEP_ALL}"))
    if limits.names and (unusual := listing(dict.fromkeys(_unusual_labels(model, limits)), 5)):
        advice = f"since they need plain identifiers in place of {unusual}"
        notice(shortened(f"Other tools may not read this {limits.format}, {advice}"))
    if spelt := listing((state for node in model.nodes for state in _respelt(node, limits)), 5):
        advice = f"so other tools will have {spelt} as labels, or keep the label that a state had"
        notice(shortened(f"{limits.format} needs plain ids for states, {advice}"))
    return network.with_scenarios(cases)


def is_dynamic(model: object) -> bool:
    """Whether it is a `DynamicNetwork`, whose module a plain network is spared."""
    return hasattr(model, "template")


def refuse_dynamic(model: object, format: str) -> None:
    if is_dynamic(model):
        raise FormatError(Message(f"{format} cannot hold a dynamic network. Save as .json or .xdsl, which do", UNROLL))


def numbers_text(values: Iterable[float], separator: str = ", ") -> str:
    return separator.join(map(number_text, values))


def bin_edges(node: Node) -> list[float]:
    """The cuts of a node with bins, between its bounds."""
    low, high = node.bounds or (-math.inf, math.inf)
    return [low, *(node.cuts or ()), high]


def cpt_rows(node: Node, separator: str = ", ") -> list[str]:
    """The rows of a node's CPT, or the entries of a utility, bit for bit, the last parent changing fastest."""
    table = table_of(node)
    return [separator.join(map(repr, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def table_of(node: Any) -> Floats:
    """A CPT, or the table of a utility in that shape."""
    return np.asarray(node.array[..., None] if node.role == "utility" else node.cpt())


def nested_table(node: Node, separator: str, between_rows: str) -> str:
    """A node's table in the brackets of Hugin and Netica."""
    rows, shape = cpt_rows(node, separator), table_of(node).shape[:-1]
    if node.role == "utility" and shape:
        return nested(rows, shape, between_rows)
    return nested((f"({row})" for row in rows), shape, between_rows)


def nested(rows: Iterable[str], shape: Sequence[int], separator: str) -> str:
    """The rows in the brackets of Hugin and Netica: a pair for each axis of `shape`, the last changing fastest."""
    parts = list(rows)
    for size in reversed(shape):
        parts = ["(" + separator.join(parts[start : start + size]) + ")" for start in range(0, len(parts), size)]
    return parts[0]


def _check(node: Node, limits: Capabilities) -> None:
    start = f"{limits.format} cannot hold the"
    if node.role != "chance" and not limits.diagrams:
        raise FormatError(f"{start} {node.role} {node.name!r}. Save as .xdsl, .net, .dne, .xml or .json, which do")
    if node.constraint and not limits.equation(node):
        raise FormatError(f"{start} range to which {node.name!r} is constrained. Save as .xdsl or .json, which do")
    is_held = node.role != "chance" or node.offers("cpt") or limits.compact(node) or limits.equation(node)
    if not is_held and not (limits.continuous and node.offers("linear_gaussian")):
        advice = "Save as .net or .json, which do" if node.offers("linear_gaussian") and not node.scale else KEEP_ALL
        binned = [refitting("have only CPTs", numeric="binned")] * (node.kind in ("continuous", "logistic"))
        raise FormatError(Message(f"{start} {type(node).__name__} node {node.name!r}", advice, *binned))
    if node.scale:
        plain = refitting("have a network without log scales", numeric="continuous")
        raise FormatError(Message(f"{start} log scale of {node.name!r}", KEEP_ALL, plain))
    if node.cuts is not None and not limits.bins:
        raise FormatError(f"{start} cuts that make bins of {node.name!r}. Save as .bif, .net or .json, which do")
    if limits.names and not holds(limits.names, node.name):
        raise FormatError(f"{start} name {node.name!r}: {limits.rule}. {_RENAME}")
    for state in node.states:
        if limits.states and not holds(limits.states, state):
            raise FormatError(f"{start} state of {node.name!r}, {state!r}: {limits.rule}. {_RENAME}")


def _with_utility_tables(network: Network, limits: Capabilities) -> Network:
    if not any(node.expression for node in network.utilities):
        return network
    from sumout.formats.utilities import tabulated

    try:
        utilities = tabulated(network, limits.nested_utilities, lambda node, n: check_expansion(node, n, limits.format))
    except ModelError as error:
        raise FormatError(Message(prefixed(f"{limits.format} cannot hold ", error), KEEP_ALL)) from None
    return Network([*network.nodes, *utilities], title=network.title, description=network.description)


def _expanded(network: Network, nodes: list[Node], format: str) -> Network:
    """The network with full CPTs for these nodes, none of which is made unless all fit."""
    total = 0
    for node in nodes:
        total += len(node.states) * math.prod(len(network[parent].states) for parent in node.parents)
        check_expansion(node, total, format)
    full = (Discrete.from_array(n.name, n.states, n.cpt(), n.parents, cuts=n.cuts, **n.notes) for n in nodes)
    return network.replace(*full) if nodes else network


def check_expansion(node: Node, entries: int, format: str) -> None:
    if entries > MAX_EXPANDED or len(node.parents) > MAX_PARENTS:
        table = "table" if node.role == "utility" else "CPT"
        need = f"{format} needs the full {table} of the {_kind(node)} node {node.name!r}"
        raise TooLarge(shortened(f"{need}, and such {table}s may have {MAX_EXPANDED:,} entries in all. {KEEP_ALL}"))


def _kind(node: Node) -> str:
    return "noisy-MAX" if node.kind == "noisy_max" else node.kind


def _is_lost(owner: Node | Network, note: str, patterns: Mapping[str, str]) -> bool:
    text = getattr(owner, note)
    return bool(text) and not (note in patterns and holds(patterns[note], text))


def _kept_texts(owner: Node | Network, patterns: Mapping[str, str]) -> dict[str, Any]:
    return {note: None if _is_lost(owner, note, patterns) else getattr(owner, note) for note in _TEXTS}


def _kept_position(node: Node, limits: Capabilities) -> tuple[float, ...] | None:
    if node.position is None or (step := limits.positions) is None:
        return None
    return tuple(value - math.remainder(value, step) if step else value for value in node.position)


def _lost_notes(network: Network, limits: Capabilities) -> Iterator[str]:
    nodes = network.all_nodes
    for note in _TEXTS:
        if _is_lost(network, note, limits.network_notes):
            yield f"the network's {note}"
        if names := [node.name for node in nodes if _is_lost(node, note, limits.node_notes)]:
            yield f"the {note} of {listing(names, 5)}"
    if names := [node.name for node in nodes if _kept_position(node, limits) != node.position]:
        yield f"the {'exact ' if limits.positions else ''}position of {listing(names, 5)}"
    names = [n.name for n in nodes if not all(isinstance(label, str) for label in (n.name, *_listed(n, limits)))]
    if names and limits.names:
        yield f"the type of the labels of {listing(names, 5)}, which become text"


def _unusual_labels(network: Network, limits: Capabilities) -> Iterator[str]:
    yield from (str(node.name) for node in network.all_nodes if not holds(limits.plain_names, node.name))
    ids = (id for node in network.nodes for id in limits.state_ids(_listed(node, limits)))
    yield from (str(id) for id in ids if not holds(limits.plain_states, id))


def _respelt(node: Node, limits: Capabilities) -> list[Label]:
    states = _listed(node, limits)
    return [state for state, id in zip(states, limits.state_ids(states), strict=True) if str(state) != str(id)]


def _is_case(name: str, scenario: Scenario, network: Network, limits: Capabilities) -> bool:
    """A number that was measured is no state, even where it equals one."""
    findings = scenario.evidence.items()
    are_states = (isinstance(x, str | int) and x in _listed(network[variable], limits) for variable, x in findings)
    return limits.cases and holds(TEXT, name) and not scenario.do and all(are_states)


def _listed(node: Node, limits: Capabilities) -> Sequence[Label]:
    """The states that the file lists."""
    return () if limits.equation(node) else node.states


def holds(pattern: str, label: Label) -> bool:
    """Whether a label fits a pattern, and can be written as UTF-8."""
    return bool(re.fullmatch(pattern, str(label))) and not _SURROGATE.search(str(label))
