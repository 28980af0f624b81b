"""The held-out accuracy of a learned model."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import Network, Provenance
from sumout.web.models.routes import Model

router = APIRouter()


class AccuracyView(BaseModel):
    rows: int = Field(description="That the model was learned from. 0 if it was not.")
    graph_given: bool = Field(description="The graph was not learned anew for the held-out rows.")
    outdated: bool = Field(description="An edit has changed the model since it was learned.")
    variables: dict[str, dict[str, int | float | None]] = Field(description="The fields of `HeldOut`, by variable.")


@router.get("/accuracy")
def accuracy(document: Model) -> AccuracyView:
    """How well each variable was predicted in rows that were held out when the model was learned."""
    net = document.history.current.net
    record = net.provenance or Provenance()
    variables = {str(name): each._asdict() for name, each in record.held_out.items()}
    return AccuracyView(
        rows=record.rows, graph_given=record.method is None, outdated=is_outdated(net), variables=variables
    )


def is_outdated(net: Network) -> bool:
    """Whether a learned network has been edited. Removing a node leaves no name behind, but it drops the counts."""
    record = net.provenance
    return bool(record and record.rows and (record.edited or record.statistics is None))
