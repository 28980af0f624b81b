"""The findings of a request. Each request brings all of them, and the server remembers none."""

from typing import TypeAlias

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr

from sumout import (
    EvidenceError,
    Exact,
    Label,
    Likelihood,
    Network,
    Posterior,
    Sampling,
)
from sumout.web import limits
from sumout.web.bodies import Body

Value: TypeAlias = StrictStr | StrictBool | StrictInt | StrictFloat


class Case(Body):
    evidence: dict[str, Value | list[Value] | dict[str, float]] = Field(
        {}, description="For each variable: a state, a number, a list of allowed states, or a likelihood by state."
    )
    do: dict[str, Value] = Field({}, description="Variables that are set from outside.")
    assume_causal: bool = Field(False, description="With `do`, trust the model where the data could not tell.")

    def fixed(self, net: Network) -> list[Label]:
        """The variables in `do`, as the network spells them."""
        return [net[name].name for name in self.do]

    def posterior(self, net: Network, method: Exact | Sampling | None = None) -> Posterior:
        seen = {net[name].name for name in self.evidence}
        if both := [name for name in self.fixed(net) if name in seen]:
            raise EvidenceError(f"{both[0]!r} is both observed and set; give it in one way only")
        if self.do:
            net = net.do(self.do, assume_causal=self.assume_causal)
        evidence = {name: Likelihood(v) if isinstance(v, dict) else v for name, v in self.evidence.items()}
        return net.given(evidence, method=method or (Exact(limits.QUESTION_MEMORY) if net.is_exact else None))
