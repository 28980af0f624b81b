"""Diagrams of graphs, networks and posteriors."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sumout.distributions.categorical import Marginal
from sumout.drawing import scene
from sumout.drawing.cards import (
    DECISION,
    DIAMOND,
    HIDDEN,
    INTERVENED,
    OBSERVED,
    OUTCOME,
    OVAL,
    PLAIN,
    UTILITY,
    Card,
    Heading,
    Look,
    bars_card,
    density_card,
    name_card,
    shaped_card,
)
from sumout.drawing.diagram import Diagram, Link, Stroke
from sumout.drawing.text import visible
from sumout.errors import DataError, ModelError
from sumout.graph.cpdag import EquivalenceClass
from sumout.graph.dag import Graph
from sumout.inference.posterior import Posterior
from sumout.labels import Label, as_label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import finding_text
from sumout.network.markov import MarkovNetwork
from sumout.network.network import Network
from sumout.network.nodes.node import Node

if TYPE_CHECKING:
    import pandas as pd

Structure: TypeAlias = Graph | EquivalenceClass | BaseNetwork

_RULE = 28  # characters
_ARC, _LINK, _UNSURE = Stroke(), Stroke(arrow=False), Stroke(dashes=(5, 3))
_FIRST, _SECOND = Stroke(scene.BLUE, 2.6), Stroke(scene.VERMILION, 2.2, (7, 4))
_TURNED = Stroke(scene.INK, 2.6, (2, 3))
_CONFOUNDED = Stroke(dashes=(4, 3), both_ends=True)
_INFORMS = Stroke(DECISION.stroke, dashes=(2, 3))


def structure(model: Structure) -> Diagram:
    """A box for each variable, with round ends if it is continuous. An influence diagram has its own shapes."""
    if not isinstance(model, BaseNetwork):
        names = model.nodes
        notes = [] if names else ["The graph has no nodes."]
        plain = Diagram(names, _links(model), _name_cards, f"A graph of {len(names):,} nodes", notes=notes)
        return _marked(plain, model) if isinstance(model, Graph) else plain

    nodes = model.all_nodes if isinstance(model, Network) else model.nodes
    card = _variable_card if all(node.role == "chance" for node in nodes) else _role_card
    title = visible(getattr(model, "title", None) or f"A network of {len(model):,} variables")
    key: dict[Stroke | Look, str] = {_UNSURE: "the data cannot tell the direction", _INFORMS: "known when deciding"}
    down = -1 if any(node.y_is_up for node in nodes) else 1
    stored = {node.name: node.position and (node.position[0], down * node.position[1]) for node in nodes}
    return Diagram([*stored], _links(model), lambda shown: [card(model[n]) for n in shown], title, key, stored=stored)


def _variable_card(node: Node) -> Card:
    return name_card(node_heading(node), not node.is_discrete)


def _role_card(node: Node) -> Card:
    """A decision is a box, a utility a diamond, and a chance variable an oval, which is doubled if it is continuous."""
    if node.role == "decision":
        return name_card(node_heading(node, DECISION))
    if node.role == "utility":
        return shaped_card(node_heading(node, UTILITY), DIAMOND)
    return shaped_card(node_heading(node), OVAL, not node.is_discrete)


def _marked(plain: Diagram, graph: Graph) -> Diagram:
    """With what a causal graph says of its nodes."""
    marks = {
        OBSERVED: ("adjusted for", graph.adjusted),
        INTERVENED: ("treatment", graph.treatments),
        OUTCOME: ("outcome", graph.outcomes),
        HIDDEN: ("hidden", graph.hidden),
    }
    looks = {name: look for look, (_, names) in marks.items() for name in names}
    key: dict[Stroke | Look, str] = {look: text for look, (text, names) in marks.items() if names}

    def cards(shown: Sequence[Label]) -> list[Card]:
        return [name_card(Heading(name, look=looks.get(name, PLAIN))) for name in shown]

    return replace(plain, cards=cards, key=key | {_CONFOUNDED: "a hidden common cause"}, stored=graph.positions)


def beliefs(posterior: Posterior, intervened: Label | Iterable[Label] = (), curves: bool = True) -> Diagram:
    """Each variable with its bars or density. `intervened` names those that `do` has set."""
    network, evidence = posterior.network, posterior.evidence
    fixed = {network.nodes[i].name: _setting(network.nodes[i]) for i in network.positions(intervened)}
    if free := [name for name, value in fixed.items() if value is None]:
        raise ModelError(
            f"intervened= only marks what do() has set, and {free[0]!r} is not set. "
            "Draw network.do(settings).given(evidence)"
        )
    looks = dict.fromkeys(evidence, OBSERVED) | dict.fromkeys(fixed, INTERVENED)

    def cards(shown: Sequence[Label]) -> list[Card]:
        variables = [name for name in shown if network[name].role != "utility"]
        found = posterior.marginals(*variables) if variables else {}
        return [card(name, found[name]) if name in found else _role_card(network[name]) for name in shown]

    def card(name: Label, marginal: object) -> Card:
        heading = node_heading(network[name], looks.get(name, PLAIN))
        return (
            bars_card(heading, marginal) if isinstance(marginal, Marginal) else density_card(heading, marginal, curves)
        )

    stated = {"Given": evidence, "Set from outside:": fixed}
    notes = [f"{lead} {_listed(findings)}." for lead, findings in stated.items() if findings]
    if posterior.effective_samples is not None:
        notes.append(f"Approximate, from {posterior.effective_samples:,.0f} effective samples.")
    elif not posterior.method.is_exact:
        notes.append("A numerical answer shows the standard error (s.e.) of its mean or its least sure state.")
    plain, meanings = structure(network), {OBSERVED: "observed", INTERVENED: "set from outside"}
    key = dict(plain.key) | {look: text for look, text in meanings.items() if look in looks.values()}
    return replace(plain, cards=cards, key=key, notes=notes)


def bars(marginal: Marginal) -> Diagram:
    card = bars_card(Heading("Probability"), marginal, 40)
    return Diagram([0], [], lambda _: [card], "The probability of each state")


def differences(first: Structure, against: object, names: Sequence[str] = ("the first", "the second")) -> Diagram:
    """Both graphs in one. Beside a CPDAG, a graph stands for its own equivalence class."""
    if not isinstance(second := against, Structure):
        raise ModelError(f"against= takes a graph or a network, not a {type(second).__name__}")
    if isinstance(names, str) or not isinstance(names, Sequence) or len(names) != 2:
        raise ModelError(f"names= takes a name for each of the two graphs, not {names!r}")
    as_classes = isinstance(first, EquivalenceClass) or isinstance(second, EquivalenceClass)
    mine, theirs = (_by_pair(model, as_classes) for model in (first, second))
    links = []
    for pair, link in (theirs | mine).items():
        if pair not in mine or pair not in theirs:
            stroke = _FIRST if pair in mine else _SECOND
        else:
            stroke = _ARC if _direction(link) == _direction(theirs[pair]) else _TURNED
        links.append(link._replace(stroke=stroke._replace(arrow=link.stroke.arrow, both_ends=link.stroke.both_ends)))
    a, b = (visible(name, 30) for name in names)
    meanings = {_ARC: "in both", _FIRST: f"only in {a}", _SECOND: f"only in {b}", _TURNED: f"directed otherwise in {b}"}
    key: dict[Stroke | Look, str] = {
        stroke._replace(arrow=heads > 0, both_ends=heads > 1): text
        for stroke, text in meanings.items()
        for heads in (1, 0, 2)
    }
    ours, others = (dict.fromkeys(map(str, structure(model).names)) for model in (first, second))
    only = {name: f"only in {a if name in ours else b}" for name in ours.keys() ^ others.keys()}

    def cards(shown: Sequence[Label]) -> list[Card]:
        return [name_card(Heading(name, only.get(str(name), ""))) for name in shown]

    stored: dict[Label, Any] = {str(name): at for name, at in structure(first).stored.items()}
    return Diagram(list(ours | others), links, cards, "The differences between two graphs", key, stored=stored)


def strengths(table: "pd.DataFrame", least: float = 0.2) -> Diagram:
    """The result of `edge_strengths`: the stronger a link, the thicker its line."""
    links = []
    for parent, child, strength, direction in table[["parent", "child", "strength", "direction"]].to_numpy(object):
        if not all(isinstance(share, float | int) and 0 <= share <= 1 for share in (strength, direction)):
            raise DataError(f"The strength and direction of {parent!r} and {child!r} must lie between 0 and 1")
        if parent == child:
            raise DataError(f"{parent!r} cannot be linked to itself")
        if strength >= least:
            ends = [as_label(end, "A node's name") for end in (parent, child)][:: 1 if direction >= 0.5 else -1]
            dashes = (5, 4) if strength < 0.5 else ()
            stroke = Stroke(scene.BLUE, 0.6 + 3.4 * strength**2, dashes, max(direction, 1 - direction) >= 2 / 3)
            links.append(Link(ends[0], ends[1], stroke, f"{strength:.0%}"))
    names = dict.fromkeys(as_label(name, "A node's name") for name in [*table["parent"], *table["child"]])
    notes = [
        f"Thicker lines were found in more resamples; dashed ones in under half, and those under {least:.0%} are left "
        "out. An arrow shows a direction that two thirds of them agree on."
    ]
    return Diagram(list(names), links, _name_cards, "The strength of each link", notes=notes)


def _setting(node: Node) -> object:
    """`do` leaves a node with no parents that is certain of one value. For any other node this is None."""
    if not node.is_constant:
        return None
    (value,) = node.sample(1, [], np.random.default_rng(0)).tolist()
    return node.states[value] if node.is_discrete else value


def _listed(findings: Mapping[Label, Any]) -> str:
    first = [visible(finding_text(name, value), 60) for name, value in itertools.islice(findings.items(), 8)]
    return ", ".join(first) + f" and {len(findings) - 8:,} more" * (len(findings) > 8)


def _name_cards(names: Sequence[Label]) -> list[Card]:
    return [name_card(Heading(name)) for name in names]


def node_heading(node: Node, look: Look = PLAIN) -> Heading:
    """The title, with the name by which questions are asked beneath it. If that only spells the title, the rule."""
    name, title = str(node.name), (node.title or "").strip()
    if not title or [*filter(str.isalnum, title.casefold())] == [*filter(str.isalnum, name.casefold())]:
        return Heading(name, _rule(node), look)
    return Heading(" ".join(title.split()), name, look)


def _rule(node: Any) -> str:
    """How a node without a table follows from its parents."""
    if node.kind == "gate":
        return {len(node.parents): "AND", 1: "OR"}.get(node.at_least, f"{node.at_least} of {len(node.parents)}")
    if getattr(node, "formula", None):
        text = " ".join(node.formula.split())
        return text if len(text) <= _RULE else f"{text[: _RULE - 1].rstrip()}…"
    return "logistic" if node.kind == "logistic" else ""


def _links(model: Structure) -> list[Link]:
    if isinstance(model, MarkovNetwork):
        scopes = (sorted(model.positions(names)) for names, _ in model.factors)
        pairs = sorted({pair for scope in scopes for pair in itertools.combinations(scope, 2)})
        return [Link(model.variables[a], model.variables[b], _LINK) for a, b in pairs]
    if isinstance(model, EquivalenceClass):
        return [*(Link(a, b) for a, b in model.directed), *(Link(a, b, _LINK) for a, b in model.undirected)]
    if isinstance(model, Network):
        unsure = set(model.provenance.undirected if model.provenance else ())
        into = {node.name: _INFORMS for node in model.decisions}
        return [Link(a, b, _UNSURE if (a, b) in unsure else into.get(b, _ARC)) for a, b in model.diagram.edges]
    if not isinstance(model, Graph):
        return []
    rank = {name: at for at, name in enumerate(model.order)}
    downhill = (sorted(pair, key=rank.__getitem__) for pair in model.confounded)
    return [*(Link(a, b) for a, b in model.edges), *(Link(a, b, _CONFOUNDED) for a, b in downhill)]


def _by_pair(model: Structure, as_class: bool) -> dict[tuple[frozenset[str], bool], Link]:
    """By the text of their ends, since one file may hold the name 1 and another "1"."""
    graph = model.diagram if isinstance(model, Network) else model
    links = _links(graph.equivalence_class() if as_class and isinstance(graph, Graph) else graph)
    return {(frozenset((str(a), str(b))), stroke.both_ends): Link(str(a), str(b), stroke) for a, b, stroke, _ in links}


def _direction(link: Link) -> Label | None:
    return link.head if link.stroke.arrow and not link.stroke.both_ends else None
