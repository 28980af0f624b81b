"""The expression tree of a formula: a small immutable value, which `str` writes in the language again."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sumout.formula.families import FAMILIES
from sumout.labels import Label

_LEVELS = ["if", "or", "and", "not", "< <= > >= == !=", "+ -", "* / // %", "negative", "**"]
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names.split()}


@dataclass(frozen=True)
class Constant:
    """A number, a truth value or a text. A tuple is a table, which only `lowering` makes."""

    value: float | bool | str | tuple[float, ...]

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0")


@dataclass(frozen=True)
class Reference:
    """The value of a variable."""

    name: Label

    def __str__(self) -> str:
        text = str(self.name)
        return text if text.isidentifier() and not keyword.iskeyword(text) else f"`{text.replace('`', '``')}`"


@dataclass(frozen=True)
class Call:
    """One of `OPERATIONS`, or a draw from one of `FAMILIES`, which is independent of every other.

    An operator is named by its symbol, and the unary minus "negative". "if" takes the condition first.
    """

    function: str
    arguments: tuple["Expression", ...]

    def __str__(self) -> str:
        name, arguments = self.function, self.arguments
        if (level := _PRECEDENCE.get(name)) is None:
            family = FAMILIES.get(name)
            keys = [f"{key}=" for key in family.parameters] if family and family.by_keyword else [""] * len(arguments)
            return f"{name}({', '.join(f'{key}{each}' for key, each in zip(keys, arguments, strict=True))})"
        if name == "if":
            return f"{_bracketed(arguments[1], 1)} if {_bracketed(arguments[0], 1)} else {arguments[2]}"
        if name in ("not", "negative"):
            return ("not " if name == "not" else "-") + _bracketed(arguments[0], level)
        first = _bracketed(arguments[0], level + (level in (_PRECEDENCE["<"], _PRECEDENCE["**"])))
        return f" {name} ".join([first, *(_bracketed(each, level + 1) for each in arguments[1:])])


Expression: TypeAlias = Constant | Reference | Call


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def walk(expression: Expression) -> Iterator[Expression]:
    """Every part of an expression, each call after its arguments."""
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)
    yield expression


def references(expression: Expression) -> tuple[Label, ...]:
    """The variables that an expression names, each once."""
    return tuple(dict.fromkeys(part.name for part in walk(expression) if isinstance(part, Reference)))


def draws(expression: Expression) -> list[Call]:
    """The noise terms, in the order in which `evaluate` takes their noise."""
    return [part for part in walk(expression) if isinstance(part, Call) and part.function in FAMILIES]


def substituted(expression: Expression, replacements: Mapping[Label, Expression]) -> Expression:
    """The expression with others in place of some variables."""
    if isinstance(expression, Call):
        return call(expression.function, *(substituted(each, replacements) for each in expression.arguments))
    return replacements.get(expression.name, expression) if isinstance(expression, Reference) else expression


def with_references(expression: Expression, names: Sequence[Label]) -> Expression:
    """The expression with these names in place of its `references`."""
    return substituted(expression, dict(zip(references(expression), map(Reference, names), strict=True)))


def _bracketed(expression: Expression, least: int) -> str:
    """The text, in brackets if it binds less tightly than the level `least`."""
    text = str(expression)
    name = expression.function if isinstance(expression, Call) else "negative" * text.startswith("-")
    return f"({text})" if _PRECEDENCE.get(name, least) < least else text
