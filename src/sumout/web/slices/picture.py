"""A dynamic network as a plain network of two slices, and the way back.

The later slice holds the nodes of a step under their own names. The earlier one, named like `Rain[t-1]`, holds those of
the first step. So the picture has the model's distribution at the steps 0 and 1, and at no others.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Self

from sumout import DynamicNetwork, Label, ModelError, Network, Node, Previous


class SliceCard(NamedTuple):
    """What a node of the picture stands for."""

    variable: Label
    lag: int | None
    """How many steps before the later slice it is. A static variable has none."""
    since: int = 0
    """If not 0, it is a further initial node, which holds from this step on and is not drawn."""

    @property
    def suffix(self) -> str:
        return f"[t={self.since}]" if self.since else f"[t-{self.lag}]" if self.lag else ""

    @property
    def name(self) -> Label:
        return f"{self.variable}{self.suffix}" if self.suffix else self.variable

    @property
    def is_stand_in(self) -> bool:
        """A parent from further back than the earlier slice, which has no parameters of its own."""
        return (self.lag or 0) > 1


def parent_card(name: Label) -> SliceCard:
    """A parent's name such as `Rain[t-2]`, taken apart."""
    earlier = Previous(name)
    return SliceCard(earlier.name, earlier.lag - 1)


def depth(node: Node) -> int:
    """The first step at which all of a node's parents exist."""
    return max((parent_card(parent).lag or 0 for parent in node.parents), default=0)


def courses(model: DynamicNetwork) -> dict[Label, list[Node]]:
    """Each variable's nodes in the order in which they hold: the initial ones, and then that of all later steps."""
    found: dict[Label, list[Node]] = {node.name: [] for node in model.nodes}
    for node in (*sorted(model.initial, key=depth), *model.nodes):
        found[node.name].append(node)
    return found


class SlicePicture(NamedTuple):
    net: Network
    cards: Mapping[Label, SliceCard]

    @classmethod
    def of(cls, model: DynamicNetwork, also: Iterable[SliceCard] = ()) -> Self:
        """`also` are stand-ins to have, though they are the parents of nothing."""
        static, own = {node.name for node in model.static}, courses(model)
        parents = (parent_card(parent) for node in (*model.nodes, *model.initial) for parent in node.parents)
        further = (card._replace(variable=model[card.variable].name) for card in (*parents, *also) if card.is_stand_in)
        nodes = {SliceCard(node.name, None): node for node in model.static}
        nodes |= {SliceCard(node.name, 0): node for node in model.nodes}
        for card in (*(SliceCard(name, 1) for name in own), *further):
            first = own[card.variable][0]
            earlier = [parent if parent in static else SliceCard(parent, 1).name for parent in first.parents]
            nodes[card] = first.renamed(card.name, earlier)
        for name, course in own.items():
            for node in course[1:-1]:
                card = SliceCard(name, 0, depth(node))
                nodes[card] = node.renamed(card.name, node.parents)
        for card in (card for card in nodes if card.suffix):
            later = model[card.variable]
            title = later.title and later.title + card.suffix
            nodes[card] = nodes[card].with_notes(title=title, description=later.description)
        net = Network(nodes.values(), title=model.title, description=model.description)
        return cls(net, {card.name: card for card in nodes})

    def copies(self, variable: Label) -> list[SliceCard]:
        """All the cards of a variable. The first has its own name."""
        return [card for card in self.cards.values() if card.variable == variable]

    def folded(self, model: DynamicNetwork, before: Network, names: Mapping[Label, Label]) -> DynamicNetwork:
        """The model that an edited picture shows. It was `before` for `model`, in which some had other `names`."""
        old = courses(model)
        static = [self.net[name] for name, card in self.cards.items() if card.lag is None]
        for node in static:
            self._require_parents(node, {None}, "is static, so its parents must be static too")
        further: dict[Label, list[Node]] = {}
        for name, card in self.cards.items():
            if card.since:
                further.setdefault(card.variable, []).append(self.net[name])
        nodes, initial = [], []
        for name in (name for name, card in self.cards.items() if card.lag == 0 and not card.since):
            *early, later = self._course(name, further.get(name, []), old.get(names.get(name, name), []), before)
            nodes.append(later)
            initial += early
        if not nodes:
            raise ModelError("A dynamic network needs a node that is not static; add another before you remove this")
        order = {(node.name, depth(node)): at for at, node in enumerate(model.initial)}
        initial.sort(key=lambda node: order.get((names.get(node.name, node.name), depth(node)), len(order)))
        return model.with_nodes(
            nodes, initial, static, former_names=names, title=self.net.title, description=self.net.description
        )

    def _course(self, name: Label, further: list[Node], was: list[Node], before: Network) -> list[Node]:
        """As `courses` gives it, for a variable whose nodes were `was`."""
        later = self.net[name]
        if not was and not depth(later):
            return [later]
        earlier = self.net[SliceCard(name, 1).name]
        self._require_parents(earlier, {None, 1}, "is in the earlier slice, so its parents must be there or static")
        first = earlier.renamed(name, [self.cards[parent].variable for parent in earlier.parents])
        if not was:
            return [first, later]

        def is_edited(node: Node) -> bool:
            return node.name not in before or node != before[node.name]

        if len(was) == 1 and not depth(later):  # one node serves all steps, and either card edits it
            return [first.with_notes(**later.notes) if is_edited(earlier) and not is_edited(later) else later]
        early = [first, *(node.renamed(name, node.parents) for node in further)]
        early = [_noted(node, own, was[-1], later) for node, own in zip(early, was, strict=False)]
        if depth(later) > depth(was[-1]):  # the steps that a new parent does not reach go on as they did
            early.append(was[-1])
        by_depth = {depth(node): node for node in reversed(early)}
        kept = [by_depth[at] for at in sorted(by_depth) if at < max(depth(later), 1)]
        return [later] if kept == [later] and depth(was[-1]) else [*kept, later]

    def _require_parents(self, node: Node, lags: Collection[int | None], rule: str) -> None:
        for parent in (parent for parent in node.parents if self.cards[parent].lag not in lags):
            raise ModelError(f"{node.name!r} {rule}, and {parent!r} is not")


def _noted(node: Node, own: Node, was: Node, later: Node) -> Node:
    """An initial node with its `own` notes again. Those that it shared with the later node follow that."""
    return node.with_notes(
        title=later.title if own.title == was.title else own.title,
        description=later.description if own.description == was.description else own.description,
    )
