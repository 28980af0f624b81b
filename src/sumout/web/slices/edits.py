"""Editing a dynamic network: each edit is made to the cards that it concerns, and the picture is folded back."""

import re
from collections.abc import Iterable
from typing import Any, cast

from sumout import DynamicNetwork, Formula, Label, ModelError, Network, Node
from sumout.web.bodies import OfNode
from sumout.web.cards import boxes
from sumout.web.editing.arc_edits import Arc, RemoveArc
from sumout.web.editing.edits import Edit, edited
from sumout.web.editing.revisions import Revision
from sumout.web.slices.picture import SliceCard, SlicePicture, courses, depth
from sumout.web.slices.revision import Slices, arranged, one_step

_SUFFIX = re.compile(r"\s*\[t[-=]\d+\]$")
_LAG = re.compile(r"\[t-([1-9]\d{0,8})\]")


def edited_slices(old: Slices, edit: Edit) -> Slices:
    step, offsets = old.step, old.offsets
    if edit.op == "arrange":
        step, offsets = step.followed_by(step.net, arranged(old.model, step.net), list(step.net)), {}
    elif edit.op == "move":
        card = old.cards[old.net[edit.node].name]
        places = {**step.places, card.variable: _less(edit.at, offsets[card.lag])}
        step = step.followed_by(step.net, places, [card.variable])
    else:
        return SliceChange(old, edit).finished()
    return Slices.drawn(old.model, old.picture, step, offsets, old.identities)


def reaching(revision: Revision, formula: str) -> Revision:
    """To try a formula on: slices get a card for each variable that it names from further back than any is drawn."""
    if not isinstance(revision, Slices):
        return revision
    return _spread(SlicePicture.of(revision.model, _mentioned(revision.model, [formula])).net)


class SliceChange:
    """The picture, while an edit is changing it."""

    def __init__(self, old: Slices, edit: Any) -> None:
        self._old, self._edit = old, edit
        self._before = SlicePicture.of(old.model, _mentioned(old.model, edit.model_dump().values()))
        self._net, self._cards = self._before.net, dict(self._before.cards)
        self._names: dict[Label, Label] = {}
        """The former name of a variable that is renamed."""
        self._placed: dict[Label, boxes.Point] = {}
        self._grown: Label | None = None

    def finished(self) -> Slices:
        edit, old = self._edit, self._old
        if isinstance(edit, Arc):
            self._change_arc(self._card(edit.parent), self._card(edit.child))
        elif isinstance(edit, OfNode):
            self._change_node(self._card(edit.node))
        elif edit.op == "add_node":
            self._add_node()
        elif edit.op == "describe_model":
            self._apply()
        else:
            raise ModelError("That cannot be done to a dynamic network")
        model = SlicePicture(self._net, self._cards).folded(old.model, self._before.net, self._names)
        identities = old.identities.after(model, self._names, self._grown if edit.op == "rename_state" else None)
        return Slices.drawn(model, SlicePicture.of(model), self._step(model), old.offsets, identities)

    def _card(self, name: str) -> SliceCard:
        return self._cards[self._net[name].name]

    def _apply(self, **fields: object) -> None:
        """Make the edit, with some of its fields changed."""
        self._net = _edited(self._net, self._edit.model_copy(update=fields))

    def _add_node(self) -> None:
        name, at, old = self._edit.name, self._edit.at, self._old
        if _SUFFIX.search(name):
            raise ModelError(f"{name!r} is how another step of a variable is named; choose a name without the brackets")
        self._apply(at=(0, 0))
        card = self._cards[name] = SliceCard(name, None if self._edit.static else 0)
        if card.lag == 0 and depth(self._net[name]):
            self._add_initial(name)
        nearest = old.cards[min(old.places, key=lambda other: abs(old.places[other][0] - at[0]))]
        lag = None if card.lag is None else nearest.lag or 0
        self._placed[name], self._grown = _less(at, old.offsets.get(lag, (0, 0))), name

    def _add_initial(self, name: str) -> None:
        """At the first step a new node goes without its earlier parents. A formula takes them at that step instead."""
        net, card = self._net, SliceCard(name, 1)
        if net[name].kind == Formula.kind:
            self._apply(name=card.name, at=(0, 0), formula=self._formula(net[name], card))
        else:
            for parent in (parent for parent in net[name].parents if self._cards[parent].lag):
                net = _edited(net, RemoveArc(op="remove_arc", parent=str(parent), child=name))
            self._net = Network([*self._net.all_nodes, self._shifted(net[name], card)], **net.notes)
        self._cards[card.name] = card

    def _shifted(self, node: Node, card: SliceCard) -> Node:
        """A node in the place of another card, with all its parents that are not static in that card's slice."""
        parents, lag = (self._cards[parent] for parent in node.parents), 1 if card.lag else 0
        names = [(each if each.lag is None else each._replace(lag=lag)).name for each in parents]
        return node.renamed(card.name, names)

    def _formula(self, node: Node, card: SliceCard) -> str:
        return cast(Formula, self._shifted(node, card)).formula

    def _change_node(self, card: SliceCard) -> None:
        edit, copies = self._edit, self._before.copies(card.variable)
        self._grown = card.variable
        if edit.op == "describe_node":
            self._apply(node=card.variable, title=edit.title and edit.title.removesuffix(card.suffix))
        elif edit.op == "remove_node":
            for each in copies:
                self._apply(node=self._cards.pop(each.name).name)
            self._grown = None
        elif edit.op == "rename_node":
            self._rename(copies, _SUFFIX.sub("", edit.name))
        else:
            self._change_distribution(card, copies)

    def _rename(self, copies: list[SliceCard], name: str) -> None:
        if not name or _SUFFIX.search(name):
            raise ModelError("Give the node a name of its own, before any brackets")
        self._names[name], self._grown = copies[0].variable, name
        renamed = {each: each._replace(variable=name) for each in copies}
        for old, new in renamed.items():
            self._apply(node=old.name, name=new.name)
        self._cards = {card.name: card for card in (renamed.get(each, each) for each in self._cards.values())}

    def _change_distribution(self, card: SliceCard, copies: list[SliceCard]) -> None:
        """A variable has the same states at every step, so an edit that changes them is made to all its cards."""
        self._apply()
        self._require_same_steps(card)
        if _domain(self._net[card.name]) == _domain(self._before.net[card.name]):
            _require_own(card)
            return
        node, others = self._net[card.name], [each for each in copies if each != card]
        is_formula = self._edit.op == "set_formula"
        if is_formula and others and {self._cards[parent].lag for parent in node.parents} - {None, card.lag}:
            raise ModelError(
                f"That would change what {card.variable!r} can be in one slice only, and a variable has the same "
                "states at every step. First give it a formula of that kind with no earlier parents"
            )
        for each in others:
            self._apply(node=each.name, **{"formula": self._formula(node, each)} if is_formula else {})

    def _change_arc(self, parent: SliceCard, child: SliceCard) -> None:
        """An arc into the later slice is one of every step at which its parent exists."""
        _require_own(child)
        if child.lag is None and parent.lag is not None:
            raise ModelError(f"{child.name!r} is static, so its parents must be too, and {parent.name!r} is not")
        if child.lag == 1 and parent.lag == 0:
            raise ModelError("An arc cannot point back in time. Draw it from the earlier slice to the later one")
        self._apply()
        self._require_same_steps(child)
        if child.lag != 0 or child.since or len(courses(self._old.model)[child.variable]) == 1:
            return
        for each in self._before.copies(child.variable)[1:]:
            if not each.is_stand_in and (parent.lag or 0) <= each.since:
                tail = parent._replace(lag=1) if each.lag == 1 and parent.lag == 0 else parent
                if (tail.name in self._net[each.name].parents) != (parent.name in self._net[child.name].parents):
                    self._apply(parent=tail.name, child=each.name)

    def _require_same_steps(self, card: SliceCard) -> None:
        if card.since and depth(self._net[card.name]) != card.since:
            raise ModelError(
                f"{card.name!r} holds from step {card.since} on, so its earliest parent must lie so many steps back"
            )

    def _step(self, model: DynamicNetwork) -> Revision:
        old, net = self._old.step, one_step(model)
        former = {name: self._names.get(name, name) for name in net if name not in self._placed}
        places: boxes.Places = {**{name: old.places[was] for name, was in former.items()}, **self._placed}
        if self._grown is not None:
            places = boxes.with_room(net, places, self._grown)
        return old.followed_by(net, places, self._placed)


def _spread(net: Network) -> Revision:
    """Each card is put far from the others, since their places are not kept."""
    return Revision(net, {name: (1000.0 * at, 0.0) for at, name in enumerate(net.diagram.nodes, 1)})


def _edited(net: Network, edit: Edit) -> Network:
    if (found := edited(_spread(net), edit).net).decisions or found.utilities:
        raise ModelError("A dynamic network has no decisions or utilities")
    return found


def _mentioned(model: DynamicNetwork, fields: Iterable[object]) -> list[SliceCard]:
    """The variables of earlier steps that an edit may name as new parents."""
    items = (item for field in fields for item in (field if isinstance(field, list) else [field]))
    texts = [item for item in items if isinstance(item, str)]
    lags = ((text, int(lag)) for text in texts for lag in set(_LAG.findall(text)))
    return [SliceCard(node.name, lag) for text, lag in lags for node in model.nodes if str(node.name) in text]


def _require_own(card: SliceCard) -> None:
    if card.is_stand_in:
        raise ModelError(
            f"{card.name!r} only stands for {card.variable!r} {card.lag} steps earlier. Its parents and parameters are "
            f"those of {card.variable!r}, so change them there"
        )


def _domain(node: Node) -> tuple[object, ...]:
    return node.states, node.cuts, node.bounds, node.scale


def _less(at: boxes.Point, offset: boxes.Point) -> boxes.Point:
    return at[0] - offset[0], at[1] - offset[1]
