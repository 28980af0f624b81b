"""What every use of a table has in common: how the table is to be read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import Field

from sumout import DynamicNetwork, Message, Network, Table, TableOptions
from sumout.web.bodies import Body, NewLabel

Progress: TypeAlias = Callable[[str, int, int | None], None]
Kind: TypeAlias = Literal["discrete", "continuous", "log", "binned", "pooled", "date"] | list[float]


class Work(NamedTuple):
    """What a task is given in its job's process."""

    data: Table
    net: Any
    """The task's model, if it has one."""
    folder: Path
    """A file that is left here is the job's answers."""
    progress: Progress
    notices: list[Message]
    """The task's own. Those of the library are collected for it."""

    @property
    def answers(self) -> Path:
        return self.folder / "answers.csv"


class TableTask(Body):
    """A use of a table. The options are those of the library's calls, and each may be left out."""

    task: str
    table: str
    model: str | None = None

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = Field(None, ge=0)
    quotes: bool | None = None
    keep_empty: bool | None = None
    sheet: str | int | None = None
    missing: list[str] | None = None
    text: list[str] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    rename: dict[str, NewLabel] | None = None
    recode: dict[str, dict[str, str | int | None]] | None = None
    faulty_rows: Literal["error", "skip"] | None = None
    formulas: Literal["error", "missing"] | None = None

    ignore: list[str] = Field([], description="Columns to leave out.")
    kinds: dict[str, Kind] = Field({}, description="What some columns are, or the cuts of their bins.")
    case: Literal["merge", "keep"] | None = None
    weights: str | None = None
    unknown: Literal["error", "skip"] = Field("error", description="Stop at a value that is no state, or skip it.")
    hours: float | None = Field(None, gt=0, description="Refuse work that would take longer. By default, 1.")

    def options(self, *names: str) -> dict[str, Any]:
        """Those of these fields that are not at their defaults, as keywords."""
        return self.model_dump(include=set(names), exclude_defaults=True)

    def reading(self) -> dict[str, Any]:
        """The keywords of `open_table`."""
        return self.options(*TableOptions.__annotations__)

    def reserved(self) -> dict[Any, str]:
        """The columns that are no variables, since the task has another use for each."""
        return {}

    def judged_by(self) -> dict[str, Any]:
        """The keywords of `preview_table`, beside those for reading."""
        return self.options("ignore", "case", "weights", "unknown", *["kinds"] * (self.model is None))

    def accepted(self, net: Network | DynamicNetwork) -> Network | DynamicNetwork:
        """The task's model, unless it is of a kind that the task cannot use."""
        return net

    def check(self, net: Any) -> None:
        """Refuse a task that could be previewed but not done, before it waits its turn."""

    def run(self, work: Work) -> Network | DynamicNetwork | None:
        """Do the task, and give the model that it makes, if any."""
        raise NotImplementedError
