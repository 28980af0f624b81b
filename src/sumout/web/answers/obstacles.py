"""Why the data behind a learned model cannot tell an effect."""

from collections import deque
from collections.abc import Collection, Iterable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from sumout import Label, Network, Node, NotIdentifiable, Posterior, Provenance
from sumout.web.answers.independence import open_path

_NEGLIGIBLE = 0.01  # of an answer, which may rest on combinations that no row shows
_EXPECTED = 8  # rows, whose absence is no accident


class Obstacle(BaseModel):
    kind: Literal["direction", "unmeasured", "confounded", "overlap"]
    path: list[str] = Field(description="The arc in doubt, the confounding path, or a child between its parents.")
    measure: list[str] = Field(default=[], description="Hidden variables, of which measuring any one would settle it.")
    hidden: list[str] = Field(default=[], description="The hidden variables at fault.")
    unseen: dict[str, str] = Field(default={}, description="A combination of states that no row shows.")


def directed_path(arcs: Iterable[tuple[Label, Label]], start: Label, end: Label) -> list[Label]:
    """A shortest one, or none. The arcs may form cycles, as those do that are taken both ways."""
    children: dict[Label, list[Label]] = {}
    for parent, child in arcs:
        children.setdefault(parent, []).append(child)
    before, pending = {start: start}, deque([start])
    while pending:
        parent = pending.popleft()
        for child in (child for child in children.get(parent, ()) if child not in before):
            before[child] = parent
            pending.append(child)
    path = [end] if end in before else []
    while path and path[0] != start:
        path.insert(0, before[path[0]])
    return path


def unknown_direction(net: Network, cause: Label, target: Label, fixed: Collection[Label]) -> Obstacle | None:
    """An arc of the cause that the data could not direct, unless no way of directing them leads to the target."""
    undirected = net.provenance.undirected if net.provenance else ()
    arcs = [*net.diagram.edges, *((b, a) for a, b in undirected)]
    path = directed_path(((a, b) for a, b in arcs if b not in fixed), cause, target)
    neighbours = [b if a == cause else a for a, b in undirected if cause in (a, b)]
    if not (path and neighbours):
        return None
    return Obstacle(kind="direction", path=[str(cause), str(path[1] if path[1] in neighbours else neighbours[0])])


def hidden_cause(net: Network, post: Posterior, ends: tuple[Label, Label], error: NotIdentifiable) -> Obstacle:
    """The library's refusal, with a back-door path that no measured variable blocks. `post` has only the findings."""
    hidden, (cause, target) = net.provenance.hidden if net.provenance else (), ends
    if unseen := [str(name) for name in (*ends, *post.evidence) if name in hidden]:
        return Obstacle(kind="unmeasured", path=unseen[:1], measure=unseen, hidden=unseen)
    arcs = [(parent, node.name) for node in post.network.nodes for parent in node.parents if parent != cause]
    adjusted = net.graph.ancestors(*ends).difference(hidden, net.graph.descendants(cause))
    found = open_path(post, arcs, ends, adjusted) if target in net else None  # a utility is on no such path
    path, measure = found.nodes if found else (), list(map(str, error.measure))
    at_fault = [str(name) for name in path if name in hidden] or measure
    return Obstacle(kind="confounded", path=list(map(str, path)), measure=measure, hidden=at_fault)


def gapped(net: Network, cause: Label, target: Label) -> list[Node]:
    """The nodes between a cause and the target that have a combination of their parents' states with no rows."""
    if not (record := net.provenance) or record.classifies is not None or not net[cause].is_discrete:
        return []
    between = net.diagram.descendants(cause) & (net.diagram.ancestors(target) | {target})
    fitted = (node for node in net.nodes if node.name in between and node.name in (record.statistics or ()))
    counted = (node for node in fitted if node.sufficient and not node.is_fixed and _discrete_parents(node))
    return [node for node in counted if (rows := _rows(record, node)).any() and not rows.all()]


def no_overlap(net: Network, nodes: Iterable[Node], usual: float, post: Posterior) -> Obstacle | None:
    """Where a setting leads to parents' states that the rows never show, although chance would have shown them.

    `post` is under the setting, which the cause takes by itself with the probability `usual`.
    """
    assert net.provenance
    for node in nodes:
        parents, rows = _discrete_parents(node), _rows(net.provenance, node)
        everyone: Any = post.network.given(method=post.method).joint(*parents)
        these: Any = post.joint(*parents)
        total = rows.sum() / net.provenance.row_weight
        is_never_taken = usual * total < 1
        barred = (rows == 0) & (is_never_taken | (total * usual * everyone.array >= _EXPECTED))
        if (guessed := these.array * barred).sum() >= _NEGLIGIBLE:
            cell = np.unravel_index(guessed.argmax(), guessed.shape)
            unseen = {str(name): str(net[name].states[at]) for name, at in zip(parents, cell, strict=True)}
            return Obstacle(
                kind="overlap", path=[str(name) for name in (parents[0], node.name, *parents[1:2])], unseen=unseen
            )
    return None


def _discrete_parents(node: Node) -> list[Label]:
    return list(node.parents if node.is_discrete else node.linear_gaussian().by)


def _rows(record: Provenance, node: Node) -> Any:
    """The weight of the rows that show a node's family, for each combination of its discrete parents."""
    if node.name in record.shown:
        return record.shown[node.name]
    values: Any = (record.statistics or {})[node.name].values
    return values.sum(axis=-1) if node.is_discrete else np.asarray(values.weight)
