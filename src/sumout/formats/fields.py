"""Reading a JSON document: pydantic checks its types, and errors give the field and its line.

The types are written for `pydantic_core`, pydantic's validator. Importing `pydantic` itself and building one model
takes about eight times as long as importing that, and would add a half to a program that only loads a small file.
"""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic_core import CoreSchema, SchemaValidator, ValidationError, core_schema

from sumout.errors import FormatError, listing, prefixed
from sumout.formats.source import ModelFile

MAX_DEPTH = 64


def number(**bounds: Any) -> CoreSchema:
    """A finite number within `ge`, `gt`, `le` or `lt`."""
    return core_schema.float_schema(allow_inf_nan=False, **bounds)


def integer(least: int = -(1 << 63), most: int = (1 << 63) - 1) -> CoreSchema:
    return core_schema.int_schema(ge=least, le=most)


def list_of(item: CoreSchema, least: int | None = None, most: int | None = None) -> CoreSchema:
    return core_schema.list_schema(item, min_length=least, max_length=most, fail_fast=True)


def object_of(value: CoreSchema) -> CoreSchema:
    """An object with any keys."""
    return core_schema.dict_schema(values_schema=value)


def one_of(*options: str) -> CoreSchema:
    return core_schema.literal_schema(list(options))


def optional(schema: CoreSchema) -> CoreSchema:
    """A field that may be left out or be null. Either way its value is None."""
    return core_schema.with_default_schema(core_schema.nullable_schema(schema), default=None)


ANY, TEXT, FLAG = core_schema.any_schema(), core_schema.str_schema(), core_schema.bool_schema()
NUMBER, INTEGER = number(), integer()
LABEL = core_schema.union_schema([TEXT, FLAG, core_schema.int_schema()], custom_error_type="string_type")
LABELS, NUMBERS = list_of(LABEL), list_of(NUMBER)
MATRIX = list_of(NUMBERS)
OBJECT = core_schema.dict_schema()
"""An object whose own fields are checked when it is read, by `Field.get`, `Field.checked` or `Field.items`."""
OBJECTS = list_of(OBJECT)

_STRING = r'"(?:[^"\\]++|\\.)*+"?+'
_FILLER = rf'(?:[^"\[\]{{}}]++|{_STRING}(?!\s*+:))*+'  # all but keys and brackets
_STRUCTURE = re.compile(rf"{_FILLER}(?:({_STRING})|(\[{_FILLER}\]|[\[{{])|([\]}}])|\Z)", re.DOTALL)
"""The next key, opening bracket or whole list of plain values, or closing bracket."""
_GAP = re.compile(r"[\s,:]*")
_WORDS = {"dict": "an object", "list": "a list", "str": "text", "string": "text", "int": "a whole number"}
_WORDS |= {"float": "a number", "bool": "true or false", "NoneType": "null"}


class FieldTypes:
    """The fields of one kind of object. No value is converted to another type, and any other field is refused."""

    def __init__(self, **fields: CoreSchema) -> None:
        self.fields = fields

    @cached_property
    def validator(self) -> SchemaValidator:
        fields = {key: core_schema.typed_dict_field(schema) for key, schema in self.fields.items()}
        strict = core_schema.CoreConfig(strict=True)
        return SchemaValidator(core_schema.typed_dict_schema(fields, extra_behavior="forbid", config=strict))


@dataclass(slots=True, eq=False)
class Field:
    """A value of a document, and the keys and positions that lead to it."""

    source: ModelFile
    value: Any
    route: tuple[str | int, ...] = ()

    def __getitem__(self, key: str) -> Any:
        """The plain value of one of this object's fields."""
        return self.value[key]

    def at(self, key: str | int) -> "Field":
        """A field that this object must have, or an item of this list."""
        if isinstance(key, str) and self.value.get(key) is None:
            raise self.error(f"The field {key!r} is missing")
        return Field(self.source, self.value[key], (*self.route, key))

    def get(self, key: str, types: FieldTypes) -> "Field | None":
        """The checked object in an optional field."""
        return None if self.value[key] is None else self.at(key).checked(types)

    def items(self, types: FieldTypes | None = None) -> list["Field"]:
        """The items of this list, checked if they are objects of these `types`."""
        items = map(self.at, range(len(self.value)))
        return [item.checked(types) if types else item for item in items]

    def given(self, types: FieldTypes) -> dict[str, Any]:
        """Those of these fields that are not None, with tuples for lists, as keyword arguments of a frozen class."""
        return {key: _tuples(self.value[key]) for key in types.fields if self.value[key] is not None}

    def split(self, types: FieldTypes) -> tuple["Field", "Field"]:
        """The checked fields of this object that say how to read the others, and those others."""
        head = {key: self.value[key] for key in types.fields if key in self.value}
        rest = {key: item for key, item in self.value.items() if key not in head}
        return Field(self.source, head, self.route).checked(types), Field(self.source, rest, self.route)

    def checked(self, types: FieldTypes) -> "Field":
        """This object, once it is known to have these fields and no others."""
        try:
            return Field(self.source, types.validator.validate_python(self.value), self.route)
        except ValidationError as error:
            raise self._refusal(error, types) from None

    def array(self, *shape: int | None, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Checked lists of numbers as an array. `shape` has the length of each axis; the first may be None, for any."""
        self._check_shape(shape)
        return np.array(self.value, dtype).reshape(len(self.value), *(length or 0 for length in shape[1:]))

    @property
    def sourceline(self) -> int:
        """The line on which the value starts. This parses the text again, so it is for errors only."""
        text = self.source.text
        at = _skip_gap(text, 0)
        for step in self.route:  # pydantic's routes also name a union's branch, which is no step
            at = next((start for key, start in _members(text, at) if key == step), at)
        return self.source.line(at)

    def error(self, message: str) -> FormatError:
        """The error for a value of the wrong form. It starts with the field's route."""
        route = "".join(f"[{step}]" if isinstance(step, int) else f".{repr(step)[1:-1][:40]}" for step in self.route)
        return self.source.error(prefixed(f"{route.removeprefix('.')}: ", message) if route else message, self)

    def invalid(self, message: str, *, routed: bool = False) -> FormatError:
        """The error for a value that makes the model invalid."""
        return self.source.invalid(self.error(message).parts if routed else message, self)

    def blamed(self) -> AbstractContextManager[None]:
        """Place at this value a `ModelError` that a constructor raises."""
        return self.source.blamed(self)

    def _check_shape(self, shape: tuple[int | None, ...]) -> None:
        if shape[0] not in (None, len(self.value)):
            raise self.invalid(f"Expected {shape[0]:,} items, not {len(self.value):,}", routed=True)
        for position, item in enumerate(self.value if len(shape) > 1 else ()):
            if len(shape) > 2 or len(item) != shape[1]:
                self.at(position)._check_shape(shape[1:])

    def _refusal(self, error: ValidationError, types: FieldTypes) -> FormatError:
        """One of pydantic's faults in the words of JSON. A misspelt field is also missing, so it is named first."""
        if unknown := [key for key in self.value if key not in types.fields]:
            advice = f"it is misspelt, or needs a newer sumout. Here there are {listing(types.fields, 24)}"
            return Field(self.source, None, (*self.route, unknown[0])).error(f"This field is unknown: {advice}")
        fault = error.errors()[0]
        kind, found, route = fault["type"], type(fault["input"]).__name__, (*self.route, *fault["loc"])
        if kind == "missing":
            return Field(self.source, None, route[:-1]).error(f"The field {route[-1]!r} is missing")
        field = Field(self.source, None, route)
        if kind == "finite_number" or (kind, found) == ("float_type", "int"):
            return field.error("Expected a finite number")
        if expected := _WORDS.get(kind.removesuffix("_type")):
            return field.error(f"Expected {expected}, but found {_WORDS.get(found, found)}")
        return field.invalid(fault["msg"].replace("Input", "This", 1).replace(" after validation", ""), routed=True)


def parse(source: ModelFile) -> Field:
    """The document in a file. Pydantic's own parser refuses a lone surrogate, which a label may hold."""
    _check_structure(source)
    try:
        return Field(source, json.loads(source.text))
    except json.JSONDecodeError as error:
        cut = "; the file may have been cut short" if not source.text.rstrip().endswith("}") else ""
        raise source.error(f"This is not valid JSON: {error.msg.removesuffix(' at')}{cut}", error.pos) from None
    except ValueError:  # Python's own limit on the digits of a whole number
        at = max(re.finditer(r"[0-9]+", source.text), key=lambda digits: len(digits[0])).start()
        raise source.error("This number has too many digits", at) from None


def _members(text: str, at: int) -> Iterator[tuple[str | int, int]]:
    """The key or position of each member of the valid JSON that starts at `at`, and where that member starts."""
    decode, opening = json.JSONDecoder().raw_decode, text[at]
    at, position = _skip_gap(text, at + 1), 0
    while opening in "[{" and text[at] not in "]}":
        key, end = decode(text, at) if opening == "{" else (position, at)
        at = _skip_gap(text, end)
        yield key, at
        at, position = _skip_gap(text, decode(text, at)[1]), position + 1


def _skip_gap(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _check_structure(source: ModelFile) -> None:
    """Refuse a repeated key and deep nesting at their lines, as the manual promises. JSON parsers pass or crash."""
    keys: list[set[str]] = []
    for token in _STRUCTURE.finditer(source.text):
        name, opening, closing = token.groups()
        if opening:
            if len(keys) == MAX_DEPTH:
                raise source.error(f"Lists and objects may be nested at most {MAX_DEPTH} deep", token.start(2))
            if len(opening) == 1:
                keys.append(set())
        elif keys and closing:
            keys.pop()
        elif keys and name:
            try:
                key = json.loads(name) if "\\" in name else name[1:-1]
            except json.JSONDecodeError:
                return  # the parser stops here too, and says why
            if key in keys[-1]:
                raise source.error(f"The field {key[:40]!r} is given twice", token.start(1))
            keys[-1].add(key)
