"""The forward-backward pass over the example `machine`, in plain NumPy. It takes only the tables from the model."""

import itertools

import numpy as np
import pandas as pd

LOG = pd.DataFrame(
    {
        "Load": ["low", "low", "low", None, "high", "high", "high", "high"],
        "Temperature": [59.1, 61.4, 60.2, None, 66.3, None, 72.9, 73.4],
        "Alarm": ["off", "off", "off", None, "off", "off", "on", "off"],
    }
)


def health(machine, log, ahead=0):
    """The filtered and the smoothed probabilities of Health, as (steps, states)."""
    names = ["Load", "Health"]
    pairs = [dict(zip(names, each, strict=True)) for each in itertools.product(*(machine[n].states for n in names))]
    first = {node.name: node for node in (*machine.nodes, *machine.initial)}

    def row(node, known):
        """The probability of each state, or the mean and the sd."""
        at = tuple(states.index(known[name]) for name, states in zip(node.parents, node.parent_states, strict=True))
        return dict(zip(node.states or ["mean", "sd"], node.array[at], strict=True))

    def likelihood(pair, name, value):
        if pd.isna(value) or name in pair:
            return pd.isna(value) or pair[name] == value
        own = row(machine[name], pair)
        if machine[name].is_discrete:
            return own[value]
        return np.exp(-0.5 * ((value - own["mean"]) / own["sd"]) ** 2) / own["sd"]

    def move(old, new):
        known = new | {f"{name}[t-1]": value for name, value in old.items()}
        return np.prod([row(machine[name], known)[new[name]] for name in names])

    moves = np.array([[move(old, new) for new in pairs] for old in pairs])
    steps = [*log.to_dict("records"), *[{}] * ahead]
    seen = np.array([[np.prod([likelihood(pair, *cell) for cell in step.items()]) for pair in pairs] for step in steps])
    forward, backward = np.empty(seen.shape), np.ones(seen.shape)
    belief = np.array([np.prod([row(first[name], pair)[pair[name]] for name in names]) for pair in pairs])
    for t, weights in enumerate(seen):
        forward[t] = belief * weights / (belief @ weights)
        belief = forward[t] @ moves
    for t in reversed(range(len(steps) - 1)):
        backward[t] = moves @ (seen[t + 1] * backward[t + 1])
    both = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    return [each.reshape(len(steps), -1, len(machine["Health"].states)).sum(axis=1) for each in (forward, both)]
