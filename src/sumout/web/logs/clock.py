"""The times of a sequence's steps, as they are shown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

_UNITS = (("D", "%Y-%m-%d"), ("min", "%Y-%m-%d %H:%M"), ("s", "%Y-%m-%d %H:%M:%S"))
_DAYLESS = np.datetime64("1970-01-01")  # on which a time of day alone is read to lie
_DIGITS = 12  # decimal times, such as 0.1 apart, are even only so far


class StepClock:
    """A clock that mostly keeps one pace goes on at it after the log. Otherwise later steps are counted: +1, +2."""

    def __init__(self, times: "pd.Index[Any]") -> None:
        self.name, self._times, self._format = str(times.name), times, ""
        if times.dtype.kind == "M":
            dates: Any = times.tz_localize(None)  # type: ignore[attr-defined]
            self._format = next((text for unit, text in _UNITS if dates.floor(unit).equals(dates)), "")
            if self._format and (dates.normalize() == _DAYLESS).all():
                self._format = self._format.partition(" ")[2] or "%H:%M"
        gaps = np.diff(times.values)
        self._pace: Any = None
        self.skips: NDArray[np.int64] = np.empty(0, np.int64)
        """The steps before which a regular clock leaves some out."""
        if len(gaps) and (pace := np.sort(gaps)[(len(gaps) - 1) // 2]):
            is_monthly = times.dtype.kind == "M" and np.timedelta64(28, "D") <= pace
            self.skips = np.flatnonzero(gaps / pace > 1.5) + 1
            if 2 * np.count_nonzero(np.abs(gaps / pace - 1) < 1e-6) > len(gaps):
                self._pace = None if is_monthly else pace  # months and years are of unequal lengths
            elif not is_monthly:
                self.skips = self.skips[:0]

    def texts(self, steps: Sequence[int]) -> list[str]:
        return list(map(self._text, steps))

    def column(self, steps: int) -> Any:
        """The time of each step, where it is known."""
        import pandas as pd

        times = self._times
        if self._pace is not None and steps > len(times):
            times = times.append(pd.Index(times[-1] + pd.Index(self._pace * np.arange(1, steps - len(times) + 1))))
        if self._format.startswith("%H"):
            times = pd.DatetimeIndex(times).strftime(self._format)
        return pd.Series(times).convert_dtypes().reindex(range(steps))

    def _text(self, step: int) -> str:
        ahead = step + 1 - len(self._times)
        if ahead > 0 and self._pace is None:
            return f"+{ahead:,}"
        time = self._times[-1] + ahead * self._pace if ahead > 0 else self._times[step]
        if self._format:
            return str(time.strftime(self._format))
        return f"{time:.{_DIGITS}g}" if isinstance(time, float) else str(time)
