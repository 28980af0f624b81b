"""The risk profile of the best strategy."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import EvidenceError, Network, TooLarge
from sumout.web import limits
from sumout.web.answers.asking import served
from sumout.web.answers.cases import Case
from sumout.web.answers.strategies import Dilemma
from sumout.web.lanes import LaneTask

router = APIRouter()

_OUTCOMES = 8  # of a risk profile; more are summed up by quantiles
_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
_DRAWS = 100_000  # for an estimate, where the totals are too many to list


class AboutUtility(Case):
    utility: str | None = Field(None, description="Add the mean of this one.")


class Risk(BaseModel):
    mean: float | None = Field(description="Of `utility`.")
    outcomes: list[tuple[float, float]] = Field(description="Each total utility with its probability, if they are few.")
    quantiles: list[tuple[float, float]] = Field(description="Otherwise, shares with the totals that they do not pass.")
    draws: int | None = Field(default=None, description="If the totals are too many, the cases that estimate those.")


@served(router, "/risk")
def risk(net: Network, about: AboutUtility) -> LaneTask[Risk]:
    """The risk profile: how the total utility is distributed when the best strategy is followed."""
    if about.utility is not None and net[about.utility].role != "utility":
        raise EvidenceError(f"{about.utility!r} is no utility")
    dilemma = about.dilemma(net)

    def run() -> Risk:
        mean = None if about.utility is None else dilemma.expected(net[about.utility].name)
        profile = _exact_profile(dilemma)
        draws = _DRAWS if profile is None else None
        if profile is None:
            totals = np.quantile(dilemma.strategy.sample_totals(_DRAWS, seed=0), _SHARES, method="inverted_cdf")
        elif not isinstance(profile, dict):
            totals = profile.quantile(_SHARES)
        elif len(profile) > _OUTCOMES:
            totals = np.quantile(list(profile), _SHARES, weights=list(profile.values()), method="inverted_cdf")
        else:
            return Risk(mean=mean, outcomes=list(profile.items()), quantiles=[])
        return Risk(mean=mean, outcomes=[], quantiles=list(zip(_SHARES, totals.tolist(), strict=True)), draws=draws)

    return LaneTask(4 * dilemma.operations, run)


def _exact_profile(dilemma: Dilemma) -> Any:
    """None where the totals are too many to list."""
    tables = (node.array for node in dilemma.net.utilities if node.expression is None)
    if math.prod(len(np.unique(table)) for table in tables) <= limits.UTILITY_TOTALS:
        with suppress(TooLarge):
            return dilemma.strategy.risk_profile
    return None
