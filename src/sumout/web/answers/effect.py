"""The effect of one variable on another: the target under each intervention, beside what observing would show."""

import math
from contextlib import suppress
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat

from sumout import EvidenceError, ImpossibleEvidence, Label, Network, NotIdentifiable, Unreliable
from sumout.web.answers.asking import served
from sumout.web.answers.beliefs import fields_of
from sumout.web.answers.cases import Estimable, Value
from sumout.web.answers.costs import marginal_cost
from sumout.web.answers.intervals import Bounds, affordable_draws, bounds_of, lack_of
from sumout.web.answers.obstacles import Obstacle, directed_path, gapped, hidden_cause, no_overlap, unknown_direction
from sumout.web.lanes import LaneTask

router = APIRouter()


class Contrasted(Estimable):
    """Findings on the cause and on the target are left aside."""

    cause: str
    target: str
    values: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, description="Of a continuous cause. By default, round numbers near its quartiles."
    )

    def aside(self, net: Network, *names: Label) -> "Contrasted":
        def others(findings: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in findings.items() if net[name].name not in names}

        return self.model_copy(update={"evidence": others(self.evidence), "do": others(self.do)})

    def setting(self, value: Value, trusting: bool = False) -> "Contrasted":
        trusting |= self.assume_causal
        return self.model_copy(update={"do": self.do | {self.cause: value}, "assume_causal": trusting})

    def seeing(self, value: Value) -> "Contrasted":
        return self.model_copy(update={"evidence": self.evidence | {self.cause: value}})


class TargetBelief(BaseModel):
    marginal: dict[str, float] = Field(description="A probability by state, or `mean` and `sd`. A utility has no sd.")
    stderr: dict[str, float] | None = None
    bounds: Bounds | None = Field(default=None, description="The 95% intervals of a learned model.")


class Setting(BaseModel):
    value: str | float
    done: TargetBelief | None = Field(
        default=None, description="Null if it cannot be known, or contradicts the findings."
    )
    seen: TargetBelief | None = Field(default=None, description="If the cause is merely observed to have this value.")
    obstacle: Obstacle | None = Field(default=None, description="Why this setting alone cannot be known.")


class EffectView(BaseModel):
    path: list[str] = Field(description="A shortest directed path. With none and no obstacle, there is no effect.")
    settings: list[Setting]
    obstacle: Obstacle | None = Field(description="Why the data cannot tell. `assume_causal` overrides it.")
    held: list[str] = Field(description="The findings that the cause affects, and which are taken to hold regardless.")


@served(router, "/effect")
def effect(net: Network, about: Contrasted) -> LaneTask[EffectView]:
    """The target under each setting of the cause, given the other findings, or why the data cannot tell."""
    study = _Study(net, about)
    return LaneTask(study.operations, study.run)


class _Study:
    def __init__(self, net: Network, about: Contrasted) -> None:
        self._net, self._cause, self._target = net, net[about.cause], net[about.target]
        self._ends = cause, target = self._cause.name, self._target.name
        if cause == target or self._cause.role == "utility":
            raise EvidenceError("An effect is that of one variable on another")
        self._case = about.aside(net, cause, target)
        # Findings on the consequences of a decision cannot hold while it is open, so one that is taken stays so here.
        base = about.aside(net, target) if self._cause.role == "decision" else self._case
        self._post, fixed = base.asked(net), self._case.fixed(net)
        self._path = directed_path(((a, b) for a, b in net.diagram.edges if b not in fixed), cause, target)
        self._undirected = None if about.assume_causal else unknown_direction(net, cause, target, fixed)
        self._gapped = [] if about.assume_causal else [n for n in gapped(net, cause, target) if n.name not in fixed]

        count, variable = len(self._cause.states) or 2, target if target in net else cause
        draws, doubting = affordable_draws(self._post, variable, count)
        is_plain = target in net and not net.decisions  # an interval would take the policy as certain
        has_bounds = self._path and is_plain and not lack_of(net, self._post, target, doubting)
        self._draws = draws if has_bounds else 0
        each = marginal_cost(self._post, cause, variable) + (base.dilemma(net).operations if net.utilities else 0)
        self.operations = 2 * count * (1 + len(self._gapped)) * each + (doubting if has_bounds else 0)

    def run(self) -> EffectView:
        settings, obstacle = [self._seen(value) for value in self._values()], self._undirected
        if self._path and not obstacle:
            try:
                settings = [self._done(setting) for setting in settings]
            except NotIdentifiable as error:
                obstacle = hidden_cause(self._net, self._post, self._ends, error)
        affected = self._net.graph.descendants(self._cause.name)
        held = [str(name) for name in self._post.evidence if name in affected]
        return EffectView(path=list(map(str, self._path)), settings=settings, obstacle=obstacle, held=held)

    def _values(self) -> list[str | float]:
        if self._cause.is_discrete or self._case.values:
            return list(map(str, self._cause.states)) or list(self._case.values or ())
        usual = self._usual()
        low, high = usual.quantile([0.25, 0.75]) if usual.sd else (usual.mean, usual.mean)
        high = high if high > low else low + (usual.sd or 1.0)
        digits = 1 - math.floor(math.log10(min(high - low, abs(low) if self._cause.scale else math.inf)))
        return [round(float(low), digits), round(float(high), digits)]

    def _usual(self, **findings: object) -> Any:
        """The cause's own distribution as the model has it, under the case's findings or others."""
        case = self._case.model_copy(update={"assume_causal": True, **findings})
        return case.asked(self._net).marginal(self._cause.name)

    def _seen(self, value: str | float) -> Setting:
        if self._cause.role == "chance":
            with suppress(EvidenceError, Unreliable):  # such as a value that the findings rule out
                return Setting(value=value, seen=self._outcome(self._case.seeing(value)))
        return Setting(value=value)

    def _done(self, setting: Setting) -> Setting:
        case = self._case.setting(setting.value)
        try:
            outcome = self._outcome(case)
        except ImpossibleEvidence:
            return setting
        if self._gapped:
            usual = self._usual(evidence={}, do={})[setting.value]
            post = self._case.setting(setting.value, trusting=True).asked(self._net)
            if obstacle := no_overlap(self._net, self._gapped, usual, post):
                return setting.model_copy(update={"obstacle": obstacle})
        outcome.bounds = bounds_of(case.asked(self._net), self._target.name, self._draws) if self._draws else None
        return setting.model_copy(update={"done": outcome})

    def _outcome(self, case: Contrasted) -> TargetBelief:
        if self._target.role == "utility":
            return TargetBelief(marginal={"mean": case.dilemma(self._net).expected(self._target.name)})
        found = case.asked(self._net).marginal(self._target.name)
        return TargetBelief(marginal=fields_of(found), stderr=None if found.stderr is None else fields_of(found.stderr))
