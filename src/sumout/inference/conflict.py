"""Finding the fewest findings that are impossible together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TypeVar

from sumout.errors import ImpossibleEvidence
from sumout.labels import Label
from sumout.network.evidence import Likelihood, finding_text

_Item = TypeVar("_Item")

_MOST_TRIES = 1000
"""The search for a smaller conflict can be exponential. After this many tests it keeps one with nothing to spare."""

_MOST_STEPS = 50_000  # in choosing what to test


def impossible_evidence(
    evidence: Mapping[Label, object], is_impossible: Callable[[dict[Label, object]], bool]
) -> ImpossibleEvidence:
    """The error for impossible evidence, naming a smallest part of it for which `is_impossible` holds."""
    names = smallest_conflict(list(evidence), lambda some: is_impossible({name: evidence[name] for name in some}))
    texts = [_in_words(name, evidence[name]) for name in names]
    if len(texts) > 1:
        cause = f"{', '.join(texts[:-1])} and {texts[-1]} cannot hold together. Correct or drop one of them"
    else:
        cause = f"{texts[0]} can never hold" if texts else "so has everything else, as its factors allow no state"
    return ImpossibleEvidence(
        f"The evidence has probability zero in this model: {cause}", {name: evidence[name] for name in names}
    )


def _in_words(name: Label, value: object) -> str:
    return f"the soft evidence on {name}" if isinstance(value, Likelihood) else finding_text(name, value)


def smallest_conflict(items: Sequence[_Item], conflicts: Callable[[list[_Item]], bool]) -> list[_Item]:
    """A smallest subset that conflicts, given that all the items do, and that adding an item never cures a conflict.

    Every conflict has an item outside any set that does not conflict. So collect the complements of such sets, and
    try the smallest set that meets them all: either it conflicts, or it grows into another such set.
    """

    @cache
    def test(chosen: frozenset[int]) -> bool:
        return conflicts([items[i] for i in sorted(chosen)])

    everything = list(range(len(items)))
    best = [] if test(frozenset()) else _needed(frozenset(), everything, test)
    essential = frozenset(i for i in best if not test(frozenset(everything) - {i}))  # every conflict has these
    complements: list[list[int]] = []
    limit, size, steps = test.cache_info().misses + _MOST_TRIES, len(essential), iter(range(_MOST_STEPS))
    while size < len(best) and len(best) > 1 and test.cache_info().misses < limit:
        chosen = _meeting(complements, size - len(essential), steps)
        if chosen is None:
            size += 1
        elif test(chosen := chosen | essential):
            best = sorted(chosen)
        else:
            grown = _grown(chosen, [i for i in everything if i not in chosen], test)
            complements.append([i for i in everything if i not in grown])
    return [items[i] for i in sorted(best)]


def _needed(kept: frozenset[int], rest: list[int], test: Callable[[frozenset[int]], bool]) -> list[int]:
    """A part of `rest`, with nothing to spare, that conflicts together with `kept` (Junker's QuickXplain)."""
    if len(rest) <= 1:
        return rest
    first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
    found = [] if test(kept.union(first)) else _needed(kept.union(first), second, test)
    return found if found and test(kept.union(found)) else _needed(kept.union(found), first, test) + found


def _grown(kept: frozenset[int], rest: list[int], test: Callable[[frozenset[int]], bool]) -> frozenset[int]:
    """`kept` with as much of `rest` as can be added without a conflict."""
    if not test(kept.union(rest)):
        return kept.union(rest)
    if len(rest) <= 1:
        return kept
    return _grown(_grown(kept, rest[: len(rest) // 2], test), rest[len(rest) // 2 :], test)


def _meeting(sets: list[list[int]], size: int, steps: Iterator[int]) -> frozenset[int] | None:
    """At most `size` items among which is one of each set, if such are found before the steps run out."""
    if not sets:
        return frozenset()
    for item in min(sets, key=len) if size and next(steps, None) is not None else ():
        if (rest := _meeting([other for other in sets if item not in other], size - 1, steps)) is not None:
            return rest | {item}
    return None
