"""The `<nodes>` and `<dynamic>` of a GeNIe file: states, parents, tables and equations."""

import json
import re
from collections.abc import Iterator, Mapping

from sumout.formats.genie.states import STATES, is_own_label
from sumout.formats.keeping.changes import NodeChange
from sumout.formats.keeping.genie.section import STATE_GONE, GenieSection, by_id, parents_of
from sumout.formats.keeping.parts import COMMENT, Part, reworded
from sumout.formats.keeping.patch import certain_states
from sumout.formats.scanner import floats
from sumout.formats.xdsl import ASCENDING

_PARAMETERS = ("probabilities", "resultingstates", "strengths", "parameters", "utilities", "weights", "expression")
_DISCRETE = {"cpt", "deterministic", "noisymax"}


class GenieDefinitions(GenieSection):
    def update(self, transposed: bool) -> None:
        """`transposed` says that the tables are in aGrUM's order."""
        changes, nodes = self.changes, self.root.all("nodes")[0]
        elements, plain = by_id(nodes.children), by_id(self.plain.all("nodes")[0].children)
        for name in changes.removed:
            self.remove_node(nodes, elements[name], name)
        for name, change in changes.kept.items():
            element, written = elements[name], plain[change.name]
            element.set("id", change.name)
            if change.redefined or change.restated or change.rebinned:
                self._states(element, written, change)
            if change.redefined or (transposed and len(change.new.parents) > 1):
                self._redefine(element, written, change)
            else:
                self._reword(element, change)
            self._place(element, written)
        for name in changes.added:
            nodes.add(plain[name])
        nodes.reorder(list(_parents_first(by_id(nodes.children))))
        if temporal := self.plain.find("dynamic"):
            self._temporal(temporal)
        relaid = (change.new for change in changes.kept.values() if change.relaid)
        if any(node.kind == "formula" for node in (*changes.added.values(), *relaid)):
            self.root.set("rejectoutliers", self.plain.attributes.get("rejectoutliers"))

    def _states(self, element: Part, plain: Part, change: NodeChange) -> None:
        """Each state keeps its element, and so its label and its marks for diagnosis."""
        old, states = dict(enumerate(_listed(element))), _listed(plain)
        had_fault, ids = _has_fault(element), self.state_ids.setdefault(change.old_name, {})
        for place, (at, written) in enumerate(zip(change.states, states, strict=False)):
            if at in old:
                state = states[place] = old.pop(at)
                if "label" not in settings_of(element, state):
                    state.set("label", written.attributes.get("label"))
                ids[state.id] = written.id
                state.set("id", written.id)
        self.lose(STATE_GONE, change.name, when=any(settings_of(element, state) for state in old.values()))
        element.take(Part("", children=states[:: -1 if _is_turned(plain) else 1]), "state")
        for own in (part for part in element.all("property") if part.id.startswith("sumout_")):
            element.remove(own)
        for own in plain.all("property"):
            element.add(own)
        if had_fault and not _has_fault(element):
            element.set("diagtype", None)
            element.set("ranked", None)
            self.lose("{} as a target of diagnosis, since no fault is left", change.name)
        for values in element.all("pointvalues", "intervals") if change.reshaped else ():
            if values.key == "pointvalues" and states and None not in change.states:
                values.write(" ".join(change.per_state(values.text.split(), "")))
            else:
                element.remove(values)
                self.lose("the state values of {}", change.name)

    def _redefine(self, element: Part, plain: Part, change: NodeChange) -> None:
        ids, table = [state.id for state in element.all("state")], plain.find("probabilities")
        if element.key == "deterministic" and table and (results := certain_states(floats(table.text) or [], len(ids))):
            table.write(" ".join(ids[at] for at in results))
            _retag(table, "resultingstates")
        elif element.key != plain.key:
            self._change_kind(element, plain.key, change.name)
        if parents_of(element) != parents_of(plain):
            element.take(plain, "parents")
        element.take(plain, *_PARAMETERS)
        equation, written = element.find("definition"), plain.find("definition")
        if equation and written and not change.relaid:
            equation.write(written.text)
        else:
            labels = (part.attributes.get("label", "") for _, part in element.walk() if part.key == "interval")
            self.lose("the labels of the intervals of {}", change.name, when=any(map(is_own_label, labels)))
            element.take(plain, "definition", "discretization")

    def _change_kind(self, element: Part, tag: str, name: str) -> None:
        self.lose("the deterministic form of {}", name, when=element.key == "deterministic")
        if not {element.key, tag} <= _DISCRETE:
            for setting in element.attributes.keys() - {"id", "dynamic"}:
                element.set(setting, None)
                self.lose("the diagnosis settings of {}", name)
        _retag(element, tag)

    def _reword(self, element: Part, change: NodeChange) -> None:
        """Only names have changed, if anything."""
        self.rename_parents(element)
        for equation in element.all("definition", "expression"):
            equation.write(_renamed(equation.text, self.changes.renames))
        for results in element.all("resultingstates") if change.restated else ():
            results.write(" ".join(self.state_ids[change.old_name].get(id, id) for id in results.text.split()))

    def _place(self, element: Part, plain: Part) -> None:
        """Where a node stands in time. The model does not know a terminal node from one of the plate."""
        place, wanted = element.attributes.get("dynamic"), plain.attributes.get("dynamic")
        if (place, wanted) == ("terminal", "plate") and not self._reaches_on(plain.id):
            wanted = place
        if self.changes.redefined or "plate" in (place, wanted):
            element.set("dynamic", wanted)

    def _reaches_on(self, name: str) -> bool:
        """Whether a node has temporal arcs, or a child that is not terminal."""
        if any(name in (part.id, *parents_of(part)) for part in self.plain.all("dynamic")[0].children):
            return True
        terminal = (part.id for part in self.root.all("nodes")[0].children if 'dynamic="terminal"' in part.head)
        children = {part.id for part in self.plain.all("nodes")[0].children if name in parents_of(part)}
        return not children <= {self.changes.names.get(id, id) for id in terminal}

    def _temporal(self, plain: Part) -> None:
        changes = self.changes
        if not (dynamic := self.root.find("dynamic")):
            if plain.children or changes.old.steps != changes.given.steps:
                self.root.add(plain, "nodes")
            return
        if changes.old.steps != changes.given.steps:
            dynamic.set("numslices", plain.attributes["numslices"])
        for element in [part for part in dynamic.children if part.key != COMMENT]:
            if (change := changes.kept.get(element.id)) and not change.redefined:
                element.set("id", change.name)
                self._reword(element, change)
            else:
                dynamic.remove(element)
                self.lose("the deterministic form of {}", element.id, when=change and element.key == "deterministic")
        wanted = changes.added.keys() | {change.name for change in changes.kept.values() if change.redefined}
        for element in (part for part in plain.children if part.id in wanted):
            dynamic.add(element)


def settings_of(element: Part, state: Part) -> set[str]:
    """The attributes of a state that the model does not hold. A label that sumout wrote is the state itself."""
    label = json.dumps(state.attributes.get("label"), ensure_ascii=False)
    is_spelt = any(part.id == STATES and label in part.text for part in element.all("property"))
    return state.attributes.keys() - ({"id", "label"} if is_spelt else {"id"})


def _parents_first(elements: dict[str, Part]) -> Iterator[Part]:
    """The elements in their order, but for a parent that stood later, which comes just before its first child."""
    pending, entered = list(reversed(elements)), set()
    while pending:
        if (name := pending[-1]) in elements and name not in entered:
            entered.add(name)
            pending += [parent for parent in reversed(parents_of(elements[name])) if parent not in entered]
        elif pending.pop() in elements:
            yield elements.pop(name)


def _is_turned(element: Part) -> bool:
    return ASCENDING in by_id(element.all("property"))


def _listed(element: Part) -> list[Part]:
    """The states in the order of the model."""
    return element.all("state")[:: -1 if _is_turned(element) else 1]


def _has_fault(element: Part) -> bool:
    return any(state.attributes.get("fault") == "true" for state in element.all("state"))


def _retag(element: Part, tag: str) -> None:
    element.key, element.head, element.tail = tag, re.sub(r"[^\s<>/]+", tag, element.head, count=1), f"</{tag}>"


def _renamed(equation: str, names: Mapping[str, str]) -> str:
    """What stands in quotes is a state."""
    return "".join(text if text[:1] == '"' else reworded(text, names) for text in re.split(r'("[^"]*")', equation))
