"""The API for what an editor shows of a node."""

from fastapi import APIRouter

from sumout.web.editing.drafts import GridView, grid_of
from sumout.web.models import Model

router = APIRouter(prefix="/api/models/{model}", tags=["models"])


@router.get("/grid")
def get_grid(document: Model, node: str) -> GridView:
    """A node's CPT or other parameters, laid out as `set_table` takes them."""
    return grid_of(document.history.current.net[node])
