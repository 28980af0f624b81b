"""A Bayesian network: a list of nodes, from which the graph is derived."""

import copy
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypedDict, cast

from sumout.engine.model import CompiledNetwork
from sumout.errors import EvidenceError, Message, ModelError, Remedy
from sumout.graph.dag import Graph
from sumout.labels import Label, Labels
from sumout.network.base import BaseNetwork
from sumout.network.binding import VariableNames, bind_all
from sumout.network.compile import compile_network, recompiled
from sumout.network.evidence import interventions
from sumout.network.identifiability import Identifiability, truly_hidden
from sumout.network.inheritance import Inheritance
from sumout.network.nodes.node import Node, as_note
from sumout.network.scenario import Scenario, checked_scenarios
from sumout.network.surgery import constant_node, remembering
from sumout.remedies import ASSUME_CAUSAL, refitting

if TYPE_CHECKING:
    import pandas as pd

    from sumout.causal.causation import Causation
    from sumout.distributions.gaussian.distribution import Gaussian
    from sumout.inference.decisions.problem import DecisionMethod
    from sumout.inference.decisions.strategy import Strategy
    from sumout.inference.posterior import Method, Posterior
    from sumout.network.nodes.utility import Utility
    from sumout.network.provenance import Provenance
    from sumout.network.sampling import Ancestral


class NetworkNotes(TypedDict):
    """What a network carries for people. None of it changes an answer."""

    title: str | None
    description: str | None
    scenarios: Mapping[str, Scenario]


class Network(BaseNetwork):
    """An immutable Bayesian network. Its graph follows from the parents of its nodes.

    Args:
        nodes: The nodes in any order, such as `Discrete`, `NoisyMax` and `Continuous`. With `Decision` and `Utility`
            nodes it is an influence diagram.
        title: A name to show.
        description: Any text.
        scenarios: A `Scenario` for each name. Its variables and states must be the network's.
        provenance: How the network was learned, if it was.

    Attributes:
        graph: The directed acyclic `Graph` of the variables, which include the decisions.
        decisions: The `Decision` nodes, which are among `nodes`.
        utilities: The `Utility` nodes. They are no variables and not among `nodes`, but `net[name]` finds them.
        diagram: The `Graph` with the utilities too.
        title: A name to show, or None.
        description: Any text, or None.
        provenance: The `Provenance` of a network from `fit`, `update` or `learn`, or None.

    Example:
        >>> rain = sumout.Discrete("Rain", {"no": 0.8, "yes": 0.2})
        >>> grass = sumout.Discrete("Grass", {"no": {"dry": 0.9, "wet": 0.1}, "yes": {"wet": 1}}, parents=["Rain"])
        >>> sumout.Network([rain, grass]).given({"Grass": "wet"}).marginal("Rain")
        {'no': 0.285714, 'yes': 0.714286}
    """

    graph: Graph
    diagram: Graph
    utilities: tuple["Utility", ...]
    title: str | None
    description: str | None
    provenance: "Provenance | None"
    _scenarios: dict[str, Scenario]

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        title: str | None = None,
        description: str | None = None,
        scenarios: Mapping[str, Scenario] | None = None,
        provenance: "Provenance | None" = None,
    ) -> None:
        given = list(nodes) if isinstance(nodes, Iterable) else []
        if not given or not all(isinstance(node, Node) for node in given):
            raise ModelError("A Network takes a list of one or more nodes, such as [Discrete('Rain', {...}), ...]")
        if provenance and (known := provenance.schema.percentiles):
            given = [node.with_percentiles(known[node.name]) if node.name in known else node for node in given]
        names, graph, bound = bind_all(given)
        variables = tuple(node for node in bound if node.role != "utility")
        self._set(diagram=graph, utilities=tuple(node for node in bound if node.role == "utility"))
        if self.utilities:
            names = VariableNames(variables, self.utilities)
            graph = Graph(((parent, node.name) for node in variables for parent in node.parents), names.values)
        self._set_nodes(names, variables)
        self._set(
            graph=graph,
            decisions=tuple(node for node in variables if node.role == "decision"),
            title=as_note(title, "The title of a network"),
            description=as_note(description, "The description of a network"),
            provenance=provenance,
            _training_schema=provenance.schema if provenance else self._training_schema,
        )
        self._set(_scenarios=checked_scenarios(self, scenarios))

    @property
    def scenarios(self) -> Mapping[str, Scenario]:
        """A read-only mapping from name to `Scenario`."""
        return MappingProxyType(self._scenarios)

    @property
    def notes(self) -> NetworkNotes:
        """The title, description and scenarios, as keyword arguments for the constructor."""
        return NetworkNotes(title=self.title, description=self.description, scenarios=self.scenarios)

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        """The `nodes`, and then the `utilities`: all that it takes to make the network again."""
        return self.nodes + self.utilities

    @property
    def n_parameters(self) -> int:
        return sum(node.n_parameters for node in self.nodes)

    @cached_property
    def compiled(self) -> CompiledNetwork:
        return compile_network(self.nodes, self.graph.order)

    @cached_property
    def hidden(self) -> list[Label]:
        """The variables of which the rows behind a fit showed nothing.

        :meta private:
        """
        unobserved = self.provenance.hidden if self.provenance else ()
        return truly_hidden(map(self.__getitem__, self.graph.order), unobserved) if unobserved else []

    @cached_property
    def identifiability(self) -> Identifiability | None:
        return Identifiability(self.graph, self.hidden, former) if (former := self._former_parents()) else None

    def replace(self, *nodes: Node) -> "Network":
        """Make a copy with some nodes changed.

        Args:
            *nodes: They take the place of the nodes with the same names.

        Returns:
            The new `Network`. It takes the scenarios as `with_scenarios_of` does.

        Example:
            >>> net = sumout.example("asia").replace(sumout.Discrete("Smoker", {"no": 0.9, "yes": 0.1}))
            >>> net.given().marginal("Cancer")
            {'no': 0.981, 'yes': 0.019}
        """
        changed = {node.name: node for node in self.all_nodes}
        for node in nodes:
            if not isinstance(node, Node):
                raise ModelError(f"replace takes nodes, such as Discrete(...), not {node!r}")
            name = self._all_names.match(node.name, ModelError)
            changed[name] = node._with(name=name)
        relabelled = [old.name for old in self.nodes if old.states != changed[old.name].states]
        edited = [self.names.match(node.name) for node in nodes if node.name in self]
        stale = [child for name in relabelled for child in self.graph.children(name)]
        record = self.provenance and self.provenance.replaced(edited, stale)
        net = Network(changed.values(), title=self.title, description=self.description, provenance=record)
        return net.with_scenarios_of(self)

    def with_scenarios(self, scenarios: Mapping[str, Scenario]) -> "Network":
        """Make a copy with other scenarios.

        Args:
            scenarios: They take the place of all that it has.

        Returns:
            The new `Network`.

        Example:
            >>> net = sumout.example("asia")
            >>> net.with_scenarios({**net.scenarios, "Smoker": sumout.Scenario({"smoker": "YES"})}).scenarios["Smoker"]
            Scenario({'Smoker': 'yes'})
        """
        return self._with(_scenarios=checked_scenarios(self, scenarios))

    def with_scenarios_of(
        self,
        old: "Network",
        *,
        names: Mapping[Any, Label] | None = None,
        states: Mapping[Any, Mapping[Any, Label]] | None = None,
    ) -> "Network":
        """Make a copy with the scenarios of the network from which this one was edited.

        None is refused. A finding on a bin that was split covers both halves. One whose variable or state is gone is
        taken out, and a `Notice` tells of that and of any other finding that no longer means what it did.

        Args:
            old: The network before the edit.
            names: The new name of each variable that was renamed.
            states: For a variable, by its old name, the new name of each state that was renamed.

        Returns:
            The new `Network`.

        Example:
            >>> old = sumout.example("rain").with_scenarios({"Wet": sumout.Scenario({"Rain": "yes"})})
            >>> new = sumout.Network([sumout.Discrete("Sky", {"no": 0.8, "rain": 0.2})])
            >>> new.with_scenarios_of(old, names={"Rain": "Sky"}, states={"Rain": {"yes": "rain"}}).scenarios["Wet"]
            Scenario({'Sky': 'rain'})
        """
        return self._with(_scenarios=Inheritance(old, self, names or {}, states or {}).scenarios(old.scenarios))

    def under(
        self, scenario: str | Scenario, *, method: "Method | None" = None, assume_causal: bool = False
    ) -> "Posterior":
        """Make the interventions of a scenario, and condition on its evidence.

        Args:
            scenario: The name of one of the `scenarios`, or any `Scenario`.
            method: How to answer, as for `given`.
            assume_causal: As for `do`.

        Returns:
            The `Posterior`.

        Example:
            >>> net = sumout.example("asia").with_scenarios({"Smoker": sumout.Scenario({"Smoker": "yes"})})
            >>> {name: round(net.under(name).marginal("Cancer")["yes"], 3) for name in net.scenarios}
            {'Smoker': 0.1}
        """
        scenario = self._scenario(scenario)
        return self.intervened(scenario, assume_causal=assume_causal).given(dict(scenario.evidence), method=method)

    def intervened(self, scenario: str | Scenario, *, assume_causal: bool = False) -> "Network":
        """Make only the interventions of a scenario, for a question that takes the evidence itself, as `decide` does.

        Args:
            scenario: As for `under`.
            assume_causal: As for `do`.

        Returns:
            The `Network` after them.

        Example:
            >>> wet = sumout.Scenario({"Test": "no"}, do={"Oil": "wet"})
            >>> round(sumout.example("wildcatter").intervened(wet).decide(wet.evidence).expected_utility, 6)
            50.0
        """
        scenario = self._scenario(scenario)
        scenario.require_apart(self)
        return self.do(scenario.do, assume_causal=assume_causal) if scenario.do else self

    def with_parameters(self, nodes: Sequence[Node]) -> "Network":
        """A quick copy, with bound nodes that differ from its own only in their parameters.

        :meta private:
        """
        changed = copy.copy(self)
        changed._set(nodes=tuple(nodes), provenance=None)
        if "compiled" in vars(self):
            changed._set(compiled=recompiled(self.compiled, nodes))
        return changed

    def do(self, settings: Mapping[Any, object], *, assume_causal: bool = False) -> "Network":
        """Intervene: set variables from outside, which cuts the arcs into them.

        If the network was fitted with hidden variables, any question to the result that the data cannot determine
        raises `NotIdentifiable`.

        Args:
            settings: A state or a number for each variable that is set.
            assume_causal: Trust every arc of a learned network as drawn, and the parameters of its hidden variables.

        Returns:
            The `Network` in which each of them has no parents, and is certain of its value.

        Raises:
            EvidenceError: The answer depends on an arc that structure learning could not direct.

        Example:
            >>> sumout.example("asia").do({"Cancer": "yes"}).given().marginal("Smoker")
            {'no': 0.5, 'yes': 0.5}
        """
        if self.schema.pools or self.schema.calendar:
            from sumout.data.case import read_case  # it loads Arrow

            known = read_case(self.schema, settings)
            settings = {name: value for name, value in settings.items() if name in self} | known
        findings = interventions(self.names, self.nodes, settings)
        # Equivalent graphs give the same result if they agree on the parents of each variable that is set.
        for a, b in self.provenance.undirected if self.provenance and not assume_causal else ():
            if a in findings.labelled or b in findings.labelled:
                problem = (
                    f"The data cannot tell whether {a!r} causes {b!r} or the reverse, and this intervention depends on "
                    "it. Learning again with that arc required would settle it"
                )
                raise EvidenceError(Message(problem, ASSUME_CAUSAL))
        constants = [constant_node(self.nodes[v], x) for v, x in (findings.states | findings.numbers).items()]
        in_order = map(self.__getitem__, self.graph.order if self.decisions else ())
        after = self.replace(*constants, *remembering(in_order, findings.labelled))
        if not (after.provenance and self.hidden):
            return after
        former = {name: self[name].parents for name in findings.labelled} | self._former_parents()
        in_doubt = () if assume_causal else tuple((name, *parents) for name, parents in former.items())
        return after._with(provenance=dataclasses.replace(after.provenance, interventions=in_doubt))

    def counterfactual(
        self,
        seen: Mapping[Any, object] | None,
        do: Mapping[Any, object],
        *,
        method: "Method | None" = None,
        assume_causal: bool = False,
    ) -> "Posterior":
        """Find what would have happened in a case that was seen, had some variables been set.

        The case keeps its noise. So each node that the intervention reaches, and on which something seen depends, must
        fix a mechanism: it must be linear, a gate, a noisy-MAX, a formula or deterministic.

        Args:
            seen: What did happen, as evidence for `given`.
            do: A state or a number for each variable that is supposed to have been set.
            method: How to answer, as for `given`.
            assume_causal: As for `do`.

        Returns:
            The `Posterior` of the variables as they would have been. Its `log_evidence` is that of `seen`.

        Raises:
            NotIdentifiable: A node that matters fixes no mechanism. `causation` then still gives bounds.

        Example:
            >>> net = sumout.Network([sumout.Formula("X", "Normal(0, 1)"), sumout.Formula("Y", "2 * X + Normal(0, 1)")])
            >>> round(net.counterfactual(seen={"X": 1, "Y": 3}, do={"X": 0}).marginal("Y").mean, 6)
            1.0
        """
        from sumout.causal.counterfactuals import counterfactual

        return counterfactual(self, seen, do, method, assume_causal)

    def causation(
        self,
        cause: Mapping[Any, object],
        effect: Mapping[Any, object],
        given: Mapping[Any, object] | None = None,
        *,
        assume_causal: bool = False,
    ) -> "Causation":
        """Find the probabilities that a binary cause is necessary, and sufficient, for a binary effect.

        Where the nodes fix no mechanism, there are only the bounds of Tian and Pearl.

        Args:
            cause: One variable with its state.
            effect: Another.
            given: Evidence on variables that the cause does not affect.
            assume_causal: As for `do`.

        Returns:
            The `Causation`.

        Example:
            >>> found = sumout.example("asia").causation({"Smoker": "yes"}, {"Bronchitis": "yes"})
            >>> [round(end, 2) for end in found.necessity]
            [0.5, 1.0]
        """
        from sumout.causal.counterfactuals import causation

        return causation(self, cause, effect, given, assume_causal)

    def decide(
        self,
        evidence: Mapping[Any, object] | None = None,
        *,
        policy: Mapping[Any, Any] | None = None,
        risk_tolerance: float | None = None,
        method: "DecisionMethod | None" = None,
    ) -> "Strategy":
        """Find the policies of the greatest expected utility. Each decision remembers all that earlier ones knew.

        Args:
            evidence: What is known before any open decision, as for `given`. A decision with a finding has been taken.
            policy: Rules for some decisions, which the others make the best of. A rule is an option; a mapping, or a
                function, from the states of the decision's parents to an option or to the probability of each; a frame
                from `Strategy.policy`; or a chance node, whose parents may be anything that is known by then.
            risk_tolerance: Maximises the exponential utility -exp(-total / risk_tolerance). Below 0 it seeks risk.
            method: `Exact` for a bound on memory, `Numerical` for the accuracy of integrals, or `SinglePolicyUpdating`.

        Returns:
            The `Strategy`.

        Raises:
            ModelError: The arcs leave the order of two decisions open, and it matters.
            EvidenceError: A finding is a consequence of an open decision, or a decision depends on an unseen number.
            TooLarge: A policy would not fit in memory, or the work would pass the time limit.

        Example:
            >>> net = sumout.example("wildcatter")
            >>> round(net.decide().expected_utility, 6), round(net.decide(policy={"Drill": "yes"}).expected_utility, 6)
            (22.5, 20.0)
        """
        from sumout.inference.decisions.problem import DecisionProblem
        from sumout.inference.decisions.strategy import Strategy

        return Strategy(DecisionProblem.of(self, evidence, policy, risk_tolerance, method))

    def expected_utility(self, evidence: Mapping[Any, object] | None = None) -> float:
        """Find the mean of the total utility. Any decisions that are open are made for the best, as by `decide`.

        Args:
            evidence: As for `decide`.

        Returns:
            The expected utility.

        Example:
            >>> round(sumout.example("wildcatter").expected_utility({"Test": "no", "Drill": "yes"}), 6)
            20.0
        """
        return self.decide(evidence).expected_utility

    def value_of_observing(
        self,
        name: Label | Iterable[Label] | None = None,
        *,
        before: Label | None = None,
        test: Node | Mapping[Any, Any] | None = None,
        candidates: Iterable[Label] | None = None,
        evidence: Mapping[Any, object] | None = None,
        policy: Mapping[Any, Any] | None = None,
        risk_tolerance: float | None = None,
        method: "DecisionMethod | None" = None,
    ) -> Any:
        """Find the most that it is worth paying, in units of utility, to see something before a decision.

        Args:
            name: A variable, or several that are seen together. With none, each candidate is valued by itself.
            before: The decision. By default, the first that is open.
            test: For imperfect information, what is seen in place of the variable: the probability of each result for
                each of its states, or a chance node that has it as a parent.
            candidates: The variables to rank. By default, all discrete ones that could be seen by then.
            evidence: As for `decide`.
            policy: Rules for other decisions, as for `decide`.
            risk_tolerance: As for `decide`.
            method: As for `decide`.

        Returns:
            The gain in expected utility, or in certainty equivalent, as an `Amount`. With no name, a frame with the
            `value` of each candidate, the greatest first, and a `stderr` if they are estimates.

        Example:
            >>> net = sumout.example("wildcatter")
            >>> round(net.value_of_observing("Oil", before="Drill", evidence={"Test": "no"}), 6)
            35.0
        """
        from sumout.inference.decisions.observing import Observing
        from sumout.inference.decisions.problem import DecisionProblem

        if (test is not None) if name is None else (candidates is not None):
            raise EvidenceError("test= needs the name of a variable, and candidates= takes its place")
        observing = Observing(DecisionProblem.of(self, evidence, policy, risk_tolerance, method), before)
        return observing.ranking(candidates) if name is None else observing.value(name, test)

    def sample(self, n: int, seed: int | None = None) -> "pd.DataFrame":
        return super().sample(n, seed) if self.constraints else self._sampler(seed).cases(n)

    def sample_batches(self, n: int, seed: int | None = None) -> Iterator["pd.DataFrame"]:
        return super().sample_batches(n, seed) if self.constraints else self._sampler(seed).batches(n)

    def to_gaussian(self) -> "Gaussian":
        """Find the joint distribution of a linear Gaussian network: one whose variables are all continuous.

        Returns:
            The `Gaussian`.

        Example:
            >>> x = sumout.Continuous("X", sumout.Linear(1, sd=1))
            >>> y = sumout.Continuous("Y", sumout.Linear(0, {"X": 2}, sd=1))
            >>> sumout.Network([x, y]).to_gaussian().covariance.round(6).tolist()
            [[1.0, 2.0], [2.0, 5.0]]
        """
        for name in (node.name for node in self.nodes if node.is_discrete):
            purpose = "have the mixture, or the Gaussian for some states"
            joint = Remedy(purpose, "joint", python="call net.given(states).joint(names)")
            problem = f"{name!r} is discrete, so this network is a mixture and no single Gaussian"
            raise ModelError(Message(problem, joint))
        for name in (node.name for node in self.nodes if node.scale):
            joint = Remedy("have its distribution", "joint", python="call net.given().joint(names)")
            problem = f"{name!r} is on a log scale, so this network is no Gaussian"
            raise ModelError(Message(problem, joint, refitting("have a Gaussian", numeric="continuous")))
        return cast("Gaussian", self.given().joint(*self.variables))

    def __getitem__(self, name: Label) -> Node:
        return self.all_nodes[self._all_names.index(name)] if self.utilities else super().__getitem__(name)

    def __repr__(self) -> str:
        if self.decisions or self.utilities:
            roles = Counter(node.role for node in self.all_nodes)
            return f"<Network: {', '.join(f'{count:,} {role}' for role, count in sorted(roles.items()))} nodes>"
        return f"<Network: {len(self):,} variables, {len(self.graph.edges):,} arcs, {self.n_parameters:,} parameters>"

    def _scenario(self, scenario: str | Scenario) -> Scenario:
        if isinstance(scenario, Scenario):
            return scenario
        if not self._scenarios:
            raise EvidenceError(f"The network has no scenarios, so none is named {scenario!r}")
        return self._scenarios[str(Labels(self._scenarios, "scenario", "the network").match(scenario))]

    def _sampler(self, seed: int | None) -> "Ancestral":
        from sumout.network.sampling import Ancestral  # it loads pandas and Numba

        if self.identifiability:
            self.identifiability.require(self.identifiability.measured)
        return Ancestral(self, self.graph.order, seed)

    def _former_parents(self) -> dict[Label, tuple[Label, ...]]:
        """Of each variable that an intervention in doubt has set, and no later edit has freed."""
        records = self.provenance.interventions if self.provenance else ()
        return {
            name: tuple(parent for parent in parents if parent in self)
            for name, *parents in records
            if name in self and self[name].is_constant
        }

    def _identity(self) -> tuple[object, ...]:
        return self.all_nodes, self.title, self.description, frozenset(self._scenarios.items())

    @cached_property
    def _all_names(self) -> Labels:
        return Labels((node.name for node in self.all_nodes), "variable", "the network")
