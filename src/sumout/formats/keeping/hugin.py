"""Changing a Hugin file in place."""

import re

from sumout.formats.hugin import STRING
from sumout.formats.keeping.changes import NodeChange
from sumout.formats.keeping.parts import COMMENT, BraceSyntax, Part, mentions, reworded
from sumout.formats.keeping.patch import BracePatch

SYNTAX = BraceSyntax(r"%[^\r\n]*", STRING, tables=("data",))

_DECLARATIONS = ("node", "discrete", "continuous", "decision", "utility")
_NOTES = {"title": "label", "description": "hr_desc", "position": "position"}
_EXPRESSION = ("model_nodes", "model_data", "samples_per_interval")
_OF_STATE = re.compile(r"hr_state_(\d+)")
_NAME = re.compile(r'[^\s(){}|,"]+')
_OF_ARCS = ("hr_link", "hr_constraint")
_LINK = re.compile(r"\[([^][:]+):[^][]*\]")  # a node's setting for its arc to one child


class HuginPatch(BracePatch):
    syntax = SYNTAX
    comment_mark = "%"

    def applied(self) -> Part:
        body, changes = self.tree.find("class") or self.tree, self.changes
        (nodes, potentials), (plain_nodes, plain_potentials) = _blocks(body), _blocks(self.plain)
        self.require(nodes)
        self._network(body)
        for name in changes.removed:
            for part in filter(None, (nodes[name], potentials.get(name))):
                self.remove_node(body, part, name)
        for name, change in changes.kept.items():
            self._node(nodes[name], plain_nodes[change.name], change)
            if name in potentials:
                self._potential(potentials[name], plain_potentials[change.name], change)
            elif change.redefined:  # a decision needs none until it has parents
                body.add(plain_potentials[change.name], "potential")
        for name in changes.added:
            body.add(plain_nodes[name], *_DECLARATIONS)
            body.add(plain_potentials[name], "potential")
        self.put_in_order(body, _blocks(body)[0])
        if (changes.redefined or changes.added) and not _are_declared_first(body):
            body.reorder([*body.all(*_DECLARATIONS), *body.all("potential")])
        self._references(body)
        return self.tree

    def _network(self, body: Part) -> None:
        plain, fields = self.plain.all("net")[0], body.find("net") or body
        if self.changes.notes and fields is self.tree:
            body.insert(0, fields := Part("net", head="net\n{", value="\n", tail="}"))
        for note in sorted(self.changes.notes):
            fields.take(plain, _NOTES[note])
        if "title" in self.changes.notes and not self.changes.new.title:
            fields.drop("name")
        for interface in fields.all("inputs", "outputs"):
            self.relist(interface, " ")

    def _node(self, block: Part, plain: Part, change: NodeChange) -> None:
        if (change.old.role, change.old.is_discrete) != (change.new.role, change.new.is_discrete):
            block.key, block.head = plain.key, plain.head
        elif change.renamed:
            before, _, after = block.head.rpartition(change.old_name)
            block.head = before + change.name + after
        for own in block.all("id"):
            own.value = reworded(own.value, {change.old_name: change.name})
        for note in sorted(change.notes):
            block.take(plain, _NOTES[note])
        if change.restated:
            block.take(plain, "states")
        if change.rebinned or change.reshaped or (change.restated and _is_implied(block, change)):
            had_values = change.old.cuts is None and block.find("state_values")
            self.lose("the state values of {}", change.name, when=had_values)
            for key in ("states", "subtype", "state_values"):
                block.take(plain, key)
        if change.reshaped:
            self._descriptions(block, change)

    def _descriptions(self, block: Part, change: NodeChange) -> None:
        """Hugin numbers the descriptions of a node's states."""
        places = {old: new for new, old in enumerate(change.states)}
        for part in list(block.children):
            if (found := _OF_STATE.fullmatch(part.key)) and int(found[1]) in places:
                part.head = part.head.replace(found[1], str(places[int(found[1])]), 1)
            elif found:
                block.remove(part)
                self.lose("the description of a state that {} no longer has", change.name, when=part.value.strip('" '))

    def _potential(self, block: Part, plain: Part, change: NodeChange) -> None:
        words = change.words()
        if change.redefined or (words is None and block.find("model_data")):
            self.lose("the expression of {}", change.name, when=block.drop(*_EXPRESSION))
            self.lose("the experience counts of {}", change.name, when=block.drop("experience", "fading"))
            self.lose("the stored policy of {}", change.name, when=change.old.role == "decision" and block.find("data"))
            block.head = plain.head
            return self.take_table(block, plain, change.new)
        renames = self.changes.renames
        keyword, _, family = block.head.partition("(")
        block.head = f"{keyword}({_NAME.sub(lambda name: renames.get(name[0], name[0]), family)}"
        for part in block.all(*_EXPRESSION):
            part.value = reworded(part.value, words or {})
        if change.old.kind != "continuous":
            return self.recaption(block, words or {})
        for data in block.all("data"):  # the means name parents
            data.value, data.tail = reworded(data.value, renames), reworded(data.tail, renames)

    def _references(self, body: Part) -> None:
        """Hugin's settings for arcs name nodes, and UnBBayes refers to a node by its label."""
        changes, removed = self.changes, list(self.changes.removed)
        labels = {
            change.old.title or change.old_name: change.new.title or change.name
            for change in changes.kept.values()
            if "title" in change.notes
        }
        gone = [node.title or name for name, node in changes.removed.items()]
        for parent, part in body.walk():
            if part.key.startswith(_OF_ARCS):
                part.value = _LINK.sub(lambda link: "" if link[1] in changes.removed else link[0], part.value)
                if mentions(f"{part.head.replace('_', ' ')} {part.value}", removed):
                    parent.remove(part)
                    self.lose("settings of arcs that are gone")
                part.value = reworded(part.value, changes.renames)
            elif part.key == "tree" and mentions(part.value, gone):
                parent.remove(part)
                self.lose("the tree in which UnBBayes groups the nodes")
            elif part.key == "tree":
                part.value = reworded(part.value, labels)
            elif part.key == COMMENT and (phrase := re.match(r'%frase "([^"]*)"', part.head)):
                part.head = part.head.replace(phrase[1], labels.get(phrase[1], phrase[1]), 1)
                if phrase[1] in gone:
                    parent.remove(part)
                    self.lose("the explanations that speak of {}", phrase[1])


def _blocks(body: Part) -> tuple[dict[str, Part], dict[str, Part]]:
    """The declarations and the potentials, by name."""
    nodes = {SYNTAX.words(part.head)[-1]: part for part in body.all(*_DECLARATIONS) if part.head.endswith("{")}
    return nodes, {SYNTAX.words(part.head)[1]: part for part in body.all("potential")}


def _are_declared_first(body: Part) -> bool:
    """Hugin needs each node to be declared before a potential names it."""
    declared = set()
    for part in body.all("potential", *_DECLARATIONS):
        if part.key != "potential":
            declared.add(SYNTAX.words(part.head)[-1])
        elif not declared.issuperset(SYNTAX.words(part.head)[1:]):
            return False
    return True


def _is_implied(block: Part, change: NodeChange) -> bool:
    """Whether Hugin takes the states from the subtype, and so would pass over their new names."""
    subtype = block.find("subtype")
    return bool(subtype and change.old.cuts is None and subtype.value.strip().lower() in ("boolean", "number"))
