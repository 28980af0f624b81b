"""The distribution of the total utility, once every decision follows its rule.

The terms are added in turn. What is carried from one to the next is the joint distribution of the sum so far and of
those variables that something later still reads.
"""

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from sumout import memory
from sumout.arrays import Floats, Ints
from sumout.engine.model import Factor
from sumout.errors import Message, Remedy, TooLarge
from sumout.inference.decisions.contraction import PART, Engine
from sumout.inference.decisions.diagram import DiscreteDiagram
from sumout.inference.decisions.tables import Potential, added

_AT_ONCE = 1 << 18  # combinations of states over which all the terms are added in one table
_SAME = 1e-13  # of their size, within which sums differ only by rounding
_MOST_TOTALS = 1 << 20
_ADVICE = Remedy("estimate it", "sample_totals", python="call the strategy's sample_totals(n)")


def risk_profile(diagram: DiscreteDiagram, engine: Engine) -> dict[float, float]:
    terms, cards = _in_turn(diagram), diagram.cards
    new, last_read = _schedule(diagram, terms)
    totals, frontier, carried = np.zeros(1), tuple[int, ...](), np.ones(1)
    for at, term in enumerate(terms):
        ahead = tuple(v for v in (*frontier, *new[at]) if last_read.get(v, 0) > at and v not in diagram.evidence)
        kept = tuple(dict.fromkeys([*ahead, *term.variables]))
        memory.require(80 * len(totals) * math.prod(cards[v] for v in kept), "The risk profile", _ADVICE)
        factors = [Factor((PART, *frontier), carried, False), *(diagram.cpts[v] for v in new[at])]
        logs = engine.contraction(factors, (PART, *kept), diagram.evidence).logs()
        cells = np.nonzero(logs > -math.inf)
        addends = np.broadcast_to(term.over(kept), logs.shape[1:])[cells[1:]]
        totals, index = _merged(totals[cells[0]] + addends, np.abs(totals[cells[0]]) + np.abs(addends))
        if len(totals) > _MOST_TOTALS:
            raise TooLarge(Message(f"The total utility takes over {_MOST_TOTALS:,} different values", _ADVICE))
        frontier, carried = ahead, np.zeros((len(totals), *(cards[v] for v in ahead)))
        np.add.at(carried, (index, *cells[1 : 1 + len(ahead)]), np.exp(logs[cells] - logs.max()))
    return {float(f"{total:.15g}"): p for total, p in zip(totals, (carried / carried.sum()).tolist(), strict=True) if p}


def _in_turn(diagram: DiscreteDiagram) -> list[Potential]:
    terms = [term.given(diagram.evidence).squeezed() for term in diagram.terms] or [Potential((), np.zeros(()))]
    if math.prod(diagram.cards[v] for v in {v for term in terms for v in term.variables}) <= _AT_ONCE:
        return [added(*terms)]
    order = TopologicalSorter({v: cpt.variables[:-1] for v, cpt in diagram.cpts.items()}).static_order()
    rank = {variable: at for at, variable in enumerate(order)}
    return sorted(terms, key=lambda term: max((rank[v] for v in term.variables), default=-1))


def _schedule(diagram: DiscreteDiagram, terms: Sequence[Potential]) -> tuple[list[list[int]], dict[int, int]]:
    """The variables whose CPTs come in with each term, and the last term with which each variable is read."""
    new, last_read = [list[int]() for _ in terms], dict[int, int]()
    for at, term in enumerate(terms):
        pending = [*term.variables, *(() if at else diagram.evidence)]
        for variable in pending:
            if variable not in last_read:
                new[at].append(variable)
                pending += diagram.cpts[variable].variables[:-1]
            last_read[variable] = at
    return new, last_read


def _merged(sums: Floats, sizes: Floats) -> tuple[Floats, Ints]:
    """The different sums in rising order, and where each is among them. One that is 0 but for rounding becomes 0."""
    sums = np.where(np.abs(sums) > _SAME * sizes, sums, 0.0)
    order = np.argsort(sums)
    is_new = np.diff(sums[order], prepend=-math.inf) > _SAME * sizes[order]
    return sums[order][is_new], (is_new.cumsum() - 1)[np.argsort(order)]
