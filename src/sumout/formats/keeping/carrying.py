"""BIF, XMLBIF and DSC are written afresh, in the dialect that most tools read, with the original's additions."""

import re
from abc import abstractmethod
from typing import ClassVar

from sumout.formats.bif import PROPERTY, STRING
from sumout.formats.keeping.changes import NodeChange
from sumout.formats.keeping.parts import COMMENT, PROLOG, BraceSyntax, Part, mentions, reworded
from sumout.formats.keeping.patch import Patch
from sumout.formats.scanner import C_COMMENTS, ESCAPED_STRING

_ROWS = r'(?:\([^;/"]*+;\s*+(?=\())++'  # one part for many, since a file may have a million
_PROPERTY = re.compile(r'(?i)(?:<property>|property)\s*"?(\w+)')
_READ = ("position", "sumout_cuts", "function")
_OF_STATES = ("fast", "observed")
"""The properties that name states. pyAgrum takes a variable from `fast`, in preference to its declaration."""
_DSC_HEADER = rf"(?:\w+\s+)?network\b\s*(?:{ESCAPED_STRING})?"
_AMID = "the comments amid the statements of {}"


class Carrying(Patch):
    """Each statement, property and comment that the reader passes over goes to the same block of the plain text."""

    in_place = False
    containers: ClassVar[tuple[str, ...]] = ()
    declaration: ClassVar[str]
    definitions: ClassVar[tuple[str, ...]] = ("probability",)

    @classmethod
    @abstractmethod
    def is_read(cls, part: Part) -> bool:
        """Whether the model holds all that a statement says."""

    @abstractmethod
    def name_of(self, block: Part) -> str:
        """The variable that a block declares or defines."""

    @classmethod
    def is_block(cls, part: Part) -> bool:
        return part.key in (*cls.containers, cls.declaration, *cls.definitions)

    @classmethod
    def has_comments_amid(cls, part: Part) -> bool:
        """Within a statement, or the head of a block, from where they cannot be carried."""
        if cls.syntax:
            return "/" in (text := part.head + part.value) and bool(cls.syntax.comments(text))
        return not cls.is_block(part) and bool(part.all(COMMENT))

    def applied(self) -> Part:
        self._carry(self.tree, self.plain)
        return self.plain

    def _carry(self, old: Part, plain: Part) -> None:
        """What stood between blocks goes before the block that it stood before."""
        blocks = {self._key(part): part for part in plain.children if self.is_block(part)}
        before, pending = dict[Part, list[str]](), list[str]()
        for part in old.children:
            if not self.is_block(part):
                pending += self._loose(part)
                continue
            kind, name = self._key(part)
            if kind in self.containers:
                self._carry(part, block := blocks[kind, name])
            elif change := self.changes.kept.get(name):
                self._within(part, block := blocks[kind, change.name], change)
            else:
                pending = [text for text in pending if not mentions(text, [name])]
                continue
            before[block], pending = pending, []
        for block, texts in before.items():
            if texts:
                block.lead = "\n".join([block.lead.removesuffix("\n"), *texts, ""])
        plain.children += [Part("", "\n", text) for text in pending]
        if plain is self.plain:
            plain.children[0].lead = plain.children[0].lead.lstrip()

    def _key(self, block: Part) -> tuple[str, str]:
        if block.key in self.containers:
            return block.key, ""
        return "declaration" if block.key == self.declaration else "definition", self.name_of(block)

    def _loose(self, part: Part) -> list[str]:
        """The text of a part outside the blocks of variables, if it is an addition. Only a block may list nodes."""
        if part.key == PROLOG or (part.key != COMMENT and self.is_read(part)):
            return []
        if part.key == COMMENT or not part.head.endswith("{"):
            return [_text(part)]
        if mentions(_text(part), list(self.changes.removed)):
            self.lose("the block {}, which names a node that is gone", part.key)
            return []
        return [reworded(_text(part), self.changes.renames)]

    def _within(self, old: Part, plain: Part, change: NodeChange) -> None:
        is_stale = change.reshaped if old.key == self.declaration else change.redefined
        self.lose(_AMID, change.name, when=self.has_comments_amid(old))
        for part in old.children:
            if part.key == COMMENT and is_stale:
                self.lose("the comments on the old states or table of {}", change.name)
            elif part.key != COMMENT and self.is_read(part):
                self.lose(_AMID, change.name, when=self.has_comments_amid(part))
            elif change.restated and _property(part) in _OF_STATES:
                self.lose("a property that names the old states of {}", change.name)
            else:
                renamed = change.renamed and _property(part) == "fast"
                text = reworded(_text(part), {change.old_name: change.name}) if renamed else _text(part)
                plain.add(Part(part.key, "\n  ", text))


def _text(part: Part) -> str:
    """A part as it is carried. In BIF a property may have ended with its line."""
    text = str(part).strip()
    return text + ";" * (part.key == "property" and not text.startswith("<") and not text.endswith(";"))


def _property(part: Part) -> str:
    """The first word of a property."""
    found = _PROPERTY.match(str(part).strip()) if part.key == "property" else None
    return found[1].lower() if found else ""


class BifCarrying(Carrying):
    syntax: ClassVar[BraceSyntax] = BraceSyntax(
        C_COMMENTS, STRING, whole=rf"property\b{PROPERTY.pattern}|type\b(?:{STRING}|[^}}])*+\}}\s*;?|{_ROWS}"
    )
    containers = ("network",)
    declaration = "variable"

    @classmethod
    def is_read(cls, part: Part) -> bool:
        return part.key != "property" or _property(part) in _READ

    def name_of(self, block: Part) -> str:
        """A name may have spaces and no quotes, and in JavaBayes's files the parents follow it with no bar."""
        name = self.syntax.bare(block.head)[len(block.key) : -1].strip()
        if block.key == "probability":
            name = name[1:-1].strip()
        if name.startswith('"'):
            return name.split('"')[1]
        if block.key == "variable" or name in self.changes.kept or name in self.changes.removed:
            return name
        return name.partition("|")[0].strip() if "|" in name else re.split(r"[\s,]", name)[0]


class DscCarrying(Carrying):
    syntax: ClassVar[BraceSyntax] = BraceSyntax(C_COMMENTS, ESCAPED_STRING, whole=f"{_DSC_HEADER}|{_ROWS}")
    declaration = "node"

    @classmethod
    def is_read(cls, part: Part) -> bool:
        is_numbers = not part.head.endswith("{") and not part.key[:1].isalpha()
        is_header = re.match(_DSC_HEADER, part.head, re.IGNORECASE) is not None
        return is_numbers or is_header or part.key in ("name", "type", "position", "function", "default")

    def name_of(self, block: Part) -> str:
        return self.syntax.words(block.head)[1]


class XmlbifCarrying(Carrying):
    containers = ("bif", "network")
    declaration = "variable"
    definitions = ("definition", "probability")

    @classmethod
    def is_read(cls, part: Part) -> bool:
        if part.key == "property":
            return _property(part) in _READ or bool(re.match(r"(?i)\s*(?:title|description|detailed) ?=", part.text))
        return part.key in ("name", "type", "outcome", "value", "for", "given", "table")

    def name_of(self, block: Part) -> str:
        return block.all("name" if block.key == "variable" else "for")[0].text.strip()
