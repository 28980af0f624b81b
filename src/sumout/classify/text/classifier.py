"""Naive Bayes for texts."""

import itertools
import operator
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from sumout.arguments import as_count
from sumout.arrays import Floats
from sumout.classify.base import Classifier
from sumout.classify.examples import Examples, Targets
from sumout.classify.fitted import Contributions, Fitted, ScoredRows, log_shares, summed_information, widened
from sumout.classify.text.words import phrases, words
from sumout.cluster.notices import counted_notice
from sumout.data.inputs import ArrayTable, as_array, chunks_carrying, is_records, is_table
from sumout.data.matching import Roles
from sumout.data.schema import Case, Schema
from sumout.errors import DataError, Message, ModelError, Remedy, listing, notice
from sumout.labels import Label, as_label
from sumout.network.nodes.discrete import Discrete
from sumout.network.nodes.node import Node
from sumout.tables.table import Cells, Table, distinct, is_null

TEXTS_IN_A_CHUNK = 1 << 12
MOST_TERMS = 1 << 20
_MOST_COUNTS = 1 << 24


class Splitter(NamedTuple):
    """How a text becomes terms."""

    longest: int
    presence: bool

    def terms(self, text: object) -> list[str]:
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        found = [] if is_null(text) else words(str(text))
        longer = (phrases(found, length) for length in range(2, min(self.longest, len(found)) + 1))
        terms = itertools.chain(found, *longer)
        return list(dict.fromkeys(terms) if self.presence else terms)


@dataclass(frozen=True, eq=False)
class TermCounts:
    """The counts of two sets of texts add. Past a limit the rarest terms are forgotten, which bounds the memory."""

    column: Label | None
    totals: Floats
    terms: Mapping[str, int]
    """Each term's row of `counts`, in that order."""
    counts: Floats
    """(terms, classes)"""
    pruned: bool = False

    @classmethod
    def of(cls, cells: Cells, targets: Targets, classes: int, splitter: Splitter) -> "TermCounts":
        found: list[str] = []
        rows, sizes, texts = np.flatnonzero(targets.truth >= 0), [], texts_of(cells)
        for row in rows.tolist():
            sizes.append(len(own := splitter.terms(texts[row])))
            found += own
        terms = dict(zip(dict.fromkeys(found), itertools.count()))
        places = np.fromiter(map(terms.__getitem__, found), np.int64) * classes + targets.truth[rows].repeat(sizes)
        counts = np.bincount(places, targets.each_weight()[rows].repeat(sizes), len(terms) * classes)
        return cls(None, targets.totals(classes), terms, counts.reshape(-1, classes).astype(np.float64))

    def __add__(self, other: "TermCounts") -> "TermCounts":
        terms = dict(self.terms)
        rows = [terms.setdefault(term, len(terms)) for term in other.terms]
        counts = np.zeros((len(terms), len(self.totals)))
        counts[: len(self.terms)] = self.counts
        counts[rows] += other.counts
        most = min(MOST_TERMS, _MOST_COUNTS // len(self.totals))
        if too_many := len(terms) > most:
            kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: most * 3 // 4])
            listed = list(terms)
            terms, counts = {listed[row]: i for i, row in enumerate(kept.tolist())}, counts[kept]
        pruned = too_many or self.pruned or other.pruned
        return TermCounts(self.column, self.totals + other.totals, terms, counts, pruned)

    def widened(self, places: Sequence[int], classes: int) -> "TermCounts":
        return replace(self, totals=widened(self.totals, places, classes), counts=widened(self.counts, places, classes))

    def scaled(self, factor: float) -> "TermCounts":
        return replace(self, totals=factor * self.totals, counts=factor * self.counts)


class TermScorer:
    """Each class draws its terms independently from a distribution of its own."""

    def __init__(self, counts: TermCounts, splitter: Splitter, smoothing: float, select: int | None) -> None:
        self._counts, self._splitter = counts, splitter
        self.left_out: Mapping[Label, str] = {}
        self._terms, self._kept = counts.terms, counts.counts
        if select is not None and select < len(counts.terms):
            terms = list(counts.terms)
            best = np.lexsort((np.array(terms, object), -self._information().round(14)))[:select]
            self._terms, self._kept = {terms[row]: i for i, row in enumerate(best.tolist())}, counts.counts[best]
        self.names: Collection[Label] = self._terms
        # The terms that are not selected still count in each class's total, so the others keep their meaning.
        unselected = len(counts.terms) - len(self._terms)
        rest = counts.counts.sum(axis=0) - self._kept.sum(axis=0) + smoothing * (unselected - 1)
        self._logs = log_shares(np.vstack([self._kept, np.maximum(rest, -smoothing)]), smoothing)[:-1]

    def evidence(self, table: Table, ignore: Sequence[Any] | None, carry: Sequence[int]) -> Iterator[ScoredRows]:
        from scipy.sparse import csr_array

        at, unseen = text_position(table, self._counts.column, ignore or (), carry), Counter[str]()
        for start, stop, (cells,), carried in chunks_carrying(table, [at], carry, TEXTS_IN_A_CHUNK):
            rows = [self._known(text, unseen) for text in texts_of(cells)]
            found = np.fromiter(map(self._terms.__getitem__, itertools.chain(*rows)), np.int64)
            ends = np.cumsum([0, *map(len, rows)])
            matrix = csr_array((np.ones(len(found)), found, ends), (len(rows), len(self._terms)))
            yield ScoredRows(start, stop, (matrix @ self._logs).T.copy(), carried)
        if ignore is not None:
            counted_notice(_unseen_words, unseen["words"], ())

    def shares(self, table: Table, ignore: Sequence[Any], rows: Collection[int] | None) -> Iterator[Contributions]:
        at, unseen = text_position(table, self._counts.column, ignore, ()), Counter[str]()
        for start, _, (cells,) in table.chunks([at], TEXTS_IN_A_CHUNK):
            for row, text in enumerate(texts_of(cells), start):
                if rows is None or row in rows:
                    times = Counter(self._known(text, unseen))
                    logs = self._logs[[self._terms[term] for term in times]] * np.array([*times.values()])[:, None]
                    yield Contributions(row, [*times], [*times.values()], logs)
        counted_notice(_unseen_words, unseen["words"], ())

    def schema(self, reading: Schema) -> Schema:
        """The texts are no variable, and so have no `Column`."""
        return reading.told({"text": self._counts.column})

    def information(self) -> dict[Label, float]:
        return dict(zip(self._terms, self._information().tolist(), strict=True))

    def nodes(self, target: Label) -> list[Node]:
        """Scaled alike in every class, which changes no answer, to be near the probability that a text has the term."""
        if not self._splitter.presence:
            raise ModelError(
                Message(
                    "A network has no place for a word that comes twice",
                    Remedy("train a classifier that counts each once", "presence", True),
                )
            )
        usual = np.log(max(1.0, self._counts.counts.sum() / self._counts.totals.sum()))
        present = np.exp(self._logs + np.minimum(usual, np.log(0.99) - self._logs.max(axis=1, keepdims=True)))
        return [
            Discrete.from_array(term, [False, True], np.column_stack([1 - p, p]), [target])
            for term, p in zip(self._terms, present, strict=True)
        ]

    def report(self, final: bool) -> None:
        if final and not self._terms:
            raise DataError("The texts hold no words, so nothing can be learned from them")
        if self._counts.pruned:
            notice(
                f"There were too many different terms to keep, so only the commonest {len(self._counts.terms):,} are"
            )

    def _known(self, text: object, unseen: Counter[str]) -> list[str]:
        terms = self._splitter.terms(text)
        unseen["words"] += sum(" " not in term for term in terms if term not in self._counts.terms)
        return [term for term in terms if term in self._terms]

    def _information(self) -> Floats:
        """Between the class and whether a term of a text is this one, times the terms in a text."""
        rest = np.maximum(self._counts.counts.sum(axis=0) - self._kept, 0)
        return np.maximum(summed_information(np.stack([self._kept.T, rest.T])), 0) / float(self._counts.totals.sum())


def texts_of(cells: Cells) -> list[object]:
    values, indices = distinct(cells)
    return [None if index < 0 else values[index] for index in indices.tolist()]


def text_position(table: Table, column: Label | None, ignore: Sequence[Any], carried: Sequence[int]) -> int:
    """The column of the texts: that of this name, or else the only one that it can be."""
    if isinstance(table.names, range):
        return 0
    roles = Roles(table, ignore=ignore)
    free = list(roles.match().values())
    if column is not None and (len(free) > 1 or not ignore):
        return roles.position(column, "the column of the texts")
    free = [at for at in free if at not in carried] or free
    if len(free) != 1:
        raise DataError(
            Message(
                f"Any of the columns {listing(table.names)} could hold the texts",
                Remedy("choose one", "column", choices=tuple(str(table.names[at]) for at in free)),
            )
        )
    return free[0]


def _unseen_words(count: int, _: object) -> str:
    return f"{count:,} word(s) were never seen in training, and are left out of their texts' scores"


@dataclass(eq=False, repr=False, kw_only=True)
class TextClassifier(Classifier):
    """Naive Bayes for texts, in which each word and phrase is a feature.

    X is a list or column of texts, or a table or its path. A bare string is always a path. A string in a list is
    always a text, so several files are given as `Path` objects.

    Args:
        phrases: The most words in a phrase (n-gram).
        presence: Whether a term counts once in a text, and not each time that it occurs.
        smoothing: The pseudo-count of each term in each class.
        select: Keeps that many terms, those with the most mutual information with the class.
        calibrated: Corrects the overconfidence of the probabilities, on held-out folds.
        priors: "equal", or each class's probability, in place of its share of the rows.
        column: The column of a table that holds the texts.
        case: "merge" or "keep", for labels that differ only in letter case.
        missing: The markers of a missing label or text.

    Example:
        >>> model = sumout.TextClassifier().fit(["Claim your prize", "Lunch at one?"], ["spam", "ham"])
        >>> model.predict(["A prize for you"]).tolist()
        ['spam']
    """

    phrases: int = 2
    presence: bool = True
    smoothing: float = 0.25
    select: int | None = None
    calibrated: bool = False
    priors: Mapping[Any, float] | Literal["equal"] | None = None
    column: Label | None = None
    case: Case | None = None
    missing: str | Iterable[str] | None = None

    _COUNTED_UNDER = "phrases", "presence"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _check(self) -> None:
        super()._check()
        as_count(self.phrases, "phrases", 1)

    def _rows(self, X: Any, fitted: Fitted | None) -> object:
        """A string in a list is never a path, so that no text can make the classifier read a file."""
        if isinstance(X, str) and X != "-" and not _is_path(X):
            raise DataError(f"There is no file {X[:60]!r}. Give texts in a list, even one: [text]")
        if isinstance(X, list | tuple):
            if X and isinstance(X[0], Mapping | os.PathLike):
                return X
        elif is_table(X) or is_records(X) or isinstance(X, Mapping):
            return X
        texts = as_array(X)
        if texts.ndim == 0 or texts.shape[1:] not in ((), (1,)) or any(isinstance(text, list) for text in texts.flat):
            raise DataError(f"TextClassifier takes a list of texts, one for each row, not of the shape {texts.shape}")
        return ArrayTable(texts.reshape(-1, 1))

    def _typed(self, table: Table, y: Any, earlier: Fitted | None) -> Table:
        """Only the labels are typed."""
        if table.notation:
            labels = Roles(table).position(y, "the class column") if isinstance(y, str | int) else None
            table.textual |= {at for at in range(len(table.names)) if at != labels}
        return table.typed()

    def _opened(self, X: Any, options: dict[str, Any]) -> tuple[Table, list[Any]]:
        """A `column` that was set after training says where this table has the texts."""
        table, ignore = super()._opened(X, options)
        if self.column is not None and not isinstance(table.names, range):
            at = text_position(table, self.column, (), ())
            return table, [*ignore, *(name for position, name in enumerate(table.names) if position != at)]
        return table, ignore

    def _count(self, examples: Examples, earlier: TermCounts | None) -> TermCounts:
        table, classes = examples.table, len(examples.classes)
        named = earlier.column if earlier and self.column is None else self.column
        at = text_position(table, named, (), examples.carried)
        if at in examples.carried:
            raise DataError(f"The column {table.names[at]!r} cannot hold both the texts and their classes or weights")
        column = self.column if isinstance(table.names, range) else as_label(table.names[at], "A column's name")
        none, splitter = TermCounts(column, np.zeros(classes), {}, np.zeros((0, classes))), self._splitter()

        def counted(own: Examples) -> TermCounts:
            chunks = own.chunks([at], 4 * TEXTS_IN_A_CHUNK, "Counting")
            return sum((TermCounts.of(cells, targets, classes, splitter) for _, (cells,), targets in chunks), none)

        counts = examples.merged([at], counted, operator.add, "Counting")
        return earlier + counts if earlier else counts

    def _scorer(self, statistics: TermCounts, reading: Schema) -> TermScorer:
        select = None if self.select is None else int(self.select)
        return TermScorer(statistics, self._splitter(), float(self.smoothing), select)

    def _splitter(self) -> Splitter:
        return Splitter(int(self.phrases), bool(self.presence))


def _is_path(text: str) -> bool:
    path = os.path.expanduser(text)
    return os.path.exists(path) or (" " not in text and "*" in text)
