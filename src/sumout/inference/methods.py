"""The inference methods that come with the library, and the choice of the default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, get_args

from sumout.arguments import as_count, is_finite
from sumout.errors import EvidenceError, Message, ModelError, listing
from sumout.inference.numerical.accuracy import Accuracy
from sumout.inference.posterior import Method, Posterior
from sumout.memory import parse_size
from sumout.network.base import BaseNetwork, can_compile
from sumout.network.evidence import has_intervals
from sumout.network.nodes.node import Node
from sumout.remedies import USUAL_ALGORITHM, USUAL_METHOD

if TYPE_CHECKING:  # the engines load Numba, so each is imported by the call that needs it
    from sumout.inference.batches import RowSolver
    from sumout.network.network import Network

Algorithm: TypeAlias = Literal["auto", "adaptive", "weighting", "gibbs", "rejection"]

_DRAW = 4.0  # operations that take as long as drawing one variable


@dataclass(frozen=True)
class Exact(Method):
    """Exact inference on a junction tree, for discrete and conditional linear Gaussian networks. It is the default.

    Args:
        memory: A bound for the process, such as "1GiB". The default is most of what is free. A plan that does not fit
            is cut into slices, which takes longer and gives the same answer.

    Example:
        >>> sumout.example("asia").given(method=sumout.Exact(memory="1GiB")).marginal("Cancer")
        {'no': 0.945, 'yes': 0.055}
    """

    memory: int | str | None = None

    def __post_init__(self) -> None:
        _ = self.bytes

    @property
    def bytes(self) -> int | None:
        """`memory` as a number."""
        return None if self.memory is None else parse_size(self.memory)

    def supports(self, node: Node) -> bool:
        return can_compile(node)

    def posterior(self, network: BaseNetwork, evidence: Mapping[Any, object] | None) -> Posterior:
        if network.is_discrete:
            from sumout.inference.exact import ExactPosterior

            return ExactPosterior(network, evidence, self, self.bytes)
        from sumout.inference.clg import ClgPosterior

        if (found := ClgPosterior(network, evidence, self, self.bytes)).findings.intervals:
            raise EvidenceError(Message("An interval on a continuous variable has no exact answer", USUAL_METHOD))
        return found

    def row_solver(self, network: BaseNetwork, variables: Sequence[int]) -> "RowSolver":
        from sumout.inference.batches import ExactSolver

        return ExactSolver(network, variables, self._answer_row, self.bytes)


@dataclass(frozen=True)
class Sampling(Method):
    """Approximate inference from samples, with standard errors.

    Args:
        n: The number of samples.
        seed: The same seed gives the same answers.
        algorithm: "adaptive" (importance sampling fitted to the evidence), "weighting" (likelihood weighting), "gibbs"
            or "rejection". The default, "auto", is the first of these, and then "gibbs" if that finds too little
            support. Nodes and findings that need `Numerical` take only the first two, and are answered as there.

    Example:
        >>> post = sumout.example("asia").given({"Smoker": "yes"}, method=sumout.Sampling(10_000))
        >>> round(post.marginal("Bronchitis")["yes"], 1)
        0.6
    """

    n: int = 100_000
    seed: int = 0
    algorithm: Algorithm = "auto"
    is_exact = False
    _may_be_exact = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", as_count(self.n, "The number of samples", least=1))
        object.__setattr__(self, "seed", as_count(self.seed, "seed"))
        if self.algorithm not in (known := get_args(Algorithm)):
            raise ModelError(f"The sampling algorithm is one of {listing(known)}, not {self.algorithm!r}")

    def supports(self, node: Node) -> bool:
        return can_compile(node) or (self.algorithm not in ("gibbs", "rejection") and _can_simulate(node))

    def posterior(self, network: BaseNetwork, evidence: Mapping[Any, object] | None) -> Posterior:
        if not _needs_simulation(network, evidence):
            from sumout.inference.sampled import SampledPosterior

            return SampledPosterior(network, evidence, self, self.n, self.seed, self.algorithm)
        from sumout.inference.numerical.posterior import NumericalPosterior

        if self.algorithm in ("gibbs", "rejection"):
            raise EvidenceError(Message(f"The algorithm {self.algorithm!r} does not take an interval", USUAL_ALGORITHM))
        accuracy = Accuracy(Numerical.tolerance, Numerical.relative, self.seed, self.n, self.algorithm != "weighting")
        return NumericalPosterior(network, evidence, self, accuracy, Exact())

    def row_solver(self, network: BaseNetwork, variables: Sequence[int]) -> "RowSolver":
        from sumout.inference.batches import RowSolver

        return RowSolver(network, variables, self._answer_row, _DRAW * self.n * len(network))


@dataclass(frozen=True)
class Numerical(Method):
    """Exact answers where a question has them, and otherwise estimates to a stated error.

    It is the default for formulas and logistic nodes with no closed form, and for `Between`. The estimates come from
    adaptive importance sampling on quasi-random points, with the discrete part summed out exactly.

    Args:
        tolerance: The greatest standard error of a probability. A mean's may be twice this, in its variable's sds.
        relative: The greatest standard error of a rare probability, as a share of it.
        seed: The same seed gives the same answers.

    Example:
        >>> load = sumout.Formula("Load", "LogNormal(log(100), 0.2)")
        >>> strength = sumout.Formula("Strength", "LogNormal(log(300), 0.1)")
        >>> net = sumout.Network([load, strength, sumout.Formula("Fails", "Load > Strength")])
        >>> fails = net.given(method=sumout.Numerical(relative=0.01)).marginal("Fails")
        >>> f"{fails[True]:.1e}", fails.stderr[True] < 4.5e-9
        ('4.5e-07', True)
    """

    tolerance: float = 0.001
    relative: float = 0.1
    seed: int = 0
    _polishes = True
    is_exact = False
    _may_be_exact = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", as_count(self.seed, "seed"))
        for name, value in (("tolerance", self.tolerance), ("relative", self.relative)):
            if not (is_finite(value) and 0 < value < 1):
                raise ModelError(f"{name}= must be a number above 0 and below 1, not {value!r}")

    def supports(self, node: Node) -> bool:
        return can_compile(node) or _can_simulate(node)

    def posterior(self, network: BaseNetwork, evidence: Mapping[Any, object] | None) -> Posterior:
        if not _needs_simulation(network, evidence):
            return Exact().posterior(network, evidence)
        from sumout.inference.numerical.posterior import NumericalPosterior

        accuracy = Accuracy(self.tolerance, self.relative, self.seed, polishes=self._polishes)
        return NumericalPosterior(network, evidence, self, accuracy, Exact())

    def row_solver(self, network: BaseNetwork, variables: Sequence[int]) -> "RowSolver":
        if network.constraints or not _needs_simulation(network, None):
            return super().row_solver(network, variables)
        from sumout.inference.numerical.rows import NumericalSolver

        settings = self.tolerance, self.relative, self.seed
        return NumericalSolver(
            cast("Network", network), variables, _RowNumerical(*settings), Accuracy(*settings), Exact()
        )


class _RowNumerical(Numerical):
    """It stops at the tolerance, since what is cheap for one question is not for each of many rows."""

    _polishes = False


def _can_simulate(node: Node) -> bool:
    return node.offers("sample") or (node.is_discrete and node.offers("log_density"))


def _needs_simulation(network: BaseNetwork, evidence: Mapping[Any, object] | None) -> bool:
    return not all(map(can_compile, network.nodes)) or (not network.is_discrete and has_intervals(evidence))


def default_method(network: BaseNetwork) -> Method:
    """The method for a network when none is named. It is chosen here alone, once for each network."""
    return Numerical() if _needs_simulation(network, None) else Exact()


def checked_method(method: object, network: BaseNetwork) -> Method:
    """The method, once it is known to support every node."""
    if not isinstance(method, Method):
        raise EvidenceError(f"method= takes a value such as sumout.Exact() or sumout.Sampling(), not {method!r}")
    if refused := [node for node in network.nodes if not method.supports(node)]:
        kinds = " or ".join(dict.fromkeys(type(node).__name__ for node in refused))
        raise EvidenceError(
            Message(
                f"The method {type(method).__name__} does not support the {kinds} node(s) "
                f"{listing(node.name for node in refused)}",
                USUAL_METHOD,
            )
        )
    return method
