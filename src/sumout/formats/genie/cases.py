"""The `<cases>` of an XDSL file, which are a network's scenarios."""

from collections.abc import Iterator, Sequence

from sumout.formats.draft import NetworkDraft
from sumout.formats.genie.states import state_ids, states_by_id
from sumout.formats.markup import Element, attribute, xml_text
from sumout.network.network import Network
from sumout.network.scenario import Scenario


def read_cases(root: Element, elements: Sequence[Element] | None, draft: NetworkDraft) -> dict[str, Scenario]:
    """The cases that have a name of their own, and in which each finding is a state of one of `elements`.

    A dynamic network has no scenarios, and gives None for those.
    """
    if not (cases := root.findall("cases/*")):
        return {}
    states, scenarios = {attribute(element, "id"): dict(states_by_id(element)) for element in elements or ()}, {}
    for case in cases:
        name = attribute(case, "name")
        findings = [(attribute(each, "node"), attribute(each, "state")) for each in case.iterchildren("evidence")]
        evidence = {node: states[node][id] for node, id in findings if id in states.get(node, ())}
        if elements and name.strip() and name not in scenarios and len(evidence) == len(findings):
            scenarios[name] = Scenario(evidence)
        else:
            for node, _ in findings:
                draft.observed(node)
    return scenarios


def case_lines(network: Network) -> Iterator[str]:
    if not network.scenarios:
        return
    yield "<cases>"
    for name, scenario in network.scenarios.items():
        yield f'  <case name="{xml_text(name)}">'
        for variable, state in scenario.evidence.items():
            id = state_ids(network[variable].states)[network[variable].states.index(state)]
            yield f'    <evidence node="{xml_text(variable)}" state="{xml_text(id)}" />'
        yield "  </case>"
    yield "</cases>"
