"""The `<extensions>` of a GeNIe file: titles, comments and boxes, in any submodels."""

import math
from dataclasses import replace

from sumout.formats.keeping.changes import NodeChange
from sumout.formats.keeping.genie.section import STATE_GONE, GenieSection, by_id
from sumout.formats.keeping.parts import Part
from sumout.formats.scanner import floats

_NOTES = {"title": "name", "description": "comment", "position": "position"}
_DRAWN = ("node", "submodel", "textbox")  # GeNIe's schema has the comments on arcs after all these


class GenieDrawings(GenieSection):
    def update(self) -> None:
        changes, plain = self.changes, self.plain.all("extensions")[0].all("genie")[0]
        if not (genie := self.root.find("extensions", "genie") or self._begun(plain)):
            return
        if "title" in changes.notes:
            genie.set("name", plain.attributes["name"])
        if "description" in changes.notes:
            genie.take(plain, "comment")
        drawn, written = {}, by_id(plain.children)
        for parent, part in genie.walk():
            if part.key == "node" and part.id in changes.removed:
                self.remove_node(parent, part, part.id)
            elif part.key == "node":
                drawn[part.id] = part
        for name, change in changes.kept.items():
            if name in drawn:
                self._drawing(drawn[name], written[change.name], change)
            elif change.notes:
                genie.add(written[change.name], *_DRAWN)
        for name in changes.added:
            genie.add(written[name], *_DRAWN)

    def _begun(self, plain: Part) -> Part | None:
        """An empty drawing for a file without one, if there is now anything to put in it."""
        changes = self.changes
        nodes = (*changes.added.values(), *(change.new for change in changes.kept.values()))
        if not changes.notes and not any(getattr(node, note) for node in nodes for note in _NOTES):
            return None
        if not (extensions := self.root.find("extensions")):
            self.root.add(extensions := replace(self.plain.all("extensions")[0], children=[]))
        extensions.add(genie := replace(plain, children=[]))
        return genie

    def _drawing(self, drawing: Part, plain: Part, change: NodeChange) -> None:
        drawing.set("id", change.name)
        box = drawing.find("position")
        for note in sorted(change.notes):
            if note == "position" and box and change.old.position and change.new.position:
                box.write(_moved(floats(box.text) or [], change.new.position))
            else:
                drawing.take(plain, _NOTES[note])
        for state in drawing.all("state") if change.old_name in self.state_ids else ():
            if id := self.state_ids[change.old_name].get(state.id):
                state.set("id", id)
            else:
                drawing.remove(state)
                self.lose(STATE_GONE, change.name)
        if change.rewired or any(member.reshaped for member in (change, *change.parents)):  # they go by row and column
            self.lose("the comments in the table of {}", change.name, when=drawing.drop("defcomment", "valcomment"))


def _moved(box: list[float], centre: tuple[float, float]) -> str:
    """A box of the same size around another centre. Its corners are whole numbers, so it may grow by 1."""
    near = [math.floor(middle - (box[axis + 2] - box[axis]) / 2) for axis, middle in enumerate(centre)]
    far = [round(2 * middle - edge) for middle, edge in zip(centre, near, strict=True)]
    return " ".join(map(str, near + far))
