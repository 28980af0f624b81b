"""GeNIe's sums of utilities whose weights depend on states. The plain writer would turn every utility into a table."""

from sumout.formats.keeping.changes import Model, claimed_names, definition_of, states_of
from sumout.formats.rebuilding import courses_of
from sumout.labels import Label
from sumout.network.nodes.node import Node
from sumout.network.nodes.utility import Utility


class UntouchedSums:
    """While all such sums are as their file has them, a plain sum stands in for each, and the file's own text stays."""

    def __init__(self, old: Model, model: Model, file: object) -> None:
        before = courses_of(old)
        names = claimed_names(before, courses_of(model), file)
        earlier = {now: before[then][-1] for then, now in names.items()}

        def is_untouched(node: Node) -> bool:
            family = [model[name] for name in (node.name, *node.parents)]
            if not all(each.name in earlier and _axis(earlier[each.name]) == _axis(each) for each in family):
                return False
            return definition_of([earlier[str(node.name)]], names) == definition_of([node])

        sums = [node for node in getattr(model, "utilities", ()) if 0 < len(_terms(model, node)) < len(node.parents)]
        self._sums = sums if all(map(is_untouched, sums)) else []

    def left_out(self, model: Model) -> Model:
        plain = [Utility(each.name, weights=_terms(model, each), **model[each.name].notes) for each in self._sums]
        return model.replace(*plain) if plain else model

    def put_back(self, model: Model) -> Model:
        own = [each.with_notes(**model[each.name].notes) for each in self._sums]
        return model.replace(*own) if own else model


def _axis(node: Node) -> object:
    """What fixes the rows of the weights that a node chooses between."""
    return states_of(node), definition_of([node]).layout


def _terms(model: Model, node: Node) -> dict[Label, float]:
    return {parent: 1.0 for parent in node.parents if model[parent].role == "utility"}
