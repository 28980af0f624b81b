"""The temporal plate of an XDSL file, which makes it a dynamic network.

`<nodes>` holds the first step. `<dynamic>` holds a further definition of a node for each order of its temporal arcs,
which applies from that step on. It lists only the parents of its own order, but its table spans the ordinary parents,
without the anchors, and then the temporal ones of each order up to its own.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sumout.errors import FormatError, Message, ModelError, listing, notice
from sumout.formats.draft import DeclaredFamily, NetworkDraft, admit
from sumout.formats.markup import Element, attribute, text
from sumout.formats.writing import KEEP_ALL, UNROLL, check_expansion
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.network.nodes.noisy_max import NoisyMax
from sumout.sequence.dynamic.model import DynamicNetwork
from sumout.sequence.dynamic.previous import lagged, split_lag

_CONTEMPORAL, _ANCHOR, _PLATE, _TERMINAL = _PLACES = ("contemporal", "anchor", "plate", "terminal")
_TABLES = ("cpt", "deterministic", "noisymax")
_USUAL_SLICES = 10
_UNCHECKED = (
    "The tables of {} span temporal parents of several orders. XDSL does not say which varies slowest, and sumout "
    "takes the lowest order; compare such a table with GeNIe's"
)
_MARGIN = np.array([200, 60])  # the sides hold the panels of anchors and terminal nodes


class PlateReader:
    """Makes a dynamic network of a file whose `first` step has been read through `draft`."""

    def __init__(self, root: Element, draft: NetworkDraft, first: Network) -> None:
        self._root, self._draft, self._source, self._first = root, draft, draft.source, first
        self._elements: dict[Label, Element] = {attribute(each, "id"): each for each in root.iterfind("nodes/*")}
        self._places = {name: attribute(each, "dynamic") or _CONTEMPORAL for name, each in self._elements.items()}

    def network(self, build: Callable[[Element, DeclaredFamily], Node]) -> DynamicNetwork:
        temporal = self._temporal_definitions()
        for node in self._first.all_nodes:
            self._check(node, temporal[node.name])
        later = [each for node in self._first.nodes for each in self._families(node, temporal[node.name])]
        admit(self._source, [family for element, family in later if element.tag != "noisymax"])
        courses = {node.name: [node] for node in self._first.nodes}
        for element, family in later:
            with self._source.blamed(element):
                courses[family.name].append(build(element, family))
        static = [courses.pop(name)[0] for name in list(courses) if self._places[name] in (_CONTEMPORAL, _ANCHOR)]
        initial = [node for course in courses.values() for node in course[:-1]]
        notes: dict[str, Any] = {"title": self._first.title, "description": self._first.description}
        for element in self._root.iterfind("dynamic[@numslices]"):
            notes["steps"] = self._count(element, "numslices")
        with self._source.blamed(self._root):
            model = DynamicNetwork([course[-1] for course in courses.values()], initial, static, **notes)
        if names := listing((name for name in courses if self._places[name] == _TERMINAL), 8):
            self._source.notice(
                f"A log may end at any step, so each step has the terminal nodes ({names}). Give their evidence, and "
                "read their beliefs, in the last row"
            )
        if names := listing((name for name, orders in temporal.items() if len(orders) > 1), 8):
            self._source.notice(_UNCHECKED.format(names))
        return model

    def _temporal_definitions(self) -> Mapping[Label, Mapping[int, Element]]:
        found = defaultdict[Label, dict[int, Element]](dict)
        for element in self._root.iterfind("dynamic/*"):
            name, order = attribute(element, "id"), self._count(element, "order")
            if self._places.get(name) != _PLATE:
                raise self._source.invalid(f"{name!r} has a temporal definition, but is no node of the plate", element)
            if element.tag not in _TABLES:
                raise self._source.error(f"sumout cannot represent the temporal <{element.tag!s}> of {name!r}", element)
            if found[name].setdefault(order, element) is not element:
                raise self._source.invalid(f"{name!r} has a second definition of order {order}", element)
        return found

    def _count(self, element: Element, name: str) -> int:
        if not ((given := attribute(element, name).strip()).isdecimal() and len(given) < 10 and int(given)):
            raise self._source.error(f"This <{element.tag!s}> needs {name}, a whole number from 1", element)
        return int(given)

    def _check(self, node: Node, temporal: Mapping[int, Element]) -> None:
        name, place, at = node.name, self._places[node.name], self._elements[node.name]
        if place not in _PLACES:
            raise self._source.error(f"{name!r} is marked dynamic={place!r}, and not as one of {listing(_PLACES)}", at)
        if node.role != "chance":
            advice = "Unroll the network in GeNIe, and save that"
            raise self._source.error(f"sumout cannot represent the {node.role} {name!r} over time. {advice}", at)
        for parent in node.parents if place == _PLATE else ():
            if self._places[parent] == _TERMINAL:
                raise self._source.invalid(f"The terminal node {parent!r} cannot be a parent of {name!r}", at)
            if self._places[parent] == _ANCHOR and 1 not in temporal:
                message = f"{name!r} has no definition for the second step, which its anchor {parent!r} does not reach"
                raise self._source.invalid(message, at)

    def _families(self, node: Node, temporal: Mapping[int, Element]) -> Iterator[tuple[Element, DeclaredFamily]]:
        name, variables = node.name, self._draft.variables
        parents = [parent for parent in node.parents if self._places[parent] != _ANCHOR]
        for order, element in sorted(temporal.items()):
            own = text(element, "parents").split()
            if len(set(own)) < len(own) or (order > 1 and not own):
                raise self._source.invalid(f"{name!r} must list each of its parents of order {order} once", element)
            for parent in (parent for parent in own if self._places.get(parent) != _PLATE):
                raise self._source.invalid(f"{parent!r}, a temporal parent of {name!r}, is not in the plate", element)
            parents = [*parents, *(lagged(parent, order) for parent in own)]
            names = [split_lag(parent)[0] for parent in parents]
            for equation in (each for each in (name, *names) if self._elements[each].tag == "equation"):
                message = f"sumout cannot represent the equation {equation!r} in the temporal definition of {name!r}"
                raise self._source.error(message, element)
            axes = [variables[each].states for each in names]
            yield element, variables[name]._replace(at=element, parents=parents, axes=axes)


class Plate(NamedTuple):
    """A dynamic network as GeNIe holds it."""

    first: Network
    places: Mapping[Label, str]
    """Of the nodes that are not contemporal."""
    temporal: Sequence[tuple[int, list[Label], Node]]
    """Each further definition, after its order and the parents of that order."""
    slices: int

    def area(self) -> str:
        """The element that draws the plate around its nodes."""
        inside = (self.first[name].position for name, place in self.places.items() if place == _PLATE)
        centres = np.array([centre for centre in inside if centre] or [(220, 80), (420, 260)])
        corners = (*(centres.min(axis=0) - _MARGIN), *(centres.max(axis=0) + _MARGIN))
        return f'<plate leftwidth="120" rightwidth="120">{" ".join(str(round(each)) for each in corners)}</plate>'


def plate_of(model: DynamicNetwork, is_compact: Callable[[Node], bool]) -> Plate:
    """An arc of GeNIe's never ends, so a node gains, without effect, the parents that its variable has at other steps.

    `is_compact` tells which noisy-MAX nodes can be written as such.
    """
    template = model.template
    for node in (node for node in template.all_nodes if not node.offers("cpt")):
        problem = f"XDSL cannot hold the {type(node).__name__} node {node.name!r} over time"
        raise FormatError(Message(problem, KEEP_ALL, UNROLL))
    steps = [{family.node.name: family.node for family in each.families} for each in template.slices]
    anchors = _anchors(model, steps)
    first, temporal, expanded, gained = list(model.static), [], [], []
    for name in (node.name for node in model.nodes):
        course = [step[name] for step in steps]
        compact = all(map(is_compact, course))
        expanded += [name] * (not compact and any(node.kind != "discrete" for node in course))
        parents = list(dict.fromkeys(parent for node in course for parent in node.parents))
        if course[0] != course[1] and all(split_lag(parent)[1] != 1 for parent in parents):
            parents.append(lagged(name, 1))  # only a temporal arc gives a node a second definition
        parents.sort(key=lambda parent: split_lag(parent)[1])
        for order in sorted({0, *(split_lag(parent)[1] for parent in parents)}):
            held = [p for p in parents if split_lag(p)[1] <= order and not (order and p in anchors)]
            gained += [name] * (len(held) > len(course[order].parents))
            node = _widened(course[order], held, model, compact).with_notes(**course[-1].notes)
            if order:
                temporal.append((order, [each for each, lag in map(split_lag, held) if lag == order], node))
            else:
                first.append(node)
    if model.provenance or model.recipe:
        notice(f"XDSL does not keep how the network was learned, or how its logs are read. {KEEP_ALL}")
    if expanded:
        notice(f"XDSL does not keep the form of {listing(expanded, 5)}, written as full CPTs. {KEEP_ALL}")
    if gained:
        notice(f"In XDSL, {listing(dict.fromkeys(gained), 5)} gain parents without effect at some steps. {KEEP_ALL}")
    orders = Counter(node.name for _, parents, node in temporal if parents)
    if names := listing((name for name, count in orders.items() if count > 1), 8):
        notice(_UNCHECKED.format(names))
    try:
        network = Network(first, title=model.title, description=model.description)
    except ModelError as error:
        raise FormatError(
            Message("XDSL needs the arcs within a step to be alike at all steps", error, KEEP_ALL)
        ) from None
    places = dict.fromkeys(anchors, _ANCHOR) | {node.name: _PLATE for node in model.nodes}
    return Plate(network, places, temporal, model.steps or max(_USUAL_SLICES, model.order + 1))


def _anchors(model: DynamicNetwork, steps: Sequence[Mapping[Label, Node]]) -> set[Label]:
    """The static variables that reach the first step and no other, and have no static children."""
    lasting = (*model.static, *(node for step in steps[1:] for node in step.values()))
    first = {parent for node in steps[0].values() for parent in node.parents}
    return first.intersection(node.name for node in model.static).difference(*(node.parents for node in lasting))


def _widened(node: Any, parents: Sequence[Label], model: DynamicNetwork, compact: bool) -> Node:
    """The same distribution over these parents, which include its own."""
    variables = [model[split_lag(parent)[0]] for parent in parents]
    variables = [each.renamed(parent, each.parents) for each, parent in zip(variables, parents, strict=True)]
    if compact:
        causes = {parent: {} for parent in parents} | node.causes
        leak = dict(zip(node.states, node.leak.tolist(), strict=True))
        return NoisyMax(node.name, node.states, causes, leak, descending=True).bind(variables)
    shape = [len(each.states) for each in (*variables, node)]
    check_expansion(node, math.prod(shape), "XDSL")
    axes = [*(parent for parent in parents if parent not in node.parents), *node.parents]
    cpt = np.array(node.cpt(), ndmin=len(shape)).transpose([*map(axes.index, parents), -1])
    cpt = np.broadcast_to(cpt, shape)
    return Discrete.from_array(node.name, node.states, cpt, parents, cuts=node.cuts, bounds=node.bounds).bind(variables)
