"""How the old states of a variable lead to its new ones."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sumout import Label
from sumout.web.editing.priors import Floats

_TRACE = 1e-300  # so that states of probability 0 are still averaged, and evenly


class Restatement(NamedTuple):
    old: tuple[Label, ...]
    new: tuple[Label, ...]
    flow: Floats
    """For the variable's own parameters: row i says where the probability of old state i goes."""
    mix: Floats
    """For those of its children: row j says in what shares new state j stands for the old ones."""

    @classmethod
    def renaming(cls, old: Sequence[Label], new: Sequence[Label]) -> Self:
        return cls(tuple(old), tuple(new), np.eye(len(old)), np.eye(len(old)))

    @classmethod
    def flowing(cls, old: Sequence[Label], new: Sequence[Label], flow: Floats, prior: Floats) -> Self:
        """A new state stands for the old ones that flow into it, or for all of them if none does."""
        shares = np.where(flow.any(axis=0), flow, 1.0).T * (prior + _TRACE)
        return cls(tuple(old), tuple(new), flow, shares / shares.sum(axis=1, keepdims=True))

    @classmethod
    def matching(cls, old: Sequence[Label], new: Sequence[Label], prior: Floats) -> Self:
        """States are matched by name. If as many are new as are gone, those count as renamed."""
        flow = np.equal.outer(np.array(old, str), np.array(new, str)).astype(np.float64)
        gone, added = np.flatnonzero(~flow.any(axis=1)), np.flatnonzero(~flow.any(axis=0))
        if len(gone) == len(added):
            flow[gone, added] = 1
        return cls.flowing(old, new, flow, prior)

    @property
    def successors(self) -> dict[Label, Label]:
        """The new name of each old state that goes on, and was neither split nor merged with another."""
        same = (self.flow == 1) & (np.count_nonzero(self.flow, axis=0) == 1)
        return {self.old[i]: self.new[j] for i, j in np.argwhere(same)}


def common_bins(old: Sequence[float], new: Sequence[float]) -> tuple[list[float], Floats, Floats]:
    """The cuts of both binnings together, and for each piece between them a 1 under its old bin and its new one."""
    cuts = sorted({*old, *new})
    starts = [-np.inf, *cuts]
    within_old, within_new = (np.eye(len(own) + 1)[np.searchsorted(own, starts, side="right")] for own in (old, new))
    return cuts, within_old, within_new
