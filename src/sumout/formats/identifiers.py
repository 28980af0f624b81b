"""Ids for the names and states that a format cannot spell. The text itself goes in a title or a label."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sumout.errors import listing, notice
from sumout.formats.rebuilding import courses_of, rebuilt
from sumout.formats.source import shortened
from sumout.formats.writing import Capabilities, holds

_LONGEST = 27  # Netica allows 30, which leaves room for a number


def identifiers(labels: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """A different id for each label. One that is an id already stays."""
    used, found = {*taken, *labels}, []
    counts: dict[str, Iterator[int]] = {}
    for label in labels:
        if not re.fullmatch(r"[^\W\d_]\w*", label):
            word = re.sub(r"[\W_]+", "_", label).strip("_")
            word = (word if word[:1].isalpha() else f"x{word}")[:_LONGEST]
            numbered = (f"{word}_{n}" for n in counts.setdefault(word, itertools.count(2)))
            used.add(label := next(each for each in itertools.chain([word], numbered) if each not in used))
        found.append(label)
    return found


def with_identifiers(model: Any, limits: Capabilities) -> Any:
    """The model with an id in place of each name that the format can hold only as a title."""
    assert limits.names, "the format writes names"
    names = list(courses_of(model))
    unfit = [name for name in names if not holds(limits.names, name) and holds(limits.node_notes["title"], name)]
    if not (ids := dict(zip(unfit, identifiers(unfit, names), strict=True))):
        return model
    notice(
        shortened(
            f"{limits.format} needs plain names, so it has {listing(ids.values(), 5)} in place of {listing(ids, 5)}. "
            "Such a name becomes the node's title, unless it has one"
        )
    )
    return rebuilt(model, lambda n: n.with_notes(title=n.title or str(n.name)) if n.name in ids else n, ids)
