"""The API for uploading a table, and for seeing how a task would read it before the task is started."""

from typing import Any
from weakref import WeakKeyDictionary

from anyio import to_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

import sumout
from sumout import ColumnPreview, DynamicNetwork, Message, Network, TablePreview
from sumout.web.files import RAW_BODY, Upload, received
from sumout.web.models.documents import Documents
from sumout.web.models.routes import Open
from sumout.web.problems import RemedyView, noticed, offered, renamed
from sumout.web.tables.base import TableTask
from sumout.web.tables.tasks import Task
from sumout.web.tables.uploads import Tables

router = APIRouter()

_SHOWN_STATES = 12
_latest = WeakKeyDictionary[Upload, TablePreview]()


class TableView(BaseModel):
    id: str
    name: str
    columns: list[str]


class QuestionView(BaseModel):
    message: str
    remedies: list[RemedyView]


class ColumnView(BaseModel):
    header: str = Field(description="Its name in the file.")
    name: str = Field(description="Its name after `rename`, by which the other options know it.")
    cells: list[str]
    gaps: list[int] = Field(description="Which of the cells are missing values.")
    missing: int = Field(description="How many are, in all the rows that were read.")
    kind: str | None
    states: list[str] = Field(description="The first few.")
    n_states: int
    span: tuple[float, float] | None = Field(description="The least and the greatest of its numbers.")
    variable: str | None
    left_out: str | None = Field(description="Why it is not used.")


class FormView(BaseModel):
    kind: str
    separator: str
    decimal: str
    encoding: str
    sheet: str
    sheets: list[str]


class PreviewView(BaseModel):
    form: FormView
    lines: list[str] = Field(description="The first lines of a text file.")
    columns: list[ColumnView]
    rows: int = Field(description="How many were read.")
    is_whole: bool = Field(description="If not, later rows may raise further questions.")
    questions: list[QuestionView] = Field(description="The errors at which the task would stop.")
    notices: list[QuestionView]


def model_of(task: TableTask, documents: Documents) -> Network | DynamicNetwork | None:
    return None if task.model is None else task.accepted(documents[task.model].history.current.for_saving())


@router.post("/tables", openapi_extra=RAW_BODY)
async def upload_table(tables: Tables, request: Request, name: str = "table", read: bool = True) -> TableView:
    """The body is a table in any format that sumout reads. `name` is only a label.

    With `read=false` it is kept unread, whatever questions it raises, and no columns are given.
    """
    upload = await received(request, name)

    def columns() -> list[str]:
        with noticed(upload.path, upload.name):
            return list(map(str, sumout.open_table(upload.path).names))

    names = await to_thread.run_sync(columns) if read else []
    return TableView(id=tables.keep(upload), name=upload.name, columns=names)


@router.post("/tables/preview")
def preview_table(tables: Tables, documents: Open, task: Task) -> PreviewView:
    """How a task would read its table, judged from the first rows."""
    upload, reserved = tables[task.table], {name: why for name, why in task.reserved().items() if name is not None}
    options: dict[str, Any] = task.reading() | task.judged_by() | {"ignore": [*task.ignore, *reserved]}
    with noticed(upload.path, upload.name):
        found = sumout.preview_table(upload.path, model_of(task, documents), earlier=_latest.get(upload), **options)
    _latest[upload] = found

    def asked(text: Message) -> QuestionView:
        return QuestionView(message=renamed(text, upload.path, upload.name).problem, remedies=offered(text.remedies))

    return PreviewView(
        form=FormView(**found.form._asdict()),
        lines=list(found.lines),
        columns=[_column_view(column, reserved) for column in found.columns],
        rows=found.rows,
        is_whole=found.is_whole,
        questions=list(map(asked, found.questions)),
        notices=list(map(asked, found.notices)),
    )


def _column_view(column: ColumnPreview, reserved: dict[str, str]) -> ColumnView:
    changed = {
        "states": list(map(str, column.states[:_SHOWN_STATES])),
        "n_states": len(column.states),
        "variable": None if column.variable is None else str(column.variable),
        "left_out": reserved.get(column.name, column.left_out),
    }
    return ColumnView.model_validate(vars(column) | changed)
