"""How scenarios pass from a network to an edited one, whose variables may have other names, states or bins."""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sumout.arrays import Floats
from sumout.errors import EvidenceError, listing, notice
from sumout.labels import Label
from sumout.network.base import BaseNetwork
from sumout.network.evidence import Findings, Likelihood
from sumout.network.nodes.node import Node
from sumout.network.scenario import Scenario, is_measurement


class _Passed(NamedTuple):
    value: object
    """None if nothing is left of the finding."""
    same: bool
    """Whether it means what it did."""


_LOST = _Passed(None, False)


class Inheritance(NamedTuple):
    old: BaseNetwork
    new: BaseNetwork
    names: Mapping[Any, Label]
    states: Mapping[Any, Mapping[Any, Label]]

    def scenarios(self, scenarios: Mapping[str, Scenario]) -> dict[str, Scenario]:
        """Each in the terms of the new network, with a notice for each variable whose findings could not all pass."""
        lost: dict[Label, list[str]] = {}
        altered: dict[Label, list[str]] = {}

        def passed(title: str, findings: Mapping[Any, object], single: bool) -> dict[Label, object]:
            kept = {}
            for name, value in findings.items():
                heir = self._heir(name)
                value, same = _LOST if heir is None else self._finding(self.old[name], heir, value)
                if heir is None or value is None or (single and isinstance(value, tuple)):
                    lost.setdefault(name, []).append(title)
                    continue
                kept[heir.name] = value
                if not same:
                    altered.setdefault(heir.name, []).append(title)
            return kept

        found = {k: Scenario(passed(k, v.evidence, False), passed(k, v.do, True)) for k, v in scenarios.items()}
        for name, titles in lost.items():
            notice(f"The finding on {name!r} no longer fits, and was taken out of the {_named(titles)}")
        for name, titles in altered.items():
            notice(f"The states of {name!r} have changed, and so has the finding on it in the {_named(titles)}")
        return found

    def _heir(self, name: Label) -> Node | None:
        """The label rule is too lenient here: a variable that is gone must not pass its finding to one like it."""
        name = self.names.get(name, name)
        return self.new[name] if name in self.new and str(self.new[name].name) == str(name) else None

    def _finding(self, old: Node, new: Node, value: Any) -> _Passed:
        renamed = self.states.get(old.name, {})
        if not renamed and _domain(old) == _domain(new):
            return _Passed(value, True)
        if _is_measured(old) and _is_measured(new) and is_measurement(value):
            with suppress(EvidenceError):
                Findings(self.new.names, self.new.nodes, {new.name: value})
                return _Passed(value, True)
        if not (old.is_discrete and new.is_discrete):
            return _LOST
        findings = Findings(self.old.names, self.old.nodes, {old.name: value})
        at, positions = self.old.names.index(old.name), np.arange(len(old.states))
        weights = findings.weights[at] if findings.weights else (positions == findings.states[at]).astype(float)
        return _restated(new, weights, _sources(old, new, renamed), value)


def _restated(node: Node, weights: Floats, sources: list[list[int]], value: object) -> _Passed:
    """A finding with these weights on the old states, over new states that each stand for some `sources`."""
    soft = isinstance(value, Likelihood)
    unknown = weights.mean() if soft else 0.0
    new = [float(weights[own].mean() if own else unknown) for own in sources]
    kept = set(itertools.chain(*sources))
    same = kept.issuperset(np.flatnonzero(weights).tolist()) and all(
        np.ptp(weights[own]) == 0 if own else not soft for own in sources
    )
    if not any(new[at] for at, own in enumerate(sources) if own):
        return _LOST
    if soft:
        return _Passed(Likelihood(dict(zip(node.states, new, strict=True))), same)
    allowed = tuple(node.finding(at) for at, weight in enumerate(new) if weight)
    return _Passed(allowed[0] if len(allowed) == 1 and not isinstance(value, tuple) else allowed, same)


def _sources(old: Node, new: Node, renamed: Mapping[Any, Label]) -> list[list[int]]:
    """For each new state, the positions of the old ones that it stands for: by overlap if the bins have changed."""
    if old.cuts is not None and new.cuts is not None and old.cuts != new.cuts:
        before, after = (list(itertools.pairwise([-math.inf, *cuts, math.inf])) for cuts in (old.cuts, new.cuts))
        return [[at for at, (a, b) in enumerate(before) if a < high and low < b] for low, high in after]
    positions = {str(renamed.get(state, state)): [at] for at, state in enumerate(old.states)}
    return [positions.get(str(state), []) for state in new.states]


def _domain(node: Node) -> tuple[object, ...]:
    return node.states, node.cuts, node.bounds, node.scale


def _is_measured(node: Node) -> bool:
    return not node.is_discrete or node.cuts is not None


def _named(titles: list[str]) -> str:
    return f"scenario{'s' * (len(titles) > 1)} {listing(titles)}"
