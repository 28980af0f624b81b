"""Changing a Netica file in place."""

import re
from collections.abc import Mapping, Sequence

from sumout.errors import FormatError, listing, notice
from sumout.formats.identifiers import identifiers
from sumout.formats.keeping.changes import NodeChange, states_of
from sumout.formats.keeping.parts import BraceSyntax, Part, reworded
from sumout.formats.keeping.patch import BracePatch, certain_states
from sumout.formats.scanner import C_COMMENTS, ESCAPED_STRING, quoted
from sumout.formats.writing import nested

SYNTAX = BraceSyntax(C_COMMENTS, ESCAPED_STRING, tables=("probs", "functable"))

_NOTES = {"title": "title", "description": "comment"}
_FINDINGS = ("evidence", "value", "likelihood")
_EXPERIENCE = ("numcases", "experbase", "fading")


class NeticaPatch(BracePatch):
    syntax = SYNTAX
    comment_mark = "//"

    def applied(self) -> Part:
        net, plain_net, changes = self.tree.all("bnet")[0], self.plain.all("bnet")[0], self.changes
        nodes, plain = _nodes(net), _nodes(plain_net)
        self.require(nodes)
        constants = [name for name in nodes if name not in changes.kept and name not in changes.removed]
        for name in constants:
            if name in plain:
                raise FormatError(f"it has a constant named {name!r}")
            for parents in nodes[name].all("parents"):
                self.relist(parents, ", ")
        self._network(net, plain_net)
        for name in changes.removed:
            self.remove_node(net, nodes[name], name)
        for name, change in changes.kept.items():
            self._node(nodes[name], plain[change.name], change)
        for name in changes.added:
            net.add(plain[name], "node")
        self.put_in_order(net, _nodes(net))
        return self.tree

    def _network(self, net: Part, plain: Part) -> None:
        changes = self.changes
        for note in sorted(changes.notes):
            net.take(plain, _NOTES[note])
        if "title" in changes.notes and not changes.new.title:  # the network's name would pass for its title
            net.head = plain.head
        if view := net.find("visual"):
            for visual in (part for _, part in plain.walk() if part.key == "visual"):
                visual.head = f"visual {SYNTAX.words(view.head)[-1]} {{"
        else:
            net.take(plain, "visual")
        for members in (part for each in net.all("nodeset") for part in each.all("nodes")):
            self.relist(members, ", ")
        if changes.redefined and (changes.old.decisions or changes.new.decisions):  # decisions constrain it
            self.lose("the stored elimination order", when=net.drop("elimorder"))
        for order in net.all("elimorder"):
            self.relist(order, ", ")
            if added := [name for name, node in changes.added.items() if node.role != "utility"]:
                order.value = _list([*added, *SYNTAX.words(order.value)])

    def _node(self, block: Part, plain: Part, change: NodeChange) -> None:
        if change.renamed:
            keyword = len(block.key)
            block.head = block.head[:keyword] + block.head[keyword:].replace(change.old_name, change.name, 1)
        for note in sorted(change.notes & _NOTES.keys()):
            block.take(plain, _NOTES[note])
        if change.restated or change.rebinned:
            self._findings(block, change)
            self._states(block, plain, change)
            self._levels(block, plain, change)
        if visual := block.find("visual"):
            self._links(visual, SYNTAX.items(block.find("parents")), change)
        if "position" in change.notes and visual:
            visual.take(plain.find("visual") or Part("visual"), "center")
        elif "position" in change.notes:
            block.take(plain, "visual")
        if change.redefined:
            self._rewire(block, plain, change)
            self._redefine(block, plain, change)
        elif any(member.renamed or member.restated for member in (change, *change.parents)):
            self._reword(block, plain, change)
        if self.changes.redefined:
            self.lose("the stored beliefs, which Netica computes again", when=block.drop("belief"))
            if change.new.role == "decision":
                self.lose("the stored policy of {}", change.name, when=block.drop(*SYNTAX.tables))

    def _findings(self, block: Part, change: NodeChange) -> None:
        """A finding on a state follows it. Any other holds only while the states and bins stay."""
        evidence, states = block.find("evidence"), states_of(change.old)
        seen = SYNTAX.bare(evidence.value) if evidence else ""
        at = int(seen[1:]) if re.fullmatch(r"#\d+", seen) else states.index(seen) if seen in states else -1
        stale: Sequence[str] = _FINDINGS[1:] if change.reshaped or change.rebinned else ()
        if evidence and at in change.states and not change.rebinned:
            evidence.value = f"#{change.states.index(at)}" if seen.startswith("#") else _state_ids(change)[seen]
        elif evidence:
            stale = _FINDINGS
        self.lose("the stored finding on {}", change.name, when=block.drop(*stale))

    def _states(self, block: Part, plain: Part, change: NodeChange) -> None:
        states, names = states_of(change.new), block.find("states")
        for part in block.all("statecomments", *["statetitles"] * bool(names)):
            gone = "".join(change.left_over(items := SYNTAX.items(part))).strip('"')
            self.lose("the title or comment of a state that {} no longer has", change.name, when=gone)
            part.value = _list(change.per_state(items, '""'))
        if names and states:
            names.value = _list(ids := identifiers(states))
            if ids != states:
                self._entitle(block, dict(zip(ids, states, strict=True)), change.name)
        else:
            block.take(plain, "states", "numstates", "statetitles")
        for count in block.all("numstates"):
            count.value = str(len(states))

    def _entitle(self, block: Part, states: Mapping[str, str], name: str) -> None:
        """Equations and findings go by the names of states, so a state that is no name gets one, and a title."""
        old = dict(zip(states, SYNTAX.items(block.find("statetitles")), strict=False))
        spelt = {id: state for id, state in states.items() if id != state}
        titles = [quoted(spelt[id]) if id in spelt else old.get(id, '""') for id in states]
        block.drop("statetitles")
        block.add(Part("statetitles", head="statetitles = ", value=_list(titles), tail=";"), "states")
        notice(
            f"Netica needs plain names, so {name!r} has the states {listing(spelt, 5)}, with "
            f"{listing(spelt.values(), 5)} as their titles"
        )

    def _levels(self, block: Part, plain: Part, change: NodeChange) -> None:
        """They are the edges of bins, which the model has, or else a value for each state."""
        if not (change.reshaped or change.rebinned):
            return
        levels = SYNTAX.items(block.find("levels"))
        are_values = change.new.cuts is None and len(levels) == len(change.old.states)
        if are_values and levels and change.states and None not in change.states:
            block.all("levels")[-1].value = _list(change.per_state(levels, ""))
        else:
            self.lose("the levels of {}", change.name, when=levels and change.old.cuts is None)
            block.take(plain, "levels")
            block.take(plain, "discrete")

    def _links(self, visual: Part, parents: Sequence[str], change: NodeChange) -> None:
        """Links are numbered as the parents are. A path includes its two ends, so it goes when either moves."""
        ends = {str(number): self.changes.kept.get(parent) for number, parent in enumerate(parents, 1)}
        numbers = {str(parent): str(number) for number, parent in enumerate(change.new.parents, 1)}
        for link in visual.all("link"):
            parent = ends.get(number := SYNTAX.words(link.head)[-1])
            if change.redefined:
                if not (parent and parent.name in numbers):
                    visual.remove(link)
                    continue
                link.head = link.head.replace(number, numbers[parent.name], 1)
            if "position" in change.notes or (parent and "position" in parent.notes):
                bent = [path for path in link.drop("path") if path.value.count("(") > 3]
                self.lose("the bends of an arc into {}", change.name, when=bent)
                if not link.children:
                    visual.remove(link)

    def _rewire(self, block: Part, plain: Part, change: NodeChange) -> None:
        old, now, names = SYNTAX.items(block.find("parents")), list(map(str, change.new.parents)), self.changes.names
        if old == now:
            return
        for inputs in block.all("inputs"):
            pairs = zip(old, SYNTAX.items(inputs), strict=False)
            own = {names[parent]: link for parent, link in pairs if parent in names and link != parent}
            inputs.value = _list([own.get(parent, parent) for parent in now])
        block.drop("delays")
        block.take(plain, "parents")

    def _redefine(self, block: Part, plain: Part, change: NodeChange) -> None:
        """Netica would fill the table again from an equation, and weigh new cases against the old experience."""
        self._drop_equation(block, change.name)
        self.lose("the experience counts of {}", change.name, when=block.drop(*_EXPERIENCE))
        if change.old.role != change.new.role:
            for key in ("kind", "discrete", "chance"):
                block.take(plain, key)
            block.drop("measure", *_FINDINGS)
        if change.old.role == "decision":
            self.lose("the stored policy of {}", change.name, when=block.drop(*SYNTAX.tables))
        was_certain = block.find("functable") or any("DETERMIN" in part.value for part in block.all("chance"))
        if was_certain and change.new.role == "chance":
            self._keep_certain(block, plain, change)
        self.take_table(block, plain, change.new)

    def _keep_certain(self, block: Part, plain: Part, change: NodeChange) -> None:
        """Turn the plain table into the states that it gives, if it is deterministic."""
        if results := certain_states(change.new.cpt(), len(change.new.states)):
            table, shape = plain.all("probs")[0], change.new.cpt().shape[:-1] or (1,)
            table.key, table.head = "functable", table.head.replace("probs", "functable")
            table.value = nested((f"#{at}" for at in results), shape, ",\n\t\t")
        else:
            block.take(plain, "chance")
            self.lose("the deterministic form of {}", change.name)

    def _drop_equation(self, block: Part, name: str) -> None:
        self.lose("the equation of {}", name, when=block.drop("equation"))
        block.drop("eqndirty")

    def _reword(self, block: Part, plain: Part, change: NodeChange) -> None:
        """Only names have changed, of the node, its parents or their states."""
        for parents in block.all("parents"):
            self.relist(parents, ", ")
        for inputs in block.all("inputs"):
            inputs.value = reworded(inputs.value, self.changes.renames)
        for table in block.all("functable") if change.restated else ():
            table.value = _with_entries(table.value, _state_ids(change))
        if (words := change.words(_state_ids)) is not None:
            self.recaption(block, words)
            for equation in block.all("equation"):  # a word may follow the escape for a new line
                equation.value = r"\n".join(reworded(line, words) for line in equation.value.split(r"\n"))
        elif block.find("equation"):
            self._drop_equation(block, change.name)
            if change.new.role == "utility":  # it may have had no table
                self.take_table(block, plain, change.new)


def _nodes(net: Part) -> dict[str, Part]:
    return {SYNTAX.words(part.head)[1]: part for part in net.all("node", "param")}


def _state_ids(change: NodeChange) -> dict[str, str]:
    """The name in the file of each state that is still there."""
    ids = dict(zip(states := states_of(change.new), identifiers(states), strict=True))
    return {old: old if old == new else ids[new] for old, new in change.state_names.items()}


def _with_entries(table: str, entries: Mapping[str, str]) -> str:
    return re.sub(rf"{SYNTAX.comment}|[^\s(),/]+", lambda entry: entries.get(entry[0], entry[0]), table)


def _list(items: Sequence[str]) -> str:
    return f"({', '.join(items)})"
