"""Which questions the data determine, once a network that was fitted with hidden variables has been intervened on.

The fit chose one of many sets of parameters that explain the data equally well. They all give the same answer exactly
where the effect is identifiable in the graph that was fitted.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sumout.errors import Message, NotIdentifiable
from sumout.graph.dag import Graph
from sumout.labels import Label, unused_label
from sumout.network.nodes.node import Node
from sumout.remedies import ASSUME_CAUSAL


class Identifiability:
    """`former` has the parents that each variable had before it was set."""

    def __init__(self, graph: Graph, hidden: Collection[Label], former: Mapping[Label, Sequence[Label]]) -> None:
        arcs = [*graph.edges, *((parent, name) for name, parents in former.items() for parent in parents)]
        self._fitted, self._set = Graph(arcs, graph.nodes, hidden=hidden), tuple(former)
        self.measured = [name for name in graph.nodes if name not in hidden]

    def require(self, targets: Iterable[Label], observed: Collection[Label] = (), soft: Collection[Label] = ()) -> None:
        """Raise unless the data determine the targets' joint distribution, given hard and soft evidence."""
        if error := self.refusal(targets, observed, soft):
            raise error

    def refusal(
        self, targets: Iterable[Label], observed: Collection[Label] = (), soft: Collection[Label] = ()
    ) -> NotIdentifiable | None:
        from sumout.graph.adjustment import CausalQuery  # every network loads this module, and few come here
        from sumout.graph.identification import obstacle, unmeasured

        graph, signals = self._with_signals(soft)
        known = [name for name in (*observed, *signals) if name not in self._set]
        outcomes = tuple(name for name in targets if name not in self._set and name not in known)
        dag = graph.causal_dag()
        after = dag.cut(into=self._set)
        given = dag.listed(after.connected(outcomes, [*known, *self._set]).intersection(known))
        if not (treatments := dag.listed(after.ancestral(outcomes + given).intersection(self._set))):
            return None
        # Where setting is no different from seeing, a hidden variable may be asked about as it may without `do`.
        if dag.hidden.isdisjoint(treatments + given) and dag.cut(out_of=treatments).separated(
            outcomes, treatments, given
        ):
            return None
        query = CausalQuery(treatments, outcomes, given)
        error = unmeasured(dag, query) or obstacle(dag, query)
        return error and NotIdentifiable(Message(error, ASSUME_CAUSAL), error.variables, error.measure)

    def _with_signals(self, soft: Collection[Label]) -> tuple[Graph, list[Label]]:
        """Soft evidence acts as an observed child of its variable. The data show it only if they show that."""
        if not soft:
            return self._fitted, []
        graph = self._fitted
        signals: dict[Label, Label] = {name: unused_label(f"the finding on {name}", graph.names) for name in soft}
        hidden = [*graph.hidden, *(signals[name] for name in soft if name in graph.hidden)]
        return Graph([*graph.edges, *signals.items()], graph.nodes, hidden=hidden), list(signals.values())


def truly_hidden(nodes: Iterable[Node], unobserved: Collection[Label]) -> list[Label]:
    """Without those that a fixed rule computes from measured variables. The nodes come with parents first."""
    from sumout.formula.tree import draws  # a plain query loads no formulas

    hidden: list[Label] = []
    for node in (node for node in nodes if node.name in unobserved):
        is_rule = node.is_fixed and not (node.offers("mechanism") and draws(node.mechanism()))
        if not is_rule or any(parent in hidden for parent in node.parents):
            hidden.append(node.name)
    return hidden
