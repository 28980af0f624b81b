"""Nodes taken apart, so that an edit can change their shape and carry their parameters over."""

from collections.abc import Callable
from typing import Any

from sumout import ModelError, Node
from sumout.web.editing.drafts.base import NodeDraft
from sumout.web.editing.drafts.continuous import ContinuousDraft
from sumout.web.editing.drafts.decision import DecisionDraft
from sumout.web.editing.drafts.discrete import BinnedDraft, DiscreteDraft
from sumout.web.editing.drafts.formula import FormulaDraft
from sumout.web.editing.drafts.gate import GateDraft
from sumout.web.editing.drafts.logistic import LogisticDraft
from sumout.web.editing.drafts.noisy_max import NoisyDraft
from sumout.web.editing.drafts.utility import utility_draft

DRAFTS: dict[str, Callable[[Any], NodeDraft]] = {
    "discrete": DiscreteDraft,
    "binned": BinnedDraft,
    "continuous": ContinuousDraft,
    "noisy_max": NoisyDraft,
    "gate": GateDraft,
    "logistic": LogisticDraft,
    "formula": FormulaDraft,
    "decision": DecisionDraft,
    "utility": utility_draft,
}
"""The kinds of node that can be edited. Any other is shown, moved and described, but keeps its distribution."""


def draft_of(node: Node) -> NodeDraft:
    """The node must be in a network, or have no parents."""
    if node.kind not in DRAFTS:
        raise ModelError(f"That would change {node.name!r}, and the workbench cannot edit a {node.kind} node")
    return DRAFTS[node.kind](node)
