"""Cases drawn from a network of any kinds of node, in plain Python, from what the nodes' constructors take.

Each node has noise of its own, which is the same in every network. So two networks with the same distributions give the
very same cases, and an edit that changes no belief changes no case.
"""

import bisect
import itertools
import math
import random
import re
from statistics import NormalDist


def cases(net, n=40):
    """For each node, by its description, which no rename changes: its value in each case."""
    nodes = [net[name] for name in net.diagram.order]
    found = {node.description: [] for node in nodes}
    noise = {node.name: random.Random(node.description) for node in nodes}
    for _ in range(n):
        case = {}
        for node in nodes:
            case[node.name] = _VALUES[node.kind](node, case, noise[node.name].random())
            found[node.description].append(case[node.name])
    return found


def _drawn(states, weights, u):
    totals = list(itertools.accumulate(weights))
    return states[bisect.bisect(totals, u * totals[-1])]


def _discrete(node, case, u):
    row = node.table[tuple(case[parent] for parent in node.parents)] if node.parents else node.table
    return _drawn(node.states, row.values(), u)


def _binned(node, case, u):
    def position(parent, labels):
        return bisect.bisect(node.by[parent], float(case[parent])) if parent in node.by else labels.index(case[parent])

    return _drawn(node.states, node.array[tuple(map(position, node.parents, node.row_labels))], u)


def _noisy_max(node, case, u):
    rows = [node.leak, *(own[case[parent]].values() for parent, own in node.causes.items() if case[parent] in own)]
    below = [math.prod(each) for each in zip(*map(itertools.accumulate, rows), strict=True)]
    return node.states[min(bisect.bisect(below, u), len(below) - 1)]


def _gate(node, case, u):
    return node.states[sum(case[parent] in active for parent, active in node.of.items()) >= node.at_least]


def _logistic(node, case, u):
    def scores(written):
        return list(written.values()) if isinstance(written, dict) else [0, *[written] * (len(node.states) - 1)]

    terms = [scores(node.intercept)]
    for parent, own in node.weights.items():
        by_state = parent in node.weighted_states
        terms.append(scores(own.get(case[parent], 0)) if by_state else [each * case[parent] for each in scores(own)])
    totals = [sum(each) for each in zip(*terms, strict=True)]
    return _drawn(node.states, [math.exp(total - max(totals)) for total in totals], u)


def _continuous(node, case, u):
    linear = node.cases[tuple(case[parent] for parent in node.by)] if node.by else node.cases
    mean = linear.intercept + sum(weight * case[parent] for parent, weight in linear.weights.items())
    return mean + linear.sd * NormalDist().inv_cdf(u)


def _formula(node, case, u):
    """Python runs it. It has at most one draw."""
    functions = {
        "Normal": lambda mean, sd: mean + sd * NormalDist().inv_cdf(u),
        "Categorical": lambda *weights: _drawn(range(len(weights)), weights, u),
        "choose": lambda at, *options: options[at],
    }
    text = re.sub("`([^`]+)`", lambda found: f"case[{found[1]!r}]", node.formula)
    value = eval(text, functions | case | {"case": case})
    return next(state for state in node.states if str(state) == str(value)) if node.states else value


def _utility(node, case, u):
    if node.formula:
        return _formula(node, case, u)
    if node.weights:
        return sum(weight * float(case[parent]) for parent, weight in node.weights.items())
    return node.table[tuple(case[parent] for parent in node.parents)]


_VALUES = {
    "discrete": _discrete,
    "binned": _binned,
    "noisy_max": _noisy_max,
    "gate": _gate,
    "logistic": _logistic,
    "continuous": _continuous,
    "formula": _formula,
    "decision": lambda node, case, u: _drawn(node.states, [1] * len(node.states), u),
    "utility": _utility,
}
