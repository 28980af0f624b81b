"""The rows of a file that cannot be cases: each is an error, or with `faulty_rows="skip"` is left out and counted."""

from collections import defaultdict

from sumout.errors import DataError, Message, Remedy, notice
from sumout.remedies import SKIP_FAULTY
from sumout.tables.table import TableOptions

MISSHAPEN = "with too few or too many cells"
UNREADABLE = "that cannot be read"


class FaultyRows:
    """A file may be read many times, so its faults are known by their lines."""

    def __init__(self, title: str, options: TableOptions) -> None:
        self.are_skipped = options.get("faulty_rows") == "skip"
        self.lines = defaultdict[str, set[int]](set)
        self._title = title

    def meet(self, line: int, fault: str, problem: str, *remedies: Remedy) -> None:
        """Return only if the row is to be left out."""
        if not self.are_skipped:
            raise DataError(Message(problem, SKIP_FAULTY, *remedies)) from None
        self.lines[fault].add(line)

    def report(self, headers: int = 0) -> None:
        """`headers` is the number of repeated headers that were left out too."""
        for fault, lines in self.lines.items():
            notice(f"Left out {len(lines):,} row(s) of {self._title} {fault}, the first in line {min(lines):,}")
        if headers:
            notice(f"Left out {headers:,} row(s) of {self._title} that repeat the header")
