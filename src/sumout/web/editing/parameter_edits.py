"""Edits that give a node other parameters: a table, a formula, or the rule of a gate."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field, FiniteFloat

from sumout import ModelError
from sumout.web.bodies import Ends, OfNode, as_range
from sumout.web.editing.change import Change
from sumout.web.editing.drafts.gate import GateDraft
from sumout.web.editing.drafts.noisy_max import NoisyDraft
from sumout.web.editing.formulas import formula_draft


class SetTable(OfNode):
    """`values` is laid out as the node's grid is."""

    op: Literal["set_table"]
    values: list[list[FiniteFloat]]
    descending: bool | None = Field(None, description="Whether a noisy-MAX node's absent state is its last.")

    def apply(self, change: Change) -> None:
        draft = change.draft(self.node)
        rows, columns = np.shape(draft.grid().values)
        if len(self.values) != rows or any(len(row) != columns for row in self.values):
            raise ModelError(f"The table of {self.node!r} needs {rows:,} rows of {columns} numbers")
        if self.descending is not None:
            if not isinstance(draft, NoisyDraft):
                raise ModelError(f"{self.node!r} is no noisy-MAX node, so it has no absent state")
            draft.descending = self.descending
        draft.fill(np.array(self.values))


class SetFormula(OfNode):
    """A node of any kind becomes this formula, and its parents those that it names. A utility stays a utility."""

    op: Literal["set_formula"]
    formula: str
    within: Ends | None = Field(None, description="The range outside which a case is rejected. By default it stays.")

    def apply(self, change: Change) -> None:
        draft = formula_draft(change, change.net[self.node], self.formula)
        if self.within is not None:
            draft.within = as_range(self.within)
        change.put(draft)


class SetGate(OfNode):
    op: Literal["set_gate"]
    active: dict[str, list[str]] = Field({}, description="For some of the inputs, the states in which each is active.")
    at_least: int | None = Field(None, ge=1, description="How many inputs must be active. By default it stays.")

    def apply(self, change: Change) -> None:
        if not isinstance(draft := change.draft(self.node), GateDraft):
            raise ModelError(f"{self.node!r} is no gate. Turn it into one first")
        for name, states in self.active.items():
            if (parent := change.net[name]).name not in draft.active:
                raise ModelError(f"{parent.name!r} is no input of {draft.name!r}. Add that arc first")
            draft.active[parent.name] = tuple(states)
        draft.at_least = self.at_least or draft.at_least


ParameterEdit: TypeAlias = SetTable | SetFormula | SetGate
