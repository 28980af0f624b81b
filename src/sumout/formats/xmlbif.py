"""XMLBIF: versions 0.2 and 0.3 are read, as JavaBayes, Weka, SamIam, AIspace, aGrUM and pgmpy write them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from sumout.formats.bif import declare, properties
from sumout.formats.draft import DeclaredFamily, NetworkDraft
from sumout.formats.markup import Element, attribute, numbers, only, parse, text, xml_text
from sumout.formats.source import ModelFile
from sumout.formats.writing import TEXT, UNTITLED, Capabilities, cpt_rows, fitted
from sumout.network.network import Network
from sumout.network.nodes.node import Node, Notes

_NOTE = re.compile(r"(?is)\s*(title|description|detailed) ?= ?(.*)")
# pgmpy fails on a second equals sign in a property, so a note has it as a character reference, escaped once more.
_MASKED = re.compile(r"=|&(?=#(?:61|38);)")
_LIMITS = Capabilities(
    "XMLBIF",
    names=rf"(?!\s){TEXT}(?<!\s)",
    states=r"[^\x00-\x1f\ufffe\uffff]+",
    rule="a label there cannot be empty or have a control character, and a name cannot start or end with a space",
    node_notes={"title": TEXT, "description": TEXT},
    network_notes={"title": rf"(?!\s|{UNTITLED}\Z){TEXT}(?<!\s)", "description": TEXT},
    bins=True,
    diagrams=True,
)


def read(source: ModelFile) -> Network:
    root, draft = parse(source, "bif"), NetworkDraft(source, "definition", "xmlbif")
    network = only(source, root, "network", "The file")
    if network.find("variables") is not None:
        raise source.error("This is UnBBayes's own XML, and not XMLBIF; save it from UnBBayes as .net", network)
    for variable in network.iterchildren("variable"):
        _variable(variable, draft)
    for definition in network.iterchildren("definition", "probability"):
        name = text(only(source, definition, "for", "A definition")).strip()
        parents = [text(given).strip() for given in definition.iterchildren("given")]
        # Version 0.2, which calls the element PROBABILITY, has the order of BIF.
        child_first = definition.tag == "probability" and not attribute(root, "version").startswith("0.3")
        draft.define(name, parents, definition, partial(_node, definition, child_first))
    title = text(network, "name").strip()
    return draft.network(None if title == UNTITLED else title, _notes(network).get("description"))


def _variable(variable: Element, draft: NetworkDraft) -> None:
    name = text(only(draft.source, variable, "name", "A variable")).strip()
    kind = (attribute(variable, "type") or text(variable, "type") or "nature").strip().lower()
    if kind not in ("nature", "chance", "discrete", "decision", "utility"):
        return draft.refuse(kind, name, variable)
    notes = _notes(variable)
    if notes.get("description") == name:  # aGrUM's default
        del notes["description"]
    # Spaces around a state are its own, unless they come of laying it out on a line to itself.
    outcomes = map(text, variable.iterchildren("outcome", "value"))
    states = [state.strip() if "\n" in state else state for state in outcomes]
    texts = [text(each).strip() for each in variable.iterchildren("property")]
    declare(
        draft, name, variable, None if kind == "utility" else states, notes, texts
    )  # a utility's outcome is a dummy
    if kind == "decision":
        draft.decision(name)


def _notes(owner: Element) -> Notes:
    notes = Notes()
    for element in owner.iterchildren("property"):
        if found := _NOTE.fullmatch(text(element)):
            key: Literal["title", "description"] = "title" if found[1].lower() == "title" else "description"
            notes[key] = found[2].replace("&#61;", "=").replace("&#38;", "&")
    return notes


def _node(definition: Element, child_first: bool, family: DeclaredFamily) -> Node:
    for keyed in definition.iterchildren("entry", "default"):
        raise family.source.error(f"{family.name!r} has an <{keyed.tag!s}>; write its whole <TABLE>", keyed)
    table = only(family.source, definition, "table", f"The definition of {family.name!r}")
    if not family.states:
        return family.utility(numbers(family.source, table), table)
    return family.flat(numbers(family.source, table), table, child_first=child_first)


def write(model: object) -> Iterator[str]:
    network = fitted(model, _LIMITS)
    yield from ('<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>")
    yield from (f"<NAME>{xml_text(network.title or UNTITLED)}</NAME>", *_properties(description=network.description))
    for node in network.all_nodes:
        kind = "nature" if node.role == "chance" else node.role
        yield from (f'<VARIABLE TYPE="{kind}">', f"  <NAME>{xml_text(node.name)}</NAME>")
        yield from (f"  <OUTCOME>{xml_text(state)}</OUTCOME>" for state in node.states or [0])
        yield from (f"  {each}" for each in _properties(description=node.description, title=node.title))
        yield from (f"  <PROPERTY>{each}</PROPERTY>" for each in properties(node))
        yield "</VARIABLE>"
    for node in network.all_nodes:
        yield from ("<DEFINITION>", f"  <FOR>{xml_text(node.name)}</FOR>")
        yield from (f"  <GIVEN>{xml_text(parent)}</GIVEN>" for parent in node.parents)
        if node.role != "decision":
            yield from ("  <TABLE>", *(f"    {row}" for row in cpt_rows(node, " ")), "  </TABLE>")
        yield "</DEFINITION>"
    yield from ("</NETWORK>", "</BIF>")


def _properties(**notes: str | None) -> list[str]:
    masked = {key: _MASKED.sub(lambda sign: f"&#{ord(sign[0])};", note) for key, note in notes.items() if note}
    return [f"<PROPERTY>{key} = {xml_text(note)}</PROPERTY>" for key, note in masked.items()]
