"""The beliefs at every step of one sequence, and on into a forecast."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sumout import DynamicNetwork, ImpossibleEvidence, Label, Node, TooLarge, collect_notices
from sumout.web import limits
from sumout.web.bodies import Body
from sumout.web.lanes import LaneTask
from sumout.web.logs.clock import StepClock
from sumout.web.logs.logbook import Logbook
from sumout.web.problems import problems_of
from sumout.web.slices.revision import Slices

if TYPE_CHECKING:
    import pandas as pd


_PER_BELIEF = 20  # storing one takes about as long as this many operations


class Outlook(Body):
    """Which beliefs are asked for."""

    sequence: str | None = Field(None, description="Its id. By default the first.")
    of: Literal["filter", "smooth"] = Field("filter", description="Given the log up to each step, or all of it.")
    ahead: int = Field(0, ge=0, le=limits.FORECAST_STEPS, description="The steps to forecast after the log.")


class LogTimeline(NamedTuple):
    log: "pd.DataFrame"
    """With an empty row for each step of the forecast."""
    columns: list[Label]
    """The variables that the log's table has."""
    logged: int
    """The steps before the forecast."""
    beliefs: "pd.DataFrame"
    """It ends before a step that is impossible."""
    clock: StepClock | None
    notices: list[str]

    @property
    def impossible(self) -> int | None:
        return len(self.beliefs) if len(self.beliefs) < len(self.log) else None

    def line(self, node: Node, field: object) -> NDArray[np.float64]:
        return self.beliefs[f"{node.name}={field}"].to_numpy()

    def table(self) -> "pd.DataFrame":
        """The beliefs to download, after each step's number, its time and whether it is forecast."""
        import pandas as pd

        steps = np.arange(len(self.beliefs))
        first = {"step": steps}
        if self.clock:
            name = "time" if self.clock.name in ("step", "forecast") else self.clock.name
            first[name] = self.clock.column(len(steps))
        return pd.concat([pd.DataFrame(first | {"forecast": steps >= self.logged}), self.beliefs], axis=1)


def belief_columns(node: Node) -> tuple[object, ...]:
    return node.states or ("mean", "sd")


def planned(slices: Slices, book: Logbook, outlook: Outlook) -> LaneTask[LogTimeline]:
    """A forecast is the beliefs at steps at which nothing is observed."""
    model, sequence = slices.model.with_recipe(None), book.position(outlook.sequence)  # the log is read already
    logged = book.length(sequence)
    steps = max(logged + outlook.ahead, 1)
    size = steps * sum(len(belief_columns(node)) for node in (*model.static, *model.nodes))
    if size > limits.TIMELINE_BELIEFS:
        raise TooLarge(
            f"{steps:,} steps of this model make {size:,} beliefs, and the workbench holds up to "
            f"{limits.TIMELINE_BELIEFS:,}. Open a shorter log, or forecast fewer steps"
        )
    log, lost = book.frame(slices, sequence, steps)
    columns = [name for name, own in slices.identities.items() if own.variable in book.lines]

    def run() -> LogTimeline:
        with collect_notices() as heard:
            beliefs = _while_possible(model, log, outlook.of)
        notices = [*lost, *problems_of(heard)]
        return LogTimeline(log, columns, logged, beliefs.reset_index(drop=True), book.clock(sequence), notices)

    with collect_notices():
        return LaneTask(model.operations(log) + _PER_BELIEF * size, run)


def _while_possible(model: DynamicNetwork, log: "pd.DataFrame", of: str) -> "pd.DataFrame":
    infer = model.smooth if of == "smooth" else model.filter
    try:
        return infer(log)
    except ImpossibleEvidence:
        return infer(log[: int(np.isinf(model.surprise(log).to_numpy()).argmax())])
