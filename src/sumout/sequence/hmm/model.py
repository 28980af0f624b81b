"""The hidden Markov model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sumout.arguments import as_count, generator
from sumout.arrays import Floats, Ints
from sumout.distributions.categorical import Marginal
from sumout.distributions.gaussian.arguments import as_number, findings, keys_of
from sumout.distributions.gaussian.distribution import Gaussian
from sumout.distributions.mixture import ContinuousMarginal, Mixture
from sumout.distributions.poisson import Poisson
from sumout.errors import DataError, ImpossibleEvidence, Message, ModelError, Remedy, listing
from sumout.labels import Label
from sumout.memory import require
from sumout.network.network import Network
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.sequence.base import SequenceModel, forecast_frame
from sumout.sequence.dynamic.previous import lagged
from sumout.sequence.hmm import baum_welch
from sumout.sequence.hmm.baum_welch import BaumWelch, HmmParameters, HmmRun
from sumout.sequence.hmm.emissions import CategoricalEmitter, GaussianEmitter
from sumout.sequence.hmm.forward_backward import ForwardPass, backward_pass, forward_pass, plain, viterbi_path
from sumout.sequence.hmm.kernels import PaddedChain, draw_path
from sumout.sequence.hmm.kinds import check_kinds, estimator_like, observations, unit_for
from sumout.sequence.hmm.mixed import Emitter, MixedEmitter, as_loaded
from sumout.sequence.hmm.selection import MOST_STATES, TRIAL_TOLERANCE, StatesTried, choose_states
from sumout.sequence.markov.chain import MarkovChain
from sumout.sequence.readers.recipe import recipe_of
from sumout.sequence.series import series_list
from sumout.sequence.steps import TimeSteps
from sumout.shown import Shown
from sumout.statistics.em import Training
from sumout.threads import spread

if TYPE_CHECKING:
    import pandas as pd

    from sumout.sequence.dynamic.model import DynamicNetwork

_Kind: TypeAlias = Literal["categorical", "gaussian", "diagonal", "poisson"]


class Simulation(NamedTuple):
    """A sequence drawn from a hidden Markov model, with the states that emitted it.

    Attributes:
        states: The hidden state of each step.
        observations: A list of symbols, an array of numbers, or a frame with a row for each step.

    Example:
        >>> chain = sumout.MarkovChain({"a": {"b": 1}, "b": {"a": 1}}, initial="a")
        >>> sumout.HiddenMarkov(chain, {"a": {"x": 1}, "b": {"y": 1}}).simulate(3, seed=0)
        Simulation(states=['a', 'b', 'a'], observations=['x', 'y', 'x'])
    """

    states: list[Any]
    observations: Any


class HiddenMarkov(SequenceModel, Shown):
    """A hidden Markov model (HMM): a Markov chain that is not seen, whose state at each step emits an observation.

    Args:
        chain: A `MarkovChain` of order 1 over the hidden states.
        emissions: Maps each state to the probabilities of some symbols, or each to a `Gaussian`, or each to a
            `Poisson`. For columns of several kinds, it maps each state to a mapping from their names to those.

    Example:
        >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
        >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
        >>> casino.decode("THTTHHHHHHHH")[::4]
        ['fair', 'bent', 'bent']
    """

    chain: MarkovChain
    """The Markov chain of the hidden states, with the transition matrix."""
    training: Training | None = None
    """How Baum-Welch went, on the model that `fit` returns."""
    emitter: Emitter  # the emissions, in the form in which they are computed with
    takes_records = True
    _tried: tuple[StatesTried, ...] = ()

    def __init__(self, chain: MarkovChain, emissions: Mapping[Any, Any]) -> None:
        _check_chain(chain)
        emitter = _emitter(chain, emissions)
        self._set(chain=chain, emitter=emitter, domain=emitter.domain)

    @classmethod
    def from_emitter(cls, chain: MarkovChain, emitter: Emitter) -> "HiddenMarkov":
        """A model from emissions that are known to be valid, one for each state.

        :meta private:
        """
        _check_chain(chain)
        model = cls.__new__(cls)
        model._set(chain=chain, emitter=emitter, domain=emitter.domain)
        return model

    @classmethod
    def fit(
        cls,
        sequences: Any,
        states: int | Iterable[Label] | Literal["auto"] | None = None,
        *,
        max_states: int | None = None,
        labels: Iterable[Any] | None = None,
        start: "HiddenMarkov | None" = None,
        emissions: _Kind | Mapping[Any, _Kind] | None = None,
        gaps: object = (),
        prior: float = 1.0,
        restarts: int | None = None,
        iterations: int = 1000,
        tolerance: float = 1e-7,
        seed: int | None = 0,
        progress: Callable[[int, int], None] | None = None,
    ) -> "HiddenMarkov":
        """Fit a model by Baum-Welch, which is EM with the forward-backward algorithm as its E-step.

        Args:
            sequences: A list of sequences, a table or a path.
            states: The number of hidden states, or their names. "auto" chooses by BIC, and `selection` shows how.
            max_states: The most states that "auto" tries, by default 12. It stops two past the best.
            labels: Each sequence's states, with None where one is not known.
            start: A model to improve. Its zeros stay zeros.
            emissions: "categorical", "poisson", "gaussian", or "diagonal" for Gaussians without correlations; or a
                mapping from some columns to those. By default each of several columns has its own kind. One alone is
                Gaussian if it holds fractions or whole numbers that are plainly amounts, and otherwise categorical.
            gaps: Symbols that mean a missing value.
            prior: The Dirichlet prior's pseudo-count for each row of probabilities. 0 gives maximum likelihood.
            restarts: The number of random restarts, by default 8. There are none with `labels` or `start`.
            iterations: The most iterations of a run.
            tolerance: A run ends once an iteration gains fewer nats than this for each step.
            seed: Fixes the random restarts.
            progress: Is called with the iterations done and the most that there can be.

        Returns:
            A `HiddenMarkov`, whose `training` says how the fit went.

        Example:
            >>> levels = [0.1, -0.2, 0.3, 5.2, 4.9, 5.1, 4.8, 0.2, -0.1]
            >>> sumout.HiddenMarkov.fit([levels], states=["low", "high"], restarts=2).decode([0.0, 5.0])
            ['low', 'high']
        """
        _check_options(emissions, prior=prior, tolerance=tolerance)
        iterations, at_random = as_count(iterations, "iterations", 1), start is None and labels is None
        if not at_random and restarts not in (None, 1):
            problem = "Restarts are for random starts, and this fit begins from labels or a model"
            raise ModelError(Message(problem, Remedy("fit it once", "restarts", unset=True)))
        chosen = isinstance(states, str) and states == "auto"
        if chosen and not at_random:
            problem = "The number of states cannot be chosen, since the labels or the starting model settle it"
            raise ModelError(Message(problem, Remedy("keep their states", "states", unset=True)))
        if max_states is not None and not chosen:
            problem = "A bound on the number of states applies only where that number is chosen"
            raise ModelError(Message(problem, Remedy("have it chosen", "states", "auto")))
        if start is None:
            sequences = series_list(sequences, unit_for(emissions), cls)
            steps = (seen := observations(sequences, emissions, gaps)).steps
        elif isinstance(start, HiddenMarkov) and states is None:
            steps, states = start._encode_all(sequences), start.states
        else:
            raise ModelError("start= takes a HiddenMarkov, which settles the states; leave states= out")
        if labels is not None:
            steps, states = baum_welch.labelled(steps, labels, states)
        told: Any = progress and (lambda _, done: progress(done, iterations))

        def fitted(k: int, tolerance: float) -> tuple[BaumWelch, HmmRun]:
            if start:
                em = BaumWelch(steps, estimator_like(start.emitter, steps, emissions, gaps, prior), float(prior), told)
                return em, em.best([start._parameters], k, iterations, tolerance)
            own = seen._replace(steps=steps).settled(k, prior, seed)
            em = BaumWelch(own.steps, own.estimator(prior), float(prior), told)
            starts = em.random_starts(k, restarts, seed) if at_random else [em.uniform(k)]
            return em, em.best(starts, k, iterations, tolerance)

        if chosen:
            most = MOST_STATES if max_states is None else as_count(max_states, "max_states", 1)
            loosely = partial(fitted, tolerance=max(tolerance, TRIAL_TOLERANCE))
            em, run, tried = choose_states(loosely, most, int(steps.observed().sum()))
            em.advance([run], iterations, tolerance * len(steps.values))
            states = len(run.parameters.initial)
        names = baum_welch.state_names(states)
        if not chosen:
            (em, run), tried = fitted(len(names), tolerance), ()
        order = em.order(run) if at_random else np.arange(len(names))
        initial, matrix, emitter, *_ = baum_welch.reordered(run.parameters, order, names)
        if tolerance:
            run.notice_if_cut_short()
        model = cls.from_emitter(MarkovChain.from_array(names, matrix, initial), as_loaded(emitter))
        return model._with(training=run.training, _tried=tried).with_recipe(recipe_of(sequences) or recipe_of(start))

    @property
    def states(self) -> tuple[Label, ...]:
        """The hidden states."""
        return self.chain.states

    @property
    def emissions(self) -> Mapping[Label, Any]:
        """What each hidden state emits: a `Marginal` over the symbols, a `Gaussian` or a `Poisson`.

        For columns of several kinds it is a mapping from their names to those. Correlated measurements are also there
        together, under the tuple of their names.
        """
        return MappingProxyType(dict(zip(self.states, self.emitter.distributions(), strict=True)))

    @property
    def selection(self) -> "pd.DataFrame | None":
        """The numbers of states that `states="auto"` compared, on the model that `fit` returns. A low `bic` is good."""
        import pandas as pd

        if not self._tried:
            return None
        table = pd.DataFrame(list(self._tried))
        return table.assign(chosen=table["states"] == len(self.states)).set_index("states")

    @property
    def n_parameters(self) -> int:
        """The free parameters of the initial distribution, the transition matrix and the emissions."""
        return len(self.states) ** 2 - 1 + self.emitter.n_parameters

    def filter(self, sequence: Any) -> "pd.DataFrame":
        """Find the distribution of the state at each step, given the steps up to it (the forward algorithm).

        Args:
            sequence: One sequence of observations.

        Returns:
            A frame with a row for each step and a column for each state.

        Raises:
            ImpossibleEvidence: If the sequence has probability zero.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.filter("HT")["bent"].round(2).tolist()
            [0.64, 0.24]
        """
        return self._frame(plain(self._forward(self._encode(sequence), keep=True).beliefs), sequence)

    def smooth(self, sequence: Any) -> "pd.DataFrame":
        """Find the distribution of the state at each step, given the whole sequence (forward-backward).

        Args:
            sequence: One sequence of observations.

        Returns:
            A frame with a row for each step and a column for each state.

        Raises:
            ImpossibleEvidence: If the sequence has probability zero.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.smooth("HT")["bent"].round(2).tolist()
            [0.35, 0.24]
        """
        steps = self._encode(sequence)
        beliefs = self._forward(steps, keep=True).beliefs
        backward_pass(self._padded, steps, beliefs)
        beliefs /= np.einsum("ij->i", beliefs)[:, None]  # rounding adds up over millions of steps
        return self._frame(beliefs, sequence)

    def decode(self, sequence: Any) -> list[Any]:
        """Find the most probable path of hidden states (Viterbi).

        Args:
            sequence: One sequence of observations.

        Returns:
            A state for each step.

        Raises:
            ImpossibleEvidence: If the sequence has probability zero.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.decode("TTH")
            ['fair', 'fair', 'fair']
        """
        return self._decoded(self._encode(sequence))[0]

    def decode_all(self, sequences: Any) -> list[list[Any]]:
        """Decode many sequences at once, which is much faster than a loop if they are short.

        Args:
            sequences: A list of sequences, a table or a path.

        Returns:
            The Viterbi path of each.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.decode_all(["HH", "T"])
            [['bent', 'bent'], ['fair']]
        """
        return self._decoded(self._encode_all(sequences))

    def track(self) -> "Tracker":
        """Start an online filter, which takes one observation at a time.

        Returns:
            A `Tracker` before its first observation.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> round(casino.track().update("H")["bent"], 2)
            0.64
        """
        return Tracker(self)

    def next(self, context: Any = ()) -> "Marginal | ContinuousMarginal | Mixture | dict[Label, Any]":
        """Predict the next observation.

        Args:
            context: The observations so far.

        Returns:
            A `Marginal` over the symbols or the counts, a `ContinuousMarginal` of one number, or a `Mixture` for a
            vector. For columns of several kinds, a dict with the distribution of each.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> round(casino.next("H")["H"], 3)
            0.746
        """
        return self.emitter.mixture(self.states, self._ahead(context))

    def forecast(
        self, context: Any = (), steps: int = 1, *, of: Literal["states", "observations"] = "states"
    ) -> "pd.DataFrame":
        """Predict several steps ahead.

        Args:
            context: The observations so far.
            steps: How many steps to predict.
            of: "states" or "observations".

        Returns:
            A frame with a row for each step: the probabilities of the states or the symbols, or each variable's
            `mean` and `sd`.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.forecast("H", steps=2)["bent"].round(2).tolist()
            [0.61, 0.59]
        """
        steps = as_count(steps, "The number of steps", 1)
        if of not in ("states", "observations"):
            raise ModelError(f"of= must be 'states' or 'observations', not {of!r}")
        require(32.0 * steps * (len(self.states) + len(self.symbols)), f"A forecast of {steps:,} steps")
        table = np.tile(self._ahead(context), (steps, 1))
        for step in range(1, steps):
            table[step] = table[step - 1] @ self.chain.matrix
        return forecast_frame(table, self.states) if of == "states" else self.emitter.forecast(table)

    def simulate(self, length: int, seed: int | None = None, *, prefix: Any = ()) -> Simulation:
        """Draw a sequence with its hidden states.

        Args:
            length: The number of steps to draw.
            seed: The same seed gives the same sequence.
            prefix: Observations to continue.

        Returns:
            A `Simulation`, whose observations are what `sample` gives.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.simulate(50, seed=0).observations == casino.sample(50, seed=0)
            True
        """
        length, random = as_count(length, "The length"), generator(seed)
        require(48.0 * length * max(1, len(self.variables)), f"A sample of {length:,} steps")
        cumulative = np.vstack([self.chain.matrix, self._ahead(prefix)]).cumsum(axis=1)
        draw_path(cumulative / cumulative[:, -1:], random.random(length), path := np.empty(length, np.int32))
        drawn: Any = self.emitter.drawn(path, random)
        return Simulation(self.chain.domain.decode(path), self.domain.decode(drawn))

    def sample(self, length: int, seed: int | None = None, *, prefix: Any = ()) -> Any:
        return self.simulate(length, seed, prefix=prefix).observations

    def to_network(self, steps: int) -> Network:
        """Unroll the model into a Bayesian network.

        Args:
            steps: The number of steps.

        Returns:
            A `Network` of the states H1, H2 and so on, and the observations X1, X2, or X1_name in a vector.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> round(casino.to_network(2).given({"X1": "H", "X2": "T"}).marginal("H1")["bent"], 2)
            0.35
        """
        from sumout.sequence.dynamic.conversion import unrolled

        return unrolled(self, self._nodes, steps, hidden=True)

    def to_dynamic(self, state: Label = "State") -> "DynamicNetwork":
        """Write the model as a dynamic network, to which inputs, lags and further hidden variables can be added.

        Args:
            state: The name of the hidden variable.

        Returns:
            A `DynamicNetwork` of that and the observed columns. One without a name is X.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> [(node.name, node.parents) for node in casino.to_dynamic("Coin").nodes]
            [('Coin', ('Coin[t-1]',)), ('X', ('Coin',))]
        """
        from sumout.sequence.dynamic.conversion import as_dynamic

        return as_dynamic(self, self._nodes, [state])

    def __repr__(self) -> str:
        kind = "Gaussians over" if isinstance(self.emitter, GaussianEmitter) else "emissions of"
        emitted = f"{len(self.symbols):,} symbols" if self.symbols else f"{kind} {listing(self.variables, 6)}"
        return f"<HiddenMarkov: {len(self.states):,} states, {emitted}, {self.n_parameters:,} parameters>"

    def _nodes(self, names: Sequence[Label]) -> tuple[list[Node], list[Node]]:
        """Those of a step and the initial one, for these names of the hidden state and then the variables."""
        (state, *observed), (initial, matrix, emitter, *_) = names, self._parameters
        later = Discrete.from_array(state, self.states, matrix, [lagged(state, 1)])
        return [later, *emitter.nodes(observed, state, self.states)], [Discrete.from_array(state, self.states, initial)]

    @cached_property
    def _parameters(self) -> HmmParameters:
        return HmmParameters(np.asarray(self.chain.initial), self.chain.matrix, self.emitter)

    @cached_property
    def _padded(self) -> PaddedChain:
        return PaddedChain.of(*self._parameters[:2])

    def _checked(self, steps: TimeSteps) -> TimeSteps:
        if steps.unseen and not isinstance(self.emitter, GaussianEmitter):
            self.emitter.check_unseen(steps.unseen)
        return steps

    def _forward(self, steps: TimeSteps, keep: bool) -> ForwardPass:
        found = forward_pass(self._padded, self.emitter.likelihoods, steps, keep)
        _require_possible(found.logs, steps.bounds)
        return found

    def _decoded(self, steps: TimeSteps) -> list[list[Any]]:
        emit = partial(self.emitter.likelihoods, scaled=False)
        parts = spread(partial(viterbi_path, self._padded, emit), steps.batches() or [steps])
        path, tops = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        _require_possible(tops, steps.bounds)
        return [self.chain.domain.decode(path[start:stop]) for start, stop in pairwise(steps.bounds.tolist())]

    def _ahead(self, context: Any) -> Floats:
        return plain(self._forward(self._encode(context), keep=False).ahead)

    def _log_probabilities(self, steps: TimeSteps) -> Floats:
        chain, emit = self._padded, self.emitter.likelihoods
        parts = spread(lambda batch: forward_pass(chain, emit, batch, keep=False).logs, steps.batches())
        logs = np.concatenate([np.empty(0), *parts])
        logs[~steps.observed()] = 0
        return logs

    def _frame(self, beliefs: Floats, sequence: Any) -> "pd.DataFrame":
        import pandas as pd

        # A table of events may have been put in the order of its times, so its index would not match.
        as_given = isinstance(sequence, pd.Series) or (self.variables and isinstance(sequence, pd.DataFrame))
        index = sequence.index if as_given else None
        return pd.DataFrame(beliefs[:, : len(self.states)], index, pd.Index(list(self.states)))


class Tracker:
    """An online filter for a hidden Markov model, from `HiddenMarkov.track`. It takes constant memory.

    Attributes:
        log_probability: Of the observations so far.
        steps: How many there have been.

    Example:
        >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
        >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
        >>> tracker = casino.track()
        >>> [round(tracker.update(toss)["bent"], 2) for toss in "HT"], tracker.steps
        ([0.64, 0.24], 2)
    """

    def __init__(self, model: HiddenMarkov) -> None:
        self._model, self._chain = model, model._padded
        self.log_probability, self.steps = 0.0, 0

    def update(self, observation: Any) -> Marginal:
        """Take the next observation. One that is refused changes nothing.

        Args:
            observation: A symbol, a number, a vector, or a mapping from some of the variables. None is missing.

        Returns:
            The `Marginal` of the hidden state at that step.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> round(casino.track().update("T")["fair"], 2)
            0.83
        """
        model = self._model
        if not isinstance(model.emitter, CategoricalEmitter) and keys_of(observation) is not None:
            given = findings(observation, model.emitter.domain.names, "An observation")
            observation = [given.get(i) for i in range(len(model.variables))]
        step = model._encode([observation])
        found = forward_pass(self._chain, model.emitter.likelihoods, step, keep=True)
        _require_possible(found.logs, np.array([-self.steps, 1]))
        self._chain = self._chain.starting(found.ahead)
        self.log_probability += float(model._with_spellings(found.logs, step)[0])
        self.steps += 1
        return Marginal(model.chain.domain, plain(found.beliefs[0, : len(model.states)]))

    def next(self) -> "Marginal | ContinuousMarginal | Mixture | dict[Label, Any]":
        """Predict the next observation.

        Returns:
            Its distribution, as `HiddenMarkov.next` gives it.

        Example:
            >>> chain = sumout.MarkovChain.from_array(["fair", "bent"], [[0.9, 0.1], [0.1, 0.9]])
            >>> casino = sumout.HiddenMarkov(chain, {"fair": {"H": 0.5, "T": 0.5}, "bent": {"H": 0.9, "T": 0.1}})
            >>> casino.track().next()
            {'H': 0.7, 'T': 0.3}
        """
        return self._model.emitter.mixture(self._model.states, plain(self._chain.initial[: self._chain.k].copy()))


def _check_options(emissions: object, **numbers: float) -> None:
    check_kinds(emissions)
    for name, number in numbers.items():
        if as_number(number, name, ModelError) < 0:
            raise ModelError(f"{name} must be 0 or more, not {number!r}")


def _check_chain(chain: object) -> None:
    if not isinstance(chain, MarkovChain) or chain.order > 1:
        raise ModelError(f"The hidden states must follow a MarkovChain of order 1, not {repr(chain)[:80]}")
    require(40.0 * len(chain.states) ** 2, f"A hidden Markov model of {len(chain.states):,} states")


def _emitter(chain: MarkovChain, emissions: Any) -> Emitter:
    if not isinstance(emissions, Mapping):
        raise ModelError("The emissions must map each state to a mapping of probabilities, or each to a Gaussian")
    try:
        given = {chain.domain.index(state): each for state, each in emissions.items()}
    except DataError as error:
        raise ModelError(f"In the emissions: {error}") from None
    if absent := [state for i, state in enumerate(chain.states) if i not in given]:
        raise ModelError(f"There are no emissions for {listing(absent)}; every state needs them")
    rows = {state: given[i] for i, state in enumerate(chain.states)}
    if all(isinstance(row, Gaussian) for row in rows.values()):
        return GaussianEmitter.of(rows)
    if all(isinstance(row, Poisson) for row in rows.values()):
        return MixedEmitter.of({state: {0: row} for state, row in rows.items()})
    if all(hasattr(row, "items") for row in rows.values()):
        parts = (part for row in rows.values() for _, part in row.items())
        nested = isinstance(part := next(parts, None), Gaussian | Poisson) or hasattr(part, "items")
        return MixedEmitter.of(rows) if nested else CategoricalEmitter.of(rows)
    raise ModelError(
        "Either every state emits by a mapping such as {'x': 0.9, 'y': 0.1}, or every one by a Gaussian or a Poisson"
    )


def _require_possible(logs: Floats, bounds: Ints) -> None:
    if logs.min(initial=0) == -np.inf:
        which = int(np.searchsorted(bounds, step := logs.argmin(), "right")) - 1
        raise ImpossibleEvidence(
            f"{f'Sequence {which:,}' if len(bounds) > 2 else 'The sequence'} is impossible: no state that the model "
            f"can be in at step {step - bounds[which]:,} (counting from 0) emits what was observed there"
        )
