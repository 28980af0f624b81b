"""What the sections of a GeNIe file share while it is changed."""

from collections.abc import Iterable

from sumout.formats.keeping.parts import COMMENT, Part
from sumout.formats.keeping.patch import Patch

STATE_GONE = "the label or diagnosis settings of a state that {} no longer has"


class GenieSection:
    def __init__(self, patch: Patch, state_ids: dict[str, dict[str, str]]) -> None:
        """`state_ids` has, by the old name of a node whose states are written again, the new id for each old one."""
        self.root, self.plain = patch.tree.all("smile")[0], patch.plain.all("smile")[0]
        self.changes, self.lose, self.remove_node = patch.changes, patch.lose, patch.remove_node
        self.state_ids = state_ids

    def rename_parents(self, element: Part) -> None:
        """An equation may list a parent that it does not use, and so outlive it."""
        if (names := self.changes.listed(old := parents_of(element))) != old:
            first, *others = element.all("parents")
            first.write(" ".join(names))
            for empty in others if names else (first, *others):
                element.remove(empty)


def by_id(parts: Iterable[Part]) -> dict[str, Part]:
    return {id: part for part in parts if part.key != COMMENT and (id := part.id)}


def parents_of(element: Part) -> list[str]:
    return [name for listed in element.all("parents") for name in listed.text.split()]
