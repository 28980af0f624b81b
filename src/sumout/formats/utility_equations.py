"""The table of a utility for which a Netica or Hugin file has only an equation. Nothing is executed."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sumout.arrays import Floats
from sumout.errors import ModelError
from sumout.formats.equations import NUMBER, DescentParser, truth
from sumout.formula.evaluation import evaluate
from sumout.formula.operations import OPERATIONS
from sumout.formula.parser import MOST_CHARACTERS
from sumout.formula.tree import Constant, Expression, Reference, call
from sumout.labels import Label, Labels

_TOKEN = re.compile(rf'"[^"]*"|(?P<number>{NUMBER})|(?P<name>\w+)|[<>=!]=|&&|\|\||\S')
_LEVELS = [["||"], ["&&"], ["==", "!="], ["<", "<=", ">", ">="], ["+", "-"], ["*", "/"]]
_LOGICAL = {"||": "or", "&&": "and"}
_ALIKE = "abs sqrt exp log log2 log10 min max floor ceil sign sin cos tan asin acos atan sinh cosh tanh erf erfc logit"
_FUNCTIONS = {name: name for name in _ALIKE.split()} | {"round": "round_away", "integer": "trunc", "pow": "**"}
_CONDITIONS = {"if": 1, "not": 1, "and": None, "or": None}
"""Hugin's logical functions, with how many of their arguments are truth values: None for all."""
_CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0}
_TRUTHS = {"true": 1.0, "yes": 1.0, "present": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "absent": 0.0, "off": 0.0}


class Input(NamedTuple):
    """A parent as an equation sees it."""

    states: Labels
    levels: Sequence[float] | None
    """The value of each state, if the file gives any. None if the states are bins, which have no one value."""


def equation_table(
    name: Label, text: str, inputs: Mapping[str, Input], constants: Mapping[str, float], by: Sequence[str] = ()
) -> Floats:
    """The value for each combination of the states of the inputs, the last changing fastest.

    `text` has an expression for each combination of the states of the inputs `by`, with commas between them.
    """
    shape = [len(each.states) for each in inputs.values()]
    try:
        if len(text) > MOST_CHARACTERS:
            raise ModelError(f"it is longer than {MOST_CHARACTERS:,} characters")
        expression = _UtilityEquation(text, inputs, _CONSTANTS | dict(constants)).cases(by)
        table = evaluate(expression, dict(zip(inputs, np.indices(shape, sparse=True), strict=True)))
    except (ModelError, RecursionError) as error:
        fault = error.problem if isinstance(error, ModelError) else "it is nested too deeply"
        raise ModelError(f"In the equation of {name!r}, {fault}. Generate its table, and save again") from None
    return np.broadcast_to(table, shape).ravel()


class _UtilityEquation(DescentParser):
    """The grammar is C's, with `^` for a power. In the tree, an input stands for the position of its state."""

    def __init__(self, text: str, inputs: Mapping[str, Input], constants: Mapping[str, float]) -> None:
        super().__init__(text, _TOKEN)
        self._inputs, self._constants = inputs, constants

    def cases(self, by: Sequence[str]) -> Expression:
        cases = self._list("")
        if not set(by) <= set(self._inputs) or len(cases) != math.prod(len(self._inputs[name].states) for name in by):
            raise ModelError(f"{len(cases):,} expression(s) do not match the states of the parents that choose them")
        for name in reversed(by):
            size = len(self._inputs[name].states)
            cases = [call("choose", Reference(name), *cases[at : at + size]) for at in range(0, len(cases), size)]
        return cases[0]

    def _choice(self, condition: Expression, first: Expression, second: Expression) -> Expression:
        return call("if", truth(condition), first, second)

    def _operations(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self._signed()
        left = (self._state_test() if "==" in _LEVELS[level] else None) or self._operations(level + 1)
        while self._peek() in _LEVELS[level]:
            symbol, right = self._tokens.pop()[0], self._operations(level + 1)
            left = (
                call(_LOGICAL[symbol], truth(left), truth(right)) if symbol in _LOGICAL else call(symbol, left, right)
            )
        return left

    def _state_test(self) -> Expression | None:
        """An input compared with the name of one of its states, on either side."""
        first, symbol, second = map(self._peek, range(3))
        for name, state in ((first, second), (second, first)) if symbol in ("==", "!=") else ():
            states = self._inputs[name].states.values if name in self._inputs else ()
            if not state[:1].isdigit() and (label := state.strip('"')) in states:
                del self._tokens[-3:]
                return call(symbol, Reference(name), Constant(float(states.index(label))))
        return None

    def _signed(self) -> Expression:
        if self._skip("-"):
            return call("negative", self._signed())
        if self._skip("!"):
            return call("not", truth(self._signed()))
        self._skip("+")
        base = self._operand()
        return call("**", base, self._signed()) if self._skip("^") else base

    def _operand(self) -> Expression:
        if (inner := self._bracketed()) is not None:
            return inner
        word = (token := self._word())[0]
        if token.lastgroup == "number":
            return Constant(float(word))
        if self._skip("("):
            return self._function(word)
        if word in self._inputs:
            return call("[lookup]", Constant(tuple(self._values(word))), Reference(word))
        if word not in self._constants:
            raise ModelError(f"{word!r} is no parent, no constant with a value, and no state of a parent beside it")
        return Constant(self._constants[word])

    def _function(self, name: str) -> Expression:
        arguments, function = self._list(")"), name if name in _CONDITIONS else _FUNCTIONS.get(name, "")
        operation, truths = OPERATIONS.get(function), arguments[: _CONDITIONS.get(name, 0)]
        if not operation or not ((operation.folds and arguments) or len(arguments) == operation.arity):
            raise ModelError(f"sumout has no function {name[:40]} of {len(arguments)} argument(s)")
        return call(function, *map(truth, truths), *arguments[len(truths) :])

    def _values(self, name: str) -> Sequence[float]:
        """What the states count as: their levels, or else their truth, or else their positions."""
        states, levels = self._inputs[name]
        if levels is None or (levels and len(levels) != len(states)):
            raise ModelError(f"the states of {name!r} are bins, and so have no one value")
        truths = [_TRUTHS.get(str(state).lower(), -1.0) for state in states.values]
        return levels or (truths if sorted(truths) == [0, 1] else range(len(states)))
