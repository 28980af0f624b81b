"""The dynamic Bayesian network."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from sumout.arguments import as_count, generator, listed
from sumout.arrays import Floats
from sumout.data.schema import Schema
from sumout.distributions.categorical import Marginal
from sumout.errors import DataError
from sumout.immutable import Compared
from sumout.labels import Label
from sumout.memory import require
from sumout.network.network import Network
from sumout.network.nodes.node import Node, as_note
from sumout.network.provenance import Provenance
from sumout.sequence.base import Score, SequenceModel
from sumout.sequence.dynamic import inference
from sumout.sequence.dynamic.frontier import Frontier, Future
from sumout.sequence.dynamic.particles import Particles
from sumout.sequence.dynamic.scenario import future_values
from sumout.sequence.dynamic.simulation import simulate
from sumout.sequence.dynamic.steps import Log
from sumout.sequence.dynamic.sweep import LogQuestion, Sweep
from sumout.sequence.dynamic.template import Template
from sumout.sequence.dynamic.tracker import DynamicTracker, MeanAndSd
from sumout.sequence.readers.layout import OWN_COLUMNS
from sumout.sequence.readers.recipe import Recipe, schema_of
from sumout.sequence.series import Measurements
from sumout.sequence.steps import TimeSteps
from sumout.shown import Shown
from sumout.statistics.em import Training

if TYPE_CHECKING:
    import pandas as pd

    from sumout.data.source import Progress
    from sumout.graph.dag import Graph
    from sumout.learning.parameters.fit import Hidden, Numeric
    from sumout.learning.structure.methods import Search


class _Variables(Measurements):
    unit = "records"


class DynamicNetwork(SequenceModel, Compared, Shown):
    """A dynamic Bayesian network (DBN): the nodes of one step, whose parents may be `Previous` ones at any lag.

    A *log* is a table in any form, with a row for each step and a column for each observed variable. Any cell may be
    missing. It may hold many sequences. The `**options` of a method say how it is read: `id` and `time` as in
    `read_sequences`, `ignore` and `unknown` as in `given_rows`, and those of `read_table`. Where regular times skip
    ahead, `skipped_times` may "fill" in empty steps, "ignore" that, or raise an "error". `dyn[name]` gives a node.

    Args:
        nodes: The nodes of a step, of any kind.
        initial: Nodes for the first steps, where a lag would reach before the start. A variable may have several, and
            a step takes the one that looks furthest back.
        static: Nodes that have one value for a whole sequence.
        title: A name to show.
        description: Any text.
        steps: The usual length of a sequence, which GeNIe calls the number of slices. It limits nothing.

    Attributes:
        title: A name to show, or None.
        description: Any text, or None.
        steps: The usual length of a sequence, or None.

    Example:
        >>> stays = {"no": {"no": 0.7, "yes": 0.3}, "yes": {"no": 0.3, "yes": 0.7}}
        >>> carried = {"no": {"no": 0.8, "yes": 0.2}, "yes": {"no": 0.1, "yes": 0.9}}
        >>> rain = sumout.Discrete("Rain", stays, parents=[sumout.Previous("Rain")])
        >>> umbrella = sumout.Discrete("Umbrella", carried, parents=["Rain"])
        >>> dyn = sumout.DynamicNetwork([rain, umbrella], initial=[sumout.Discrete("Rain", {"no": 0.5, "yes": 0.5})])
        >>> dyn.filter({"Umbrella": ["yes", "yes"]})["Rain=yes"].round(3).tolist()
        [0.818, 0.883]
    """

    title: str | None = None
    description: str | None = None
    steps: int | None = None
    provenance: Provenance | None = None
    """What `fit` or `learn` did to make the model. Its `rows` are steps."""
    template: Template  # the nodes, in the form in which they are computed with

    def __init__(
        self,
        nodes: Iterable[Node],
        initial: Iterable[Node] = (),
        static: Iterable[Node] = (),
        *,
        title: str | None = None,
        description: str | None = None,
        steps: int | None = None,
    ) -> None:
        self._set(template=(template := Template(nodes, initial, static)), domain=_Variables(template.names))
        self._set(title=as_note(title, "A title"), description=as_note(description, "A description"))
        self._set(steps=None if steps is None else as_count(steps, "The number of steps", 1))

    @classmethod
    def from_template(cls, template: Template) -> Self:
        """A model from nodes that are checked and bound.

        :meta private:
        """
        model = cls.__new__(cls)
        model._set(template=template, domain=_Variables(template.names))
        return model

    @classmethod
    def fit(
        cls,
        structure: "DynamicNetwork | Graph | Iterable[Sequence[Label]]",
        data: Any,
        *,
        hidden: "Hidden" = (),
        static: Label | Iterable[Label] = (),
        logistic: Label | Iterable[Label] = (),
        numeric: "Numeric" = "auto",
        prior: float | None = None,
        seed: int = 0,
        restarts: int = 10,
        iterations: int = 1000,
        tolerance: float = 1e-7,
        progress: "Progress | None" = None,
        **options: Any,
    ) -> Self:
        """Learn parameters that all steps and sequences share. Missing values and hidden variables bring EM.

        Args:
            structure: Edges (parent, child), in which a parent may be `Previous`, or a `Graph` of them. Or a
                `DynamicNetwork`, which keeps its kinds of node and its states, and reads the log as its own was read.
            data: A log, or a list of logs.
            hidden: The variables that have no column. With edges, it maps each to its states, their number, or
                "continuous".
            static: With edges, the variables that have one value for a whole sequence.
            logistic: With edges, those that are to be `Logistic` nodes. A discrete child of a number is one too.
            numeric: With edges, "binned" cuts every column of measurements into bins.
            prior: As in `sumout.fit`: by default hierarchical, or the equivalent sample size, with 0 for none.
            seed: Fixes the random restarts.
            restarts: How many random restarts EM tries, where there are hidden variables.
            iterations: The most iterations of EM.
            tolerance: EM stops once its objective gains less than this for each step.
            progress: Called with a stage, how much of it is done, and how much is expected.
            **options: `id` and `time` name the columns that tell sequences apart and put their rows in order. `kinds`,
                `case`, `ignore` and `unknown` are as in `sumout.fit`, `skipped_times` as for any log, and the others
                those of `read_table`.

        Returns:
            The fitted `DynamicNetwork`. Its `provenance` says how the fit went.

        Example:
            >>> log = {"Rain": ["no", "no", "yes", "yes", "yes", "no"]}
            >>> dyn = sumout.DynamicNetwork.fit([(sumout.Previous("Rain"), "Rain")], log, prior=0)
            >>> dyn["Rain"].table[("no",)]
            {'no': 0.5, 'yes': 0.5}
        """
        from sumout.sequence.dynamic import fitting  # it loads pandas and Arrow

        settings = fitting.checked_settings(prior, seed, restarts, iterations, tolerance, progress)
        said = fitting.NodeChoices(hidden, static, logistic, numeric)
        if not isinstance(structure, DynamicNetwork):
            return cls._fitted(*fitting.fit_edges(structure, data, said, settings, options))
        found = fitting.fit_template(structure.template, structure.recipe, data, said, settings, options)
        return cls._fitted(*found)._with(
            title=structure.title, description=structure.description, steps=structure.steps
        )

    @classmethod
    def learn(
        cls,
        data: Any,
        *,
        max_lag: int = 1,
        static: Label | Iterable[Label] | None = None,
        method: "Search | None" = None,
        score: str | None = None,
        prior: float | None = None,
        arc_cost: float | None = None,
        numeric: "Numeric" = "auto",
        required: Any = (),
        forbidden: Any = (),
        max_parents: int | None = None,
        time_limit: float | None = None,
        seed: int = 0,
        progress: "Progress | None" = None,
        **options: Any,
    ) -> Self:
        """Learn the arcs within and between steps, and then the parameters.

        Args:
            data: A log, or a list of logs.
            max_lag: How many steps back a parent may be.
            static: The variables that have one value for a whole sequence. By default, those that never change in one.
            method: The search, as in `sumout.learn`.
            score: What the search maximises, as there.
            prior: As in `fit`.
            arc_cost: Taken off the score for each arc.
            numeric: "binned" cuts every column of measurements into bins.
            required: Arcs that must be there, as (parent, child) pairs. A parent may be `Previous`.
            forbidden: Arcs that must not be.
            max_parents: The most parents of any variable.
            time_limit: Seconds, after which the search gives the best graph that it has.
            seed: Fixes all randomness.
            progress: Called with a stage, how much of it is done, and how much is expected.
            **options: How the log is read, as in `fit`.

        Returns:
            The `DynamicNetwork`. Its `provenance` lists the arcs whose direction the log could not tell.

        Example:
            >>> tide = sumout.GaussianChain({"Level": 0}, [0, 0.8], sd=1).to_dynamic()
            >>> sumout.DynamicNetwork.learn(tide.sample(500, seed=0), max_lag=3).edges
            (('Level[t-2]', 'Level'),)
        """
        from sumout.sequence.dynamic import fitting, structure  # they load pandas and Arrow

        search = structure.SearchChoices(max_lag, method, score, arc_cost, required, forbidden, max_parents, time_limit)
        settings = fitting.checked_settings(prior, seed, progress=progress)
        said = fitting.NodeChoices(static=static, numeric=numeric)
        return cls._fitted(*structure.learn_template(data, said, search, settings, options))

    @classmethod
    def _fitted(cls, template: Template, recipe: Recipe, provenance: Provenance) -> Self:
        return cls.from_template(template).with_recipe(recipe).with_provenance(provenance)

    def with_provenance(self, provenance: Provenance | None) -> Self:
        """The same model, with this record of how it was learned.

        :meta private:
        """
        return self._with(provenance=provenance)

    def with_nodes(
        self,
        nodes: Iterable[Node],
        initial: Iterable[Node] = (),
        static: Iterable[Node] = (),
        *,
        former_names: Mapping[Label, Label] | None = None,
        **notes: str | None,
    ) -> Self:
        """Make an edited copy, which reads logs as this one does and keeps what is still true of its `provenance`.

        Args:
            nodes: All the nodes of a step.
            initial: All those for the first steps.
            static: All those that have one value for a whole sequence.
            former_names: For each variable that is renamed, its name in this model.
            **notes: Another `title` or `description`.

        Returns:
            The new `DynamicNetwork`.

        Example:
            >>> dyn = sumout.DynamicNetwork([sumout.Discrete("Coin", {"H": 0.5, "T": 0.5})], title="Tosses")
            >>> dyn.with_nodes([sumout.Discrete("Coin", {"H": 0.9, "T": 0.1})]).title
            'Tosses'
        """
        said: dict[str, Any] = {"title": self.title, "description": self.description, **notes}
        plain, recipe, record = DynamicNetwork(nodes, initial, static, **said), self.recipe, self.provenance
        for new, old in (former_names or {}).items():
            recipe = recipe and recipe._replace(schema=recipe.schema.renamed(old, new))
            record = record and record.renamed(old, new)
        record = record and record.after_edit(
            plain.template.variables, self.template.changed(plain.template, former_names)
        )
        edited = self._with(
            template=plain.template, domain=plain.domain, title=plain.title, description=plain.description
        )
        return edited.with_recipe(recipe).with_provenance(record)

    @property
    def training(self) -> Training | None:
        """How EM went. None if the model was not fitted, or EM was not needed."""
        return self.provenance.training if self.provenance else None

    @property
    def edges(self) -> tuple[tuple[Label, Label], ...]:
        """The arcs (parent, child) into the static nodes and those of a later step, as `fit` takes them."""
        return tuple((parent, node.name) for node in self.template.variables for parent in node.parents)

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes of a step after the first ones."""
        return self.template.nodes

    @property
    def initial(self) -> tuple[Node, ...]:
        """The nodes for the first steps."""
        return self.template.initial

    @property
    def static(self) -> tuple[Node, ...]:
        """The nodes that have one value for a whole sequence."""
        return self.template.static

    @property
    def order(self) -> int:
        """The greatest lag."""
        return self.template.order

    @property
    def n_parameters(self) -> int:
        """The free parameters of all the nodes, each counted once."""
        return sum(node.n_parameters for node in self.template.all_nodes)

    @property
    def schema(self) -> Schema:
        """A column for each variable, and the rules by which every log is read."""
        return schema_of(self.recipe).over(self.template.variables)

    def read(self, log: Any, **options: Any) -> "pd.DataFrame":
        """Read a log as the other methods do, to look at it or to correct it.

        Args:
            log: One or many sequences.
            **options: How the log is read.

        Returns:
            A frame in the order of the steps, indexed as by `filter`, with a column for each variable that is ever
            observed. That of a discrete variable is categorical, with the states in their order.

        Example:
            >>> dyn = sumout.DynamicNetwork([sumout.Discrete("Coin", {"H": 0.5, "T": 0.5})])
            >>> dyn.read({"toss": [2, 3, 1], "Coin": ["T", None, "H"]}, time="toss")["Coin"].to_dict()
            {1: 'H', 2: 'T', 3: nan}
        """
        from sumout.sequence.dynamic.frames import log_frame

        return log_frame(self.template.variables, self._read(log, **options))

    def operations(self, log: Any, *names: Label, method: Particles | None = None, **options: Any) -> float:
        """Estimate the work of smoothing a log, without doing it. Filtering takes less.

        Args:
            log: One or many sequences.
            *names: The variables. By default, all.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            The number of operations, as in a `Cost`.

        Example:
            >>> machine = sumout.example("machine")
            >>> machine.operations({"Alarm": ["off"] * 1000}) < 1e7
            True
        """
        steps, wanted = self._read(log, **options), frozenset(self._positions(names))
        question = LogQuestion(self.template.variables, self.template.slices, steps, "smooth", method, wanted)
        return Sweep(question, (0, 0)).operations_of_all_runs()

    def filter(self, log: Any, *names: Label, method: Particles | None = None, **options: Any) -> "pd.DataFrame":
        """Find the beliefs at each step, given the steps up to it.

        Args:
            log: One or many sequences.
            *names: The variables. By default, all.
            method: `Particles`, for every step. By default they take only the steps that have no closed form.
            **options: How the log is read.

        Returns:
            A frame with a row for each step, and columns like "Rain=yes", "Temp=mean" and "Temp=sd". Estimates have
            more, like "Rain=yes_stderr". Its index is the id and the time, or else that of the log.

        Raises:
            ImpossibleEvidence: If a step has probability zero. The message names it.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(0, 1)")
            >>> dyn = sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "Normal(0, 1)")])
            >>> dyn.filter({"Level": [2, None, 4]})["Level=mean"].tolist()
            [2.0, 2.0, 4.0]
        """
        return self._beliefs("filter", self._read(log, **options), names, method)

    def smooth(self, log: Any, *names: Label, method: Particles | None = None, **options: Any) -> "pd.DataFrame":
        """Find the beliefs at each step, given its whole sequence.

        Args:
            log: One or many sequences.
            *names: The variables. By default, all.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            A frame like that of `filter`.

        Raises:
            ImpossibleEvidence: If a step has probability zero. The message names it.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(0, 1)")
            >>> dyn = sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "Normal(0, 1)")])
            >>> dyn.smooth({"Level": [2, None, 4]})["Level=mean"].round(6).tolist()
            [2.0, 3.0, 4.0]
        """
        return self._beliefs("smooth", self._read(log, **options), names, method)

    def decode(self, log: Any, *, method: Particles | None = None, **options: Any) -> "pd.DataFrame":
        """Find the most probable path of the hidden discrete variables (Viterbi).

        A missing variable without children is summed out, and then gets its most probable state given the path. A
        missing number gets its mean given the path.

        Args:
            log: One or many sequences.
            method: As for `filter`. The number of particles is the width of a beam search.
            **options: How the log is read.

        Returns:
            The log with a column for each variable, and no cell missing.

        Example:
            >>> rain = sumout.Discrete.from_array("Rain", ["no", "yes"], [[0.7, 0.3], [0.3, 0.7]], ["Rain[t-1]"])
            >>> dyn = sumout.DynamicNetwork([rain], initial=[sumout.Discrete("Rain", {"no": 0.9, "yes": 0.1})])
            >>> dyn.decode({"Rain": [None, "yes", None, "yes"]})["Rain"].tolist()
            ['no', 'yes', 'yes', 'yes']
        """
        from sumout.sequence.dynamic.frames import row_index, value_frame

        lines = inference.most_probable(self.template, steps := self._read(log, **options), method)
        return value_frame(self.template.variables, lines, row_index(steps))

    def forecast(
        self,
        log: Any = (),
        steps: int = 1,
        *names: Label,
        given: Any = None,
        do: Any = None,
        method: Particles | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Predict the steps after a log.

        Args:
            log: The steps so far, of one or many sequences.
            steps: How many steps to predict.
            *names: The variables. By default, all.
            given: What will be observed, such as future inputs. It is a table with a row for each step from the next
                on, or it maps a variable to a list of values, or to one for all the steps.
            do: Interventions, in the same form. A variable that is set loses its parents for that step.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            A frame like that of `filter`, whose steps count from 1.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(1, 1)")
            >>> dyn = sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "Normal(0, 1)")])
            >>> dyn.forecast({"Level": [5]}, 3, do={"Level": [None, 0]})["Level=mean"].tolist()
            [6.0, 0.0, 1.0]
        """
        from sumout.sequence.dynamic.frames import belief_frame, forecast_frames

        past = self._read(log, **options)
        future, wanted = self._future(past, steps, given, do), self._positions(names)
        parts = [belief_frame(each.forecast(future, wanted), None) for each in self._frontiers(past, method)]
        return forecast_frames(parts, past)

    def time_until(
        self,
        log: Any,
        target: Mapping[Any, object],
        steps: int,
        *,
        given: Any = None,
        do: Any = None,
        method: Particles | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Predict the first step after a log at which something holds: the first-passage time.

        Args:
            log: The steps so far, of one or many sequences.
            target: Maps each of some variables to a state, a set of states or a `Between`. All must hold at once.
            steps: How far to look ahead.
            given: As for `forecast`.
            do: As for `forecast`.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            A frame whose steps count from 1, with the `probability` that each is the first, and its `cumulative` sum.

        Example:
            >>> rain = sumout.Discrete.from_array("Rain", ["no", "yes"], [[0.7, 0.3], [0.3, 0.7]], ["Rain[t-1]"])
            >>> dyn = sumout.DynamicNetwork([rain], initial=[sumout.Discrete("Rain", {"no": 0.5, "yes": 0.5})])
            >>> dyn.time_until({"Rain": ["no"]}, {"Rain": "yes"}, steps=3)["cumulative"].round(3).tolist()
            [0.3, 0.51, 0.657]
        """
        from sumout.sequence.dynamic.frames import forecast_frames, passage_frame

        future = self._future(past := self._read(log, **options), steps, given, do)
        parts = [passage_frame(each.first_passage(future, target)) for each in self._frontiers(past, method)]
        return forecast_frames(parts, past)

    def surprise(self, log: Any, *, method: Particles | None = None, **options: Any) -> "pd.Series[float]":
        """Find how unexpected each step was, to look for anomalies.

        Args:
            log: One or many sequences.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            Minus the natural logarithm of each step's probability or density given those before it, indexed as by
            `filter`. It is infinite from an impossible step on.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(0, 1)")
            >>> dyn = sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "Normal(0, 1)")])
            >>> int(dyn.surprise({"Level": [0.1, 0.4, 6.0, 6.2]}).idxmax())
            2
        """
        import pandas as pd

        from sumout.sequence.dynamic.frames import row_index

        logs = inference.log_probabilities(self.template, steps := self._read(log, **options), method)
        return pd.Series(0.0 - logs, row_index(steps), name="surprise")

    def log_probabilities(self, sequence: Any, *, method: Particles | None = None, **options: Any) -> Floats:
        """Score each step of a log.

        Args:
            sequence: A log of one or many sequences.
            method: As for `filter`. The error of an estimate comes in a `Notice`.
            **options: How the log is read.

        Returns:
            The natural logarithm of the probability of each step given those before it, and 0 where it is missing.

        Example:
            >>> dyn = sumout.DynamicNetwork([sumout.Discrete("Coin", {"H": 0.75, "T": 0.25})])
            >>> np.exp(dyn.log_probabilities(["H", None, "T"])).round(2).tolist()
            [0.75, 1.0, 0.25]
        """
        return inference.log_probabilities(self.template, self._read(sequence, **options), method)

    def log_probability(self, sequence: Any, *, method: Particles | None = None, **options: Any) -> float:
        """Score a log.

        Args:
            sequence: A log of one or many sequences.
            method: As for `log_probabilities`.
            **options: How the log is read.

        Returns:
            The natural logarithm of the probability or density of all that it holds, or -inf if that is impossible.

        Example:
            >>> dyn = sumout.DynamicNetwork([sumout.Discrete("Coin", {"H": 0.5, "T": 0.5})])
            >>> round(dyn.log_probability({"Coin": ["H", "T"]}), 3)
            -1.386
        """
        return float(self.log_probabilities(sequence, method=method, **options).sum())

    def score(self, sequences: Any, *, method: Particles | None = None, **options: Any) -> Score:
        """Score each sequence of a log.

        Args:
            sequences: A log, or a list of logs.
            method: As for `log_probabilities`.
            **options: How the log is read.

        Returns:
            A `Score`, with the totals and each sequence's log-probability.

        Example:
            >>> dyn = sumout.DynamicNetwork([sumout.Discrete("Coin", {"H": 0.5, "T": 0.5})])
            >>> np.exp(dyn.score({"who": ["a", "b", "a"], "Coin": ["H", "T", "T"]}, id="who").each).round(2).tolist()
            [0.25, 0.5]
        """
        log = self._read(sequences, **options)
        steps = TimeSteps(log.values.T, log.bounds)
        each = steps.totals(inference.log_probabilities(self.template, log, method))
        return Score(float(each.sum()), int(np.count_nonzero(steps.observed())), 0, each)

    def track(self, log: Any = (), *, method: Particles | None = None, **options: Any) -> DynamicTracker:
        """Start an online filter, which takes one step at a time.

        Args:
            log: The steps so far, of one sequence.
            method: As for `filter`.
            **options: How the log is read.

        Returns:
            A `DynamicTracker`.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(0, 1)")
            >>> tracker = sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "Normal(0, 1)")]).track()
            >>> [tracker.update(step)["Level"].mean for step in ({"Level": 2}, None)]
            [2.0, 2.0]
        """
        roles = [name for role in ("id", "time") for name in (options.get(role), getattr(self.recipe, role, None))]
        others = {*roles, *OWN_COLUMNS, *listed(options.get("ignore"))}.difference(self.variables)
        return DynamicTracker(self._frontier(log, method, **options), self.schema, others)

    def next(self, context: Any = ()) -> dict[Label, Marginal | MeanAndSd]:
        """Predict the next step.

        Args:
            context: The log so far, of one sequence.

        Returns:
            The belief about each variable: a `Marginal`, or a `MeanAndSd` if it is continuous.

        Example:
            >>> rain = sumout.Discrete.from_array("Rain", ["no", "yes"], [[0.7, 0.3], [0.3, 0.7]], ["Rain[t-1]"])
            >>> sumout.DynamicNetwork([rain], [sumout.Discrete("Rain", {"no": 0.5, "yes": 0.5})]).next(["yes"])
            {'Rain': {'no': 0.3, 'yes': 0.7}}
        """
        return self.track(context).next()

    def sample(
        self, length: int, seed: int | None = None, *, prefix: Any = (), sequences: int | None = None, **options: Any
    ) -> "pd.DataFrame":
        """Draw a log, with its hidden variables too.

        Args:
            length: The number of steps to draw.
            seed: The same seed gives the same log.
            prefix: A log of one sequence to continue. It is not a part of the result.
            sequences: How many to draw, if they are to be told apart by the columns "sequence" and "step".
            **options: How the prefix is read.

        Returns:
            A frame with a row for each step and a column for each variable.

        Example:
            >>> list(sumout.DynamicNetwork([sumout.Formula("Noise", "Normal(0, 1)")]).sample(5, seed=0, sequences=2))
            ['sequence', 'step', 'Noise']
        """
        from sumout.sequence.dynamic.frames import sample_frame

        length, random, variables = as_count(length, "The length"), generator(seed), self.template.variables
        n, frontier = (
            1 if sequences is None else as_count(sequences, "sequences", 1),
            self._frontier(prefix, None, **options),
        )
        start = frontier.history.shape[1]
        require(32.0 * n * (start + length) * len(variables), f"A sample of {n * length:,} steps")
        values = np.zeros((len(variables), n, start + length))
        for sequence in range(n if start else 0):
            values[:, sequence, :start] = frontier.drawn(random)
        simulate(self.template, values, start, random)
        return sample_frame(variables, values[..., start:], numbered=sequences is not None)

    def to_network(self, steps: int, names: Callable[[Label, int], Label] | None = None) -> Network:
        """Unroll the model into a Bayesian network.

        Args:
            steps: The number of steps.
            names: Gives a node's name from its variable and its step. By default they are Rain_0, Rain_1 and so on. A
                static node keeps its name.

        Returns:
            The `Network`.

        Example:
            >>> level = sumout.Formula("Level", "Level[t-1] + Normal(0, 1)")
            >>> sumout.DynamicNetwork([level], initial=[sumout.Formula("Level", "0")]).to_network(3)["Level_2"]
            <Formula 'Level_2': Level_1 + Normal(0, 1)>
        """
        nodes = self.template.unrolled(as_count(steps, "The number of steps", 1), names or "{}_{}".format)
        return Network(nodes, title=self.title, description=self.description)

    def __getitem__(self, name: Label) -> Node:
        return self.template.variables[self.template.names.index(name)]

    def __repr__(self) -> str:
        sizes = f"{len(self.variables):,} variables, order {self.order}, {self.n_parameters:,} parameters"
        return f"<DynamicNetwork: {sizes}>"

    def _identity(self) -> tuple[object, ...]:
        return self.nodes, self.initial, self.static, self.title, self.description

    def _read(self, log: Any, **options: Any) -> Log:
        from sumout.sequence.dynamic.logs import read_log  # it loads pandas and Arrow

        return read_log(log, self.template, self.recipe, **options)

    def _encode(self, sequence: Any) -> TimeSteps:
        log = self._read(sequence)
        return TimeSteps(log.values.T, log.bounds)

    def _log_probabilities(self, steps: TimeSteps) -> Floats:
        return inference.log_probabilities(self.template, Log(steps.values.T, steps.bounds), None)

    def _positions(self, names: Sequence[Label]) -> list[int]:
        return list(dict.fromkeys(map(self.template.names.index, names or self.variables)))

    def _beliefs(
        self, goal: Literal["filter", "smooth"], log: Log, names: Sequence[Label], method: Particles | None
    ) -> "pd.DataFrame":
        from sumout.sequence.dynamic.frames import belief_frame, row_index

        question = LogQuestion(self.template.variables, self.template.slices, log, goal, method)
        return belief_frame(inference.beliefs(question, self._positions(names))[0], row_index(log))

    def _future(self, past: Log, steps: int, given: Any, do: Any) -> Future:
        steps = as_count(steps, "The number of steps", 1)
        require(64.0 * steps * len(self.variables), f"A forecast of {steps:,} steps")
        return Future(*(future_values(each, self.template, self.recipe, past, steps) for each in (given, do)))

    def _frontiers(self, log: Log, method: Particles | None) -> Iterable[Frontier]:
        return (Frontier.after(self.template, log, which, method) for which in range(len(log.lengths)))

    def _frontier(self, log: Any, method: Particles | None, **options: Any) -> Frontier:
        if len((steps := self._read(log, **options)).lengths) > 1:
            raise DataError(f"Expected the log of one sequence, but found {len(steps.lengths):,}")
        return Frontier.after(self.template, steps, 0, method)
