"""A dynamic network's slices as the API describes them."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from sumout.web.slices.picture import courses, depth
from sumout.web.slices.revision import Slices


class SliceCardView(BaseModel):
    variable: str
    lag: int | None = Field(description="0 in the later slice, 1 in the earlier one, and null if it is static.")


class StageView(BaseModel):
    """One of a variable's distributions."""

    since: int = Field(description="The first step at which it holds.")
    node: str = Field(description="The name under which it is read and edited.")


class DynamicView(BaseModel):
    cards: dict[str, SliceCardView] = Field(description="What each of `nodes` stands for.")
    stages: dict[str, list[StageView]] = Field(description="For each variable that is not static.")
    undrawn: list[Any] = Field(description="Like `nodes`: the initial nodes of the steps after the first.")
    arcs: int
    steps: int | None = Field(description="The usual length of a sequence.")


def sliced_fields(slices: Slices, nodes: Sequence[Any]) -> dict[str, object]:
    """The fields in which a model's view differs from that of its picture, whose nodes' views these are."""
    model, cards = slices.model, list(zip(slices.cards.values(), nodes, strict=True))
    stages = {}
    for name, course in courses(model).items():
        initial = [card for card in slices.picture.copies(name)[1:] if not card.is_stand_in][: len(course) - 1]
        stages[str(name)] = [
            *(StageView(since=card.since, node=str(card.name)) for card in initial),
            StageView(since=max(depth(course[-1]), bool(initial)), node=str(name)),
        ]
    drawn = [(card, node) for card, node in cards if not card.since]
    return {
        "parameters": model.n_parameters,
        "learned": model.provenance is not None,
        "undirected": [(str(a), str(b)) for a, b in model.provenance.undirected] if model.provenance else [],
        "nodes": [node.model_copy(update={"parents": []}) if card.is_stand_in else node for card, node in drawn],
        "dynamic": DynamicView(
            cards={node.name: SliceCardView(variable=str(card.variable), lag=card.lag) for card, node in drawn},
            stages=stages,
            undrawn=[node for card, node in cards if card.since],
            arcs=len(model.edges),
            steps=model.steps,
        ),
    }
