"""The remedies that more than one module offers."""

from typing import Any

from sumout.errors import Remedy, listing

NO_HEADER = Remedy("read the first row as a case", "header", False)
OTHER_ENCODING = Remedy("read it in another encoding", "encoding", choices=("utf-8", "cp1252", "cp1250", "utf-16"))
ON_CLUSTER = Remedy("spread the work over a cluster", "scheduler")
SKIP_UNKNOWN = Remedy("take such values as missing", "unknown", "skip")
APPROXIMATE = Remedy("go on all the same, with an approximation", "approximate", True)
ASSUME_CAUSAL = Remedy("trust the model as it is drawn", "assume_causal", True)
ESTIMATE = Remedy("accept an estimate from samples", "method", "sampling", python="say method=sumout.Sampling()")
MORE_TIME = Remedy("allow more time", "hours", python="call sumout.set_time_limit(hours)")

_KINDS = {
    "discrete": "take each value of {} as a state",
    "continuous": "take {} as numbers",
    "binned": "cut {} into bins",
}


def as_missing(*cells: object) -> Remedy:
    return Remedy(f"take {listing(cells)} as missing", "missing", list(map(str, cells)))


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
