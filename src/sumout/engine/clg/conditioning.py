"""Conditioning a conditional linear Gaussian network on continuous evidence.

Each part of a layout is run once for every combination of the states of its unobserved discrete parents. What is left
is a model of the same kind with nothing to condition on: regressions for the unknown variables, and a discrete model
that has a factor for the density of each part's evidence.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

import numpy as np

from sumout.arrays import Codes, Floats, Ints
from sumout.compiled import kernel
from sumout.engine.clg.layout import MOST_OPERATIONS, CliqueLayout, lay_out
from sumout.engine.clg.passes import ClgWork, downwards, upwards, workspace
from sumout.engine.clg.regressions import ancestry, links, set_states
from sumout.engine.exact import single
from sumout.engine.exact.domain import restrict
from sumout.engine.exact.plan import fits
from sumout.engine.model import CompiledNetwork, Evidence, Factor, LinearGaussians, Model, firsts
from sumout.errors import Message, TooLarge
from sumout.remedies import ESTIMATE
from sumout.time_limit import charge

_ADVICE = Message("Observe more variables, or ask about fewer", ESTIMATE)
_NEGLIGIBLE = 50.0  # a difference of logarithms


class Parts(NamedTuple):
    layout: CliqueLayout
    first_parent: Ints  # by part
    parents: Ints  # the discrete parents that are not observed, in rising order within a part
    combinations: Floats  # by part: of those parents' states; a float, since it may be vast

    @classmethod
    def of(cls, model: LinearGaussians, layout: CliqueLayout, states: Codes) -> "Parts":
        n_parts, n_discrete = len(layout.first_in_part) - 1, max(len(states), 1)
        positions, parents = links(model, layout.fronts["variable"], "by")
        parts = np.searchsorted(layout.first_in_part, positions, side="right") - 1
        parts, parents = np.divmod(np.unique((parts * n_discrete + parents)[states[parents] < 0]), n_discrete)
        combinations = np.ones(n_parts)
        with np.errstate(over="ignore"):
            np.multiply.at(combinations, parts, model.cards[parents])
        return cls(layout, firsts(np.bincount(parts, minlength=n_parts)), parents, np.minimum(combinations, 1e200))

    def scope(self, part: int) -> tuple[int, ...]:
        return tuple(self.parents[self.first_parent[part] : self.first_parent[part + 1]].tolist())

    @property
    def widths(self) -> Ints:
        """By part: the most discrete and continuous variables that are in hand together, less one."""
        widest = np.maximum.reduceat(np.diff(self.layout.first_member), self.layout.first_in_part[:-1])
        return np.asarray(widest + np.diff(self.first_parent) - 1)

    @property
    def part_of(self) -> Ints:
        """By position."""
        return np.repeat(np.arange(len(self.combinations)), np.diff(self.layout.first_in_part))


def refuse(combinations: float) -> NoReturn:
    if combinations <= 1:
        raise TooLarge(Message("An exact answer needs matrices over too many continuous variables at once", _ADVICE))
    count = f"{combinations:,.0f}" if combinations < 1e12 else f"over 1e{min(int(math.log10(combinations)), 199)}"
    raise TooLarge(
        Message(
            f"The exact answer is a mixture of {count} Gaussians, one for each combination of the discrete variables "
            "behind it, which is too many",
            _ADVICE,
        )
    )


class PartResults(NamedTuple):
    """Either `totals` and `conditioned` are filled, or `moments`; the other array is empty."""

    first: Ints  # where the entries for the combinations start: by part in `totals`, by position in `moments`
    totals: Floats  # (entries, 2): the log density of the evidence, and how many findings were point masses
    conditioned: LinearGaussians  # each unknown variable's regression on the rest of its clique
    moments: Floats  # (entries, 2): the mean and variance


@kernel
def _run_parts(
    model: LinearGaussians, parts: Parts, chosen: Ints, numbers: Floats, states: Codes, work: ClgWork, out: PartResults
) -> None:
    layout, new = parts.layout, out.conditioned
    for part in chosen:
        lo, hi = layout.first_in_part[part], layout.first_in_part[part + 1]
        for c in range(int(parts.combinations[part])):
            set_states(model.cards, parts.parents[parts.first_parent[part] : parts.first_parent[part + 1]], c, states)
            upwards(model, layout, numbers, states, work, lo, hi)
            if len(out.moments):
                downwards(layout, numbers, work, lo, hi)
                for j in range(lo, hi):
                    out.moments[out.first[j] + c, 0] = work.means[j]
                    out.moments[out.first[j] + c, 1] = work.variances[j]
                continue
            out.totals[out.first[part] + c, 0] = work.totals[0]
            out.totals[out.first[part] + c, 1] = work.totals[1]
            for j in range(lo, hi):
                if work.at[j] >= 0:
                    row, first = new.rows[layout.fronts[j].variable], layout.first_member[j] + 1
                    new.intercept[row.case + c], new.sd[row.case + c] = work.constant[j], math.sqrt(work.noise[j])
                    for i in range(row.on_end - row.on):
                        colour = layout.fronts[layout.members[first + i]].colour
                        new.weights[row.weight + c * (row.on_end - row.on) + i] = -work.terms[j, colour]


class Conditioned(NamedTuple):
    regressions: LinearGaussians
    numbers: Floats
    discrete: Model
    states: Codes  # by discrete variable: as observed, or as the only one possible
    memory: int | None

    def require(self, operations: float, n_bytes: float, combinations: float) -> None:
        """Raise `TooLarge` unless work on a mixture of this many Gaussians is within reach."""
        if operations > MOST_OPERATIONS or not fits(n_bytes, self.memory):
            refuse(combinations)
        charge(operations)

    def run(self, parts: Parts, chosen: Ints, out: PartResults) -> None:
        """Solve the chosen parts for each combination of their discrete parents' states."""
        _run_parts(self.regressions, parts, chosen, self.numbers, self.states.copy(), workspace(parts.layout), out)

    def log_weight(self) -> float:
        return single.log_evidence(self.discrete, self.states, self.memory) if len(self.discrete) else 0.0

    def joints(self, scopes: list[tuple[int, ...]]) -> list[Floats]:
        """The posterior of each tuple of discrete variables, with an axis for each."""
        model, distinct = self.discrete, [scope for scope in dict.fromkeys(scopes) if scope]
        if len(distinct) <= 4:
            tables = [single.joint(model, self.states, np.array(scope), self.memory)[0] for scope in distinct]
        else:
            asking = with_scopes(model, distinct)
            flat, _ = single.families(asking, self.states, self.memory)
            tables = [asking.table(len(model.given) + i, flat) for i in range(len(distinct))]
        found = {scope: table / table.sum() for scope, table in zip(distinct, tables, strict=True)}
        return [found[scope] if scope else np.ones(()) for scope in scopes]


class EvidencePlan(NamedTuple):
    """The parts that the known variables and their ancestry fall into, and the work of conditioning on them."""

    parts: Parts
    row_sizes: Ints  # by position: the parameters in one case of its new regression, or 0 if it is observed
    operations: float
    n_bytes: float

    def rearranged(self, model: LinearGaussians, counts: Ints) -> LinearGaussians:
        """The model in which each unknown variable of the parts depends on the rest of its clique instead.

        It has room for `counts[part]` cases of each one's new parameters, which are left to be filled in.
        """
        parts, layout = self.parts, self.parts.layout
        changed = np.flatnonzero(self.row_sizes)
        rows, variables, part = model.rows.copy(), layout.fronts["variable"][changed], parts.part_of[changed]
        rows["by"][variables] = len(model.by) + parts.first_parent[part]
        rows["by_end"][variables] = len(model.by) + parts.first_parent[part + 1]
        rows["on"][variables] = len(model.on) + layout.first_member[changed] + 1
        rows["on_end"][variables] = len(model.on) + layout.first_member[changed + 1]
        first_case, first_weight = firsts(counts[part]), firsts(counts[part] * (self.row_sizes[changed] - 2))
        rows["case"][variables], rows["cases"][variables] = len(model.sd) + first_case[:-1], counts[part]
        rows["weight"][variables] = len(model.weights) + first_weight[:-1]
        rows["rank"][variables] = -1 - changed
        by, on = np.append(model.by, parts.parents), np.append(model.on, layout.fronts["variable"][layout.members])
        intercept, sd = (np.append(old, np.empty(first_case[-1])) for old in (model.intercept, model.sd))
        weights = np.append(model.weights, np.empty(first_weight[-1]))
        return LinearGaussians(rows, by, on, intercept, sd, weights, model.cards)


def plan_evidence(
    model: LinearGaussians, numbers: Floats, states: Codes, observed: Ints | None = None
) -> EvidencePlan | None:
    """None if the cliques are too large. For many cases, `observed` lists all that are known in any of them."""
    known = ~np.isnan(numbers)
    layout = lay_out(model, ancestry(model, numbers, np.flatnonzero(known) if observed is None else observed), known)
    if layout is None:
        return None
    parts = Parts.of(model, layout, states)
    sizes = np.where(known[layout.fronts["variable"]], 0, np.diff(layout.first_member) + 1)
    n_bytes = layout.n_bytes + 16 * sizes @ parts.combinations[parts.part_of] + 100 * parts.combinations.sum()
    return EvidencePlan(parts, sizes, float(layout.operations @ parts.combinations), float(n_bytes))


def condition(network: CompiledNetwork, evidence: Evidence, memory: int | None) -> tuple[Conditioned, float]:
    """The network given the evidence, and the log of the evidence's weight, which may be -inf."""
    model, (states, soft, numbers) = network.continuous, evidence
    weighted = network.discrete.weighted(soft)
    settled = _settled(weighted, states, model.by)
    given = Conditioned(model, numbers, weighted, states if settled is None else settled, memory)
    if settled is None:
        return given, -math.inf
    if np.isnan(numbers).all():
        return given, given.log_weight()
    plan = plan_evidence(model, numbers, settled) or refuse(1)
    parts = plan.parts
    given.require(plan.operations, plan.n_bytes, parts.combinations.max())
    counts = parts.combinations.astype(np.int64)
    first_total, new = firsts(counts), plan.rearranged(model, counts)
    out = PartResults(first_total, np.empty((first_total[-1], 2)), new, np.empty((0, 2)))
    given.run(parts, np.arange(len(counts)), out)
    require_finite(new.intercept, new.sd, new.weights, np.maximum(out.totals, 0))
    given = given._replace(regressions=new)
    tables: dict[tuple[int, ...], Floats] = {}
    for part in np.flatnonzero(counts > 1).tolist():
        scope = parts.scope(part)
        tables[scope] = tables.get(scope, 0) + out.totals[first_total[part] : first_total[part + 1]]
    log_density = float(out.totals[first_total[:-1][counts == 1], 0].sum())
    if log_density == -math.inf or any(table[:, 0].max() == -math.inf for table in tables.values()):
        return given, -math.inf
    given, log_weight = _with_densities(given, tables) if tables else (given, given.log_weight())
    return given, log_density + log_weight


def require_finite(*arrays: Floats | float) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise TooLarge("A mean or variance is too large for a float. Use larger units, or weights that do not explode")


def _settled(discrete: Model, states: Codes, parents: Ints) -> Codes | None:
    """The states, with those of the discrete parents that have only one left; or None if plainly impossible."""
    if not len(parents):
        return states
    wanted = discrete.mask(parents)
    domain = restrict(discrete, states, wanted)
    if domain is None:
        return None
    only = domain.live[discrete.factors.first_state[:-1]]
    return np.where(wanted & (domain.size == 1), only, states).astype(np.int32)


def _with_densities(given: Conditioned, tables: Mapping[tuple[int, ...], Floats]) -> tuple[Conditioned, float]:
    """Multiply in a factor for each table of log densities and counts of point masses.

    A point mass outweighs any density. So each one that a combination lacks costs it more than all else can repay.
    """
    lacking = [table[table[:, 0] > -math.inf, 1].max() - table[:, 1] for table in tables.values()]
    prior, logs, price = given.discrete, [table[:, 0] for table in tables.values()], 0.0
    if any((lack[log > -math.inf] > 0).any() for lack, log in zip(lacking, logs, strict=True)):
        price = _NEGLIGIBLE + sum(float(np.ptp(log[log > -math.inf])) for log in logs) + _log_range(prior)
    peaks = [float(log[lack == 0].max()) for lack, log in zip(lacking, logs, strict=True)]
    logs = [log - peak - price * lack for log, peak, lack in zip(logs, peaks, lacking, strict=True)]
    before = prior.factors.values[: -prior.n_states]
    given = given._replace(discrete=with_scopes(prior, list(tables)).with_densities(before, np.concatenate(logs)))
    log_weight = given.log_weight()
    if price and log_weight > -math.inf:
        shares = zip(given.joints(list(tables)), lacking, strict=True)
        log_weight += price * round(sum(float(share.ravel() @ lack) for share, lack in shares))
    return given, log_weight + sum(peaks)


def _log_range(model: Model) -> float:
    """A bound on how far apart the logs of two sums of the model's positive products can be."""
    values, starts = model.factors.values, model.factors.first_value[:-1]
    logs = np.abs(np.log(values, out=np.zeros(len(values)), where=values > 0))
    return float(2 * np.maximum.reduceat(logs, starts).sum() + np.log(model.cards).sum())


def with_scopes(model: Model, scopes: list[tuple[int, ...]]) -> Model:
    """The model times a factor of ones over each scope."""
    ones = [Factor(scope, np.ones(model.cards[list(scope)]), False) for scope in scopes]
    wider = Model(model.cards.tolist(), [*model.given, *ones])
    findings = model.factors.first_value[len(model.given) :]
    soft = np.flatnonzero(model.links.always[len(model.given) :]).tolist()
    wider = wider.weighted({v: model.factors.values[findings[v] : findings[v + 1]] for v in soft})
    if len(model.logs):
        wider.logs = np.insert(model.logs, findings[0], np.zeros(sum(factor.table.size for factor in ones)))
    return wider
