"""A node's parameters as the page shows them."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field

from sumout import Label, ModelError, Node, TooLarge
from sumout.web import limits
from sumout.web.editing.priors import Floats


class GridView(BaseModel):
    """A node's parameters as a table."""

    given: list[str]
    rows: list[list[str]] = Field(description="For each row, a label under each of `given`.")
    columns: list[str]
    values: list[list[float]]


def grid_view(given: Iterable[object], rows: Iterable[Any], columns: Iterable[object], values: Floats) -> GridView:
    labels = [list(map(str, row)) for row in rows]
    return GridView(given=list(map(str, given)), rows=labels, columns=list(map(str, columns)), values=values.tolist())


def shown_grid(node: Node) -> GridView:
    """The table that a node of any kind gives of itself."""
    table = node.parameter_table()
    if table.select_dtypes("number").empty:
        raise ModelError(f"{node.name!r} has no table. It is {table.iat[0, 0]!s}")
    require_editable_size(node.name, table.size)
    given = [name for name in table.index.names if name is not None]
    rows = table.index.to_frame().to_numpy(object)[:, : len(given)]
    return grid_view(given, rows, table.columns, table.to_numpy(float))


def require_editable_size(name: Label, entries: int) -> None:
    if entries > limits.GRID_ENTRIES:
        raise TooLarge(
            f"That needs a table of {entries:,} parameters for {name!r}, and the workbench edits tables of up to "
            f"{limits.GRID_ENTRIES:,}"
        )
