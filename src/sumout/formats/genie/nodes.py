"""The `<equation>` elements of an XDSL file, and the CPTs that have such parents.

A CPT has a row for each interval of an equation's discretisation. The bounds of an equation are the outer ends of those
intervals, and limit its values only in a file that rejects outliers.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from sumout.arrays import Ints
from sumout.distributions.categorical import state_numbers
from sumout.errors import ModelError
from sumout.formats.draft import DeclaredFamily, NetworkDraft, inner_cuts
from sumout.formats.genie.parser import Outcomes, parse_equation
from sumout.formats.genie.printer import equation_text, middles, values_of
from sumout.formats.genie.states import is_own_label, listed_states, states_property
from sumout.formats.markup import Element, attribute, numbers, only, text, xml_text
from sumout.formats.writing import check_expansion
from sumout.formula.tree import Constant, call
from sumout.labels import Label, number_text
from sumout.network.network import Network
from sumout.network.nodes.binned import Binned
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.formula import Formula
from sumout.network.nodes.node import Node, Notes

_CONVENTIONS = {"Weibull": "scale, shape", "Gamma": "shape, scale"}
"""The distributions whose parameters would also be valid with another meaning."""


class EquationReader:
    """Adds the equations of a file to its draft, where the intervals of each pass for its states."""

    def __init__(self, root: Element, elements: Sequence[Element], draft: NetworkDraft) -> None:
        self._draft, self._rejects = draft, attribute(root, "rejectoutliers") in ("true", "1")
        self._elements = {attribute(element, "id"): element for element in elements}
        self._cuts: dict[Label, Sequence[float]] = {}  # of each equation that stays a number

    def add(self, name: str, element: Element, notes: Notes) -> None:
        source = self._draft.source
        definition = only(source, element, "definition", repr(name))
        try:
            low, high = float(attribute(definition, "lower") or "-inf"), float(attribute(definition, "upper") or "inf")
            uppers = [float(attribute(interval, "upper")) for interval in element.iterfind("discretization/interval")]
        except ValueError:
            raise source.error(f"The bounds and the intervals of {name!r} must be numbers", definition) from None
        if (cuts := inner_cuts([low, *uppers[:-1], high])) is None:
            raise source.invalid(f"The bounds and the intervals of {name!r} must rise", definition)
        if not (states := _states(element, cuts)):
            self._cuts[name] = cuts
            labels = (attribute(interval, "label") for interval in element.iterfind("discretization/interval"))
            if any(map(is_own_label, labels)):
                self._draft.remark("The labels of the intervals of {} are not read; give a range by its ends", name)
        for function, reading in _CONVENTIONS.items():
            if re.search(rf"\b{function}\s*\(", text(definition), re.IGNORECASE):
                self._draft.remark(f"In {{}}, {function} is read as {function}({reading}). Tools differ on this", name)
        self._draft.declare(name, element, states or Binned.bin_names(cuts), notes)
        self._draft.define(name, (), definition, partial(self._formula, definition, [low, *cuts, high]), compact=True)

    def has_intervals(self, name: str, parents: Sequence[str], at: Element) -> bool:
        """Whether the rows of a CPT go by the intervals of some parent."""
        equations = [parent for parent in parents if getattr(self._elements.get(parent), "tag", "") == "equation"]
        for parent in equations:
            if self._elements[parent].find("discretization/interval") is None:
                message = f"The CPT of {name!r} needs intervals for its parent {parent!r}; discretise that in GeNIe"
                raise self._draft.source.invalid(message, at)
        return bool(equations)

    def binned(self, node: Node) -> Node:
        """A node that was made over the intervals of its parents, over those parents themselves."""
        by = {parent: self._cuts[parent] for parent in node.parents if parent in self._cuts}
        return Binned(node, by) if by else node

    def _formula(self, definition: Element, edges: list[float], family: DeclaredFamily) -> Node:
        name, states = str(family.name), family.states.values
        expression = parse_equation(name, text(definition), self._discrete)
        if name not in self._cuts:
            named = call("choose", expression, *map(Constant, states))
            return Formula(name, str(named), states=states, **family.notes)
        within = (edges[0], edges[-1]) if self._rejects else None
        return Formula(name, str(expression), within=within, intervals=edges, **family.notes)

    @cached_property
    def _discrete(self) -> dict[Label, Outcomes]:
        variables = self._draft.variables
        return {name: self._outcomes(variable) for name, variable in variables.items() if name not in self._cuts}

    def _outcomes(self, variable: DeclaredFamily) -> Outcomes:
        element, states = self._elements[str(variable.name)], variable.states.values
        if (points := element.find("pointvalues")) is None:
            return Outcomes(states, range(len(states)) if element.find("intervals") is None else None)
        if len(values := numbers(variable.source, points)) != len(states) or not all(map(math.isfinite, values)):
            raise ModelError(f"{variable.name!r} needs a finite point value for each state")
        return Outcomes(states, values)


def _states(element: Element, cuts: Sequence[float]) -> list[str] | None:
    """Those that sumout wrote, unless the intervals have since been changed."""
    states = listed_states(element)
    return states if states and middles(range(len(states))) == cuts else None


class EquationWriter:
    """Gives each node that is written as an equation its intervals, and each CPT a row for those of its parents."""

    def __init__(self, network: Network, nodes: Sequence[Node]) -> None:
        self._network = network
        self.rejects = any(getattr(node, "within", None) for node in nodes)
        self._equations = {node.name for node in nodes}
        self._edges = {node.name: self._intervals(node) for node in nodes}

    def element(self, node: Node) -> Iterator[str] | None:
        """The lines of a node that is written as an equation."""
        return self._lines(node) if node.name in self._edges else None

    def table(self, node: Any) -> Node:
        """Any other node, with a row for each interval of the equations among its parents."""
        by = node.by if node.kind == "binned" else {}
        if node.role == "decision" or not (by or any(parent in self._edges for parent in node.parents)):
            return node  # type: ignore[no-any-return]
        rows = [self._rows(self._network[parent], by.get(parent)) for parent in node.parents]
        check_expansion(node, len(node.states) * math.prod(map(len, rows)), "XDSL")
        array = (node.array if by else node.cpt())[np.ix_(*rows)]
        return Discrete.from_array(node.name, node.states, array, node.parents, cuts=node.cuts, **node.notes)

    def _intervals(self, node: Node) -> list[float]:
        """Its own, cut wherever a CPT needs."""
        if node.is_discrete and not values_of(node):
            return [-0.5, *middles(range(len(node.states))), len(node.states) - 0.5]
        low, *own, high = getattr(node, "intervals", None) or (-math.inf, math.inf)
        cuts = set(own)
        for child in map(self._network.__getitem__, self._network.graph.children(node.name)):
            if child.name not in self._equations:
                cuts.update(getattr(child, "by", {}).get(node.name) or middles(values_of(node) or ()))
        if self.rejects:
            low, high = getattr(node, "within", None) or (-math.inf, math.inf)
        elif cuts:
            low, high = low if low < min(cuts) else -math.inf, high if high > max(cuts) else math.inf
        return [low, *sorted(cut for cut in cuts if low < cut < high), high]

    def _rows(self, parent: Node, cuts: Sequence[float] | None) -> Ints:
        """For each interval or state that is written for a parent, the position among a child's bins or its states."""
        values = values_of(parent)
        if parent.name not in self._edges or (parent.is_discrete and not values):
            if cuts is None:
                return np.arange(len(parent.states))
            return np.searchsorted(cuts, state_numbers(parent.labels) or (), side="right")
        starts = self._edges[parent.name][:-1]
        if cuts is not None:
            return np.searchsorted(cuts, starts, side="right")
        return np.argsort(values or ())[np.searchsorted(middles(values or ()), starts, side="right")]

    def _lines(self, node: Node) -> Iterator[str]:
        network, (low, *uppers) = self._network, self._edges[node.name]
        equation = equation_text(node, {parent: network[parent] for parent in node.parents}, self._equations)
        bounds = f' lower="{number_text(low)}" upper="{number_text(uppers[-1])}"'
        is_cut = len(uppers) > 1 or any(child not in self._edges for child in network.graph.children(node.name))
        yield f'<equation id="{xml_text(node.name)}">'
        if node.parents:
            yield f"  <parents>{' '.join(map(xml_text, node.parents))}</parents>"
        yield f"  <definition{bounds}>{xml_text(equation)}</definition>"
        if is_cut:
            yield "  <discretization>"
            yield from (f'    <interval upper="{number_text(upper)}" />' for upper in uppers)
            yield "  </discretization>"
        if node.is_discrete and not values_of(node):
            yield f"  {states_property(node.states)}"
        yield "</equation>"
