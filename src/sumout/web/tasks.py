"""What can be done with a table: learning a model, fitting one, and scoring the rows."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

import sumout
from sumout import Network
from sumout.web.logs.tasks import FilterTask, FitDynamicTask, LearnDynamicTask
from sumout.web.tables import TableTask, Work


class LearnTask(TableTask):
    """Structure and parameter learning: a new model from the table alone."""

    task: Literal["learn"]
    target: str | None = Field(None, description="Choose the bins and arcs to predict this column.")
    numeric: Literal["auto", "continuous", "binned"] = "auto"

    def run(self, work: Work) -> Network:
        options = self.options("target", "numeric", "ignore", "kinds", "case", "weights")
        return sumout.learn(work.data, progress=work.progress, **options)


class FitTask(TableTask):
    """Parameter learning: a new model with the graph of an open one."""

    task: Literal["fit"]
    model: str

    def run(self, work: Work) -> Network:
        return sumout.fit(work.net, work.data, progress=work.progress, **self.options("ignore", "weights", "unknown"))


class ScoreTask(TableTask):
    """The table with each row's beliefs about the targets, whose own columns are not used as evidence."""

    task: Literal["score"]
    model: str
    targets: list[str] = Field(min_length=1)

    def run(self, work: Work) -> None:
        rows = work.net.given_rows(work.data, **self.options("ignore", "unknown"))
        rows.write_predictions(work.answers, *self.targets, progress=lambda *done: work.progress("Scoring", *done))


Task: TypeAlias = Annotated[
    LearnTask | FitTask | ScoreTask | FilterTask | FitDynamicTask | LearnDynamicTask, Field(discriminator="task")
]
