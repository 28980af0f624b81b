"""The API for what an editor shows of a node."""

import math
from collections.abc import Sequence

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import FormulaError, FormulaText, ModelError
from sumout.web.bodies import Body, Ends
from sumout.web.editing.change import Change
from sumout.web.editing.conversions import forms_for
from sumout.web.editing.creation import blank
from sumout.web.editing.drafts import DRAFTS, draft_of
from sumout.web.editing.formulas import as_formula, formula_draft
from sumout.web.editing.grids import GridView, shown_grid
from sumout.web.models.routes import Model
from sumout.web.slices.edits import reaching

router = APIRouter(prefix="/api/models/{model}", tags=["models"])

_UNNAMED = "the new node"


class DefinitionView(BaseModel):
    """What defines a node, beside its grid."""

    form: str = Field(description="Its kind, or for a utility that is no table weighted_sum or formula.")
    conversions: list[str] = Field(description="The other forms that it can take.")
    formula: str = Field(description="Its own, or one that says the same. It is empty if there is no short one.")
    within: Ends
    bounds: Ends
    by: dict[str, list[float]] = Field(description="For a binned node, the cuts of each parent that has any.")
    active: dict[str, list[str]] = Field(description="For a gate, the active states of each input.")
    at_least: int | None
    descending: bool = Field(description="It is a noisy-MAX node whose last state is the absent one.")


class FormulaTrial(Body):
    formula: str
    node: str | None = Field(None, description="Whose it would be. Without it, a new node's.")
    utility: bool = Field(False, description="The new node is a utility.")


class FormulaReading(BaseModel):
    fault: str | None = None
    position: int | None = Field(default=None, description="Of the fault, in characters from 0, where it has one.")
    parents: list[str] = []
    states: list[str] = Field(default=[], description="There are none if it gives a number.")


class FormulaLanguage(BaseModel):
    distributions: Sequence[str] = Field(description="Each as it is called, with the names of its parameters.")
    functions: Sequence[str]
    names: dict[str, str] = Field(description="How a formula spells the name of each node.")


@router.get("/grid")
def get_grid(document: Model, node: str) -> GridView:
    """A node's CPT or other parameters, laid out as `set_table` takes them."""
    found = document.history.current.net[node]
    return draft_of(found).grid() if found.kind in DRAFTS else shown_grid(found)


@router.get("/definition")
def get_definition(document: Model, node: str) -> DefinitionView:
    net = document.history.current.net
    found = net[node]
    return DefinitionView(
        form=draft_of(found).form,
        conversions=forms_for(net, found),
        formula=as_formula(net, found),
        within=_ends(getattr(found, "within", None)),
        bounds=_ends(found.bounds),
        by={str(parent): list(cuts) for parent, cuts in getattr(found, "by", {}).items()} if found.is_discrete else {},
        active={str(parent): list(map(str, states)) for parent, states in getattr(found, "of", {}).items()},
        at_least=getattr(found, "at_least", None),
        descending=getattr(found, "descending", False),
    )


@router.post("/formula")
def try_formula(document: Model, body: FormulaTrial) -> FormulaReading:
    """What a formula would make of a node, or what is wrong with it. The model does not change."""
    try:
        change = Change(reaching(document.history.current, body.formula))
        owner = blank(_UNNAMED, body.utility) if body.node is None else change.net[body.node]
        change.put(draft := formula_draft(change, owner, body.formula))
        node = next(node for node in change.built() if node.name == draft.name)
    except FormulaError as error:
        return FormulaReading(fault=error.reason[0].upper() + error.reason[1:], position=error.position)
    except ModelError as error:
        fault = error.problem.replace(repr(_UNNAMED), _UNNAMED)
        return FormulaReading(fault=fault.removeprefix(f"The formula of {_UNNAMED}: "))
    return FormulaReading(parents=list(map(str, node.parents)), states=list(map(str, node.states)))


@router.get("/formula")
def formula_language(document: Model) -> FormulaLanguage:
    """What a formula may call and name."""
    names = {str(node.name): FormulaText.name(node.name) for node in document.history.current.net.all_nodes}
    return FormulaLanguage(distributions=FormulaText.DISTRIBUTIONS, functions=FormulaText.FUNCTIONS, names=names)


def _ends(span: Sequence[float] | None) -> Ends:
    low, high = (end if math.isfinite(end) else None for end in span or (-math.inf, math.inf))
    return low, high
