"""Codecs, and the tables that find them. A file can only name a row of a table, never a module or a class."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sumout.errors import FormatError, Message, ModelError, Remedy, listing
from sumout.formats.fields import TEXT, Field, FieldTypes

_KIND = FieldTypes(kind=TEXT)


class Codec(NamedTuple):
    """How the instances of one class are written and read."""

    cls: type
    types: FieldTypes
    encode: Callable[[Any], Mapping[str, object]]
    """Gives the fields, as plain values and NumPy arrays. Those that are None are left out."""
    decode: Callable[..., Any]
    """Takes a `Field` that is checked by `types`. A node's also takes the `Declared` states and its notes."""


class CodecTable:
    """The codec of each kind. Each is fetched by a function, so that using one kind imports no other family."""

    def __init__(self, noun: str, **codecs: Callable[[], Codec]) -> None:
        self.noun = noun
        self.codecs = codecs
        self._added: dict[type, str] = {}

    def add(self, kind: str, codec: Codec) -> None:
        if kind in self.codecs and kind not in self._added.values():
            raise ModelError(f"{kind!r} is one of sumout's own kinds of {self.noun}; give the class a kind of its own")
        # A class that is defined again, as in a notebook, takes the place of the old one.
        self.codecs[kind] = lambda: codec
        self._added[codec.cls] = kind

    def encode(self, value: object, **common: object) -> dict[str, object]:
        """The kind of a value, then the `common` fields, then those of its codec."""
        cls = type(value)
        kind = self._added.get(cls) or kind_of(cls)
        # A subclass is refused, since its parent's codec would drop what it adds.
        if kind not in self.codecs or (codec := self.codecs[kind]()).cls is not cls:
            advice = "A class of your own needs sumout.register_codec"
            raise FormatError(f"A {cls.__name__} is not a kind of {self.noun} that can be saved. {advice}")
        return {key: item for key, item in {"kind": kind, **common, **codec.encode(value)}.items() if item is not None}

    def checked(self, field: Field) -> tuple[Codec, Field]:
        """The codec that an object's `kind` names, and its other fields, checked."""
        head, rest = field.split(_KIND)
        if (kind := head["kind"]) not in self.codecs:
            problem = (
                f"The kind of {self.noun} {kind[:40]!r} is unknown: it is misspelt, or needs a newer sumout. "
                f"The kinds are {listing(self.codecs, 24)}"
            )
            own = Remedy("read a class of your own", "register_codec", python="call sumout.register_codec")
            raise head.at("kind").error(Message(problem, own))
        codec = self.codecs[kind]()
        return codec, rest.checked(codec.types)


def kind_of(cls: type) -> str:
    """A class's name as files spell it: `MarkovChain` is "markov_chain"."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
