"""The remedies that more than one module offers."""

from typing import Any

from sumout.errors import Message, Remedy, listing

# Tables
AS_HEADER = Remedy("read it as the columns' names", "header", True)
NO_HEADER = Remedy("read the first row as a case", "header", False)
OTHER_ENCODING = Remedy("read it in another encoding", "encoding", choices=("utf-8", "cp1252", "cp1250", "utf-16"))
SKIP_FAULTY = Remedy("leave out such rows", "faulty_rows", "skip")
SKIP_HEADERS = SKIP_FAULTY._replace(purpose="leave out the rows that repeat the header")
SKIP_UNKNOWN = Remedy("take such values as missing", "unknown", "skip")
ON_CLUSTER = Remedy("spread the work over a cluster", "scheduler")

# Sequences
BY_ID = Remedy("tell the sequences apart by a column", "id")
ONE_SEQUENCE = Remedy("take all the rows as one sequence", "id", "")
BY_TIME = Remedy("order the rows by a column", "time")
NO_TIME = Remedy("keep the rows in their order", "time", "")
FROM_COLUMN = Remedy("choose the column of values", "column")
CHOOSE_ORDER = Remedy("have the order chosen", "order", "auto")

# Questions
ESTIMATE = Remedy("accept an estimate from samples", "method", "sampling", python="say method=sumout.Sampling()")
LOCAL_OPTIMUM = Remedy("find a local optimum", "method", "local", python="say method=sumout.SinglePolicyUpdating()")
PARTICLES = Remedy("use 100,000 particles", "method", "particles", python="say method=sumout.Particles(100_000)")
USUAL_METHOD = Remedy("use the method that suits the question", "method", unset=True)
USUAL_ALGORITHM = Remedy("use the default algorithm", "algorithm", unset=True)
MORE_TIME = Remedy("allow more time", "hours", python="call sumout.set_time_limit(hours)")
ASSUME_CAUSAL = Remedy("trust the model as it is drawn", "assume_causal", True)
CHOOSE_VARIABLES = Remedy("choose the variables", "variables")
DRAW_PART = Remedy("draw the part near some variables", "around")

# Learning
APPROXIMATE = Remedy("go on all the same, with an approximation", "approximate", True)
OUT_OF_TIME = Message(
    "The search reached its time limit, and there may be a better graph", Remedy("search for longer", "time_limit")
)

_KINDS = {
    "discrete": "take each value of {} as a state",
    "continuous": "take {} as numbers",
    "binned": "cut {} into bins",
}


def as_missing(*cells: object) -> Remedy:
    return Remedy(f"take {listing(cells)} as missing", "missing", list(map(str, cells)))


def as_missing_in(column: object, *cells: object) -> Remedy:
    """In another column the same word may be a state."""
    setting = {str(column): dict.fromkeys(map(str, cells))}
    return Remedy(f"take {listing(cells)} as missing only in {column!r}", "recode", setting)


def as_text(column: object) -> Remedy:
    return Remedy(f"read the column {column!r} as text", "text", [str(column)])


def as_kind(kind: str, *columns: object) -> Remedy:
    return Remedy(_KINDS[kind].format(listing(columns)), "kinds", dict.fromkeys(map(str, columns), kind))


def ignoring(*columns: object) -> Remedy:
    return Remedy(f"leave out {listing(columns)}", "ignore", list(map(str, columns)))


def refitting(purpose: str, **settings: Any) -> Remedy:
    """For what only another model can mend: the settings with which to learn or fit that one."""
    keywords = ", ".join(f"{option}={value!r}" for option, value in settings.items())
    return Remedy(purpose, "fit", settings, python=f"learn or fit it with {keywords}")
