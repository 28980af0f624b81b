"""The policy of one decision: the best option in each situation."""

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from sumout import Network, Node, Strategy
from sumout.web.answers.asking import Top, served
from sumout.web.answers.cases import Case
from sumout.web.answers.decide import Options, options_of
from sumout.web.lanes import LaneTask

router = APIRouter()


class AboutDecision(Case):
    decision: str
    top: Top = 50


class Situation(BaseModel):
    seen: list[str] = Field(description="A state of each of `given`.")
    best: str
    tie: bool
    probability: float = Field(description="How often the strategy leads here.")
    values: dict[str, float] = Field(
        description="For each option, the expected sum of the utilities that it can affect."
    )


class PolicyView(BaseModel):
    options: Options
    given: list[str] = Field(description="The requisite observations.")
    rows: list[Situation] = Field(
        description="The likeliest `top` situations. Those that only another strategy leads to come last."
    )
    total: int


@served(router, "/policy")
def policy(net: Network, about: AboutDecision) -> LaneTask[PolicyView]:
    """What each option of a decision is worth, and the best one in each situation."""
    dilemma, node = about.dilemma(net), net[about.decision]
    operations = dilemma.operations + dilemma.induction * (2 + len(node.states))
    return LaneTask(operations, lambda: _policy(dilemma.strategy, node, about.top))


def _policy(strategy: Strategy, node: Node, top: int) -> PolicyView:
    table = strategy.policy(node.name)
    table, given = table[table["reachable"]], [str(name) for name in table.index.names if name is not None]
    shown = table.iloc[np.sort(np.argsort(-table["probability"].to_numpy(), kind="stable")[:top])]
    shown = shown.sort_values("probability", key=lambda p: p == 0, kind="stable")
    keys = shown.index.to_frame().to_numpy(object)[:, : len(given)]
    rows = [
        Situation(
            seen=list(map(str, key)),
            best=str(best),
            tie=tie,
            probability=probability,
            values=dict(zip(map(str, node.states), values, strict=True)),
        )
        for key, (best, tie, _, probability, *values) in zip(keys, shown.itertuples(index=False), strict=True)
    ]
    return PolicyView(options=options_of(strategy, node.name), given=given, rows=rows, total=len(table))
