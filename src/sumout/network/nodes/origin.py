"""Where a loaded node came from, so that saving can keep what its file held beyond the model."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class OriginalFile:
    """A file of another tool, as it was loaded. All its nodes share it."""

    format: str
    data: bytes = field(repr=False)
    writer: str | None = None
    """As it was given to `load`."""


class Origin(NamedTuple):
    file: OriginalFile | None
    """None once the node has been through sumout's JSON, which keeps only which way is up."""
    name: str = ""
    """What the file calls the node."""
    y_is_up: bool = False


class NotesWithOrigin(dict[str, Any]):
    """They compare and print without the origin, so a kind of node may take its notes whole into its identity."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and _visible(self) == _visible(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(_visible(self))


def _visible(notes: dict[str, Any]) -> dict[str, Any]:
    return {key: note for key, note in notes.items() if key != "origin"}
