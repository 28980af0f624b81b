"""What stays the same about a variable or a state while it is renamed, so that a log can follow the edits."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, Self

from sumout import DynamicNetwork, Label, Node

_fresh = itertools.count()


class Identity(NamedTuple):
    """Numbers that no other variable or state has. A bin that covers another range is another state."""

    variable: int
    states: Mapping[Hashable, int]


class Identities(dict[Label, Identity]):
    @classmethod
    def of(cls, model: DynamicNetwork) -> Self:
        return cls().after(model, {})

    def after(self, model: DynamicNetwork, names: Mapping[Label, Label], relabelled: Label | None = None) -> Self:
        """Those of an edited model. `names` has former names, and the states of `relabelled` were only renamed."""
        found = type(self)()
        for node in (*model.static, *model.nodes):
            old = self.get(names.get(node.name, node.name))
            if old is None or bool(old.states) != node.is_discrete:
                old = Identity(next(_fresh), {})
            states = {key: old.states[key] if key in old.states else next(_fresh) for key in _meanings(node)}
            if node.name == relabelled:
                states = dict(zip(states, old.states.values(), strict=True))
            found[node.name] = Identity(old.variable, states)
        return found


def _meanings(node: Node) -> Iterator[Hashable]:
    if node.cuts is None:
        return map(repr, node.states)
    return itertools.pairwise([-math.inf, *node.cuts, math.inf])
