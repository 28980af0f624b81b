"""The edits that lead from one revision of a model to the next. Each is the body of a request, and deterministic."""

from typing import Annotated, TypeAlias

from pydantic import Field

from sumout.web.editing.arc_edits import ArcEdit
from sumout.web.editing.change import Change
from sumout.web.editing.creation import AddNode
from sumout.web.editing.node_edits import DescribeModel, NodeEdit
from sumout.web.editing.parameter_edits import ParameterEdit
from sumout.web.editing.place_edits import PlaceEdit
from sumout.web.editing.state_edits import StateEdit
from sumout.web.revisions import Revision
from sumout.web.scenarios import ScenarioEdit

Edit: TypeAlias = Annotated[
    AddNode | NodeEdit | ArcEdit | StateEdit | ParameterEdit | PlaceEdit | DescribeModel | ScenarioEdit,
    Field(discriminator="op"),
]


def edited(revision: Revision, edit: Edit) -> Revision:
    change = Change(revision)
    edit.apply(change)
    return change.finished()
