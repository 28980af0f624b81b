"""Choosing how to answer a question, and knowing its cost before any table is made."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sumout import memory as system_memory
from sumout.arrays import Bools, Codes, Ints
from sumout.engine.exact.annealing import annealed
from sumout.engine.exact.domain import Domain, fixed, live_states, restrict, without_detached
from sumout.engine.exact.elimination_order import (
    KEPT,
    MAXIMISED,
    MOST_EFFORT,
    SUMMED,
    WIDEST,
    Order,
    greedy_order,
    improved_order,
)
from sumout.engine.exact.junction_tree import Tree, grow
from sumout.engine.exact.overlay import Overlay, overlaid
from sumout.engine.exact.tiles import ENTRY_COST, TILED_SPEED
from sumout.engine.model import Model
from sumout.errors import Message, Remedy, TooLarge
from sumout.remedies import ESTIMATE, MORE_TIME
from sumout.threads import checkpoint
from sumout.time_limit import charge, most_operations, time_text

_PROCESS_BYTES = 400 << 20  # the part of a stated budget that is left for Python, Numba and the model
_COMFORTABLE = 16 << 20  # beyond the caches, memory costs more than a few extra operations, so cheap cuts are made
_NEARLY_FREE = 1.3
_ORDER_SHARE = 0.025  # of what `improved_order` would spend, since annealing does more with the time
_NONE: Ints = np.empty(0, np.int64)


class ExactQuery(NamedTuple):
    evidence: Codes  # by variable
    wanted: Bools  # by variable: it must stay in the model, and its marginal is read if the tree is run down
    stage: Ints  # by variable
    both_ways: bool  # the tree is run down as well as up
    keep_zeros: bool = False  # states that cannot occur stay, as derivatives there are asked for
    weighed: bool = True  # the evidence's weight is asked for, so parts that are cut off from the wanted ones stay
    in_logs: bool = False  # the tree is known to be run in logarithms, and so without tiles


class Plan(NamedTuple):
    """A tree, to be run once for each combination of the states of the `cut` variables."""

    question: ExactQuery
    domain: Domain
    tree: Tree
    cut: Ints = _NONE
    n_slices: float = 1
    overlay: Overlay | None = None
    at_once: int = 1  # the slices that may run side by side; larger ones share their steps among threads instead

    @property
    def operations(self) -> float:
        return self.tree.operations * self.n_slices * ((3 if self.question.both_ways else 1) + bool(self.overlay))

    @property
    def effort(self) -> float:
        """The time on one core, counted in scalar multiply-adds. In tiles most of it goes on moving the entries."""
        tree = self.tree
        if self.question.in_logs or tree.operations == math.inf:
            return self.operations
        entries = float(tree.steps.tensors["size"].sum()) if self.overlay else tree.entries
        return self.operations * min(1.0, (tree.operations + ENTRY_COST * entries) / TILED_SPEED / tree.operations)

    @property
    def n_bytes(self) -> float:
        return self.tree.entries * (16 if self.question.both_ways else 8)

    def slices(self, model: Model) -> Iterator[Domain]:
        if not len(self.cut):
            yield self.domain
            return
        for states in itertools.product(*(live_states(model, self.domain, v) for v in self.cut)):
            checkpoint()
            yield fixed(model, self.domain, self.cut, np.array(states))


def ask(model: Model, evidence: Codes, wanted: Bools, both_ways: bool, stage: int = SUMMED) -> ExactQuery:
    """A question in which the wanted variables are of the given stage, and all others are summed."""
    stages = wanted * stage if stage else np.zeros(len(model), np.int64)
    return ExactQuery(evidence, wanted, stages, both_ways, in_logs=stage == MAXIMISED or len(model.logs) > 0)


def make_plan(model: Model, question: ExactQuery, rough_above: float = math.inf) -> Plan | None:
    """The cheapest plan found, whatever its size, or None if the evidence is plainly impossible.

    If the first order tried has more clique entries than `rough_above`, no better one is sought.
    """
    domain = restrict(model, question.evidence, question.wanted, question.keep_zeros)
    if domain is None:
        return None
    if not question.weighed:
        domain = without_detached(model, domain, question.wanted)
    key = *(each.tobytes() for each in (domain.size, domain.active, question.stage, question.wanted)), question.in_logs
    tree = model.plans.get(key)
    if tree is None:
        order = greedy_order(model, domain, question.stage)
        is_rough = order.entries > rough_above
        if is_rough:
            tree = grow(model, domain, order, question.stage, question.wanted)
        else:
            tree = searched(model, domain, question, order)
            model.plans.put(key, tree, tree.n_bytes)
    return Plan(question, domain, tree)


def searched(
    model: Model, domain: Domain, question: ExactQuery, first: Order, repeats: float = 1.0, most: float = MOST_EFFORT
) -> Tree:
    """The best tree found for `repeats` runs, by trying other orders and then annealing the tree of the best.

    Each takes a share of the time that is at stake, and both together about the effort `most` at most.
    """
    stage, wanted = question.stage, question.wanted
    share = 1.0 if question.in_logs else _ORDER_SHARE
    order = improved_order(model, domain, stage, first, repeats * share, most / 3)
    tree = grow(model, domain, order, stage, wanted)
    order = annealed(tree, domain.size, stage, question.in_logs, repeats, most)
    return grow(model, domain, order, stage, wanted) if len(order.pairs) else tree


def table_budget(memory: int | None) -> int:
    """The bytes that tables may take when the whole process is to stay within `memory`, or else what is free."""
    return system_memory.budget() if memory is None else max(memory // 2, memory - _PROCESS_BYTES)


def fits(n_bytes: float, memory: int | None) -> bool:
    return (memory is None and n_bytes <= system_memory.SMALL) or n_bytes <= table_budget(memory)


def fitted(model: Model, plan: Plan, memory: int | None) -> Plan:
    """The plan sliced or overlaid to fit in memory, if it must be. Raises `TooLarge` if that is out of reach."""
    if memory is not None or plan.n_bytes > system_memory.SMALL:
        plan = _within(model, plan, table_budget(memory))
    charge(plan.effort)
    return plan


def require_time(plan: Plan) -> None:
    if plan.effort > most_operations():
        raise TooLarge(_too_slow(plan, plan))


def _within(model: Model, plan: Plan, budget: int) -> Plan:
    whole, reserve, limit = plan, None, most_operations()
    while plan.effort <= limit and plan.n_bytes > min(budget, _COMFORTABLE):
        if plan.n_bytes > budget:
            reserve = reserve or _overlaid(plan, budget)
            if reserve and plan.effort > reserve.effort:
                return reserve
        candidates = [_cut(model, plan, variable) for variable in _heaviest(plan)]
        if plan.n_bytes <= budget:
            most, smaller = _NEARLY_FREE * whole.effort, 0.8 * plan.n_bytes
            candidates = [cut for cut in candidates if cut.effort < most and cut.n_bytes < smaller]
        if not candidates:
            break
        plan = min(candidates, key=lambda cut: cut.effort * math.sqrt(max(cut.n_bytes, min(budget, _COMFORTABLE))))
    if plan.effort <= limit and plan.n_bytes <= budget:
        return plan._replace(at_once=int(budget // plan.n_bytes)) if plan.n_bytes <= 2 * _COMFORTABLE else plan
    if reserve:
        return reserve
    if plan.effort > limit:
        raise TooLarge(_too_slow(whole, plan))
    raise TooLarge(
        Message(
            f"This question needs {system_memory.size_text(plan.n_bytes)} for its tables, however it is cut up, "
            f"and they may take {system_memory.size_text(budget)}",
            Remedy("allow more", "memory", python="say method=sumout.Exact(memory=...)"),
        )
    )


def _overlaid(plan: Plan, budget: int) -> Plan | None:
    """The plan with an overlay, if it then fits."""
    if plan.tree.first_step == len(plan.tree.steps.tensors):
        return None
    tree, overlay = overlaid(plan.tree)
    plan = plan._replace(tree=tree, overlay=overlay)
    return plan if plan.n_bytes <= budget else None


def _heaviest(plan: Plan) -> Ints:
    """The few variables that are axes of the most entries, among those that may be cut.

    A sum cannot be taken outside a maximum, so where variables are maximised only they may be cut.
    """
    (owner, variable), stage = plan.tree.axes(), plan.question.stage
    weight = np.bincount(variable, plan.tree.steps.tensors["size"][owner], len(stage))
    weight[(stage != MAXIMISED) if (stage == MAXIMISED).any() else (stage == KEPT)] = 0
    heaviest = np.argsort(-weight, kind="stable")[:8]
    return heaviest[weight[heaviest] > 0]


def _cut(model: Model, plan: Plan, variable: int) -> Plan:
    cut, question = np.append(plan.cut, variable), plan.question
    tree = grow(model, fixed(model, plan.domain, cut, 0), plan.tree.order, question.stage, question.wanted)
    return plan._replace(tree=tree, cut=cut, n_slices=plan.n_slices * float(plan.domain.size[variable]))


def _too_slow(whole: Plan, plan: Plan) -> str:
    if whole.tree.order.width > WIDEST:
        size = f"tables over more than {WIDEST} variables at once"
    else:
        size = (
            f"at least {plan.operations:.1e} operations, or {time_text(plan.effort)} "
            f"(width {whole.tree.order.width}, {system_memory.size_text(whole.n_bytes)} of tables)"
        )
    advice = "Observe more, or ask about less"
    if (plan.question.stage == MAXIMISED).any():
        return Message(f"The best plan found for the most probable states needs {size}", advice, MORE_TIME)
    return Message(f"The best plan found for an exact answer needs {size}", advice, ESTIMATE, MORE_TIME)
