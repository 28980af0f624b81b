"""The scenarios of a network. Each finding says in a field of its own which kind it is."""

from collections.abc import Mapping
from typing import Any

from sumout.errors import EvidenceError, Message
from sumout.formats import fields as js
from sumout.formats.fields import Field, FieldTypes
from sumout.labels import Label
from sumout.network.evidence import Between, Likelihood
from sumout.network.network import Network
from sumout.network.scenario import Scenario

_SCENARIO = FieldTypes(name=js.TEXT, evidence=js.optional(js.OBJECTS), do=js.optional(js.OBJECTS))
_KINDS = FieldTypes(
    state=js.optional(js.LABEL),
    number=js.optional(js.NUMBER),
    states=js.optional(js.LABELS),
    likelihood=js.optional(js.object_of(js.number(ge=0))),
    between=js.optional(js.list_of(js.optional(js.NUMBER), 2, 2)),
)
_FINDING = FieldTypes(variable=js.LABEL, **_KINDS.fields)


def encode_scenarios(network: Network) -> list[dict[str, object]]:
    return [
        {"name": name} | {key: _encode_findings(part) for key in ("evidence", "do") if (part := getattr(each, key))}
        for name, each in network.scenarios.items()
    ]


def with_scenarios(network: Network, field: Field) -> Network:
    scenarios: dict[str, Scenario] = {}
    for item in field.items(_SCENARIO):
        if (name := item["name"]) in scenarios:
            raise item.at("name").invalid(f"More than one scenario is named {name!r}")
        scenario = Scenario(_decode_findings(item, "evidence"), _decode_findings(item, "do"))
        with item.blamed():
            scenarios |= network.with_scenarios({name: scenario}).scenarios
    return network.with_scenarios(scenarios)


def _encode_findings(findings: Mapping[Label, object]) -> list[dict[str, object]]:
    return [{"variable": name, **_encode_finding(value)} for name, value in findings.items()]


def _encode_finding(value: object) -> dict[str, object]:
    if isinstance(value, Likelihood):
        return {"likelihood": {str(state): weight for state, weight in value.weights.items()}}
    if isinstance(value, Between):
        return {"between": [value.low, value.high]}
    return {"states" if isinstance(value, tuple) else "number" if isinstance(value, float) else "state": value}


def _decode_findings(scenario: Field, key: str) -> dict[Label, object]:
    findings: dict[Label, object] = {}
    for item in scenario.at(key).items(_FINDING) if scenario[key] else ():
        if (name := item["variable"]) in findings:
            raise item.invalid(f"The scenario {scenario['name']!r} names {name!r} twice")
        findings[name] = _decode_finding(item)
    return findings


def _decode_finding(field: Field) -> object:
    given: dict[str, Any] = field.given(_KINDS)
    if len(given) != 1:
        raise field.error(f"A finding has exactly one of the fields {', '.join(_KINDS.fields)}")
    ((kind, value),) = given.items()
    try:
        return Likelihood(value) if kind == "likelihood" else Between(*value) if kind == "between" else value
    except EvidenceError as error:
        raise field.invalid(Message(error)) from None
