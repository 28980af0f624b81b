"""GeNIe's and SMILE's XML format, .xdsl."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sumout.errors import ModelError
from sumout.formats.draft import CUTS, DeclaredFamily, NetworkDraft, agrum_order, point
from sumout.formats.genie.cases import case_lines, read_cases
from sumout.formats.genie.states import state_ids, state_lines, states_by_id, states_property
from sumout.formats.markup import Element, attribute, numbers, only, parse, text, xml_text
from sumout.formats.scanner import escaped, floats, unescaped
from sumout.formats.source import ModelFile
from sumout.formats.writing import IDENTIFIER, TEXT, Capabilities, cpt_rows, fitted, is_dynamic
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Notes
from sumout.network.nodes.noisy_max import NoisyMax

if TYPE_CHECKING:  # a file without equations is spared the language of formulas
    from sumout.formats.genie.nodes import EquationReader
    from sumout.formats.genie.plate import Plate
    from sumout.sequence.dynamic.model import DynamicNetwork

_UNTITLED = "Unnamed"
APP = "sumout"
ASCENDING = "sumout_ascending"
"""The property of a noisy-MAX node whose states were turned round on writing, since GeNIe needs absent to be last."""
ORDER = "sumout_order"
"""The property of a network that lists its nodes, where a file that was changed in place cannot show their order."""

_KINDS = {"noisyadder": "noisy-adder"}
_MULTI_ATTRIBUTE = ("mau", "maux")
_UTILITIES = ("utility", *_MULTI_ATTRIBUTE)
_HALF_BOX = (40, 20)
_LAST_KNOWN_AGRUM = (3, 3)


def read(source: ModelFile) -> "Network | DynamicNetwork":
    root, draft = parse(source, "smile"), NetworkDraft(source, "CPT", "xdsl")
    genie = next(root.iterfind("extensions/genie"), root.makeelement("genie"))
    shown = {_id(element): element for element in genie.iter("node")}  # submodels only group the drawings
    elements = list(only(source, root, "nodes", "The file"))
    app = attribute(genie, "app")
    listed = [
        name for item in root.iterfind("properties/property") if _id(item) == ORDER for name in text(item).split()
    ]
    if listed or app == APP:  # the nodes must come after their parents, so sumout draws them in the network's order
        ranks = {name: rank for rank, name in enumerate(listed or shown)}
        elements = sorted(elements, key=lambda element: ranks.get(_id(element), len(ranks)))
    writer, equations = source.writer or _writer(app), None
    if any(element.tag == "equation" for element in elements):
        from sumout.formats.genie.nodes import EquationReader

        equations = EquationReader(root, elements, draft)
    for element in elements:
        _variable(element, shown.get(_id(element)), draft, writer, equations)
    has_plate = root.find("dynamic/*") is not None or any(attribute(element, "dynamic") for element in elements)
    scenarios = read_cases(root, None if has_plate else elements, draft)
    title = attribute(genie, "name") or attribute(root, "id")
    network = draft.network(None if title == _UNTITLED else title, unescaped(text(genie, "comment")))
    if has_plate:
        from sumout.formats.genie.plate import PlateReader

        return PlateReader(root, draft, network).network(lambda element, family: _node(element, writer, family))
    marked = (_id(e) for e in elements if any(_id(item) == ASCENDING for item in e.iterchildren("property")))
    return _with_states_reversed(network, [network[name] for name in marked]).with_scenarios(scenarios)


def _writer(app: str) -> str | None:
    """None for an aGrUM that is newer than any known, and so may have changed to GeNIe's order."""
    if not (version := re.match(r"aGrUM(?: (\d{1,9})\.(\d{1,9}))?", app)):
        return "standard"
    return "agrum" if version[1] and (int(version[1]), int(version[2])) <= _LAST_KNOWN_AGRUM else None


def _with_states_reversed(network: Network, nodes: list[Node]) -> Network:
    """The same distribution, with the states of these noisy-MAX nodes listed the other way round."""
    turned = []
    for node in nodes:
        if isinstance(node, NoisyMax):
            states, leak = node.states[::-1], dict(zip(node.states, node.leak.tolist(), strict=True))
            turned.append(NoisyMax(node.name, states, node.causes, leak, descending=not node.descending, **node.notes))
    return network.replace(*turned) if turned else network


def _id(element: Element) -> str:
    return attribute(element, "id")


def _variable(
    element: Element, shown: Element | None, draft: NetworkDraft, writer: str | None, equations: "EquationReader | None"
) -> None:
    if not (name := _id(element)):
        raise draft.source.error(f"This <{element.tag!s}> has no id", element)
    if element.tag not in ("cpt", "deterministic", "noisymax", "equation", "decision", *_UTILITIES):
        return draft.refuse(_KINDS.get(str(element.tag), str(element.tag)), name, element)
    notes = Notes()
    if shown is not None:
        box = floats(text(shown, "position")) or []
        centre = point([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]) if len(box) == 4 else None
        title, description = (unescaped(text(shown, part)) for part in ("name", "comment"))
        notes = Notes(title=title, description=description, position=centre)
    if equations and element.tag == "equation":
        return equations.add(name, element, notes)
    states = [state for _, state in states_by_id(element)]
    cuts = next((text(item) for item in element.iterchildren("property") if _id(item) == CUTS), None)
    draft.declare(name, element, None if element.tag in _UTILITIES else states, notes, draft.edges(name, element, cuts))
    parents = [parent for listed in element.iterchildren("parents") for parent in text(listed).split()]
    build = partial(_node, element, writer)
    if element.tag == "decision":
        draft.decision(name)
    elif equations and element.tag not in _UTILITIES and equations.has_intervals(name, parents, element):
        return draft.define(name, parents, element, lambda family: equations.binned(build(family)))
    draft.define(name, parents, element, build, compact=element.tag == "noisymax")


def _node(element: Element, writer: str | None, family: DeclaredFamily) -> Node:
    if element.tag == "noisymax":
        return _noisy_max(element, family)
    if element.tag in _MULTI_ATTRIBUTE:
        from sumout.formats.genie.utilities import multi_attribute

        return multi_attribute(element, family)
    if element.tag == "utility":
        table = only(family.source, element, "utilities", repr(family.name))
        return family.utility(numbers(family.source, table), table)
    if element.tag == "cpt":
        table = only(family.source, element, "probabilities", repr(family.name))
        values = numbers(family.source, table)
        family.check_count(len(values), math.prod(family.shape), "numbers", table)
        if writer is None and agrum_order(values, family.shape).ravel().tolist() != values:
            doubt = "This version of aGrUM may write the rows of a CPT as earlier ones do, or as GeNIe does"
            raise family.source.unknown_writer(doubt, "agrum", table)
        return family.flat(agrum_order(values, family.shape).ravel() if writer == "agrum" else values, table)
    table = only(family.source, element, "resultingstates", repr(family.name))
    states = dict(zip(state_ids(family.states.values), family.states.values, strict=True))
    return family.determined([family.states.index(states.get(id, id), ModelError) for id in text(table).split()], table)


def _noisy_max(element: Element, family: DeclaredFamily) -> NoisyMax:
    """There is a row for each state of each parent, in the order that `strengths` gives, and then one for the leak."""
    table = only(family.source, element, "parameters", repr(family.name))
    values, states = numbers(family.source, table), family.states.values
    family.check_count(len(values), len(states) * (1 + sum(map(len, family.axes))), "numbers", table)
    rows = (dict(zip(states, values[i : i + len(states)], strict=True)) for i in range(0, len(values), len(states)))
    idle = dict.fromkeys(states, 0.0) | {states[-1]: 1.0}
    strengths = iter(text(element, "strengths").split() or [str(i) for axis in family.axes for i in range(len(axis))])
    causes = {}
    for parent, axis in zip(family.parents, family.axes, strict=True):
        order = [next(strengths, "") for _ in axis.values]
        if set(order) != set(map(str, range(len(axis)))):
            raise ModelError(f"The strengths of {family.name!r} must number each state of {parent!r} once, from 0")
        causes[parent] = {axis.values[int(i)]: row for i in order if (row := next(rows)) != idle}
    return NoisyMax(family.name, states, causes, next(rows), descending=True, **family.notes)


def _has_idle_states(node: Node) -> bool:
    """GeNIe needs each parent to have a state in which it has no effect."""
    return isinstance(node, NoisyMax) and all((rows[:, node.degrees.index(0)] == 1).any() for rows in node.effects)


def _is_equation(node: Node) -> bool:
    """A discrete node is one where it has no CPT, or is a formula whose states are its values."""
    if node.kind not in ("formula", "logistic"):
        return node.offers("linear_gaussian")
    if node.offers("cpt"):
        return node.kind == "formula" and (node.labels.are_numbers or bool(getattr(node, "intervals", None)))
    return node.cuts is None


LIMITS = Capabilities(
    "XDSL",
    names=rf"(?!.*\s){TEXT}",
    rule="a label there cannot be empty or have a control character, and a name cannot have a space",
    plain_names=IDENTIFIER,
    plain_states=IDENTIFIER,
    node_notes={"title": TEXT, "description": TEXT},
    network_notes={"title": rf"(?!{_UNTITLED}\Z){TEXT}", "description": TEXT},
    positions=0.5,
    bins=True,
    compact=lambda node: _has_idle_states(node) or node.kind == "binned",
    equation=_is_equation,
    diagrams=True,
    nested_utilities=True,
    cases=True,
    state_ids=state_ids,
)


_PLATE_LIMITS = LIMITS._replace(
    compact=lambda node: _has_idle_states(node) and getattr(node, "descending", False), equation=lambda _: False
)


def write(model: object) -> Iterator[str]:
    plate = _plate(model)
    network = fitted(plate.first, _PLATE_LIMITS) if plate else fitted(model, LIMITS)
    ascending = (node for node in network.nodes if isinstance(node, NoisyMax) and not node.descending)
    turned = {node.name: node for node in ascending if not any(_is_equation(network[p]) for p in node.parents)}
    network = _with_states_reversed(network, list(turned.values()))
    nodes = [network[name] for name in network.graph.order]
    places = {name: f' dynamic="{place}"' for name, place in plate.places.items()} if plate else {}
    options, elements = "", (_definition(node, node.name in turned, places.get(node.name, "")) for node in nodes)
    if any(_is_equation(node) or node.kind == "binned" for node in nodes):
        from sumout.formats.genie.nodes import EquationWriter

        hybrid = EquationWriter(network, [*filter(_is_equation, nodes)])
        options = ' discsamples="10000"' + ' rejectoutliers="true"' * hybrid.rejects
        elements = (hybrid.element(node) or _definition(hybrid.table(node), node.name in turned) for node in nodes)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield from (f'<smile version="1.0" id="{_UNTITLED}" numsamples="10000"{options}>', "  <nodes>")
    yield from (f"    {line}" for element in elements for line in element)
    yield from (f"    {line}" for line in _utilities(network))
    yield "  </nodes>"
    yield from (f"  {line}" for line in _temporal_definitions(plate)) if plate else ()
    yield from (f"  {line}" for line in case_lines(network))
    yield "  <extensions>"
    yield f'    <genie version="1.0" app="{APP}" name="{xml_text(network.title or _UNTITLED)}">'
    if network.description:
        yield f"      <comment>{xml_text(escaped(network.description))}</comment>"
    if plate:
        yield f"      {plate.area()}"
    yield from (f"      {line}" for node in network.all_nodes for line in _drawing(node))
    yield from ("    </genie>", "  </extensions>", "</smile>")


def _plate(model: Any) -> "Plate | None":
    if not is_dynamic(model):
        return None
    from sumout.formats.genie.plate import plate_of

    return plate_of(model, _PLATE_LIMITS.compact)


def _temporal_definitions(plate: "Plate") -> Iterator[str]:
    yield f'<dynamic numslices="{plate.slices}">'
    for order, parents, node in plate.temporal:
        yield from (f"  {line}" for line in _definition(node, False, f' order="{order}"', parents))
    yield "</dynamic>"


def _utilities(network: Network) -> Iterator[str]:
    utilities = {node.name: node for node in network.utilities}
    for node in (utilities[name] for name in network.diagram.order if name in utilities):
        if node.expression is None:
            yield from _definition(node, False)
        else:
            from sumout.formats.genie.utilities import multi_attribute_lines

            yield from multi_attribute_lines(node, network)


def _definition(node: Node, turned: bool, attributes: str = "", temporal: Sequence[Label] = ()) -> Iterator[str]:
    """A definition with `temporal` parents lists only those, and repeats nothing else about its variable."""
    kind = node.role if node.role != "chance" else "noisymax" if isinstance(node, NoisyMax) else "cpt"
    yield f'<{kind} id="{xml_text(node.name)}"{attributes}>'
    yield from (f"  {line}" for line in state_lines(node.states) if not temporal)
    if node.parents:
        yield f"  <parents>{' '.join(map(xml_text, temporal or node.parents))}</parents>"
    if tag := {"cpt": "probabilities", "utility": "utilities"}.get(kind):
        yield f"  <{tag}>{' '.join(cpt_rows(node, ' '))}</{tag}>"
    elif isinstance(node, NoisyMax):
        effects = node.effects
        orders = [np.argsort(rows[:, -1] == 1, kind="stable") for rows in effects]  # an idle state comes last
        table = np.vstack([*(rows[order] for rows, order in zip(effects, orders, strict=True)), node.leak])
        yield f"  <strengths>{' '.join(str(i) for order in orders for i in order)}</strengths>"
        yield f"  <parameters>{' '.join(map(repr, table.ravel().tolist()))}</parameters>"
    if node.cuts is not None and not temporal:
        yield f'  <property id="{CUTS}">{" ".join(map(repr, node.cuts))}</property>'
    if state_ids(node.states) != list(map(str, node.states)) and not temporal:
        yield f"  {states_property(node.states)}"
    if turned:
        yield f'  <property id="{ASCENDING}">true</property>'
    yield f"</{kind}>"


def _drawing(node: Node) -> Iterator[str]:
    yield f'<node id="{xml_text(node.name)}">'
    yield f"  <name>{xml_text(escaped(node.title or str(node.name)))}</name>"
    yield '  <interior color="e5f6f7" />'
    yield '  <outline color="000080" />'
    yield '  <font color="000000" name="Arial" size="8" />'
    if centre := node.position:
        near = [math.floor(value) - half for value, half in zip(centre, _HALF_BOX, strict=True)]
        far = [math.ceil(value) + half for value, half in zip(centre, _HALF_BOX, strict=True)]
        yield f"  <position>{' '.join(map(str, near + far))}</position>"
    if node.description:
        yield f"  <comment>{xml_text(escaped(node.description))}</comment>"
    yield "</node>"
