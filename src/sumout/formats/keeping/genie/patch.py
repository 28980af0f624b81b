"""A GeNIe file as a whole: its sections in turn, and the order of its nodes."""

import re

from sumout.errors import notice
from sumout.formats.keeping.genie.definitions import GenieDefinitions
from sumout.formats.keeping.genie.drawings import GenieDrawings
from sumout.formats.keeping.genie.references import GenieReferences
from sumout.formats.keeping.genie.section import by_id
from sumout.formats.keeping.parts import Part
from sumout.formats.keeping.patch import Patch
from sumout.formats.rebuilding import groups_of
from sumout.formats.xdsl import APP, ORDER


class GeniePatch(Patch):
    @staticmethod
    def styled(plain: str, original: str) -> str:
        unit = re.search(r"(?im)^([ \t]*)<nodes\b", original)
        return re.sub(r"(?m)^(?:  )+", lambda indent: unit[1] * (len(indent[0]) // 2), plain) if unit else plain

    def applied(self) -> Part:
        root, state_ids = self.tree.all("smile")[0], dict[str, dict[str, str]]()
        self.require(by_id(root.all("nodes")[0].children))
        genie = root.find("extensions", "genie")
        by_agrum = genie is not None and genie.attributes.get("app", "").startswith("aGrUM")
        GenieDefinitions(self, state_ids).update(transposed=by_agrum or self.writer == "agrum")
        GenieReferences(self, state_ids).update()
        GenieDrawings(self, state_ids).update()
        if genie and by_agrum:
            genie.set("app", APP)
            notice("The rows of the tables are now in GeNIe's order, and no longer in aGrUM's")
        self._order(root)
        return self.tree

    def _order(self, root: Part) -> None:
        """Parents must come before their children in the file, so a property has any other order of the model."""
        nodes, genie, properties = root.all("nodes")[0], root.find("extensions", "genie"), root.find("properties")
        if properties and (old := by_id(properties.children).get(ORDER)):
            properties.remove(old)
            if not properties.children:
                root.remove(properties)
        is_ours = genie is not None and genie.attributes.get("app") == APP
        drawn = [part for _, part in genie.walk() if part.key == "node"] if genie and is_ours else []
        ranks = {name: rank for rank, name in enumerate(by_id([*drawn, *nodes.children]))}
        groups = [[str(node.name) for node in group] for group in groups_of(self.changes.new)]
        if all(group == sorted(group, key=ranks.__getitem__) for group in groups):
            return
        if not (properties := root.find("properties")):
            root.insert(0, properties := Part("properties", nodes.lead, "<properties/>"))
        listed = Part("property", nodes.lead + nodes.lead.lstrip("\n"), f'<property id="{ORDER}">', tail="</property>")
        listed.write(" ".join(name for group in groups for name in group))
        properties.add(listed)
