"""The `<state>` elements of an XDSL file. GeNIe's ids have no spaces, so a state that has one is written as a label."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sumout.formats.identifiers import identifiers
from sumout.formats.markup import Element, attribute, text, xml_text
from sumout.labels import Label

STATES = "sumout_states"
"""The property that lists in JSON the states which a node's ids, or an equation's values from 0, stand for."""


def state_ids(states: Sequence[Label]) -> list[str]:
    labels = list(map(str, states))
    return identifiers(labels) if any(len(label.split()) > 1 for label in labels) else labels


def state_lines(states: Sequence[Label]) -> Iterator[str]:
    for id, state in zip(state_ids(states), map(str, states), strict=True):
        yield f'<state id="{xml_text(id)}"' + f' label="{xml_text(state)}"' * (id != state) + " />"


def states_property(states: Sequence[Label]) -> str:
    return f'<property id="{STATES}">{xml_text(json.dumps(states, ensure_ascii=False))}</property>'


def listed_states(element: Element) -> list[str]:
    """Those of the property, if there is one."""
    for item in element.iterchildren("property"):
        with suppress(ValueError, TypeError, RecursionError):
            if attribute(item, "id") == STATES:
                return list(map(str, json.loads(text(item))))
    return []


def is_own_label(label: str) -> bool:
    """Whether the label of an equation's interval is more than GeNIe's default."""
    return not re.fullmatch(r"(State\d+)?", label)


def states_by_id(element: Element) -> list[tuple[str, str]]:
    """Each id with its state. The property counts only while the ids are still those that were written for it."""
    ids = [attribute(state, "id") or str(i) for i, state in enumerate(element.iterchildren("state"))]
    listed = listed_states(element)
    return list(zip(ids, listed if listed and state_ids(listed) == ids else ids, strict=True))
