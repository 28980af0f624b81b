"""Running questions: the queue that each waits in, and cancelling it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Generic, NamedTuple, TypeVar, cast

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Request

from sumout import TooLarge, cancellable
from sumout.web import limits
from sumout.web.problems import Refusal

_Answer = TypeVar("_Answer")


class LaneTask(NamedTuple, Generic[_Answer]):
    """A question that has been checked and costed, but not yet answered."""

    operations: float
    run: Callable[[], _Answer]


class Lanes:
    """Runs questions on threads, the slow ones in a lane of their own so that they hold up no quick one."""

    def __init__(self) -> None:
        self._slow = CapacityLimiter(limits.SLOW_RUNNING)
        self._admitted = CapacityLimiter(limits.SLOW_RUNNING + limits.SLOW_WAITING)

    async def answer(self, plan: Callable[[], LaneTask[_Answer]], stop: threading.Event) -> _Answer:
        work = await to_thread.run_sync(_until, stop, lambda: _if_quick(plan()))
        if not isinstance(work, LaneTask):
            return work
        if not self._admitted.available_tokens:
            raise Refusal(429, "Busy", "Too many slow questions are waiting; try again in a moment")
        async with self._admitted:
            return await to_thread.run_sync(_until, stop, work.run, limiter=self._slow)


def _if_quick(work: LaneTask[_Answer]) -> _Answer | LaneTask[_Answer]:
    """The answer to a quick question, on the thread that costed it. A slow one is given back."""
    require_affordable(work.operations)
    return work.run() if work.operations <= limits.QUICK_OPERATIONS else work


def require_affordable(operations: float) -> None:
    if operations > limits.OPERATIONS:
        raise TooLarge(
            f"This question needs about {operations:.0e} operations, and the server allows "
            f"{limits.OPERATIONS:.0e}. Ask for less, or use the sumout command, which allows more"
        )


async def answered(request: Request, plan: Callable[[], LaneTask[_Answer]]) -> _Answer:
    """Cost a question with `plan`, and then answer it in its lane. A client that hangs up cancels it."""
    stop, waiting = threading.Event(), CancelScope()

    async def watch() -> None:
        await request.body()
        if (await request.receive())["type"] == "http.disconnect":
            stop.set()
            waiting.cancel()

    watching = asyncio.create_task(watch())
    try:
        with waiting:
            return await cast(Lanes, request.app.state.lanes).answer(plan, stop)
    finally:
        watching.cancel()
    raise _cancelled()


def _until(stop: threading.Event, work: Callable[[], _Answer]) -> _Answer:
    try:
        with cancellable(stop):
            return work()
    except CancelledError:
        raise _cancelled() from None


def _cancelled() -> Refusal:
    return Refusal(499, "Cancelled", "The question was cancelled")
