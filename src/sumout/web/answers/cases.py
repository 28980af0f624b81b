"""The findings of a request. Each request brings all of them, and no answer depends on an earlier one."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import Field, FiniteFloat, StrictBool, StrictFloat, StrictInt, StrictStr, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from sumout import Between, Exact, Label, Likelihood, Network, Posterior, Sampling, Scenario
from sumout.web import limits
from sumout.web.answers.strategies import Dilemma
from sumout.web.bodies import Body, Ends

Value: TypeAlias = StrictStr | StrictBool | StrictInt | StrictFloat

_integrated: deque[tuple[Network, str, Dilemma]] = deque(maxlen=8)
"""The last cases of diagrams with continuous variables. Solving one takes seconds, and the page asks much of each."""


class Range(Body):
    """Its field holds a list, which no likelihood does, whatever the states are called."""

    between: Ends = Field(description="Ends are included; null is no limit.")


def _with_one_error(value: object, validate: Callable[[object], object]) -> object:
    """In place of one for each form that a finding may have."""
    try:
        return validate(value)
    except ValidationError:
        forms = 'a state, a number, a list of states, {"between": [low, high]}, or a likelihood by state'
        raise PydanticCustomError("finding", "A finding is {forms}", {"forms": forms}) from None


Finding: TypeAlias = Annotated[Value | list[Value] | Range | dict[str, float], WrapValidator(_with_one_error)]


class Stated(Body):
    evidence: dict[str, Finding] = Field(
        {},
        description="By variable: a state, a number, a list of allowed states, a range, or a likelihood by state.",
    )
    do: dict[str, Value] = Field({}, description="Variables that are set from outside.")

    def as_scenario(self) -> Scenario:
        return Scenario({name: _for_library(finding) for name, finding in self.evidence.items()}, self.do)


class Case(Stated):
    assume_causal: bool = Field(False, description="With `do`, trust the model where the data could not tell.")
    risk_tolerance: FiniteFloat | None = Field(None, description="For decisions: that of an exponential utility.")
    local: bool = Field(False, description="For decisions: each knows only its own parents.")

    def fixed(self, net: Network) -> list[Label]:
        """The variables in `do`, as the network spells them."""
        return [net[name].name for name in self.do]

    def dilemma(self, net: Network) -> Dilemma:
        """The network after `do`, with the evidence as the library takes it."""
        if not net.utilities or net.is_discrete:
            return self._dilemma(net)
        case = self.model_dump_json(include=set(Case.model_fields))
        for earlier_net, earlier_case, dilemma in _integrated.copy():
            if earlier_net is net and earlier_case == case:
                return dilemma
        _integrated.append((net, case, dilemma := self._dilemma(net)))
        return dilemma

    def _dilemma(self, net: Network) -> Dilemma:
        scenario = self.as_scenario()
        after = net.intervened(scenario, assume_causal=self.assume_causal)
        return Dilemma(after, dict(scenario.evidence), self.risk_tolerance, self.local)

    def posterior(self, net: Network, method: Exact | Sampling | None = None) -> Posterior:
        return self.dilemma(net).posterior(method)


class Estimable(Case):
    samples: int | None = Field(
        None, ge=1, le=limits.SAMPLES, description="Answer approximately, from so many samples."
    )

    @property
    def method(self) -> Sampling | None:
        return Sampling(self.samples) if self.samples else None

    def asked(self, net: Network) -> Posterior:
        return self.posterior(net, self.method)


def as_json(findings: Mapping[Label, object]) -> dict[str, Any]:
    """Findings as a request would give them, with names and states as text."""

    def plain(value: object) -> Finding:
        match value:
            case Between():
                return Range(between=(value.low, value.high))
            case Likelihood():
                return {str(state): weight for state, weight in value.weights.items()}
            case tuple():
                return [str(state) for state in value]
        return value if isinstance(value, float) else str(value)

    return {str(name): plain(value) for name, value in findings.items()}


def _for_library(finding: Finding) -> object:
    if isinstance(finding, Range):
        return Between(*finding.between)
    return Likelihood(finding) if isinstance(finding, dict) else finding
