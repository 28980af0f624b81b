"""The API for jobs: tasks that wait their turn, run in a process of their own, and keep their results."""

import secrets
import threading
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field
from starlette.responses import FileResponse

from sumout import DynamicNetwork, Network, SumoutError
from sumout.web import limits
from sumout.web.files import Upload, attachment, scratch_folder
from sumout.web.models.documents import Document, Documents
from sumout.web.models.routes import Open
from sumout.web.problems import Refusal, RemedyView, Shelf
from sumout.web.tables import previews
from sumout.web.tables.base import TableTask
from sumout.web.tables.tasks import Task
from sumout.web.tables.uploads import Uploads
from sumout.web.tables.workers import JobOrder, Spare, Worker

router = APIRouter(prefix="/api", tags=["tables"])
router.include_router(previews.router)


class JobView(BaseModel):
    id: str
    name: str = Field(description="That of its table.")
    task: dict[str, Any] = Field(description="As it was sent.")
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    waiting: bool = Field(default=True, description="Its turn has not come, though its status is running.")
    stage: str = "Waiting its turn"
    done: int = 0
    total: int | None = None
    message: str | None = Field(default=None, description="Why it failed.")
    remedies: list[RemedyView] = []
    notices: list[str] = []
    model: str | None = Field(default=None, description="The model that it made.")
    answers: str | None = Field(default=None, description="The name of the file that it made.")


class Job:
    def __init__(self, task: TableTask, table: Upload, documents: Documents) -> None:
        net = previews.model_of(task, documents)
        task.check(net)
        self.view = JobView(id=secrets.token_hex(8), name=table.name, task=task.model_dump(exclude_unset=True))
        self.answers: Path | None = None
        self._task, self._net, self._stem, self._documents = task, net, table.stem, documents
        self._table: Upload | None = table  # kept after a failure, so that the task can be mended and sent again
        self._worker: Worker | None = None
        self._folder = scratch_folder()
        self._lock = threading.Lock()

    def begin(self) -> None:
        with self._lock:
            self._update(waiting=False, stage="Starting")

    def run(self, worker: Worker) -> None:
        """Return when the job has ended, in whatever way."""
        with self._lock:
            if self.view.status != "running" or not (table := self._table):
                return
            self._worker = worker
        try:
            with scratch_folder() as scratch:
                order = JobOrder(self._task, table.path, table.name, self._net, Path(self._folder.name), Path(scratch))
                for report in worker.reports(order):
                    self._take(**report)
        finally:
            self.fail("The job stopped without an answer, perhaps for want of memory")

    def cancel(self) -> None:
        self._end("cancelled")

    def fail(self, message: str) -> None:
        self._end("failed", message)

    def _end(self, status: str, message: str | None = None) -> None:
        with self._lock:
            if self.view.status == "running" and self._worker:
                self._worker.kill()
            self._update(status=status, message=message, waiting=False)
            self._worker = self._net = None

    def _take(self, learned: Network | DynamicNetwork | None = None, **fields: Any) -> None:
        try:
            document = None if learned is None else Document(self._stem, learned, notices=fields["notices"], kept=False)
            with self._lock:
                if fields.get("status") == "done" and self.view.status == "running":
                    fields |= self._results(document)
                self._update(**fields)
        except SumoutError as error:
            self.fail(error.problem)

    def _results(self, document: Document | None) -> dict[str, str | None]:
        model = self._documents.add(document).id if document else None
        self.answers, self._table = next(Path(self._folder.name).iterdir(), None), None
        word = "scored" if self._task.task == "score" else "answers"
        return {"model": model, "answers": f"{self._stem}-{word}{self.answers.suffix}" if self.answers else None}

    def _update(self, **fields: object) -> None:
        """A job that has ended stays as it is."""
        if self.view.status == "running":
            self.view = self.view.model_copy(update=fields)


class Workshop:
    """The tables and the jobs, in the order in which they came."""

    def __init__(self) -> None:
        self.tables, self.jobs, self.spare = Uploads(), Shelf[Job]("job"), Spare()
        self._lock, self._stopped = threading.Lock(), False

    def start(self, task: Task, documents: Documents) -> Job:
        job = Job(task, self.tables[task.table], documents)
        with self._lock:
            if sum(each.view.waiting for each in self.jobs.values()) >= limits.WAITING_JOBS:
                raise Refusal(
                    429, "Busy", f"{limits.WAITING_JOBS} jobs are waiting already; let some finish, or cancel one"
                )
            for old in [id for id, each in self.jobs.items() if each.view.status != "running"][: -limits.FINISHED_JOBS]:
                del self.jobs[old]
            self.jobs[job.view.id] = job
        self._advance()
        return job

    def listed(self) -> list[Job]:
        with self._lock:
            return list(self.jobs.values())

    def forget(self, id: str) -> None:
        with self._lock:
            self.jobs.pop(id, None)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for job in self.jobs.values():
                job.cancel()
            self.jobs.clear()
        self.spare.end()
        self.tables.clear()

    def _advance(self) -> None:
        """Start the jobs whose turn has come."""
        with self._lock:
            for job in [each for each in self.jobs.values() if each.view.status == "running"][: limits.RUNNING_JOBS]:
                if job.view.waiting:
                    job.begin()
                    threading.Thread(target=self._run, args=(job,), daemon=True).start()

    def _run(self, job: Job) -> None:
        try:
            job.run(worker := self.spare.take())
            self._release(worker)
        except OSError as error:
            job.fail(f"The job could not start: {error.strerror}")
        finally:
            self._advance()

    def _release(self, worker: Worker) -> None:
        with self._lock:
            if self._stopped:
                worker.kill()
            elif worker.is_alive:
                self.spare.put(worker)


async def _workshop(request: Request) -> Workshop:
    return cast(Workshop, request.app.state.workshop)


Shop = Annotated[Workshop, Depends(_workshop)]


@router.get("/jobs")
def list_jobs(shop: Shop, documents: Open) -> list[JobView]:
    """From the oldest on. A model that has been closed is not named."""
    views = (job.view for job in shop.listed())
    return [view if view.model in documents else view.model_copy(update={"model": None}) for view in views]


@router.post("/jobs")
def start_job(shop: Shop, documents: Open, task: Task) -> JobView:
    return shop.start(task, documents).view


@router.post("/jobs/prepare", status_code=204)
def prepare_for_job(shop: Shop) -> None:
    """Get a process ready, so that the next job starts at once."""
    shop.spare.prepare()


@router.get("/jobs/{job}")
def get_job(shop: Shop, job: str) -> JobView:
    return shop.jobs[job].view


@router.delete("/jobs/{job}")
def cancel_job(shop: Shop, job: str, forget: bool = False) -> JobView:
    """Cancel it, if it has not ended. With `forget` it also leaves the list, and its answers are deleted."""
    (found := shop.jobs[job]).cancel()
    if forget:
        shop.forget(job)
    return found.view


@router.get("/jobs/{job}/answers", response_class=FileResponse)
def download_answers(shop: Shop, job: str) -> FileResponse:
    """The file of a finished `score`: CSV, unless the task said `keep_form`."""
    found = shop.jobs[job]
    if not (found.answers and found.view.answers):
        raise Refusal(409, "Conflict", "This job has no answers to download")
    media_type = "text/csv" if found.answers.suffix == ".csv" else "application/octet-stream"
    return FileResponse(found.answers, media_type=media_type, headers=attachment(found.view.answers))
