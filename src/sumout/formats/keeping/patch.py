"""What the patchers of all formats share."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sumout.errors import FormatError, listing
from sumout.formats.keeping.changes import Changes, states_of
from sumout.formats.keeping.parts import COMMENT, BraceSyntax, Part, mentions, parse_markup, reworded
from sumout.formats.rebuilding import groups_of
from sumout.network.nodes.node import Node


class Patch(ABC):
    """Makes one file of the original and of the plain writer's text for the model as it is now."""

    syntax: ClassVar[BraceSyntax | None] = None
    """None for XML."""
    in_place: ClassVar[bool] = True
    """Whether the result is the original with changes. If not, it is the plain text with additions."""

    def __init__(self, original: str, plain: str, changes: Changes, writer: str | None) -> None:
        self.tree, self.plain = self.parse(original), self.parse(self.styled(plain, original))
        self.changes, self.writer, self._original = changes, writer, original
        self._losses: dict[str, dict[str, None]] = {}

    @classmethod
    def parse(cls, text: str) -> Part:
        return cls.syntax.parse(text) if cls.syntax else parse_markup(text)

    @staticmethod
    def styled(plain: str, original: str) -> str:
        """The plain text in the manner of the original."""
        return plain

    @abstractmethod
    def applied(self) -> Part:
        """The tree to write. It raises `FormatError` if the original cannot be made to hold the model."""

    def lose(self, what: str, *names: str, when: object = True) -> None:
        """Note something that is dropped. The names of those that it belonged to take the place of `{}`."""
        if when:
            self._losses.setdefault(what, {}).update(dict.fromkeys(names))

    @property
    def losses(self) -> list[str]:
        return [what.format(listing(names, 5)) for what, names in self._losses.items()]

    def require(self, parts: Mapping[str, Part]) -> None:
        """Refuse a file that spells its nodes in a way that only the reader follows."""
        for name in (name for name in (*self.changes.kept, *self.changes.removed) if name not in parts):
            raise FormatError(f"{name!r} is not found in its text")

    def remove_node(self, parent: Part, part: Part, name: str) -> None:
        """Remove a part that belongs to a node, and the comments just above it that name the node."""
        at = parent.children.index(part)
        while at and parent.children[at - 1].key == COMMENT and mentions(parent.children[at - 1].head, [name]):
            parent.remove(parent.children[(at := at - 1)])
        parent.remove(part)

    def put_in_order(self, parent: Part, parts: Mapping[str, Part]) -> None:
        """Order the declarations as the model orders its nodes."""
        for group in groups_of(self.changes.new):
            parent.reorder([parts[str(node.name)] for node in group])


class BracePatch(Patch):
    """The base for Hugin and Netica, whose tables have a comment beside each row."""

    syntax: ClassVar[BraceSyntax]
    comment_mark: ClassVar[str]

    def take_table(self, block: Part, plain: Part, node: Node) -> None:
        """A table that had captions gets new ones."""
        syntax, old = self.syntax, block.all(*self.syntax.tables)
        remarks = [has_remarks(syntax, table, self._vocabulary) for table in old]
        self.lose("the comments in the table of {}", str(node.name), when=any(remarks))
        block.take(plain, *syntax.tables)
        for before, table in zip(old, block.all(*syntax.tables), strict=False):
            if syntax.comments(before.value + before.tail):
                self._caption_rows(table, node)
                block.end_line(table)
            if before.value.startswith(self.comment_mark) and table.key == "probs":
                table.value = f"{self.comment_mark} {'  '.join(states_of(node))}\n\t\t{table.value}"

    def _caption_rows(self, table: Part, node: Node) -> None:
        """The plain writer puts each row on a line."""
        parents = (self.changes.new[parent] for parent in node.parents)
        if axes := [[f"{each.name}={state}" for state in each.states] for each in parents if each.is_discrete]:
            *captions, last = (f"  {self.comment_mark} {'  '.join(row)}" for row in itertools.product(*axes))
            table.value = "\n".join(map(str.__add__, table.value.split("\n"), [*captions, ""]))
            table.tail += last

    def recaption(self, block: Part, words: Mapping[str, str]) -> None:
        """Bring the comments that label the rows of a table up to date."""
        for table in block.all(*self.syntax.tables) if any(old != new for old, new in words.items()) else ():
            table.value = self.syntax.with_comments(table.value, lambda text: reworded(text, words))
            table.tail = reworded(table.tail, words)

    def relist(self, part: Part, separator: str) -> None:
        """Bring a list of the names of nodes up to date."""
        if (names := self.changes.listed(old := self.syntax.words(part.value))) != old:
            part.value = f"({separator.join(names)})"

    @cached_property
    def _vocabulary(self) -> set[str]:
        return vocabulary(self.syntax, self._original)


def certain_states(cpt: ArrayLike, n_states: int) -> list[int]:
    """The position of the state that is taken in each row of a CPT; none unless it is deterministic."""
    rows = np.reshape(cpt, (-1, n_states))
    return [int(at) for at in rows.argmax(axis=1)] if np.isin(rows, (0, 1)).all() else []


def vocabulary(syntax: BraceSyntax, text: str) -> set[str]:
    """The words of a file outside its comments."""
    return _words(syntax.bare(text))


def has_remarks(syntax: BraceSyntax, part: Part, known: set[str]) -> bool:
    """Whether the comments in a statement say more than tools do, which repeat the names and states of the file."""
    return not _words(" ".join(syntax.comments(part.value + part.tail))) <= known


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text))
