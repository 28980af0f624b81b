"""The processes in which jobs run. A job there cannot hold up a question, and cancelling really stops it.

Starting one takes seconds, most of them for imports. So one is started ahead of need, and is kept for the next job.
"""

import importlib
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import sumout
from sumout import DynamicNetwork, Message, Network, SumoutError
from sumout.web import limits
from sumout.web.problems import as_refusal, noticed, problems_of
from sumout.web.tables.base import TableTask, Work

_REPORT_EVERY = 0.1  # seconds


class JobOrder(NamedTuple):
    """All that a process needs for one job."""

    task: TableTask
    path: Path
    name: str
    net: Network | DynamicNetwork | None
    answers: Path
    scratch: Path
    """Where its temporary files go, so that a job that is cancelled leaves none behind."""


class Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def reports(self, order: JobOrder) -> Iterator[dict[str, Any]]:
        """Changes to the job's view, of which the last has a `status`. They end without it if the process does."""
        with suppress(EOFError, OSError):
            self._pipe.send(order)
            while "status" not in (report := self._pipe.recv()):
                yield report
            yield report

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()


class Spare:
    """At most one process that waits for a job."""

    def __init__(self) -> None:
        self._waiting: tuple[Worker, threading.Timer] | None = None
        self._lock = threading.RLock()

    def take(self) -> Worker:
        with self._lock:
            worker = self._removed()
        return worker if worker and worker.is_alive else Worker()

    def put(self, worker: Worker) -> None:
        with self._lock:
            self.end()
            timer = threading.Timer(limits.IDLE_SECONDS, self.end)
            self._waiting, timer.daemon = (worker, timer), True
            timer.start()

    def prepare(self) -> None:
        with self._lock:
            self.put(self.take())

    def end(self) -> None:
        with self._lock:
            if worker := self._removed():
                worker.kill()

    def _removed(self) -> Worker | None:
        if not self._waiting:
            return None
        (worker, timer), self._waiting = self._waiting, None
        timer.cancel()
        return worker


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends its jobs
    threading.Thread(target=_end_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    for module in ("sumout.web.tables.tasks", "pandas", "numba"):
        importlib.import_module(module)
    _ = sumout.learn, sumout.Rows  # a public name is imported when it is first used
    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            pipe.send(_outcome(pipe.recv(), pipe))


def _end_with_server() -> None:
    """A server that is killed cannot end its jobs, and one of those may not write to its pipe for a long time."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _outcome(order: JobOrder, pipe: Connection) -> dict[str, Any]:
    lock, last, own = threading.Lock(), 0.0, list[Message]()

    def progress(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        with lock:
            if time.monotonic() - last > _REPORT_EVERY:
                last = time.monotonic()
                pipe.send({"stage": stage, "done": int(done), "total": total and int(total)})

    tempfile.tempdir = str(order.scratch)
    sumout.set_time_limit(order.task.hours)
    try:
        with noticed(order.path, order.name) as notices:
            progress("Reading", 0, None)
            data = sumout.open_table(order.path, **order.task.reading())
            learned = order.task.run(Work(data, order.net, order.answers, progress, own))
    except (SumoutError, OSError) as error:
        problem = as_refusal(error).view
        return {"status": "failed", "message": problem.message, "remedies": problem.remedies}
    return {"status": "done", "learned": learned, "notices": problems_of([*notices, *own])}
