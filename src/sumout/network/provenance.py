"""How a network was learned, and what is needed to go on learning."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sumout.arrays import Floats, frozen
from sumout.data.schema import Schema
from sumout.errors import ModelError
from sumout.labels import Label
from sumout.network.nodes.node import Estimation, Node
from sumout.statistics.em import Training
from sumout.statistics.moments import Moments
from sumout.statistics.posteriors import Loadings
from sumout.statistics.shrinkage import hierarchical_prior

if TYPE_CHECKING:
    from sumout.data.dataset import Dataset


class Sufficient(NamedTuple):
    """The sufficient statistics of one node. Where rows had missing values, these are expected values."""

    parents: tuple[Label, ...]
    values: Floats | Moments | Loadings
    """Counts, shaped like the CPT. Or moments of the continuous parents and then the node, by the discrete parents.

    A node that has neither, and is fitted by iteration, keeps the posterior of its parameters.
    """

    def belongs_to(self, node: Node) -> bool:
        """Whether these have the kind and the shape that the node's would have."""
        values = self.values
        if isinstance(values, Loadings):
            return self.parents == node.parents and len(values.matrix) == node.n_loadings
        if self.parents != node.parents or node.sufficient != ("moments" if isinstance(values, Moments) else "counts"):
            return False
        cases = tuple(map(len, node.parent_states or ()))
        return values.shape == (cases if isinstance(values, Moments) else (*cases, len(node.states)))


class Unsettled(NamedTuple):
    """What lets EM go on with more rows as if it had had them from the start."""

    rows: Sequence["Dataset"]
    """Those that needed inference."""
    others: Mapping[Label, Floats | Moments]
    """Each node's statistics of the other rows."""


class HeldOut(NamedTuple):
    """How well a variable is predicted from the rest of its row, by networks that were made without that row.

    Each baseline knows only the variable's own column, all of it. A figure that does not apply is None.

    Attributes:
        rows: How many rows were judged.
        accuracy: The share of them whose state was the most probable one.
        accuracy_stderr: Its standard error.
        baseline_accuracy: That of always guessing the commonest state.
        log_loss: Minus the mean log-probability of the true state. None if some row's was 0.
        baseline_log_loss: That of the states' frequencies.
        rmse: For a continuous variable, the root mean squared error of the posterior mean.
        rmse_stderr: Its standard error.
        baseline_rmse: That of always guessing the mean.

    Example:
        >>> rows = sumout.example("asia").sample(500, seed=0)[["Either", "Xray"]]
        >>> found = sumout.with_held_out(sumout.learn(rows), rows).provenance.held_out["Xray"]
        >>> found.rows, found.accuracy > found.baseline_accuracy
        (500, True)
    """

    rows: int
    accuracy: float | None = None
    accuracy_stderr: float | None = None
    baseline_accuracy: float | None = None
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    rmse: float | None = None
    rmse_stderr: float | None = None
    baseline_rmse: float | None = None


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What `fit`, `update` or `learn` did to make a network. It is the network's `provenance`.

    Attributes:
        rows: How many rows were used, whatever their weights.
        blanks: How many of their values were missing.
        hidden: The variables that were never observed.
        method: The search that found the graph. None if the graph was given.
        score: The score of the graph that the search found.
        score_name: Which score that is, such as "BIC".
        undirected: The arcs whose direction the data could not tell.
        log_likelihood: Of the rows under the network. None if it is not known.
        converged: False if EM ran out of iterations.
        objective: The log-likelihood plus the log prior at each iteration of EM. Empty if EM was not needed.
        prior: The equivalent sample size of the Dirichlet prior. None for the hierarchical prior.
        row_weight: The weight that counted as one row: 1, or the mean weight where the weights were shares.
        schema: How the table was read. The network's own `schema` has the columns too.
        statistics: The sufficient statistics that `update` adds to and `interval` reads, by variable. A node that has
            been replaced has none.
        shown: After EM, by variable: the weight of the rows that showed its whole family, for each combination of its
            discrete parents.
        classifies: The target, if `learn` chose a regression or a discriminant analysis for it. Their nodes share
            parameters, so the statistics are those of the whole.
        hyperparameters: What such a classifier learned of its own prior, by variable.
        edited: The nodes that were replaced afterwards.
        interventions: Where variables were hidden, each variable that `do` has set, followed by its former parents.
        provisional: Whether the statistics hold values that EM expected, which more rows would revise.
        held_out: After `with_held_out`, a `HeldOut` by variable. An edit or an `update` empties it.

    Example:
        >>> rows = pd.DataFrame({"A": ["x", "y", "y"], "B": ["u", "v", None]})
        >>> record = sumout.fit([("A", "B")], rows).provenance
        >>> record.rows, record.blanks, record.iterations
        (3, 1, 0)
    """

    rows: int = 0
    blanks: int = 0
    hidden: tuple[Label, ...] = ()
    method: str | None = None
    score: float | None = None
    score_name: str | None = None
    undirected: tuple[tuple[Label, Label], ...] = ()
    log_likelihood: float | None = None
    converged: bool = True
    objective: tuple[float, ...] = field(default=(), repr=False)
    prior: float | None = 1.0
    row_weight: float = field(default=1.0, repr=False)
    schema: Schema = field(default_factory=Schema)
    statistics: Mapping[Label, Sufficient] | None = field(default=None, repr=False, compare=False)
    shown: Mapping[Label, Floats] = field(default_factory=dict, repr=False, compare=False)
    classifies: Label | None = field(default=None, repr=False)
    hyperparameters: Mapping[Label, tuple[float, ...]] = field(default_factory=dict, repr=False, compare=False)
    edited: tuple[Label, ...] = ()
    interventions: tuple[tuple[Label, ...], ...] = field(default=(), repr=False)
    provisional: bool = field(default=False, repr=False)
    held_out: Mapping[Label, HeldOut] = field(default_factory=dict, repr=False, compare=False)
    _unsettled: Unsettled | None = field(default=None, repr=False, compare=False)  # rows, so never saved or pickled

    def __post_init__(self) -> None:
        object.__setattr__(self, "schema", dataclasses.replace(self.schema, columns=()))  # the nodes may be replaced
        if self.statistics is not None:
            kept = {name: each._replace(values=_as_saved(each.values)) for name, each in self.statistics.items()}
            object.__setattr__(self, "statistics", MappingProxyType(kept))

    @property
    def left_out(self) -> Mapping[Label, str]:
        """Each column that was not used, and why."""
        return self.schema.left_out

    @property
    def iterations(self) -> int:
        """How many iterations of EM the best run took."""
        return len(self.objective)

    @property
    def training(self) -> Training | None:
        """The report of EM, as a hidden Markov model has it. None if EM was not needed."""
        return Training(self.objective, self.converged) if self.objective else None

    def estimations(self, nodes: Sequence[Node]) -> list[Estimation]:
        """What these nodes were told when they were fitted. It is an error if the statistics do not give them.

        :meta private:
        """
        kept = self.statistics or {}
        for node in nodes:
            if node.name not in kept or not kept[node.name].belongs_to(node):
                raise disagreement(node)
        values = [kept[node.name].values for node in nodes]
        told = estimations(nodes, values, self.prior, self.row_weight if self.classifies is None else 1.0)
        for node, counts, each in zip(nodes, values, told, strict=True):
            if node.sufficient == "counts" and np.abs(node.estimate(counts, each).cpt() - node.cpt()).max() > 1e-9:
                raise disagreement(node)
        return told

    def replaced(self, names: Iterable[Label], stale: Iterable[Label] = ()) -> "Provenance":
        """The record once these nodes are no longer those that were fitted: without their statistics, and the scores.

        The statistics of the `stale` nodes go too.

        :meta private:
        """
        if not (names := tuple(names)):
            return self
        edited = tuple(dict.fromkeys((*self.edited, *names)))
        gone = {*names, *stale}
        kept = self.statistics and {name: each for name, each in self.statistics.items() if name not in gone}
        kept = kept if self.classifies is None else None
        unscored = dataclasses.replace(self, score=None, log_likelihood=None, held_out={})
        return dataclasses.replace(unscored, edited=edited, statistics=kept, classifies=None, _unsettled=None)

    def after_edit(self, nodes: Sequence[Node], changed: Iterable[Label]) -> "Provenance":
        """Give what is still true once a network has been edited, to pass to the new `Network`.

        Args:
            nodes: All the nodes of the edited network.
            changed: The variables that were added or removed, or whose distributions changed.

        Returns:
            A `Provenance` that speaks only of these nodes and their arcs. After any change it has no statistics and
            no scores.

        Example:
            >>> net = sumout.learn(pd.DataFrame({"A": list("xxyy"), "B": list("uuvv")}))
            >>> net.provenance.after_edit([sumout.Discrete("A", {"x": 1})], ["A", "B"]).edited
            ('A',)
        """
        record, parents = self.replaced(changed, self.statistics or ()), {node.name: node.parents for node in nodes}
        return dataclasses.replace(
            record,
            statistics=record.statistics or None,
            undirected=tuple((a, b) for a, b in self.undirected if a in parents.get(b, ()) or b in parents.get(a, ())),
            hidden=tuple(name for name in record.hidden if name in parents),
            schema=self.schema.over(nodes),
            edited=tuple(name for name in record.edited if name in parents),
        )

    def renamed(self, old: Label, new: Label) -> "Provenance":
        """Give the record of the same network with one variable renamed.

        Args:
            old: The variable's name until now.
            new: Its new name.

        Returns:
            A `Provenance` from which `update` can go on.

        Example:
            >>> net = sumout.learn(pd.DataFrame({"A": list("xxyy"), "B": list("uuvv")}))
            >>> sorted(net.provenance.renamed("B", "C").undirected[0])
            ['A', 'C']
        """

        def renamed(names: tuple[Label, ...]) -> tuple[Label, ...]:
            return tuple(new if name == old else name for name in names)

        statistics = self.statistics and {
            new if name == old else name: each._replace(parents=renamed(each.parents))
            for name, each in self.statistics.items()
        }
        return dataclasses.replace(
            self,
            undirected=tuple((a, b) for a, b in map(renamed, self.undirected)),
            hidden=renamed(self.hidden),
            schema=self.schema.renamed(old, new),
            edited=renamed(self.edited),
            interventions=tuple(map(renamed, self.interventions)),
            statistics=statistics,
            shown=dict(zip(renamed(tuple(self.shown)), self.shown.values(), strict=True)),
            held_out=dict(zip(renamed(tuple(self.held_out)), self.held_out.values(), strict=True)),
            classifies=new if self.classifies == old else self.classifies,
            hyperparameters={new if name == old else name: own for name, own in self.hyperparameters.items()},
            _unsettled=None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A read-only mapping cannot be pickled, so it travels as a dictionary."""
        fields: dict[str, Any] = vars(self) | {"statistics": self.statistics and dict(self.statistics)}
        del fields["_unsettled"]
        return partial(Provenance, **fields), ()


def estimations(
    nodes: Sequence[Node], counts: Sequence[Any], prior: float | None, row_weight: float
) -> list[Estimation]:
    """What each node is told under a prior. The hierarchical one is learned from `counts`."""
    told = [Estimation(row_weight if prior is None else prior, row_weight)] * len(nodes)
    if prior is None:  # one row's worth, also where the weights are shares
        told = [each._replace(prior=row_weight) if n.iterative else each for n, each in zip(nodes, told, strict=True)]
    shrunk = [i for i, node in enumerate(nodes) if node.dirichlet and prior is None]
    for i, pseudo_counts in zip(shrunk, hierarchical_prior([counts[i] for i in shrunk], row_weight), strict=True):
        told[i] = Estimation(row_weight=row_weight, pseudo_counts=pseudo_counts)
    return told


def disagreement(node: Node) -> ModelError:
    return ModelError(f"{node.name!r} no longer agrees with the counts that this network keeps; use fit")


def _as_saved(values: Floats | Moments | Loadings) -> Floats | Moments | Loadings:
    """Read-only, and without the digits that a file would drop, so that saving does not change what `update` gives."""
    if isinstance(values, Loadings):
        return Loadings(frozen(values.matrix))
    if isinstance(values, Moments):
        return Moments(frozen(np.asarray(values.weight)), frozen(values.mean), frozen(values.scatter))
    return frozen(values)
