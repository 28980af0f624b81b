"""Running questions: what each costs, the queue that it waits in, and cancelling it."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from typing import Generic, NamedTuple, TypeVar, cast

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Request

from sumout import Label, Posterior, TooLarge, cancellable
from sumout.web import limits
from sumout.web.problems import Refusal

_Answer = TypeVar("_Answer")

_NUMERICAL_DRAWS = 1_000_000  # about what a numerical answer is worth
_PER_NODE = 1e4  # planning and reporting one variable take about as long as this many operations
_PER_DRAW = 20  # and so does drawing one value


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
        work = await to_thread.run_sync(_until, stop, plan)
        require_affordable(work.operations)
        if work.operations <= limits.QUICK_OPERATIONS:
            return await to_thread.run_sync(_until, stop, work.run)
        if not self._admitted.available_tokens:
            raise Refusal(429, "Busy", "Too many slow questions are waiting; try again in a moment")
        async with self._admitted:
            return await to_thread.run_sync(_until, stop, work.run, limiter=self._slow)


def require_affordable(operations: float) -> None:
    if operations > limits.OPERATIONS:
        raise TooLarge(
            f"This question needs about {operations:.0e} operations, and the server allows "
            f"{limits.OPERATIONS:.0e}. Ask for less, or use the sumout command, which allows more"
        )


def cost_of(post: Posterior, targets: Iterable[Label] | None = None) -> float:
    """The operations of one pass for these marginals."""
    if not (post.network.is_exact and post.method.is_exact):
        return sampling_cost(post, _NUMERICAL_DRAWS)
    wanted = None if targets is None else [*targets, *post.evidence]
    return post.network.cost(post.observed, wanted).operations + _PER_NODE * len(post.network)


def sampling_cost(post: Posterior, samples: int) -> float:
    return samples * len(post.network) * _PER_DRAW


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
