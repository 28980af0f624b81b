"""A scenario: findings and interventions that are kept with a network."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any

from sumout.arguments import is_finite
from sumout.errors import EvidenceError, ModelError, prefixed
from sumout.immutable import Compared
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Between, Findings, Likelihood, has_items, interventions


class Scenario(Compared):
    """Evidence and interventions, which a `Network` keeps under a name and answers with `under`.

    Args:
        evidence: What is observed, as for `Network.given`.
        do: What is set from outside, as for `Network.do`.

    Attributes:
        evidence: A read-only mapping. In a network's `scenarios` it is spelt as the network spells it.
        do: Likewise.

    Example:
        >>> ban = sumout.Scenario({"Xray": "yes"}, do={"Smoker": "no"})
        >>> net = sumout.example("asia").with_scenarios({"Ban": ban})
        >>> round(net.under("Ban").marginal("Cancer")["yes"], 3)
        0.142
    """

    evidence: Mapping[Any, object]
    do: Mapping[Any, object]

    def __init__(self, evidence: Mapping[Any, object] | None = None, do: Mapping[Any, object] | None = None) -> None:
        self._set(evidence=_frozen(evidence, "evidence"), do=_frozen(do, "interventions"))

    def checked(self, net: BaseNetwork) -> "Scenario":
        """This scenario as a network spells it.

        :meta private:
        """
        self.require_apart(net)
        seen, fixed = Findings(net.names, net.nodes, self.evidence), interventions(net.names, net.nodes, self.do)
        return Scenario(_spelt(net, self.evidence, seen), _spelt(net, self.do, fixed))

    def require_apart(self, net: BaseNetwork) -> None:
        """Refuse a variable that is both observed and set.

        :meta private:
        """
        seen = {net.names.match(name) for name in self.evidence if name in net} if self.do else ()
        for name in (net.names.match(name) for name in self.do if name in net):
            if name in seen:
                raise EvidenceError(f"{name!r} is both observed and set; give it in one way only")

    def _identity(self) -> Hashable:
        return tuple(frozenset(map(_key, part.items())) for part in (self.evidence, self.do))

    def __reduce__(self) -> tuple[Any, ...]:
        return Scenario, (dict(self.evidence), dict(self.do))

    def __repr__(self) -> str:
        return f"Scenario({dict(self.evidence)}{f', do={dict(self.do)}' if self.do else ''})"


def checked_scenarios(net: BaseNetwork, scenarios: Mapping[str, Scenario] | None) -> dict[str, Scenario]:
    """Whether the findings can all hold is not checked, since that takes inference and changes with the parameters."""
    if scenarios is not None and not isinstance(scenarios, Mapping):
        raise ModelError(f"The scenarios are a mapping from name to Scenario, not {type(scenarios).__name__}")
    checked = {}
    for name, scenario in (scenarios or {}).items():
        if not (isinstance(name, str) and name.strip()):
            raise ModelError(f"The name of a scenario must be some text, not {name!r}")
        if not isinstance(scenario, Scenario):
            raise ModelError(f"The scenario {name!r} must be a Scenario, not {type(scenario).__name__}")
        try:
            checked[name] = scenario.checked(net)
        except EvidenceError as error:
            raise ModelError(prefixed(f"In the scenario {name!r}: ", error)) from None
    return checked


def is_measurement(value: object) -> bool:
    """Whether a finding on a binned or continuous variable speaks of its number, and not of its states."""
    return isinstance(value, Between) or (is_finite(value) and not isinstance(value, bool))


def _frozen(findings: Any, what: str) -> Mapping[Any, object]:
    if findings is not None and not has_items(findings):
        raise EvidenceError(f"A scenario takes its {what} as a mapping by variable, not {type(findings).__name__}")
    items = () if findings is None else findings.items()
    return MappingProxyType({name: tuple(x) if isinstance(x, list | set | frozenset) else x for name, x in items})


def _spelt(net: BaseNetwork, given: Mapping[Any, Any], findings: Findings) -> dict[Label, object]:
    """A measurement of a binned variable stays one, so that it keeps its meaning if the bins change."""
    spelt = dict(findings.labelled)
    for name, value in zip(findings.labelled, given.values(), strict=True):
        if isinstance(value, Between):
            spelt[name] = value
        elif net[name].cuts is not None and is_measurement(value):
            spelt[name] = float(value)
    return spelt


def _key(finding: tuple[object, object]) -> Hashable:
    name, value = finding
    if isinstance(value, tuple):
        return repr(name), frozenset(map(repr, value))
    return repr(name), value if isinstance(value, Likelihood | Between) else repr(value)
