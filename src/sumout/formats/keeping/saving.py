"""Saving a model whose nodes came from a file.

The plain writer says how the format spells the model, and its text is read back to see what the format makes of it.
Where that differs from the original's model, a `Patch` takes the plain text's fields into the original. The result is
read once more, and stands only if it gives the model.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sumout.distributions.categorical import excusing_rows
from sumout.errors import SumoutError, collect_notices, listing, notice
from sumout.formats.keeping.carrying import BifCarrying, DscCarrying, XmlbifCarrying
from sumout.formats.keeping.changes import NOTES, Changes, Model, claimed_names
from sumout.formats.keeping.encoding import EncodedText
from sumout.formats.keeping.extras import extras_of
from sumout.formats.keeping.genie.patch import GeniePatch
from sumout.formats.keeping.hugin import HuginPatch
from sumout.formats.keeping.netica import NeticaPatch
from sumout.formats.keeping.patch import Patch
from sumout.formats.keeping.sums import UntouchedSums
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
    own = [file for file in files if file.format == format and not afresh]
    ending = ", since the nodes come from several" if own else ""
    if len(own) == 1:
        try:
            data = _Original(own[0], module).holding(model)
        except _Unfit as unfit:
            ending = f", since it cannot be changed in place: {unfit}"
        else:
            _name_extras([file for file in files if file not in own], "")
            return data
    elif len(files) == 1 and not afresh:
        ending = f". Save as .{files[0].format} to keep them"
    data = text_of(module, model).encode()
    _name_extras(files, ending)
    return data


def _name_extras(files: Sequence[OriginalFile], ending: str) -> None:
    with collect_notices():  # of the encoding, which loading gave
        kinds = dict.fromkeys(kind for file in files for kind in extras_of(file.format, ModelFile("", file.data).text))
    if kinds:
        *others, last = kinds
        listed = f"{', '.join(others)} and {last}" if others else last
        notice(shortened(f"The {listed} of the original file{'s' * (len(files) > 1)} are not kept{ending}"))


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
        sums = UntouchedSums(self._model, model, self._file)
        with collect_notices() as of_plain:
            plain = text_of(self._module, self._without_unchanged_notes(sums.left_out(model)))
        try:
            changes = Changes(self._model, model, sums.put_back(self._read(ModelFile("", plain.encode()))), self._file)
            with collect_notices() as of_patch:
                data = self._patched(plain, changes)
            changes.require_in(self._read(ModelFile("", data)))
        except SumoutError as error:
            raise _Unfit(error.parts.problem) from None  # a line would be that of a text which nobody sees
        standing = self._standing_notices() if of_plain and self._patch.in_place and not changes.tabulated else []
        for each in (*(each for each in of_plain if each not in standing), *of_patch):
            notice(shortened(each))
        return data

    def _patched(self, plain: str, changes: Changes) -> bytes:
        original = EncodedText(self._source) if self._patch.in_place else None
        patch = self._patch((original or self._source).text, plain, changes, self._file.writer)
        text = str(patch.applied())
        if losses := [*_forgotten(changes), *patch.losses]:
            notice(f"The saved file no longer has {'; '.join(losses)}")
        return original.encoded(text, is_xml=patch.syntax is None) if original else text.encode()

    def _read(self, source: ModelFile) -> Model:
        with collect_notices(), excusing_rows():
            return self._module.read(source)

    def _old_nodes(self, model: Model) -> dict[str, Node]:
        """By its name now, the file's node for each of the model's that has one."""
        old = courses_of(self._model)
        return {now: old[then][-1] for then, now in claimed_names(old, courses_of(model), self._file).items()}

    def _placed(self, model: Model) -> Model:
        """The model with a position for each node that was made without one: its namesake's, or beside the rest."""
        nodes, old = [node for group in groups_of(model) for node in group], self._old_nodes(model)
        unplaced = [str(node.name) for node in nodes if not node.position]
        loaded = {str(node.name) for node in nodes if node.notes.get("origin")}
        places = {name: old[name].position for name in unplaced if name in old and name not in loaded}
        if taken := [node.position for node in (*nodes, *old.values()) if node.position]:
            left, top = round(max(x for x, _ in taken)) + _BESIDE, round(min(y for _, y in taken))
            new = (name for name in unplaced if name not in old)
            places |= {name: (left, top + _BELOW * row) for row, name in enumerate(new)}
        if not places:
            return model
        return rebuilt(model, lambda node: node.with_notes(position=places.get(str(node.name), node.position)))

    def _without_unchanged_notes(self, model: Model) -> Model:
        """These stay as the file has them, so the plain writer must not say that it rounds or drops them."""
        old = self._old_nodes(model) if self._patch.in_place else {}

        def stripped(node: Node) -> Node:
            before = old.get(str(node.name))
            same = (note for note in NOTES if before and getattr(before, note) == getattr(node, note))
            return node.with_notes(**dict[str, Any].fromkeys(same))

        return rebuilt(model, stripped) if old else model

    def _standing_notices(self) -> list[str]:
        """What the plain writer has to say of the original's own model, and so not of any change."""
        with collect_notices() as notices, suppress(SumoutError):
            text_of(self._module, self._without_unchanged_notes(self._model))
        return notices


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
