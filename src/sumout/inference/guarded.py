"""A posterior that gives another's answers, but only those that pass a check."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from sumout.errors import listing, notice
from sumout.inference.posterior import AnyMarginal, Explanation, Posterior
from sumout.labels import Label
from sumout.network.identifiability import Identifiability

if TYPE_CHECKING:
    import pandas as pd


class CheckedPosterior(Posterior):
    """Each question names its variables to `_require` first."""

    def __init__(self, inner: Posterior) -> None:
        self.network, self.method, self.findings = inner.network, inner.method, inner.findings
        self._inner = inner

    @property
    def log_evidence(self) -> float:
        return self._inner.log_evidence

    @property
    def effective_samples(self) -> float | None:
        return self._inner.effective_samples

    def marginals(self, *names: Label) -> dict[Label, AnyMarginal]:
        for name in names or self.network:
            self._require([name])
        return self._inner.marginals(*names)

    def interval(self, name: Label, *settings: Any, **options: Any) -> Any:
        return self._require([name]).interval(name, *settings, **options)

    def joint(self, *names: Label) -> Any:
        return self._require(names).joint(*names)

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        return self._require(self.network).sample(n, seed)

    def most_probable(self, k: int = 1, over: Iterable[Label] | None = None) -> list[Explanation]:
        found = self._inner.most_probable(k, over)
        self._require(found[0].states)
        return found

    def explain(self, target: Label, state: Label | None = None, *, shares: bool = True) -> "pd.DataFrame":
        return self._explaining(target).explain(target, state, shares=shares)

    def shares(self, target: Label, state: Label | None = None, **options: Any) -> "pd.DataFrame":
        return self._explaining(target).shares(target, state, **options)

    def sensitivity(self, target: Label, state: Label | None = None, *, all_entries: bool = False) -> "pd.DataFrame":
        return self._require([target]).sensitivity(target, state, all_entries=all_entries)

    def steps(self, name: Label, latex: bool = False) -> str:
        return self._require([name]).steps(name, latex)

    def __getattr__(self, name: str) -> Any:
        """What only the method's own kind of posterior has, such as `algorithm`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def _explaining(self, target: Label) -> Posterior:
        """The posterior to ask, if it may answer for the target with any of the findings left out."""
        return self._require([target])

    @abstractmethod
    def _require(self, names: Iterable[Label]) -> Posterior:
        """The posterior to ask, if it may give the joint distribution of these variables."""


class GuardedPosterior(CheckedPosterior):
    """For a network that was fitted with hidden variables, after `do`. It gives only what is identifiable."""

    def __init__(self, inner: Posterior, identifiability: Identifiability) -> None:
        super().__init__(inner)
        self._identifiability = identifiability
        self._soft = [name for name in self.evidence if name not in self.observed]

    @property
    def log_evidence(self) -> float:
        self._identifiability.require(self.evidence)
        return self._inner.log_evidence

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        return self._require(self._identifiability.measured).sample(n, seed)

    def value_of_information(
        self, target: Label, candidates: Iterable[Label] | None = None, costs: Mapping[Any, float] | None = None
    ) -> "pd.DataFrame":
        table, name = self._require([target]).value_of_information(target, candidates, costs), self.network[target].name
        refusal = self._identifiability.refusal
        if unknown := [each for each in table.index if refusal([name, each], self.observed, self._soft)]:
            notice(f"The data cannot determine what {listing(unknown)} would tell after the intervention")
        return table.drop(index=unknown)

    def _explaining(self, target: Label) -> Posterior:
        self._identifiability.require(dict.fromkeys([self.network[target].name, *self.evidence]))
        return self._inner

    def _require(self, names: Iterable[Label]) -> Posterior:
        self._identifiability.require(dict.fromkeys(map(self.network.names.match, names)), self.observed, self._soft)
        return self._inner
