"""Answers by enumerating the joint in exact fractions. It shares no code with the engine."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction


def worlds(net, evidence=None, do=None):
    """Every assignment that agrees with the evidence, with its probability. What `do` sets loses its own factor."""
    do = do or {}
    evidence = {**(evidence or {}), **do}
    tables = {node.name: node.table for node in net.nodes}
    choices = [[evidence[node.name]] if node.name in evidence else node.states for node in net.nodes]
    for states in itertools.product(*choices):
        world = dict(zip(net.variables, states, strict=True))
        probability = Fraction(1)
        for node in (node for node in net.nodes if node.name not in do):
            row = tables[node.name][tuple(world[p] for p in node.parents)] if node.parents else tables[node.name]
            probability *= Fraction(row[world[node.name]])
        yield world, probability


def log(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator) if fraction else -math.inf


class Enumerated:
    """A posterior, from a network and evidence or from a list of weighted worlds."""

    def __init__(self, net, evidence=None, weighted=None):
        self.net = net
        self.worlds = list(worlds(net, evidence) if weighted is None else weighted)
        self.total = sum(probability for _, probability in self.worlds)
        self.log_evidence = log(self.total)

    def joint(self, *names):
        sums = defaultdict(Fraction)
        for world, probability in self.worlds:
            sums[tuple(world[name] for name in names)] += probability
        keys = itertools.product(*(self.net[name].states for name in names))
        return {key: float(sums[key] / self.total) for key in keys}

    def marginal(self, name):
        return {state: probability for (state,), probability in self.joint(name).items()}

    def flat(self):
        """Every marginal, one after another."""
        return [probability for name in self.net.variables for probability in self.marginal(name).values()]


def intervened(net, do, evidence=None):
    """The posterior after an intervention. A finding is a state, a list of states, or a weight for each."""

    def weight(finding, state):
        if isinstance(finding, dict):
            return Fraction(finding[state])
        return state in finding if isinstance(finding, list) else state == finding

    findings = (evidence or {}).items()
    weighted = ((w, p * math.prod(weight(each, w[name]) for name, each in findings)) for w, p in worlds(net, do=do))
    return Enumerated(net, weighted=weighted)
