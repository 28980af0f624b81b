"""Questions of probability about a network with decisions. What depends on one that is still open is refused."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from sumout.arguments import listed
from sumout.errors import EvidenceError, Message
from sumout.inference.decisions.rules import at_random, decided_by, read_findings
from sumout.inference.guarded import CheckedPosterior
from sumout.inference.posterior import Method, Posterior
from sumout.labels import Label
from sumout.network.network import Network
from sumout.network.nodes.decision import OPEN_ADVICE

if TYPE_CHECKING:
    import pandas as pd


def posterior_of(net: Network, evidence: Mapping[Any, object] | None, method: Method | None) -> Posterior:
    findings = read_findings(net, evidence)
    taken = decided_by(net, findings)
    still_open = [node for node in net.decisions if net.names.index(node.name) not in taken]
    stand_in = net.replace(*taken.values(), *map(at_random, still_open))
    found = stand_in.given(findings.labelled, method=method)
    return PendingPosterior(net, found, consequences(stand_in, [n.name for n in still_open])) if still_open else found


def consequences(stand_in: Network, decisions: Iterable[Label]) -> dict[Label, Label]:
    """For some decisions and each of their descendants, one of those decisions on which it depends."""
    found = {decision: decision for decision in decisions}
    for name in stand_in.graph.order:
        for parent in (parent for parent in stand_in.graph.parents(name) if parent in found):
            found.setdefault(name, found[parent])
    return found


def undecided(name: Label, decision: Label, where: str = "") -> EvidenceError:
    subject = f"The decision {name!r}" if name == decision else f"{name!r} depends on the decision {decision!r}, which"
    return EvidenceError(Message(f"{subject} is still open{where}", OPEN_ADVICE))


class PendingPosterior(CheckedPosterior):
    """Answers from a network in which the open decisions are at random, wherever they do not depend on that."""

    def __init__(self, net: Network, stand_in: Posterior, pending: Mapping[Label, Label]) -> None:
        super().__init__(stand_in)
        self.network, self._pending = net, pending
        self._require([*self.evidence, *net.constraints])

    def value_of_information(
        self, target: Label, candidates: Iterable[Label] | None = None, costs: Mapping[Any, float] | None = None
    ) -> "pd.DataFrame":
        if candidates is None and costs is None:
            passed_over = {*self._pending, *self.observed, self.network.names.match(target)}
            candidates = [name for name in self.network if name not in passed_over]
        names = listed(list(costs or ()) if candidates is None else candidates)
        return self._require([target, *names]).value_of_information(target, names, costs)

    def sensitivity(self, target: Label, state: Label | None = None, *, all_entries: bool = False) -> "pd.DataFrame":
        table = super().sensitivity(target, state, all_entries=all_entries)
        return table[[self.network[name].role == "chance" for name in table["variable"]]].reset_index(drop=True)

    def _require(self, names: Iterable[Label]) -> Posterior:
        for name in (name for name in map(self.network.names.match, names) if name in self._pending):
            raise undecided(name, self._pending[name])
        return self._inner
