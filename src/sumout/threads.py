"""Spreading work over the cores. Kernels release the interpreter lock, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from functools import cache
from typing import Any, TypeVar

from sumout.errors import ModelError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_HELPERS = 1024

_limit: int | None = None
_local = threading.local()  # inside `spread`, `item` holds the call's `_Shared` and the index of the item at hand
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def set_threads(n: int | None) -> None:
    """Limit the threads that sumout uses from now on. No answer depends on their number.

    Args:
        n: The most threads. `None` restores the default: the variable `SUMOUT_THREADS`, or else every core.

    Raises:
        ModelError: If `n` is not a whole number of at least 1.

    Example:
        >>> sumout.set_threads(1)
        >>> round(sumout.example("asia").given().marginal("Cancer")["yes"], 3)
        0.055
        >>> sumout.set_threads(None)
    """
    global _limit
    _limit = None if n is None else _count(n, "The number of threads")


def thread_count() -> int:
    """The number of threads that work started here may use. Inside `spread` it is 1."""
    if hasattr(_local, "item"):
        return 1
    if _limit:
        return _limit
    if setting := os.environ.get("SUMOUT_THREADS"):
        return _count(setting, "SUMOUT_THREADS")
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[_Item], _Result], items: Iterable[_Item], most: int | None = None) -> list[_Result]:
    """`[work(item) for item in items]` on up to `most` threads, of which the caller's is one.

    An error or Ctrl-C drops the items that have not started, and waits for the others to end or reach a `checkpoint`.
    The error raised is that of the first item that has one.
    """
    items = list(items)
    n = min(thread_count(), len(items), most or len(items))
    if n <= 1:
        return [_checked(work, item) for item in items]
    shared, helpers = _Shared(work, items), [Future[None]() for _ in range(n - 1)]
    try:
        with suppress(RuntimeError):  # no thread starts past the system's limit, or once the main one has ended
            for helper in helpers:
                _pool(os.getpid()).submit(Context().run, shared.help, helper)
        Context().run(shared.drain)
        wait([helper for helper in helpers if not helper.cancel()])
    except BaseException:
        shared.errors[-1] = CancelledError()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    if shared.errors:
        raise shared.errors[min(shared.errors)]
    return shared.results


def _checked(work: Callable[[_Item], _Result], item: _Item) -> _Result:
    checkpoint()
    return work(item)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread takes longer than a short item, so they are kept. A forked process needs its own."""
    return ThreadPoolExecutor(_MOST_HELPERS, f"sumout-{process}")


class _Shared:
    """The items of one call of `spread`, which its threads take in order."""

    def __init__(self, work: Callable[[Any], Any], items: list[Any]) -> None:
        self._work, self._items, self._indices = work, items, iter(range(len(items)))
        self._stop = _stop.get()
        self.results: list[Any] = [None] * len(items)
        self.errors: dict[int, BaseException] = {}  # by index

    def help(self, helper: Future[None]) -> None:
        """The caller makes the future, since a `submit` that fails or is interrupted may still have queued this."""
        if helper.set_running_or_notify_cancel():
            self.drain()
            helper.set_result(None)

    def drain(self) -> None:
        _stop.set(self._stop)  # in a context of its own
        try:
            while not self.errors and (index := next(self._indices, None)) is not None:
                _local.item = self, index
                try:
                    self.results[index] = _checked(self._work, self._items[index])
                except BaseException as error:
                    self.errors[index if isinstance(error, Exception) else -1] = error
        finally:
            vars(_local).pop("item", None)


@contextmanager
def alone() -> Iterator[None]:
    """Keep the work of this thread on it, as inside `spread`. This is for a thread of someone else's pool."""
    if hasattr(_local, "item"):
        yield
        return
    _local.item = _Shared(id, []), 0
    try:
        yield
    finally:
        del _local.item


@contextmanager
def cancellable(stop: threading.Event) -> Iterator[None]:
    """Let another thread cancel the questions and fits that this one runs inside the block.

    Once `stop` is set, long work raises `concurrent.futures.CancelledError` wherever Ctrl-C could end it. The model can
    be asked again afterwards.

    Args:
        stop: The event to set.

    Yields:
        Nothing.

    Example:
        >>> import threading
        >>> stop = threading.Event()
        >>> stop.set()
        >>> with sumout.cancellable(stop):
        ...     sumout.example("asia").given(method=sumout.Sampling(10**9)).marginals()
        Traceback (most recent call last):
        concurrent.futures._base.CancelledError
    """
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def checkpoint() -> None:
    """Stop the work if its result is no longer wanted: it was cancelled, or an earlier item of `spread` has failed."""
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError
    if hasattr(_local, "item"):
        shared, index = _local.item
        if shared.errors and min(shared.errors.copy()) < index:
            raise CancelledError


def _count(value: object, what: str) -> int:
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise ModelError(f"{what} must be a whole number of at least 1, not {value!r}")
    return int(str(value))
