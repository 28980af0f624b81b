"""The API for a dynamic network's log, and for the beliefs over its steps."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar
from weakref import WeakKeyDictionary

from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field, FiniteFloat, StrictBool, StrictInt, StrictStr
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

import sumout
from sumout import EvidenceError
from sumout.web import limits
from sumout.web.bodies import Body
from sumout.web.files import attachment, scratch_folder
from sumout.web.lanes import LaneTask, answered
from sumout.web.logs.cursor import StepQuery, StepView, at_step
from sumout.web.logs.logbook import Logbook
from sumout.web.logs.plots import PlotQuery, TimelineView, plotted
from sumout.web.logs.tasks import NOT_DYNAMIC, FilterTask
from sumout.web.logs.timeline import LogTimeline, Outlook, planned
from sumout.web.models.documents import Document, History
from sumout.web.models.routes import Model
from sumout.web.problems import Refusal, noticed, problems_of
from sumout.web.slices.revision import Slices
from sumout.web.tables.uploads import Tables

router = APIRouter(prefix="/api/models/{model}", tags=["dynamic"])


_Answer = TypeVar("_Answer")
_PER_BYTE, _PER_CELL = 20, 100  # the operations of reading a log, and of writing a belief


class Follower:
    """An open model's log, and its latest timeline, from which a moving cursor reads."""

    def __init__(self) -> None:
        self.book, self.lock = Logbook(), threading.Lock()
        self.latest: tuple[object, LogTimeline] | None = None

    def take(self, book: Logbook) -> None:
        with self.lock:  # or a cell that is being entered would bring the last log back
            self.book, self.latest = book, None


_followers = WeakKeyDictionary[Document, Follower]()


async def _follower(document: Model) -> Follower:
    _slices(document.history)
    return _followers.setdefault(document, Follower())


Following = Annotated[Follower, Depends(_follower)]


class LogView(BaseModel):
    name: str | None = Field(description="Of its table, if it has one.")
    rows: int
    sequences: int
    id: str | None = Field(description="The column that tells the sequences apart.")
    ids: list[str] = Field(description=f"Of the first {limits.LISTED_SEQUENCES:,} sequences.")
    entries: int = Field(description="The cells that were entered by hand.")
    notices: list[str]
    stamp: str = Field(description="It changes whenever the log does.")


class LogEntry(Body):
    sequence: str | None = None
    step: int = Field(ge=0, description="Counting from 0. It may lie after the log, which then goes on to it.")
    variable: str
    value: StrictStr | StrictBool | StrictInt | FiniteFloat | None = Field(description="Null leaves the cell empty.")


def _view(book: Logbook) -> LogView:
    return LogView(
        name=book.name,
        rows=book.bounds[-1],
        sequences=len(book.bounds) - 1,
        id=None if book.ids is None else str(book.ids.name),
        ids=[] if book.ids is None else book.ids[: limits.LISTED_SEQUENCES].tolist(),
        entries=len(book.entries),
        notices=list(book.notices),
        stamp=book.stamp,
    )


def _slices(history: History) -> Slices:
    if not isinstance(history.current, Slices):
        raise Refusal(409, "NotDynamic", NOT_DYNAMIC)
    return history.current


@router.get("/log")
def get_log(follower: Following) -> LogView:
    return _view(follower.book)


@router.put("/log")
async def open_log(document: Model, follower: Following, tables: Tables, request: Request, task: FilterTask) -> LogView:
    """Take a table as the log, in place of the last one and its entries."""
    slices, upload = _slices(document.history), tables[task.table]

    def read() -> Logbook:
        with noticed(upload.path, upload.name) as notices:
            data = sumout.open_table(upload.path, **task.reading())
            book = Logbook.of(upload.name, slices.model.read(data, **task.log_options("unknown")), slices)
        return replace(book, notices=problems_of(notices))

    operations = min(_PER_BYTE * upload.path.stat().st_size, limits.OPERATIONS)  # uploads have a limit of their own
    book = await answered(request, lambda: LaneTask(operations, read))
    await to_thread.run_sync(follower.take, book)
    return _view(book)


@router.patch("/log")
def enter_cell(document: Model, follower: Following, entry: LogEntry) -> LogView:
    with follower.lock:
        book = follower.book
        sequence = book.position(entry.sequence)
        if entry.step >= book.length(sequence) + limits.FORECAST_STEPS:
            raise EvidenceError(f"An entry may lie up to {limits.FORECAST_STEPS:,} steps after the log")
        follower.book = book.entered(_slices(document.history), sequence, entry.step, entry.variable, entry.value)
        return _view(follower.book)


@router.delete("/log")
def clear_log(follower: Following, entries_only: bool = False) -> LogView:
    with follower.lock:
        follower.book, follower.latest = replace(follower.book, entries={}) if entries_only else Logbook(), None
        return _view(follower.book)


@router.get("/log/download", response_class=FileResponse)
def download_log(document: Model, follower: Following, sequence: str | None = None) -> FileResponse:
    """One sequence with the cells that were entered by hand, as CSV."""
    book = follower.book
    table = book.table(_slices(document.history), book.position(sequence))
    return _as_csv(table, f"{Path(book.name or document.name).stem}-log.csv")


@router.post("/timeline")
async def timeline(document: Model, follower: Following, request: Request, body: PlotQuery) -> TimelineView:
    """The beliefs over time, to plot. Without a log they are the prior."""
    slices = _slices(history := document.history)
    return await _from_timeline(
        request, slices, follower, body, lambda found: plotted(found, slices.model, body, history.number)
    )


@router.post("/step")
async def step(document: Model, follower: Following, request: Request, body: StepQuery) -> StepView:
    """The beliefs at one step of the timeline, and at those before it that the model's arcs reach."""
    slices, stamp = _slices(history := document.history), follower.book.stamp
    return await _from_timeline(
        request, slices, follower, body, lambda found: at_step(found, slices, body.step, history.number, stamp)
    )


class LinkedOutlook(Outlook, extra="ignore"):
    """As the query of a link, which may hold the token too."""


@router.get("/timeline/download", response_class=FileResponse)
async def download_timeline(
    document: Model, follower: Following, request: Request, outlook: Annotated[LinkedOutlook, Query()]
) -> FileResponse:
    """The beliefs at every step, as CSV."""
    name = f"{Path(follower.book.name or document.name).stem}-{outlook.of}ed.csv"
    slices = _slices(document.history)
    return await _from_timeline(
        request, slices, follower, outlook, lambda found: _as_csv(found.table(), name), _PER_CELL
    )


def _as_csv(table: object, name: str) -> FileResponse:
    folder = scratch_folder()
    sumout.write_table(table, path := Path(folder.name, "table.csv"))
    return FileResponse(path, 200, attachment(name), "text/csv", BackgroundTask(folder.cleanup))


async def _from_timeline(
    request: Request,
    slices: Slices,
    follower: Follower,
    outlook: Outlook,
    read: Callable[[LogTimeline], _Answer],
    per_belief: float = 0,
) -> _Answer:
    """`per_belief` is what it costs to `read`."""
    book, latest = follower.book, follower.latest
    key = slices.model, slices.identities, book, outlook.sequence, outlook.of, outlook.ahead

    def plan() -> LaneTask[_Answer]:
        if latest and latest[0] == key:
            return LaneTask(per_belief * latest[1].beliefs.size, lambda: read(latest[1]))
        task = planned(slices, book, outlook)

        def run() -> _Answer:
            follower.latest = key, (found := task.run())
            return read(found)

        return LaneTask(task.operations, run)

    return await answered(request, plan)
