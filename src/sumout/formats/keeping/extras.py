"""The kinds of thing that a file holds beyond its model, in the user's words."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from sumout.formats.genie.states import is_own_label
from sumout.formats.hugin import Y_IS_UP
from sumout.formats.keeping import hugin, netica
from sumout.formats.keeping.carrying import BifCarrying, Carrying, DscCarrying, XmlbifCarrying
from sumout.formats.keeping.genie.definitions import settings_of
from sumout.formats.keeping.genie.references import holds_more
from sumout.formats.keeping.parts import COMMENT, PROLOG, BraceSyntax, Part, parse_markup
from sumout.formats.keeping.patch import has_remarks, vocabulary
from sumout.formats.scanner import floats

Keys: TypeAlias = Iterator[str]
"""Tags, attributes and fields, as `_KINDS` lists them. Any other is one of the other settings."""

_OTHER = "other settings"
_KINDS = {
    "text boxes": "textbox",
    "submodels": "submodel",
    "constant nodes": "constant",
    "colours": "interior outline color",
    "state labels": "label statetitles",
    "diagnosis settings": "diagtype ranked mandatory fault faultname default globalid question fix "
    "diagnosistype category",
    "costs": "observationcost cost",
    "saved cases": "case",
    "stored findings": "evidence value likelihood",
    "stored policies": "policy",
    "equations": "equation model_data",
    "experience counts": "experience fading numcases experbase",
    "state values": "pointvalues intervals state_values levels",
    "node sets": "nodes tree",
    "comments": f"{COMMENT} arccomment defcomment valcomment costcomment statecomments comment",
    "links to documents": "link",
    "properties": "property user",
    "display settings": "font barchart window position node_size faultnameformat visual",
    _OTHER: "",
}
"""In the order in which they are named."""
_KIND_OF = {key: kind for kind, keys in _KINDS.items() for key in keys.split()}

_XDSL_READ = {
    "smile": "version rejectoutliers",
    "cpt deterministic noisymax equation decision utility mau maux": "id dynamic order",
    "parents probabilities resultingstates strengths parameters utilities weights expression": "",
    "nodes discretization cases properties extensions name comment": "",
    "definition interval": "lower upper",
    "dynamic plate": "numslices leftwidth rightwidth",
    "genie": "version app name",
    "node state": "id",
}
"""The elements that the model holds, with those of their attributes."""
_ATTRIBUTES_READ = {tag: set(attributes.split()) for tags, attributes in _XDSL_READ.items() for tag in tags.split()}
_XDSL_DEFAULTS = {
    "smile": {"id": "Unnamed", "numsamples": "10000", "discsamples": "10000"},
    "interior": {"color": "e5f6f7"},
    "outline": {"color": "000080"},
    "font": {"color": "000000", "name": "Arial", "size": "8"},
}
"""What sumout itself writes."""
_HUGIN_READ = {Y_IS_UP, *"label name id software hr_desc position states subtype data model_nodes".split()}  # noqa: SIM905
_NETICA_READ = {"kind", "discrete", "chance", "states", "numstates", "parents", "title", "comment", "center"}


def extras_of(format: str, text: str) -> list[str]:
    found = {_KIND_OF.get(key, _OTHER) for key in _KEYS[format](text)}
    return [kind for kind in _KINDS if kind in found]


def _of_xdsl(text: str) -> Keys:
    has_plate = "<dynamic" in text
    for parent in (pending := [parse_markup(text)]):
        for part in parent.children:
            if part.key == "cases":
                yield from _of_cases(part, has_plate)
            elif part.key in _ATTRIBUTES_READ and (parent.key, part.key) != ("state", "comment"):
                yield from _attributes_unread(parent, part)
                pending.append(part)
            elif not _is_as_written(part):
                yield part.key
                pending += [part] * (part.key == "submodel")


def _attributes_unread(parent: Part, part: Part) -> set[str]:
    given, defaults = part.attributes, _XDSL_DEFAULTS.get(part.key, {})
    if part.key == "state":
        return settings_of(parent, part)
    if part.key == "interval":
        return {"label"} if is_own_label(given.get("label", "")) else set()
    unread = {name for name in given.keys() - _ATTRIBUTES_READ[part.key] if given[name] != defaults.get(name)}
    return unread | {"terminal"} if given.get("dynamic") == "terminal" else unread


def _is_as_written(part: Part) -> bool:
    """Whether sumout writes the same of its own accord."""
    if part.key == "position":
        box = floats(part.text) or []
        return len(box) != 4 or (box[2] - box[0] in (80, 81) and box[3] - box[1] in (40, 41))
    if part.key == "property":
        return part.id.startswith("sumout_")
    return part.key == PROLOG or part.attributes == _XDSL_DEFAULTS.get(part.key)


def _of_cases(cases: Part, has_plate: bool) -> Keys:
    names: set[str | None] = {None, ""}
    for case in cases.children:
        are_states = all(each.attributes.keys() == {"node", "state"} for each in case.all("evidence"))
        if has_plate or holds_more(case) or not are_states or case.attributes.get("name") in names:
            yield "case"
        names.add(case.attributes.get("name"))


def _fields(syntax: BraceSyntax, text: str, tree: Part) -> Iterator[tuple[Part, Part]]:
    """Each comment, and each field that is not empty, after its block. The captions of rows count for nothing."""
    known = None
    for block, part in tree.walk():
        if part.key == COMMENT or (not part.head.endswith("{") and part.value.strip('()" \t\n')):
            yield block, part
        if syntax.comments(part.value + part.tail) and has_remarks(
            syntax, part, known := known or vocabulary(syntax, text)
        ):
            yield block, Part(COMMENT)


def _says(block: Part, key: str, word: str) -> bool:
    return any(word in part.value.lower() for part in block.all(key))


def _of_hugin(text: str) -> Keys:
    tree = hugin.SYNTAX.parse(text)
    decisions = {hugin.SYNTAX.words(part.head)[-1] for _, part in tree.walk() if part.key == "decision"}
    for block, part in _fields(hugin.SYNTAX, text, tree):
        are_bins = part.key == "state_values" and _says(block, "subtype", "interval")
        if part.key == "data" and decisions and hugin.SYNTAX.words(block.head)[1] in decisions:
            yield "policy"
        elif not (part.key in _HUGIN_READ or are_bins or (part.key, part.value) == ("node_size", "(80 40)")):
            yield "color" if "color" in part.key else "comment" if part.key.startswith("hr_state_") else part.key


def _of_netica(text: str) -> Keys:
    for block, part in _fields(netica.SYNTAX, text, netica.SYNTAX.parse(text)):
        is_node = block.key in ("node", "param")
        are_bins = part.key == "levels" and _says(block, "discrete", "false")
        are_states = part.key == "statetitles" and not block.find("states")
        if is_node and _says(block, "kind", "constant"):
            yield "constant" if block.find("value") else "textbox"
        elif part.key in netica.SYNTAX.tables:
            yield from ["policy"] * _says(block, "kind", "decision")
        elif not (part.key in _NETICA_READ or are_bins or are_states or "[DNET-1]" in part.head):
            yield {"visual": "visual", "link": "visual", "user": "user"}.get(block.key, part.key)


def _of_carried(format: type[Carrying], text: str) -> Keys:
    for block in (blocks := [format.parse(text)]):
        for part in (part for part in block.children if part.key != PROLOG):
            if part.key == COMMENT or format.has_comments_amid(part):
                yield COMMENT
            if format.is_block(part):
                blocks.append(part)
            elif part.key != COMMENT and not format.is_read(part):
                yield "category" if part.key == "label" else part.key  # a label of MSBN's is a role in diagnosis


_KEYS: dict[str, Callable[[str], Keys]] = {
    "xdsl": _of_xdsl,
    "net": _of_hugin,
    "dne": _of_netica,
    "bif": partial(_of_carried, BifCarrying),
    "xmlbif": partial(_of_carried, XmlbifCarrying),
    "dsc": partial(_of_carried, DscCarrying),
}
