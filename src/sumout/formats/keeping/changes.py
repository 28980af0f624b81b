"""What has changed between a file's model and the one that is saved: the idea that all formats share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from sumout.errors import FormatError
from sumout.formats.identifiers import identifiers
from sumout.formats.rebuilding import Course, courses_of, renamed_parents
from sumout.network.nodes.node import Node
from sumout.sequence.dynamic.previous import split_lag

Model: TypeAlias = Any
"""A `Network` or a `DynamicNetwork`."""

NOTES = ("title", "description", "position")


class Definition(NamedTuple):
    """A variable's distribution, in terms that do not depend on what it and its states are called."""

    parents: tuple[tuple[str, ...], ...]
    parameters: tuple[object, ...]
    layout: tuple[object, ...]
    """What else fixes the rows of a table in the file: the intervals of equations, and which way degrees run."""


def definition_of(course: Course, names: Mapping[str, str] | None = None) -> Definition:
    """`names` has the new name of each variable that was renamed."""
    nodes = [node.renamed(node.name, renamed_parents(node, names)) for node in course] if names else course
    return Definition(
        tuple(tuple(map(str, node.parents)) for node in nodes),
        tuple(map(_parameters, nodes)),
        _layout(nodes[-1]),
    )


def _has_formula(node: Node) -> bool:
    return getattr(node, "expression", None) is not None


def _parameters(node: Any) -> object:
    if _has_formula(node):
        return node.role, str(node.expression)
    if node.kind == "noisy_max":
        return node.kind, [rows.tolist() for rows in node.effects], node.leak.tolist()
    array = getattr(node, "array", None)
    return node.kind, None if array is None else (array.shape, (array + 0.0).tobytes())


def _layout(node: Any) -> tuple[object, ...]:
    if node.kind == "formula":
        return node.intervals, node.within
    if node.kind == "binned":
        return tuple(map(node.by.get, node.parents))
    return ("ascending",) if node.kind == "noisy_max" and not node.descending else ()


def states_of(node: Node) -> list[str]:
    return list(map(str, node.states))


def claimed_names(old: Mapping[str, Course], new: Mapping[str, Course], file: object) -> dict[str, str]:
    """For each variable of a file that is still there, its name now.

    A node is the one that its origin says. One without takes the place of a node with its name and its states.
    """
    origins = {name: course[-1].notes.get("origin") for name, course in new.items()}
    claims = {name: origin.name for name, origin in origins.items() if origin and origin.file == file}
    names = {then: now for now, then in reversed(claims.items())} | {now: now for now in claims if claims[now] == now}
    for name in (name for name in new if name in old and name not in claims and name not in names):
        if states_of(old[name][-1]) == states_of(new[name][-1]):
            names[name] = name
    return {name: names[name] for name in old if name in names}


class NodeChange:
    """A variable of the file that is still there. `new` is its node as the format holds it."""

    def __init__(self, changes: "Changes", name: str, old: Course, given: Course, new: Course) -> None:
        self._changes, self.old, self.new = changes, old[-1], new[-1]
        self._old_parents = dict.fromkeys(str(parent) for node in old for parent in node.parents)
        self.old_name, self.name = name, str(self.new.name)
        self.is_made_anew = not given[-1].notes.get("origin")
        self.renamed = self.old_name != self.name
        self.notes = {note for note in NOTES if getattr(self.old, note) != getattr(given[-1], note)}
        if self.renamed and not self.old.title:  # tools repeat the name as the title
            self.notes.add("title")
        self.states = _old_places(self.old, self.new)
        """For each state, its place before, or None if it is new."""
        self.reshaped = self.states != list(range(len(self.old.states)))
        self.restated = states_of(self.old) != states_of(self.new)
        self.rebinned = (self.old.cuts, self.old.bounds) != (self.new.cuts, self.new.bounds)
        before, asked, after = definition_of(old, changes.renames), definition_of(given), definition_of(new)
        self.retyped = _has_formula(self.old) != _has_formula(self.new)
        """An equation counts with a parent's value if that is an equation too, and else with its state's position."""
        self.relaid = before.layout != after.layout
        self.rewired = before.parents not in (asked.parents, after.parents)
        self._refitted = before.parameters not in (asked.parameters, after.parameters)

    @cached_property
    def parents(self) -> list["NodeChange"]:
        """The changes of the parents that it had and that are still there, at any step."""
        names = (str(split_lag(name)[0]) for name in self._old_parents)
        return [self._changes.kept[name] for name in names if name in self._changes.kept]

    @cached_property
    def redefined(self) -> bool:
        """Whether its table or equation must be written again. Whatever was derived from the old one is stale."""
        if self.new.kind == "formula":
            follows = any(parent.retyped for parent in self.parents)
        else:
            follows = any(parent.reshaped or parent.relaid for parent in self.parents)
        return self._refitted or self.rewired or self.reshaped or self.relaid or follows

    @property
    def state_names(self) -> dict[str, str]:
        """The name now of each state that is still there."""
        pairs = zip(self.states, states_of(self.new), strict=True)
        return {str(self.old.states[at]): state for at, state in pairs if at is not None}

    def words(self, spelt: Callable[["NodeChange"], Mapping[str, str]] | None = None) -> dict[str, str] | None:
        """What to call each name and state of its family now, or None if a word that stood for two things cannot."""
        pairs = set()
        for member in (self, *self.parents):
            pairs |= {(member.old_name, member.name), *(spelt(member) if spelt else member.state_names).items()}
        return words if len(words := dict(pairs)) == len(pairs) else None

    def per_state(self, items: Sequence[str], blank: str) -> list[str]:
        """A list with an item for each state, brought up to date."""
        return [items[at] if at is not None and at < len(items) else blank for at in self.states]

    def left_over(self, items: Sequence[str]) -> list[str]:
        """The items of such a list whose states are gone."""
        kept = set(self.states)
        return [item for at, item in enumerate(items) if at not in kept]


def _old_places(old: Node, new: Node) -> list[int | None]:
    """A state with a new name in the same place was renamed, unless it has become impossible, as one just added is."""
    places, now = {state: at for at, state in enumerate(states_of(old))}, states_of(new)
    vacant = set(range(len(places))) - set(map(places.get, now)) if len(now) == len(places) else set()

    def is_renamed(at: int) -> bool:
        is_table = old.kind == new.kind == "discrete"
        return at in vacant and not (is_table and old.cpt()[..., at].any() and not new.cpt()[..., at].any())

    return [places[state] if state in places else at if is_renamed(at) else None for at, state in enumerate(now)]


class Changes:
    """From `old`, the model of a file, to `given`, which reads back as `new` once the format has had its way."""

    def __init__(self, old: Model, given: Model, new: Model, file: object) -> None:
        self.old, self.given, self.new = old, given, new
        before, asked, after = courses_of(old), courses_of(given), courses_of(new)
        formulas = (name for name, (*_, node) in asked.items() if node.role == "utility" and _has_formula(node))
        self.tabulated = any(name not in after or not _has_formula(after[name][-1]) for name in formulas)
        """Whether the format has tables in place of formulas of utilities. Their weights go into the other tables."""
        if self.tabulated:
            asked |= {str(node.name): [node.with_notes(**asked[str(node.name)][-1].notes)] for node in new.utilities}
        self._asked, self._after = asked, after
        self.names = {then: now for then, now in claimed_names(before, asked, file).items() if now in after}
        """The name now of each variable that is still there."""
        self.renames = {then: now for then, now in self.names.items() if then != now}
        self.kept = {
            then: NodeChange(self, then, before[then], asked[now], after[now]) for then, now in self.names.items()
        }
        self.removed = {name: course[-1] for name, course in before.items() if name not in self.names}
        taken = set(self.names.values())
        self.added = {name: course[-1] for name, course in after.items() if name not in taken}
        self.notes = {note for note in NOTES[:2] if getattr(old, note) != getattr(given, note)}

    @cached_property
    def redefined(self) -> bool:
        """Whether any belief or decision about the variables that were there may differ now."""
        joined = any(node.parents or node.role != "chance" for node in self.added.values())
        return joined or bool(self.removed) or any(change.redefined for change in self.kept.values())

    def listed(self, names: Iterable[str]) -> list[str]:
        """A list of names without those that are gone, and with the others as they are called now."""
        return [self.names.get(name, name) for name in names if name not in self.removed]

    def require_in(self, model: Model) -> None:
        """Refuse a model unless each thing about it is as it was given, or as the format makes it."""
        if list(found := courses_of(model)) != list(self._after):
            raise FormatError("its nodes would be in another order")
        for name, course in found.items():
            if not _is_one_of(course, self._asked[name], self._after[name]):
                raise FormatError(f"{name!r} would be another node")
        facts = ["description", "steps", "scenarios", *["title"] * bool(self.given.title)]  # a Hugin class has a name
        for fact in facts:
            if getattr(model, fact, None) not in (getattr(self.given, fact, None), getattr(self.new, fact, None)):
                raise FormatError(f"its {fact} would differ")


def _is_one_of(course: Course, *others: Course) -> bool:
    node, states = course[-1], states_of(others[-1][-1])
    for fact in ("role", "cuts", "bounds", *NOTES):
        if getattr(node, fact) not in [getattr(other[-1], fact) for other in others]:
            return False
    return states_of(node) in (states, identifiers(states)) and definition_of(course) in map(definition_of, others)
