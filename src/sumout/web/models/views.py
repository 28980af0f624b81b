"""A model as the API describes it."""

from pydantic import BaseModel, Field

from sumout import Node, Scenario
from sumout.web.answers.cases import Stated, as_json
from sumout.web.cards import boxes
from sumout.web.editing.drafts import DRAFTS
from sumout.web.models.documents import Document
from sumout.web.slices.revision import Slices
from sumout.web.slices.view import DynamicView, sliced_fields


class NodeView(BaseModel):
    name: str
    kind: str = Field(description="Such as discrete, noisy_max or continuous.")
    role: str = Field(description="chance, decision or utility.")
    discrete: bool
    editable: bool = Field(description="If not, only its title, description and place can be changed.")
    states: list[str]
    cuts: list[float] | None
    parents: list[str]
    title: str | None
    description: str | None
    at: boxes.Point = Field(description="The centre of its card.")
    size: boxes.Point
    label_width: int = Field(description="The part of the card's width that the states' names need.")


class ScenarioView(Stated):
    name: str


class ModelSummary(BaseModel):
    id: str
    name: str
    variables: int
    unsaved: bool


class ModelView(ModelSummary):
    revision: int = Field(description="Rises with every edit, undo and redo.")
    title: str | None
    description: str | None
    parameters: int
    can_save: bool = Field(description="Whether it has a file. If not, saving needs a name.")
    journal_fault: str | None = Field(description="Why its unsaved changes would not survive a crash, if so.")
    can_undo: bool
    can_redo: bool
    notices: list[str]
    learned: bool = Field(description="It was learned from a table, or fitted to one.")
    undirected: list[tuple[str, str]] = Field(description="The learned arcs whose direction the data could not tell.")
    nodes: list[NodeView]
    dynamic: DynamicView | None = Field(default=None, description="Of a dynamic network, whose `nodes` are its slices.")
    scenarios: list[ScenarioView]


def summary_of(document: Document) -> ModelSummary:
    current = document.history.current
    size = len(current.model.variables if isinstance(current, Slices) else current.net)
    return ModelSummary(id=document.id, name=document.name, variables=size, unsaved=document.unsaved)


def view_of(document: Document) -> ModelView:
    history = document.history
    net = history.current.net
    view = ModelView(
        **dict(summary_of(document)),
        revision=history.number,
        title=net.title,
        description=net.description,
        parameters=net.n_parameters,
        can_save=document.file is not None,
        journal_fault=document.journal_fault,
        can_undo=history.at > 0,
        can_redo=history.at < len(history.revisions) - 1,
        notices=document.notices,
        learned=net.provenance is not None,
        undirected=[(str(a), str(b)) for a, b in net.provenance.undirected] if net.provenance else [],
        nodes=[_node_view(node, history.current.places[node.name]) for node in net.all_nodes],
        scenarios=[_scenario_view(name, scenario) for name, scenario in net.scenarios.items()],
    )
    if isinstance(history.current, Slices):
        return view.model_copy(update=sliced_fields(history.current, view.nodes))
    return view


def _scenario_view(name: str, scenario: Scenario) -> ScenarioView:
    return ScenarioView(name=name, evidence=as_json(scenario.evidence), do=as_json(scenario.do))


def _node_view(node: Node, at: boxes.Point) -> NodeView:
    return NodeView(
        name=str(node.name),
        kind=node.kind,
        role=node.role,
        discrete=node.is_discrete,
        editable=node.kind in DRAFTS,
        states=list(map(str, node.states)),
        cuts=None if node.cuts is None else list(node.cuts),
        parents=list(map(str, node.parents)),
        title=node.title,
        description=node.description,
        at=at,
        size=boxes.size_of(node),
        label_width=boxes.label_width(node),
    )
