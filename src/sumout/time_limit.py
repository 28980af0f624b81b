"""The limit on the time of inference, and refusing work that would pass it.

Time is counted in operations and never by the clock, so that a refusal is the same on any machine. An engine calls
`charge` before it starts. A caller that repeats such work says so with a `Workload`, which is counted whole.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from sumout.errors import Message, ModelError, TooLarge
from sumout.remedies import MORE_TIME

OPERATIONS_AN_HOUR = 2e12
EXPECTED_ITERATIONS = 32
"""What a run of EM is taken to need, where its work is estimated."""

_hours: float | None = None
_workloads: ContextVar[tuple["Workload", ...]] = ContextVar("workloads", default=())  # the innermost first


def set_time_limit(hours: float | None) -> None:
    """Set how long a question, a table of cases or a fit by EM may take from now on. Longer work is refused at once.

    The time is an estimate for one core, from the number of operations.

    Args:
        hours: The most hours, or `math.inf` for no limit. `None` restores the default: the variable `SUMOUT_HOURS`, or
            else 1.

    Raises:
        ModelError: If `hours` is not a positive number.

    Example:
        >>> sumout.set_time_limit(24)
        >>> round(sumout.example("asia").given().marginal("Cancer")["yes"], 3)
        0.055
        >>> sumout.set_time_limit(None)
    """
    global _hours
    _hours = None if hours is None else _positive(hours, "The time limit")


def most_operations() -> float:
    return OPERATIONS_AN_HOUR * (_hours or _positive(os.environ.get("SUMOUT_HOURS") or 1, "SUMOUT_HOURS"))


def time_text(operations: float) -> str:
    """The time for a message, such as "about 18 hours"."""
    if operations == math.inf:
        return "endless time"
    hours = float(f"{operations / OPERATIONS_AN_HOUR:.2g}")
    return f"about {hours:,.12g} hour{'s' * (hours != 1)}"


class Workload:
    """Work on so many like things, such as rows. The rest are taken to cost what those so far have on average."""

    def __init__(self, size: float, things: str, advice: str = "Give fewer rows or fewer missing values") -> None:
        self.size, self.things, self.advice = size, things, advice
        self.begun = self.operations = 0.0

    @contextmanager
    def part(self, size: float = 1) -> Iterator[None]:
        """What is charged inside is for so many more of the things."""
        self.begun += size
        with _within((self, *_workloads.get())):
            yield


def charge(operations: float) -> None:
    """Count work that is about to start. Raises `TooLarge` if it and the rest of its workloads pass the limit."""
    if not (workloads := _workloads.get()):
        return
    later = 0.0
    for workload in workloads:
        workload.operations += operations
        if workload.size > workload.begun > 0:
            later += (workload.operations + later) * (workload.size / workload.begun - 1)
    if operations + later > (most := most_operations()):
        whole = workloads[-1]
        problem = (
            f"The {whole.size:,.0f} {whole.things} would take {time_text(operations + later)}, and the limit is "
            f"{time_text(most)}"
        )
        raise TooLarge(Message(problem, whole.advice, MORE_TIME))


@contextmanager
def prepaid(operations: float, size: int, things: str) -> Iterator[None]:
    """Charge for work on so many things at once. Its parts are not counted again, on whichever threads they run."""
    with Workload(size, things).part(size):
        charge(operations)
    with _within(()):
        yield


@contextmanager
def _within(workloads: tuple[Workload, ...]) -> Iterator[None]:
    token = _workloads.set(workloads)
    try:
        yield
    finally:
        _workloads.reset(token)


def _positive(value: object, what: str) -> float:
    with suppress(ValueError):
        if (number := float(str(value))) > 0:
            return number
    raise ModelError(f"{what} must be a positive number of hours, not {value!r}")
