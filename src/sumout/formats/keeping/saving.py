"""Saving a model whose nodes came from a file.

The plain writer says how the format spells the model, and its text is read back to see what the format makes of it.
Where that differs from the original's model, a `Patch` takes the plain text's fields into the original. The result is
read once more, and stands only if it gives the model.
"""

import codecs
import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from sumout.distributions.categorical import excusing_rows
from sumout.errors import FormatError, Message, SumoutError, collect_notices, listing, notice
from sumout.formats.identifiers import identifiers
from sumout.formats.keeping.carrying import BifCarrying, DscCarrying, XmlbifCarrying
from sumout.formats.keeping.changes import NOTES, Changes, Model, claimed_names, definition_of, states_of
from sumout.formats.keeping.extras import extras_of
from sumout.formats.keeping.genie.patch import GeniePatch
from sumout.formats.keeping.hugin import HuginPatch
from sumout.formats.keeping.netica import NeticaPatch
from sumout.formats.keeping.patch import Patch
from sumout.formats.rebuilding import courses_of, groups_of, rebuilt
from sumout.formats.source import FormatModule, ModelFile, shortened, text_of
from sumout.formats.writing import is_dynamic
from sumout.network.nodes.node import Node
from sumout.network.nodes.origin import OriginalFile

_PATCHES: dict[str, type[Patch]] = {
    "xdsl": GeniePatch,
    "net": HuginPatch,
    "dne": NeticaPatch,
    "bif": BifCarrying,
    "xmlbif": XmlbifCarrying,
    "dsc": DscCarrying,
}
_BESIDE, _BELOW = 160, 80  # the room between the drawing and a node that has no position, and between two such


def saved(model: Model, files: Sequence[OriginalFile], format: str, module: FormatModule, afresh: bool) -> bytes:
    """The content for a model with nodes from these files. Whatever of theirs it does not keep is named."""
    own, why = [file for file in files if file.format == format and not afresh], ""
    data = None
    if len(own) == 1:
        try:
            data = _Original(own[0], module).holding(model)
            files = [file for file in files if file != own[0]]
        except _Unfit as error:
            why = f", since it cannot be changed in place: {error}"
    elif own:
        why = ", since the nodes come from several"
    if data is None:
        data = text_of(module, model).encode()
    with collect_notices():
        kinds = [extras_of(file.format, ModelFile("", file.data).text) for file in files]
    if lost := list(dict.fromkeys(itertools.chain(*kinds))):
        advice = f". Save as .{files[0].format} to keep them" * (len(files) == 1 and files[0].format != format)
        notice(
            shortened(f"The {_in_words(lost)} of the original file{'s' * (len(files) > 1)} are not kept{why}{advice}")
        )
    return data


def _in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class _Unfit(Exception):
    """The original cannot be made to hold the model."""


class _Original:
    def __init__(self, file: OriginalFile, module: FormatModule) -> None:
        self._file, self._module, self._patch = file, module, _PATCHES[file.format]
        self._source = ModelFile("", file.data, file.writer)
        self._model = self._read(self._source)

    def holding(self, model: Model) -> bytes:
        """The file's content with the model in it. Notices are given only once that is sure."""
        if is_dynamic(model) != is_dynamic(self._model):
            raise _Unfit("only one of the two is a dynamic network")
        model = self._placed(model)
        with collect_notices() as notices:
            plain = text_of(self._module, self._without_unchanged_notes(model))
        if notices and self._patch.in_place:
            notices = [each for each in notices if each not in self._standing_notices]
        try:
            written = self._read(ModelFile("", plain.encode()))
            patch = self._patch(self._text, plain, Changes(self._model, model, written, self._file), self._file.writer)
            data = self._encoded(str(patch.applied()), notices)
            _require_same(self._read(ModelFile("", data)), model, written)
        except SumoutError as error:
            raise _Unfit(Message(getattr(error, "message", error.problem)).problem) from None
        if losses := [*_forgotten(patch.changes), *patch.losses]:
            notices.append(f"The file no longer has {'; '.join(losses)}")
        for each in (*notices, *patch.remarks):
            notice(shortened(each))
        return data

    def _read(self, source: ModelFile) -> Model:
        with collect_notices(), excusing_rows():
            return self._module.read(source)

    def _old_nodes(self, model: Model) -> dict[str, Node]:
        """By its name now, the file's node for each of the model's that has one."""
        old = courses_of(self._model)
        return {now: old[then][-1] for then, now in claimed_names(old, courses_of(model), self._file).items()}

    def _placed(self, model: Model) -> Model:
        """The model with a position for each node that was made without one: its forerunner's, or beside the rest."""
        nodes, old = [node for group in groups_of(model) for node in group], self._old_nodes(model)
        made = [node for node in nodes if not node.position and not self._is_from_here(node, old)]
        taken = [node.position for node in (*nodes, *old.values()) if node.position]
        if not (made and taken):
            return model
        x, top = round(max(x for x, _ in taken)) + _BESIDE, round(min(y for _, y in taken))
        places = {node.name: old[str(node.name)].position for node in made if str(node.name) in old}
        new = (node.name for node in made if node.name not in places)
        places |= {name: (x, top + _BELOW * row) for row, name in enumerate(new)}
        return rebuilt(model, lambda node: node.with_notes(position=places.get(node.name, node.position)))

    def _is_from_here(self, node: Node, old: dict[str, Node]) -> bool:
        origin = node.notes.get("origin")
        return str(node.name) in old and origin is not None and origin.file == self._file

    def _without_unchanged_notes(self, model: Model) -> Model:
        """These stay as the file has them, so the plain writer must not say that it rounds or drops them."""
        old = self._old_nodes(model) if self._patch.in_place else {}

        def changed(node: Node) -> Node:
            before = old.get(str(node.name))
            same: dict[str, Any] = {
                note: None for note in NOTES if before and getattr(before, note) == getattr(node, note)
            }
            if before and before.name != node.name and not before.title:
                same.pop("title", None)
            return node.with_notes(**same)

        return rebuilt(model, changed) if old else model

    @cached_property
    def _standing_notices(self) -> list[str]:
        """What the plain writer has to say of the original's own model, and so not of any change."""
        with collect_notices() as notices, suppress(SumoutError):
            text_of(self._module, self._without_unchanged_notes(self._model))
        return notices

    @cached_property
    def _encoding(self) -> str:
        """One that leaves a byte-order mark in the text, and so writes the same mark again."""
        marks = {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF8: "utf-8"}
        marks |= {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        return next((name for mark, name in marks.items() if self._file.data.startswith(mark)), self._source.encoding)

    @cached_property
    def _raw(self) -> str:
        return self._file.data.decode(self._encoding)

    @cached_property
    def _newline(self) -> str:
        """The end of every line. Where they differ, they stay as they are and new lines end in a line feed."""
        feeds = self._raw.count("\n")
        return "\r" if not feeds and "\r" in self._raw else "\r\n" if 0 < feeds == self._raw.count("\r\n") else "\n"

    @property
    def _text(self) -> str:
        return (
            self._raw.removeprefix("\ufeff").replace(self._newline, "\n") if self._patch.in_place else self._source.text
        )

    def _encoded(self, text: str, notices: list[str]) -> bytes:
        if not self._patch.in_place:
            return text.encode()
        text = "\ufeff" * self._raw.startswith("\ufeff") + text.replace("\n", self._newline)
        if not self._patch.syntax:
            return text.encode(self._encoding, "xmlcharrefreplace")
        with suppress(UnicodeError):
            return text.encode("utf-8" if self._encoding == "ascii" else self._encoding)
        notices.append("The file is now in UTF-8, since its old encoding lacks some of the new letters")
        return text.encode()


def _forgotten(changes: Changes) -> Iterable[str]:
    """What goes because a model was made anew without it, which is easily overlooked."""
    for note in sorted(changes.notes):
        if getattr(changes.old, note) and not getattr(changes.new, note):
            yield f"the network's {note}, which the model lacks"
    for note in NOTES[:2]:
        bare = (each for each in changes.kept.values() if each.is_made_anew and note in each.notes)
        if names := listing((each.name for each in bare if not getattr(each.new, note)), 5):
            yield f"the {note} of {names}, which the model lacks"
    if names := listing((name for name in changes.added if name in changes.removed), 5):
        yield f"what it held about the earlier {names}"


def _require_same(read: Model, given: Model, written: Model) -> None:
    """Each thing about the model must be as it was given, or as the plain writer's text has it."""
    found, asked, plain = map(courses_of, (read, given, written))
    if list(found) != list(plain):
        raise FormatError("its nodes would be in another order")
    for name, course in found.items():
        node, others = course[-1], [each[name] for each in (asked, plain) if name in each]
        facts = ("role", "cuts", "bounds", *NOTES)
        is_same = all(getattr(node, fact) in [getattr(other[-1], fact) for other in others] for fact in facts)
        states = states_of(plain[name][-1])
        if not (
            is_same
            and states_of(node) in (states, identifiers(states))
            and definition_of(course) in map(definition_of, others)
        ):
            raise FormatError(f"{name!r} would be another node")
    for fact in ("title", "description", "steps", "scenarios"):
        if getattr(read, fact, None) not in (getattr(given, fact, None), getattr(written, fact, None)) and (
            fact != "title" or given.title
        ):
            raise FormatError(f"its {fact} would differ")
