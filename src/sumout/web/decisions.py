"""The API for influence diagrams: the best strategy, a decision's policy, the value of information, and the risk."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from sumout import EvidenceError, Label, Node, Strategy, TooLarge
from sumout.web import limits
from sumout.web.beliefs import Beliefs, Query, beliefs
from sumout.web.cases import Case
from sumout.web.lanes import LaneTask, answered, require_affordable
from sumout.web.models import Model
from sumout.web.strategies import Dilemma

router = APIRouter(prefix="/api/models/{model}", tags=["decisions"])

_OUTCOMES = 8  # of a risk profile; more are summed up by quantiles
_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_TOTALS = 1e6  # that the utilities' tables could add up to; beyond it the risk profile is estimated
_DRAWS = 100_000  # for that estimate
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
                options={str(name): _options(strategy, name) for name in valued},
                utilities=_means(dilemma, spare),
            )

        options = max((len(node.states) for node in net.decisions), default=0)
        sampling = body.samples * len(net) if body.samples else 0
        return LaneTask(dilemma.operations + options * dilemma.induction + sampling, run)

    return await answered(request, plan)


def _options(strategy: Strategy, decision: Label) -> Options:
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


class AboutDecision(Case):
    decision: str
    top: int = Field(50, ge=1, le=1000, description="The most rows to give.")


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


@router.post("/policy")
async def policy(document: Model, request: Request, body: AboutDecision) -> PolicyView:
    """What each option of a decision is worth, and the best one in each situation."""
    net = document.history.current.net

    def plan() -> LaneTask[PolicyView]:
        dilemma, node = body.dilemma(net), net[body.decision]
        operations = dilemma.operations + dilemma.induction * (2 + len(node.states))
        return LaneTask(operations, lambda: _policy(dilemma.strategy, node, body.top))

    return await answered(request, plan)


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
    return PolicyView(options=_options(strategy, node.name), given=given, rows=rows, total=len(table))


class Inquiry(Case):
    before: str = Field(description="The decision.")
    variable: str | None = Field(None, description="By default, each discrete one that could be seen by then.")
    accuracy: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None,
        description="For an imperfect test of `variable`: how often it names each state when that is the true one. "
        "Its mistakes are spread evenly over the other states.",
    )


class Gain(BaseModel):
    variable: str
    value: float
    stderr: float | None


@router.post("/worth")
async def worth(document: Model, request: Request, body: Inquiry) -> list[Gain]:
    """The value of information: the most that it is worth paying to see a variable, or a test of it."""
    net = document.history.current.net
    if body.accuracy is not None and body.variable is None:
        raise EvidenceError("An accuracy needs the variable that is tested")

    def plan() -> LaneTask[list[Gain]]:
        dilemma = body.dilemma(net)
        names = list(_visible(dilemma, body.before)) if body.variable is None else [net[body.variable].name]
        test = None if body.accuracy is None else _test(net[names[0]], body.accuracy)
        asked = {"before": body.before, "evidence": dilemma.evidence, **dilemma.settings}

        def run() -> list[Gain]:
            if body.variable is None:
                table = dilemma.net.value_of_observing(candidates=names, **asked).reset_index()
                return [
                    Gain(variable=str(row["variable"]), value=row["value"], stderr=row.get("stderr") or None)
                    for row in table.to_dict("records")
                ]
            gain = dilemma.net.value_of_observing(names[0], test=test, **asked)
            return [Gain(variable=str(names[0]), value=gain, stderr=gain.stderr or None)]

        return LaneTask(dilemma.operations * sum(1 + len(net[name].states) for name in names), run)

    return await answered(request, plan)


def _visible(dilemma: Dilemma, decision: Label) -> Iterator[Label]:
    """The uncertain variables with states that do not follow a decision."""
    net = dilemma.net
    passed_over = {*dilemma.known, *net.graph.descendants(net[decision].name)}
    return (
        node.name for node in net.nodes if node.role == "chance" and node.is_discrete and node.name not in passed_over
    )


def _test(node: Node, accuracy: dict[str, float]) -> dict[Label, dict[Label, float]]:
    right = {node.states[node.index(state)]: share for state, share in accuracy.items()}
    if len(node.states) < 2 or len(right) != len(node.states):
        raise EvidenceError(f"A test of {node.name!r} needs two or more states, and an accuracy for each")
    others = len(node.states) - 1
    return {true: {said: p if said == true else (1 - p) / others for said in node.states} for true, p in right.items()}


class AboutUtility(Case):
    utility: str | None = Field(None, description="Add the mean of this one.")


class Risk(BaseModel):
    mean: float | None = Field(description="Of `utility`.")
    outcomes: list[tuple[float, float]] = Field(description="Each total utility with its probability, if they are few.")
    quantiles: list[tuple[float, float]] = Field(description="Otherwise, shares with the totals that they do not pass.")
    draws: int | None = Field(default=None, description="If the totals are too many, the cases that estimate those.")


@router.post("/risk")
async def risk(document: Model, request: Request, body: AboutUtility) -> Risk:
    """The risk profile: how the total utility is distributed when the best strategy is followed."""
    net = document.history.current.net
    if body.utility is not None and net[body.utility].role != "utility":
        raise EvidenceError(f"{body.utility!r} is no utility")

    def plan() -> LaneTask[Risk]:
        dilemma = body.dilemma(net)

        def run() -> Risk:
            mean = None if body.utility is None else dilemma.expected(net[body.utility].name)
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

    return await answered(request, plan)


def _exact_profile(dilemma: Dilemma) -> Any:
    """None where the totals are too many to list."""
    tables = (node.array for node in dilemma.net.utilities if node.expression is None)
    if math.prod(len(np.unique(table)) for table in tables) <= _MOST_TOTALS:
        with suppress(TooLarge):
            return dilemma.strategy.risk_profile
    return None
