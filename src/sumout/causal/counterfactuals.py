"""Counterfactuals: what would have happened in a case that was seen, had some variables been set."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, cast

from sumout.causal.causation import Bounds, Causation, Event, chance, necessity_bounds
from sumout.causal.twin import twin_network
from sumout.distributions.categorical import Marginal
from sumout.errors import EvidenceError, Message, NotIdentifiable, listing
from sumout.inference.posterior import AnyMarginal, Explanation, Method, Posterior
from sumout.labels import Label
from sumout.network.evidence import Findings, finding_text
from sumout.network.network import Network
from sumout.remedies import ASSUME_CAUSAL

if TYPE_CHECKING:
    import pandas as pd


class CounterfactualPosterior(Posterior):
    """The variables as they would have been. `network` is the one after the intervention, and `evidence` is empty."""

    def __init__(self, after: Network, twin: Posterior, require: Callable[[Iterable[Label]], None], text: str) -> None:
        super().__init__(after, None, twin.method)
        self._twin, self._require, self._text = twin, require, text

    @property
    def log_evidence(self) -> float:
        return self._twin.log_evidence

    @property
    def effective_samples(self) -> float | None:
        return self._twin.effective_samples

    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        return self._twin.marginals(*self._determined(names or self.network))

    def joint(self, *names: Label) -> Any:
        return self._twin.joint(*self._determined(names))

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        names = self._determined(self.network)
        return self._twin.sample(n, seed).loc[:, names]

    def most_probable(self, k: int = 1, over: Iterable[Label] | None = None) -> list[Explanation]:
        discrete = (node.name for node in self.network.nodes if node.is_discrete)
        return self._twin.most_probable(k, self._determined(discrete if over is None else over))

    def interval(self, *arguments: Any, **options: Any) -> NoReturn:
        self._refuse("intervals")

    def __repr__(self) -> str:
        return f"<Posterior {self._text}>"

    def _determined(self, names: Iterable[Label]) -> list[Label]:
        spelt = [self.network.variables[at] for at in self.network.positions(names)]
        self._require(spelt)
        return spelt

    def _require_exact(self, question: str) -> None:
        self._refuse(question)

    def _refuse(self, question: str) -> NoReturn:
        raise EvidenceError(
            f"A counterfactual gives marginals, joints, samples and most probable states, but not {question.lower()}"
        )


class _Supposition:
    """What was seen and what is set, checked, and which variables that leaves determined."""

    def __init__(
        self, network: Network, seen: Mapping[Any, object] | None, do: Mapping[Any, object], assume_causal: bool
    ) -> None:
        self._network, self._assume_causal = network, assume_causal
        self.after = network.do(do, assume_causal=assume_causal)
        self.seen, self.settings = (_spelt(network, each) for each in (seen, do))
        self.twin = twin_network(network, self.after, self.settings, self.seen)
        self.affected = self.twin.affected
        if network.identifiability and not assume_causal:
            network.identifiability.require(
                name for name in network.identifiability.measured if name in self.seen or name in self.affected
            )

    def require(self, names: Iterable[Label]) -> None:
        if error := self.refusal(names):
            raise error

    def refusal(self, names: Iterable[Label]) -> NotIdentifiable | None:
        asked, network = [name for name in names if name in self.affected], self._network
        needed = self.after.graph.ancestors(*asked).union(asked) & self.affected
        lead = f"What {listing(asked)} would have been has no single answer"
        if loose := [name for name in self.twin.uncoupled if name in needed]:
            return NotIdentifiable(
                f"{lead}: the distribution of {listing(loose)} does not say how one case would have gone with other "
                f"causes. {self._bounds(asked)}A linear, gate, noisy-MAX, formula or deterministic node says that, "
                "unless the intervention changes the shape of a draw such as Beta or Poisson",
                loose,
            )
        involved = needed.union(*map(network.graph.parents, needed))
        if not self._assume_causal and (unseen := [name for name in network.hidden if name in involved]):
            return NotIdentifiable(
                Message(f"{lead}: it rests on {listing(unseen)}, which the data do not show", ASSUME_CAUSAL), unseen
            )
        return None

    def _bounds(self, asked: list[Label]) -> str:
        """A sentence on what can still be said, where the question is one of necessity."""
        with suppress(EvidenceError):
            if len(asked) == len(self.settings) == 1:
                ends = [{name: self.seen.get(name)} for name in (*self.settings, *asked)]
                cause, effect = (Event.of(self._network, each, "end") for each in ends)
                given = _background(self._network, cause, {n: v for n, v in self.seen.items() if {n: v} not in ends})
                if chance(self._network, [cause, effect], given):
                    low, high = necessity_bounds(self._network, cause, effect, given, self._assume_causal)
                    event = finding_text(effect.name, effect.other)
                    return f"The probability of {event} lies between {low:.6g} and {high:.6g}, as causation gives. "
        return ""


def counterfactual(
    network: Network,
    seen: Mapping[Any, object] | None,
    do: Mapping[Any, object],
    method: Method | None,
    assume_causal: bool,
) -> Posterior:
    question = _Supposition(network, seen, do, assume_causal)
    if not question.seen:
        return question.after.given(method=method)
    affected = [name for name in network if name in question.affected]
    if question.twin.uncoupled and all(question.refusal([name]) for name in affected):
        question.require(affected)
    evidence = {question.twin.factual.get(name, name): value for name, value in question.seen.items()}
    settings, findings = (
        ", ".join(map(finding_text, each, each.values())) for each in (question.settings, question.seen)
    )
    twin = question.twin.network.given(evidence, method=method)
    return CounterfactualPosterior(question.after, twin, question.require, f"had {settings}, given {findings}")


def causation(
    network: Network,
    cause: Mapping[Any, object],
    effect: Mapping[Any, object],
    given: Mapping[Any, object] | None,
    assume_causal: bool,
) -> Causation:
    x, y = Event.of(network, cause, "cause"), Event.of(network, effect, "effect")
    known = _background(network, x, _spelt(network, given))
    if x.name == y.name or y.name in known:
        raise EvidenceError(f"{y.name!r} is the effect, so it can be neither the cause nor given")

    def necessity(x: Event, y: Event) -> Bounds:
        seen = known | {x.name: x.state, y.name: y.state}
        try:
            found = counterfactual(network, seen, {x.name: x.other}, None, assume_causal).marginal(y.name)
        except NotIdentifiable:
            return necessity_bounds(network, x, y, known, assume_causal)
        return (cast(Marginal, found)[y.other],) * 2

    # Sufficiency is the necessity of the cause's absence for that of the effect.
    cases = [x, y], [x.negated(), y.negated()]
    shares = [chance(network, case, known) for case in cases]
    parts = [necessity(*case) if share else None for case, share in zip(cases, shares, strict=True)]
    low, high = (sum(share * part[end] for share, part in zip(shares, parts, strict=True) if part) for end in (0, 1))
    return Causation(parts[0], parts[1], (float(low), float(high)))


def _spelt(network: Network, evidence: Mapping[Any, object] | None) -> dict[Label, object]:
    """Findings as the network spells them, from anything that `given` takes."""
    from sumout.data.case import read_case  # it loads Arrow

    return Findings(network.names, network.nodes, read_case(network.schema, evidence)).labelled


def _background(network: Network, cause: Event, given: dict[Label, object]) -> dict[Label, object]:
    if later := [name for name in given if name == cause.name or name in network.graph.descendants(cause.name)]:
        raise EvidenceError(f"Only what {cause.name!r} does not affect can be given, unlike {listing(later)}")
    return given
