"""What a dynamic network can do with a table: take it as its log, be fitted to it, or be learned from it."""

from typing import Any, Literal

from pydantic import Field

import sumout
from sumout import DynamicNetwork, ModelError, Network
from sumout.web.tables.base import TableTask, Work

NOT_DYNAMIC = "Only a dynamic network takes a log, and this model has no time steps"


class SequenceTask(TableTask):
    id: str | None = Field(
        None, description="The column that tells sequences apart: guessed by default, none if empty."
    )
    time: str | None = Field(None, description="The column that orders the steps, likewise.")
    skipped_times: Literal["error", "fill", "ignore"] = Field(
        "error", description="Where regular times skip ahead: stop, fill in empty steps, or go on to the next row."
    )

    def reading(self) -> dict[str, Any]:
        """Where rows are steps by their place alone, an empty one is a step at which nothing was observed."""
        return {"keep_empty": not (self.id or self.time)} | super().reading()

    def reserved(self) -> dict[Any, str]:
        roles = {self.id: "it tells the sequences apart", self.time: "it orders the steps"}
        return {column: role for column, role in roles.items() if column}

    def log_options(self, *names: str) -> dict[str, Any]:
        return self.options("id", "time", "ignore", *names) | {"skipped_times": self.skipped_times}


class _OfDynamicNetwork(SequenceTask):
    model: str

    def accepted(self, net: Network | DynamicNetwork) -> DynamicNetwork:
        if not isinstance(net, DynamicNetwork):
            raise ModelError(NOT_DYNAMIC)
        return net


class FilterTask(_OfDynamicNetwork):
    """A log for the model. As a job, it gives the filtered beliefs at each step of every sequence."""

    task: Literal["filter"]

    def run(self, work: Work) -> None:
        beliefs = work.net.filter(work.data, **self.log_options("unknown"))
        sumout.write_table(beliefs.reset_index(), work.answers)


class FitDynamicTask(_OfDynamicNetwork):
    """Parameter learning: a new dynamic network with the graph of an open one."""

    task: Literal["fit_dynamic"]
    hidden: list[str] = Field([], description="The variables that have no column.")
    iterations: int | None = Field(None, ge=1, description="The most iterations of EM.")

    def run(self, work: Work) -> DynamicNetwork:
        options = self.log_options("unknown", "hidden", "iterations")
        return DynamicNetwork.fit(work.net, work.data, progress=work.progress, **options)


class LearnDynamicTask(SequenceTask):
    """Structure and parameter learning: a new dynamic network from the log alone."""

    task: Literal["learn_dynamic"]
    max_lag: int = Field(1, ge=1, description="How many steps back a parent may be.")
    numeric: Literal["auto", "binned"] = "auto"

    def run(self, work: Work) -> DynamicNetwork:
        options = self.log_options("max_lag", "numeric", "kinds", "case")
        return DynamicNetwork.learn(work.data, progress=work.progress, **options)
