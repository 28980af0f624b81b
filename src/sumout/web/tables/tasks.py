"""What can be done with a table: learning a model, fitting one, and scoring the rows."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

import sumout
from sumout import DynamicNetwork, EvidenceError, Message, ModelError, Network, SumoutError
from sumout.web.logs.tasks import FilterTask, FitDynamicTask, LearnDynamicTask
from sumout.web.tables.base import TableTask, Work


class _NetworkTask(TableTask):
    def accepted(self, net: Network | DynamicNetwork) -> Network:
        if not isinstance(net, Network):
            raise ModelError("This model has time steps, so a table for it is a log, to be followed or fitted to")
        return net


class _ModelMaking(_NetworkTask):
    accuracy: bool = Field(True, description="Measure the new model's accuracy on held-out rows.")

    def _measured(self, net: Network, work: Work, options: dict[str, Any]) -> Network:
        if self.accuracy:
            try:
                return sumout.with_held_out(net, work.data, work.net, progress=work.progress, **options)
            except SumoutError as error:
                work.notices.append(Message(f"Its accuracy was not measured. {error.problem}"))
        return net


class LearnTask(_ModelMaking):
    """Structure and parameter learning: a new model from the table alone."""

    task: Literal["learn"]
    model: None = None
    target: str | None = Field(None, description="Choose the bins and arcs to predict this column.")
    numeric: Literal["auto", "continuous", "binned"] = "auto"
    max_parents: int | None = Field(None, ge=0)
    time_limit: float | None = Field(None, gt=0, description="Seconds, after which the search gives its best graph.")

    def judged_by(self) -> dict[str, Any]:
        return super().judged_by() | {"targets": self.target or ()}

    def run(self, work: Work) -> Network:
        options = self.options("target", "numeric", "max_parents", "time_limit", "ignore", "kinds", "case", "weights")
        return self._measured(sumout.learn(work.data, progress=work.progress, **options), work, options)


class FitTask(_ModelMaking):
    """Parameter learning: a new model with the graph of an open one."""

    task: Literal["fit"]
    model: str
    hidden: list[str] = Field([], description="The variables that have no column.")
    iterations: int | None = Field(None, ge=1, description="The most iterations of EM.")

    def judged_by(self) -> dict[str, Any]:
        return self.options("ignore", "weights", "unknown", "hidden") | {"fitting": True}

    def run(self, work: Work) -> Network:
        options = self.options("ignore", "weights", "unknown", "hidden", "iterations")
        return self._measured(sumout.fit(work.net, work.data, progress=work.progress, **options), work, options)


class ScoreTask(_NetworkTask):
    """The table with each row's beliefs about the targets, whose own columns are not used as evidence.

    For a decision, which is scored alone, they are its best option and the expected utility of each.
    """

    task: Literal["score"]
    model: str
    targets: list[str] = Field([], description="At least one, unless this is only previewed.")
    samples: int | None = Field(None, ge=1, description="Answer each row approximately, from so many samples.")
    intervals: bool = Field(False, description="Add 95% credible intervals, for a model that was learned or fitted.")
    keep_form: bool = Field(False, description="Write the answers as the table is written, and not as plain CSV.")

    def judged_by(self) -> dict[str, Any]:
        return self.options("ignore", "unknown", "targets")

    def check(self, net: Network) -> None:
        if not self.targets:
            raise EvidenceError("Choose at least one variable to predict")
        if self._decisions(net) and len(self.targets) > 1:
            raise EvidenceError(f"The decision {self._decisions(net)[0]!r} is scored alone, with no other variable")

    def run(self, work: Work) -> None:
        def progress(done: int, total: int) -> None:
            work.progress("Scoring", done, total)

        method = sumout.Sampling(self.samples) if self.samples else None
        rows = work.net.given_rows(work.data, method=method, **self.options("ignore", "unknown"))
        answers = work.answers.with_suffix(work.data.form.suffix) if self.keep_form else work.answers
        if self._decisions(work.net):
            rows.write_decisions(answers, *self.targets, keep_form=self.keep_form, progress=progress)
        else:
            rows = rows.with_intervals() if self.intervals else rows
            rows.write_predictions(answers, *self.targets, keep_form=self.keep_form, progress=progress)

    def _decisions(self, net: Network) -> list[str]:
        return [name for name in self.targets if net[name].role == "decision"]


Task: TypeAlias = Annotated[
    LearnTask | FitTask | ScoreTask | FilterTask | FitDynamicTask | LearnDynamicTask, Field(discriminator="task")
]
