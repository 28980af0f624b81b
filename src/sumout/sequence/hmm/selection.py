"""Choosing the number of hidden states, by the Bayesian information criterion (BIC)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sumout.errors import Message, Remedy, notice
from sumout.sequence.hmm.baum_welch import BaumWelch, HmmRun

MOST_STATES = 12
TRIAL_TOLERANCE = 1e-5
"""With states to spare EM crawls, for gains that are far below what BIC charges for them."""
_PATIENCE = 2


class StatesTried(NamedTuple):
    """A row of `HiddenMarkov.selection`."""

    states: int
    log_likelihood: float
    parameters: int
    bic: float


def choose_states(
    fit: Callable[[int], tuple[BaumWelch, HmmRun]], most: int, steps: int
) -> tuple[BaumWelch, HmmRun, tuple[StatesTried, ...]]:
    """Fit one state more each time, until two in a row are no better than the best. `steps` counts those observed.

    A state that has closed in on a step or two raises the likelihood and means nothing, so such a fit is no answer.
    """
    fits, tried, best = [], list[StatesTried](), 0
    for k in range(1, min(most, steps) + 1):
        fits.append(fit(k))
        run = fits[-1][1]
        log_likelihood, parameters = run.log_likelihoods[-1], k * k - 1 + run.parameters.emitter.n_parameters
        tried.append(StatesTried(k, log_likelihood, parameters, parameters * math.log(steps) - 2 * log_likelihood))
        if tried[-1].bic < tried[best].bic and not len(run.parameters.starved):
            best = k - 1
        elif k - 1 - best >= _PATIENCE:
            break
    if best + 1 == most > 1:
        notice(Message(f"The most states tried, {most:,}, were the best", Remedy("allow more", "max_states")))
    return *fits[best], tuple(tried)
