"""The best strategy of an influence diagram, with the beliefs when it is followed."""

import time
from contextlib import suppress

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import EvidenceError, Label, Strategy
from sumout.web import limits
from sumout.web.answers.beliefs import Beliefs, Query, beliefs
from sumout.web.answers.costs import sampling_cost
from sumout.web.answers.strategies import Dilemma
from sumout.web.lanes import LaneTask, answered, require_affordable
from sumout.web.models.routes import Model

router = APIRouter()

_SECONDS = 1.0  # after which the remaining utilities go without a mean


class Options(BaseModel):
    values: dict[str, float] = Field(
        description="The expected utility, or certainty equivalent, of each option if it is taken whatever is seen."
    )
    best: list[str] = Field(description="Empty if the best option depends on what will be seen.")


class Decided(Beliefs):
    expected_utility: float
    certainty_equivalent: float
    utility_stderr: float | None = Field(
        description="A bound on the standard error, where the utilities are estimates."
    )
    optimality: str = Field(description="global or local.")
    open: list[str] = Field(description="The decisions that are still to be taken, in order.")
    options: dict[str, Options] = Field(description="Of the open decisions. A large diagram has only the first few.")
    utilities: dict[str, float] = Field(description="The mean of each utility. A large diagram has only the first few.")


@router.post("/decide")
async def decide(document: Model, request: Request, body: Query) -> Decided:
    """The best strategy, with the marginals when it is followed. Findings are known before any open decision."""
    history = document.history

    def plan() -> LaneTask[Decided]:
        dilemma = body.dilemma(history.current.net)
        net = dilemma.net
        spare = int(limits.QUICK_OPERATIONS / dilemma.induction)  # further solutions that keep the answer quick

        def run() -> Decided:
            strategy, marginals = dilemma.strategy, beliefs(dilemma, history.number, body)
            require_affordable(marginals.operations)
            counts = np.cumsum([len(net[name].states) for name in strategy.decisions])
            valued = strategy.decisions[: max(1, int((counts <= spare).sum()))]
            return Decided(
                **dict(marginals.run()),
                expected_utility=strategy.expected_utility,
                certainty_equivalent=strategy.certainty_equivalent,
                utility_stderr=strategy.stderr,
                optimality=strategy.optimality,
                open=list(map(str, strategy.decisions)),
                options={str(name): options_of(strategy, name) for name in valued},
                utilities=_means(dilemma, spare),
            )

        options = max((len(node.states) for node in net.decisions), default=0)
        sampling = sampling_cost(net, body.samples) if body.samples else 0
        return LaneTask(dilemma.operations + options * dilemma.induction + sampling, run)

    return await answered(request, plan)


def options_of(strategy: Strategy, decision: Label) -> Options:
    best: tuple[Label, ...] = ()
    with suppress(EvidenceError):
        best = strategy.best(decision)
    values = {str(option): value for option, value in strategy.options(decision).items()}
    return Options(values=values, best=list(map(str, best)))


def _means(dilemma: Dilemma, most: int) -> dict[str, float]:
    """The total is known already. Each other utility takes a solution of its own."""
    early, deadline = {node.name for node in dilemma.net.utilities[:most]}, time.thread_time() + _SECONDS
    return {
        str(name): dilemma.expected(name)
        for name in (node.name for node in dilemma.net.utilities)
        if name == dilemma.total or (name in early and time.thread_time() < deadline)
    }
