"""A formula as it was typed, in which names can be changed while all the rest stays as it is."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from sumout.errors import ModelError
from sumout.formula.families import FAMILIES
from sumout.formula.operations import FUNCTIONS
from sumout.formula.parser import located
from sumout.formula.tree import Call, Constant, Expression, Reference, references
from sumout.labels import Label, Labels


class FormulaText:
    """The text of a formula, for a program that edits models. Its changes keep the spacing and the order of terms.

    Args:
        text: The formula.

    Raises:
        FormulaError: It is not in the language.

    Example:
        >>> text = sumout.FormulaText("Parts + 80*Hours")
        >>> text.variables, str(text.renamed({"Hours": "Work hours"}))
        (('Parts', 'Hours'), 'Parts + 80*`Work hours`')
    """

    DISTRIBUTIONS: ClassVar[tuple[str, ...]] = tuple(family.signature(name) for name, family in FAMILIES.items())
    """Each distribution as it is called, with the names of its parameters."""
    FUNCTIONS: ClassVar[tuple[str, ...]] = FUNCTIONS
    """The names of the functions."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tree, self._spans = located(text)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names that it reads, each once, in the order of a node's parents."""
        return tuple(map(str, references(self._tree)))

    @staticmethod
    def name(name: Label) -> str:
        """Spell the name of a variable as a formula needs it.

        Args:
            name: The name.

        Returns:
            The name, in backticks unless it is an identifier.

        Example:
            >>> sumout.FormulaText.name("Blood pressure")
            '`Blood pressure`'
        """
        lagged = re.fullmatch(r"(.+)(\[t-[1-9][0-9]*\])", str(name), re.DOTALL)
        return f"{Reference(lagged[1])}{lagged[2]}" if lagged else str(Reference(name))

    @staticmethod
    def state(state: Label) -> str:
        """Spell a state as a formula needs it.

        Args:
            state: The state.

        Returns:
            A text in quotes, or a number or truth value as it is.

        Example:
            >>> print(sumout.FormulaText.state("winter"))
            "winter"
        """
        return json.dumps(state, ensure_ascii=False) if isinstance(state, str) else str(state)

    def position(self, variable: str) -> int:
        """Find where a variable is first named.

        Args:
            variable: One of `variables`.

        Returns:
            The number of characters before it.

        Example:
            >>> sumout.FormulaText("Parts + 80*Hours").position("Hours")
            11
        """
        return min(self._spans[id(use)][0] for use, _ in _uses(self._tree) if use.name == variable)

    def renamed(self, names: Mapping[str, Label]) -> "FormulaText":
        """Give the formula with some variables under other names.

        Args:
            names: Maps some of `variables` to their new names.

        Returns:
            The new `FormulaText`.

        Example:
            >>> print(sumout.FormulaText("A - B").renamed({"A": "B", "B": "A"}))
            B - A
        """
        changed = {old: self.name(new) for old, new in names.items() if old != str(new)}
        return self._replaced((use, changed[str(use.name)]) for use, _ in _uses(self._tree) if use.name in changed)

    def restated(
        self, variable: str, old: Sequence[Label], new: Sequence[Label], successors: Mapping[Label, Label]
    ) -> "FormulaText":
        """Give the formula for a variable whose states change.

        States that count as numbers are left to count as the numbers that they then spell.

        Args:
            variable: One of `variables`.
            old: Its states until now.
            new: Its states from now on.
            successors: The new name of each old state that goes on.

        Returns:
            The new `FormulaText`.

        Raises:
            ModelError: The formula names a state that does not go on, or hands on a text that would change.

        Example:
            >>> text = sumout.FormulaText('5 if Season == "winter" else 1')
            >>> print(text.restated("Season", ["winter"], ["cold"], {"winter": "cold"}))
            5 if Season == "cold" else 1
        """
        states = Labels(old, "state", repr(variable))
        changes: list[tuple[Expression, str]] = []
        for use, other in (pair for pair in _uses(self._tree) if pair[0].name == variable):
            if other is None or other.value not in states:
                changes.append((use, self._as_value(use, states, new, successors)))
            elif (state := states.match(other.value, ModelError)) not in successors:
                raise ModelError(f"It names the state {state!r} of {variable!r}, which would be removed or cut anew")
            elif str(successors[state]) != str(other.value if isinstance(other.value, str) else state):
                changes.append((other, self.state(successors[state])))
        return self._replaced(changes)

    def __str__(self) -> str:
        return self._text

    def _as_value(self, use: Reference, old: Labels, new: Sequence[Label], successors: Mapping[Label, Label]) -> str:
        """What takes the place of a variable that is not compared with one of its states."""
        written = self._text[slice(*self._spans[id(use)])]
        if _are_truths(old.values) and not _are_truths(new):
            true = [successors[state] for state in successors if str(state).lower() == "true"]
            return f"({written} == {self.state(true[0])})" if true else written
        is_renamed = any(str(state) != str(successor) for state, successor in successors.items())
        if is_renamed and not old.are_numbers and not _are_truths(new) and use is not self._tree:
            raise ModelError(f"It uses the states of {use.name!r} as texts, so it would mean something else")
        return written

    def _replaced(self, changes: Iterable[tuple[Expression, str]]) -> "FormulaText":
        text = self._text
        for (start, end), new in sorted({self._spans[id(part)]: new for part, new in changes}.items(), reverse=True):
            before, after = text[:start], text[end:]
            # A text in quotes may touch a keyword, but a name or a number may not.
            text = before + " " * _joins(before[-1:] + new[0]) + new + " " * _joins(new[-1] + after[:1]) + after
        return self if text == self._text else FormulaText(text)


def _uses(part: Expression) -> Iterator[tuple[Reference, Constant | None]]:
    """Each mention of a variable, with the constant that it is tested to equal, if any."""
    match part:
        case Reference():
            yield part, None
        case Call("==" | "!=", (Reference() as use, Constant() as other) | (Constant() as other, Reference() as use)):
            yield use, other
        case Call():
            for argument in part.arguments:
                yield from _uses(argument)


def _are_truths(states: Iterable[Label]) -> bool:
    return {str(state).lower() for state in states} <= {"false", "true"}


def _joins(pair: str) -> bool:
    return bool(re.fullmatch(r"[\w`]{2}", pair))
