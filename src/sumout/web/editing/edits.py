"""The edits that lead from one revision of a model to the next. Each is the body of a request, and deterministic."""

from typing import Annotated, TypeAlias

from pydantic import Field, TypeAdapter

from sumout.web.editing.arc_edits import ArcEdit
from sumout.web.editing.change import Change
from sumout.web.editing.creation import AddNode
from sumout.web.editing.node_edits import DescribeModel, NodeEdit
from sumout.web.editing.parameter_edits import ParameterEdit
from sumout.web.editing.place_edits import PlaceEdit
from sumout.web.editing.revisions import Revision
from sumout.web.editing.scenario_edits import ScenarioEdit
from sumout.web.editing.state_edits import StateEdit

Edit: TypeAlias = Annotated[
    AddNode | NodeEdit | ArcEdit | StateEdit | ParameterEdit | PlaceEdit | DescribeModel | ScenarioEdit,
    Field(discriminator="op"),
]
_EDIT: TypeAdapter[Edit] = TypeAdapter(Edit)


def as_edit(fields: object) -> Edit:
    """From the JSON of a request, as a journal keeps it."""
    return _EDIT.validate_python(fields)


def edited(revision: Revision, edit: Edit) -> Revision:
    change = Change(revision)
    edit.apply(change)
    return change.finished()
