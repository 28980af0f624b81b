"""The API for tables, and for the jobs that learn from them or score them.

A job has a process of its own: it cannot hold up a question, and cancelling really stops it.
"""

import multiprocessing
import os
import secrets
import signal
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field
from starlette.responses import FileResponse

import sumout
from sumout import Network, SumoutError
from sumout.web import limits
from sumout.web.documents import Document, Documents
from sumout.web.files import RAW_BODY, Upload, attachment, received
from sumout.web.models import Open
from sumout.web.problems import Refusal, Shelf, noticed
from sumout.web.tables import Uploads, Work
from sumout.web.tasks import Task

router = APIRouter(prefix="/api", tags=["tables"])

_REPORT_EVERY = 0.1  # seconds


class JobView(BaseModel):
    id: str
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    stage: str = "Starting"
    done: int = 0
    total: int | None = None
    message: str | None = Field(default=None, description="Why it failed.")
    notices: list[str] = []
    model: str | None = Field(default=None, description="The model that it made.")


class Job:
    def __init__(self, task: Task, table: Upload, documents: Documents) -> None:
        net = None if task.model is None else documents[task.model].history.current.for_saving()
        self.view, self.table = JobView(id=secrets.token_hex(8)), table
        self._documents, self._lock = documents, threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="sumout-", ignore_cleanup_errors=True)
        self.answers = Path(self._folder.name, "answers.csv")
        context = multiprocessing.get_context("spawn")
        self._reports, theirs = context.Pipe(duplex=False)
        arguments = (theirs, task, table.path, table.name, net, self.answers)
        self._process = context.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        threading.Thread(target=self._follow, daemon=True).start()

    def cancel(self) -> None:
        with self._lock:
            if self.view.status == "running":
                self._update(status="cancelled")
                self._process.kill()

    def _follow(self) -> None:
        with self._reports, suppress(EOFError, OSError):
            while self.view.status == "running":
                report = self._reports.recv()
                with self._lock:
                    if self.view.status == "running":
                        self._take(**report)
        self._process.join()
        if self.view.status == "running":
            self._update(status="failed", message="The job stopped without an answer, perhaps for want of memory")

    def _take(self, learned: Network | None = None, **fields: Any) -> None:
        if learned is not None:
            try:
                document = Document(self.table.stem, learned, notices=fields["notices"], kept=False)
                fields["model"] = self._documents.add(document).id
            except SumoutError as error:
                fields.update(status="failed", message=str(error))
        self._update(**fields)

    def _update(self, **fields: object) -> None:
        self.view = self.view.model_copy(update=fields)


def _work(reports: Connection, task: Task, data: Path, name: str, net: Any, answers: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends its jobs
    tempfile.tempdir = str(answers.parent)  # so that a cancelled job leaves nothing behind
    if hasattr(os, "nice"):
        os.nice(10)
    lock, last = threading.Lock(), 0.0

    def progress(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        with lock:
            if time.monotonic() - last > _REPORT_EVERY:
                last = time.monotonic()
                reports.send({"stage": stage, "done": int(done), "total": total and int(total)})

    try:
        with noticed(data, name) as notices:
            learned = task.run(Work(sumout.open_table(data, **task.reading()), net, answers.parent, progress))
        reports.send({"status": "done", "learned": learned, "notices": notices})
    except SumoutError as error:
        reports.send({"status": "failed", "message": str(error)})


class Workshop:
    """The latest few tables and jobs, by identifiers that cannot be guessed."""

    def __init__(self) -> None:
        self.tables, self.jobs, self._starting = Uploads(), Shelf[Job]("job"), threading.Lock()

    def start(self, task: Task, documents: Documents) -> Job:
        with self._starting:
            finished = [id for id, job in self.jobs.items() if job.view.status != "running"]
            if (running := len(self.jobs) - len(finished)) >= limits.RUNNING_JOBS:
                raise Refusal(429, "Busy", f"{running} jobs are running already; wait for one, or cancel it")
            job = Job(task, self.tables[task.table], documents)
            self.jobs[job.view.id] = job
            for old in finished[: 1 - limits.KEPT]:
                del self.jobs[old]
            return job

    def stop(self) -> None:
        for job in self.jobs.values():
            job.cancel()
        self.jobs.clear()
        self.tables.clear()


async def _workshop(request: Request) -> Any:
    return request.app.state.workshop


Shop = Annotated[Workshop, Depends(_workshop)]


class TableView(BaseModel):
    id: str
    name: str
    columns: list[str]


@router.post("/tables", openapi_extra=RAW_BODY)
async def upload_table(shop: Shop, request: Request, name: str = "table") -> TableView:
    """The body is a table in any format that sumout reads. `name` is only a label."""
    upload = await received(request, name)

    def columns() -> list[str]:
        with noticed(upload.path, upload.name):
            return list(map(str, sumout.open_table(upload.path).names))

    names = await to_thread.run_sync(columns)
    return TableView(id=shop.tables.keep(upload), name=upload.name, columns=names)


@router.post("/jobs")
def start_job(shop: Shop, documents: Open, task: Task) -> JobView:
    return shop.start(task, documents).view


@router.get("/jobs/{job}")
def get_job(shop: Shop, job: str) -> JobView:
    return shop.jobs[job].view


@router.delete("/jobs/{job}")
def cancel_job(shop: Shop, job: str) -> JobView:
    shop.jobs[job].cancel()
    return shop.jobs[job].view


@router.get("/jobs/{job}/answers", response_class=FileResponse)
def download_answers(shop: Shop, job: str) -> FileResponse:
    """The CSV file of a finished `score`."""
    found = shop.jobs[job]
    if found.view.status != "done" or not found.answers.exists():
        raise Refusal(409, "Conflict", "This job has no answers to download")
    name = f"{found.table.stem}-scored.csv"
    return FileResponse(found.answers, media_type="text/csv", headers=attachment(name))
