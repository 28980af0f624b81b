"""A network or a dynamic network, taken apart by variable and made again with other nodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from sumout.formats.writing import is_dynamic
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.node import Node
from sumout.sequence.dynamic.previous import lagged, split_lag

Course: TypeAlias = Sequence[Node]
"""The nodes of one variable: any for the first steps, and then the one that lasts."""


def groups_of(model: Any) -> tuple[Sequence[Node], Sequence[Node]]:
    """The lasting nodes, in the two lists within which their order counts."""
    return (model.static, model.nodes) if is_dynamic(model) else (model.nodes, model.utilities)


def courses_of(model: Any) -> dict[str, Course]:
    first: dict[Label, list[Node]] = {}
    for node in getattr(model, "initial", ()):
        first.setdefault(node.name, []).append(node)
    return {str(node.name): [*first.get(node.name, ()), node] for group in groups_of(model) for node in group}


def renamed_parents(node: Node, names: Mapping[str, str]) -> list[Label]:
    """A parent at an earlier step is renamed with its variable, unless it is itself a variable that is renamed."""

    def renamed(parent: Label) -> Label:
        name, lag = split_lag(parent)
        return names.get(str(parent), lagged(names[str(name)], lag) if str(name) in names else parent)

    return list(map(renamed, node.parents))


def rebuilt(model: Any, change: Callable[[Node], Node], names: Mapping[str, str] | None = None) -> Any:
    """The model with each node changed, and then with these new names."""
    names = names or {}

    def made(nodes: Sequence[Node]) -> list[Node]:
        changed = map(change, nodes)
        return [n.renamed(names.get(str(n.name), n.name), renamed_parents(n, names)) if names else n for n in changed]

    record, notes = model.provenance, {"title": model.title, "description": model.description}
    for old, new in names.items():
        record = record and record.renamed(old, new)
    if is_dynamic(model):
        whole = type(model)(made(model.nodes), made(model.initial), made(model.static), steps=model.steps, **notes)
        return whole.with_recipe(model.recipe).with_provenance(record)
    return Network(made(model.all_nodes), provenance=record, **notes).with_scenarios_of(model, names=names)


def mirrored(model: Any) -> Any:
    """The model with its drawing turned from top to bottom, for a tool whose y runs the other way."""
    heights = [node.position[1] for group in groups_of(model) for node in group if node.position]
    span = min(heights, default=0) + max(heights, default=0)
    return rebuilt(model, lambda n: n.with_notes(position=n.position and (n.position[0], span - n.position[1])))
