"""The findings of a request. Each request brings all of them, and the server remembers none."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import Field, FiniteFloat, StrictBool, StrictFloat, StrictInt, StrictStr, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from sumout import Between, Exact, Label, Likelihood, Network, Posterior, Sampling, Scenario
from sumout.web import limits
from sumout.web.bodies import Body
from sumout.web.strategies import Dilemma

Value: TypeAlias = StrictStr | StrictBool | StrictInt | StrictFloat


class Range(Body):
    """Its field holds a list, which no likelihood does, whatever the states are called."""

    between: tuple[FiniteFloat | None, FiniteFloat | None] = Field(description="Ends are included; null is no limit.")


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
        scenario = self.as_scenario()
        net = net.intervened(scenario, assume_causal=self.assume_causal)
        return Dilemma(net, dict(scenario.evidence), self.risk_tolerance, self.local)

    def posterior(self, net: Network, method: Exact | Sampling | None = None) -> Posterior:
        """In an influence diagram, the open decisions are taken for the best."""
        dilemma = self.dilemma(net)
        net = dilemma.strategy.network if net.decisions and net.utilities else dilemma.net
        exact = Exact(limits.QUESTION_MEMORY) if _has_closed_form(net, dilemma.evidence) else None
        return net.given(dilemma.evidence, method=method or exact)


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


def _has_closed_form(net: Network, evidence: Mapping[Any, object]) -> bool:
    ranged = (name for name, finding in evidence.items() if isinstance(finding, Between))
    return net.is_exact and all(net[name].is_discrete for name in ranged)
