"""Our own JSON format: an envelope with a version, around the fields of one kind of model."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from sumout import formats
from sumout.errors import ModelError
from sumout.formats import codecs
from sumout.formats.codecs.codec import Codec, CodecTable, kind_of
from sumout.formats.fields import INTEGER, TEXT, FieldTypes, optional, parse
from sumout.formats.source import ModelFile

VERSION = 1
"""Raised only when an existing field changes its meaning. New kinds and optional fields need no new version."""

MODELS = CodecTable(
    "model",
    network=lambda: codecs.networks.NETWORK,
    markov_network=lambda: codecs.factors.MARKOV_NETWORK,
    joint=lambda: codecs.factors.JOINT,
    graph=lambda: codecs.networks.GRAPH,
    gaussian=lambda: codecs.gaussian.GAUSSIAN,
    naive_bayes=lambda: codecs.naive_bayes.NAIVE_BAYES,
    text_classifier=lambda: codecs.text_classifier.TEXT_CLASSIFIER,
    markov_chain=lambda: codecs.chains.MARKOV_CHAIN,
    context_tree=lambda: codecs.chains.CONTEXT_TREE,
    class_chain=lambda: codecs.chains.CLASS_CHAIN,
    chain_classifier=lambda: codecs.chains.CHAIN_CLASSIFIER,
    gaussian_chain=lambda: codecs.gaussian_chain.GAUSSIAN_CHAIN,
    hidden_markov=lambda: codecs.hidden_markov.HIDDEN_MARKOV,
    dynamic_network=lambda: codecs.dynamic.DYNAMIC_NETWORK,
)

_ENVELOPE = FieldTypes(format=TEXT, version=INTEGER)
_RESERVED = {"format", "version", "kind"}


def register_codec(
    cls: type,
    fields: Mapping[str, Any],
    *,
    encode: Callable[[Any], Mapping[str, object]] | None = None,
    decode: Callable[..., Any] | None = None,
) -> None:
    """Let `save` and `load` handle a kind of node or model of your own, in sumout's JSON format.

    Files call it by the `kind` that the class itself defines, or else by its name in snake case. A file that holds one
    opens only in a program that has made this call. A node's name, parents, states and notes are stored unlisted.

    Args:
        cls: The class. A subclass of `Node` is saved as part of a network.
        fields: The name and type of each field, as pydantic reads types: `float`, `list[str]`, `int | None` and so
            on, for the values of JSON. A file is checked strictly against them. One that allows None is optional.
        encode: Gives the fields of an instance, as a mapping of plain values and NumPy arrays. By default they are
            its attributes of those names.
        decode: Makes an instance from the fields, as keyword arguments. For a node it takes the name first, and also
            `parents` and any `title`, `description` or `position`. By default it is the class.

    Raises:
        ModelError: If the kind, or the name of a field, is one of sumout's own.

    Example:
        >>> class Coin:
        ...     def __init__(self, heads):
        ...         self.heads = heads
        >>> sumout.register_codec(Coin, {"heads": float})
        >>> sumout.save(Coin(0.6), "coin.json")
        >>> sumout.load("coin.json").heads
        0.6
    """
    from pydantic import TypeAdapter  # slow to import, and only a user's types need translating

    from sumout.network.nodes.node import Node

    is_node = issubclass(cls, Node)
    reserved = _RESERVED | ({"name", "title", "description", "position", "y_is_up"} if is_node else set())
    if taken := sorted(fields.keys() & reserved):
        raise ModelError(f"sumout itself writes the field {taken[0]!r}; leave it out, or give it another name")
    schemas = {key: TypeAdapter(annotation).core_schema for key, annotation in fields.items()}
    schemas = {key: optional(schema) if schema["type"] == "nullable" else schema for key, schema in schemas.items()}
    kind, make = vars(cls).get("kind") or kind_of(cls), decode or cls
    written = encode or (lambda value: {key: getattr(value, key) for key in schemas})
    if is_node:
        codecs.nodes.add_kind(kind, cls, schemas, written, make)
    else:
        MODELS.add(kind, Codec(cls, FieldTypes(**schemas), written, lambda field: make(**field.value)))


def read(source: ModelFile) -> object:
    document = parse(source)
    if isinstance(document.value, dict) and "cpds" in document.value and "format" not in document.value:
        return formats.pgmpy_json.read(document)
    if not isinstance(document.value, dict) or document.value.get("format") != "sumout":
        raise document.error('This JSON is not a sumout model, which has the field "format": "sumout"')
    envelope, body = document.split(_ENVELOPE)
    if (version := envelope["version"]) > VERSION:
        message = f"This file is of version {version}, and this sumout reads up to version {VERSION}; upgrade sumout"
        raise envelope.at("version").error(message)
    if version < 1:
        raise envelope.at("version").error("Versions start at 1")
    codec, field = MODELS.checked(body)
    with field.blamed():
        return codec.decode(field)


def write(model: object) -> Iterator[str]:
    text = "".join(_laid_out({"format": "sumout", "version": VERSION, **MODELS.encode(model)}, "\n"))
    yield text.encode(errors="backslashreplace").decode()  # a lone surrogate becomes its JSON escape


def _laid_out(value: object, newline: str) -> Iterator[str]:
    """JSON with a line for each field and for each list of plain values, so that a CPT reads as a table."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict) and value:
        marks, entries = "{}", [(f"{_plain(key)}: ", item) for key, item in value.items()]
    elif isinstance(value, list | tuple) and value and isinstance(value[0], dict | list | tuple | np.ndarray):
        marks, entries = "[]", [("", item) for item in value]
    else:
        yield _plain(value)
        return
    for position, (key, item) in enumerate(entries):
        yield f"{',' if position else marks[0]}{newline}  {key}"
        yield from _laid_out(item, newline + "  ")
    yield newline + marks[1]


_plain = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
