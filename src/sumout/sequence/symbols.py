"""Sequences of symbols, as users hold them, turned into integer codes."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumout.arguments import listed
from sumout.arrays import MISSING, Codes, Floats, Ints
from sumout.compiled import kernel
from sumout.errors import DataError, Message, ModelError, Remedy, SumoutError, listing, notice
from sumout.labels import Label, Labels, as_label
from sumout.sequence.readers.recipe import FASTA_LETTERS, Recipe, recipe_of, schema_of
from sumout.sequence.steps import FILE_NAME, TimeSteps, described, is_sequence, is_source, only_sequence, sequence_list

Symbols: TypeAlias = Iterable[Any]
"""One sequence: a string of characters, bytes, a list, an array or a column. None and NaN are gaps."""

_TABLE = 1 << 21  # whole numbers below this are coded through a table; it holds every Unicode character
_WORD_LENGTH = 20  # on average, at most

_END = b"\xff"  # no text in UTF-8 holds it

_MANY = 4096
_SAMPLE = 64
_SHORT = 12  # longer text is looked up faster by the hash that Python keeps of it
_EXACT_BYTES = 7  # a word of up to this many is its own key
_SCRAMBLE = 0x1E3779B97F4A7C15
_FULL, _SPLIT_WRONGLY = -1, -2


class Alphabet(Labels):
    """A model's states in order, the symbols that mean a gap, and how its file was read. Symbols match exactly.

    If it `spells`, an unseen symbol pays for its spelling. Only a model file can say otherwise.
    """

    variables: tuple[Label, ...] = ()

    def __init__(
        self, states: Iterable[object], gaps: object = (), recipe: Recipe | None = None, spells: bool = True
    ) -> None:
        self.recipe, self.spells = recipe, spells
        self.states = self.values = _state_labels(states)
        self.gaps = _gap_symbols(gaps)
        self._codes = dict(zip(_keys(self.states), itertools.count()))
        if both := [gap for gap, key in zip(self.gaps, _keys(self.gaps), strict=True) if key in self._codes]:
            raise ModelError(f"{listing(both)} cannot be both a state and a gap")
        self._codes |= dict.fromkeys(_keys([*self.gaps, None]), MISSING)
        for marker in schema_of(recipe).missing or ():
            spellings = [marker, int(marker)] if marker.removeprefix("-").isdecimal() else [marker]
            self._codes = dict.fromkeys(spellings, MISSING) | self._codes
        if recipe and recipe.unit in FASTA_LETTERS:  # letters typed later mean what they did in the file
            known, unsure = FASTA_LETTERS[recipe.unit]
            letters = dict.fromkeys(unsure, MISSING) | {x: self._codes[x] for x in known + unsure if x in self._codes}
            self._codes = {x.lower(): code for x, code in letters.items()} | letters | self._codes

    @classmethod
    def of(cls, symbols: Iterable[object]) -> Self:
        """The alphabet of some symbols that may repeat, in the order in which they first come."""
        return cls([symbol for _, symbol in dict.fromkeys((str(symbol), symbol) for symbol in symbols)])

    def with_recipe(self, recipe: Recipe | None) -> Self:
        return type(self)(self.states, self.gaps, recipe, self.spells)

    def codes(self, labels: Sequence[Label | None]) -> list[int]:
        """For each, the position of a state, `MISSING` for a gap, or the alphabet's length for anything else."""
        return list(map(self._codes.get, _keys(labels), itertools.repeat(len(self))))

    def index(self, value: object, error: type[SumoutError] = DataError) -> int:
        """The position of a state, which must be one."""
        if not 0 <= (code := self.codes([_symbol(value, error)])[0]) < len(self):
            raise error(f"{value!r} is not a state of the model. Its states are {listing(self.states)}")
        return code

    def encode(self, sequence: Symbols) -> TimeSteps:
        """One sequence. A string that is itself a state, such as "rain", is a sequence of that one symbol."""
        if isinstance(sequence, int | np.integer) or (isinstance(sequence, str) and sequence in self._codes):
            sequence = [sequence]
        elif is_source(sequence):
            sequence = only_sequence(sequence, self)
        elif not is_sequence(sequence):
            raise DataError(f"A sequence is a string, bytes, a list, an array or a column, not {described(sequence)}")
        return self._encode([sequence])

    def encode_all(self, sequences: Any) -> TimeSteps:
        """A list of sequences."""
        return self._encode(sequence_list(sequences, like=self))

    def decode(self, codes: NDArray[np.integer[Any]]) -> list[Any]:
        """The states that codes stand for, with None for a gap or an unseen symbol."""
        own = self._are_positions and 0 <= codes.min(initial=0) <= codes.max(initial=0) < len(self)
        decoded: list[Any] = (codes if own else self._objects.take(codes)).tolist()
        return decoded

    def log_spellings(self, symbols: Sequence[Label]) -> Floats:
        """The log-probability that a symbol outside the alphabet is spelt as each of these.

        Its bytes in UTF-8, and a mark for its end, are drawn one by one with the frequencies that they have in the
        states, each counted once more.
        """
        spelt = _spelt(symbols)
        return np.add.reduceat(self._byte_logs[spelt], np.append(0, np.flatnonzero(spelt == _END[0])[:-1] + 1))

    @functools.cached_property
    def _byte_logs(self) -> Floats:
        counts = np.bincount(_spelt(self.states), minlength=256) + 1
        return np.asarray(np.log(counts / counts.sum()))

    @functools.cached_property
    def _are_positions(self) -> bool:
        return self.are(range(len(self)))

    @functools.cached_property
    def _objects(self) -> NDArray[np.object_]:
        return np.array([*self.states, None], object)

    @functools.cached_property
    def _text_lengths(self) -> set[int]:
        return {len(state) for state in self.states if isinstance(state, str)}

    def _is_misread(self, text: str | bytes) -> bool:
        """A vocabulary has words of one letter too, so there a single foreign character gives the mistake away."""
        if isinstance(text, bytes):
            return not any(type(state) is int and 0 <= state < 256 for state in self.states)
        return 1 not in self._text_lengths or (max(self._text_lengths) > 1 and not self._codes.keys() >= set(text))

    def _encode(self, sequences: list[Any]) -> TimeSteps:
        for each in sequences:
            if isinstance(each, str | bytes) and each and self._is_misread(each):
                raise DataError(
                    f"{each[:40]!r} is read as a sequence of {'characters' if isinstance(each, str) else 'byte values'}"
                    f", but the model's states are {listing(self.states, 6)}. A sequence is a list of those, and "
                    "several sequences are a list of such lists"
                )
        return _coded(self, _distinct(sequences))


def learn_alphabet(
    sequences: Any, *, states: Iterable[object] | None = None, gaps: object = ()
) -> tuple[Alphabet, TimeSteps]:
    """The alphabet of training sequences, sorted unless `states` lists it, and their codes."""
    given, gaps = sequence_list(sequences, symbolic=True), _gap_symbols(gaps)
    _check_form(given, gaps, column=getattr(sequences, "ndim", None) == 1)
    distinct = _distinct(given)
    alphabet = Alphabet(_in_order(distinct.symbols, gaps) if states is None else states, gaps, recipe_of(given))
    steps = _coded(alphabet, distinct)
    if steps.unseen:
        raise DataError(f"The sequences hold {listing(steps.unseen)}, which states= does not list")
    if steps.values.max(initial=MISSING) == MISSING:
        raise DataError("The sequences hold no symbols, so there is nothing to fit")
    return alphabet, steps


class _Distinct(NamedTuple):
    """Sequences end to end, where the number `places[i]` stands for `symbols[i]`."""

    numbers: NDArray[np.integer[Any]]
    bounds: Ints
    symbols: list[Label | None]
    places: Ints


def _in_order(symbols: list[Any], gaps: tuple[Label, ...]) -> list[Any]:
    """Each symbol but the gaps, once: bools, then numbers, then text."""
    kinds, states = set(map(type, symbols)), []
    for kind in (kind for kind in (bool, int, str) if kind in kinds):
        found = dict.fromkeys(symbols if len(kinds) == 1 else [symbol for symbol in symbols if type(symbol) is kind])
        for gap in gaps:
            if type(gap) is kind:
                found.pop(gap, None)
        states += sorted(found)
    return states


def _coded(alphabet: Alphabet, distinct: _Distinct) -> TimeSteps:
    table = np.zeros(distinct.places.max(initial=0) + 1, np.int32)
    table[distinct.places] = codes = np.fromiter(alphabet.codes(distinct.symbols), np.int32, len(distinct.symbols))
    steps, new = TimeSteps(table.take(distinct.numbers), distinct.bounds), np.flatnonzero(codes == len(alphabet))
    if not len(new):
        return steps
    unseen: list[Any] = [distinct.symbols[i] for i in new]
    which = np.searchsorted(distinct.places[new], distinct.numbers[steps.values == len(alphabet)])
    return steps._replace(unseen=tuple(unseen), which_unseen=which)


def _spelt(symbols: Sequence[Label]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(str(symbol).encode(errors="surrogatepass") + _END for symbol in symbols), np.uint8)


def _distinct(sequences: list[Any]) -> _Distinct:
    parts = [_plain(sequence) for sequence in sequences]
    bounds = np.cumsum([0, *map(len, parts)], dtype=np.int64)
    kinds = {part.dtype if isinstance(part, np.ndarray) else type(part) for part in parts}
    kind = kinds.pop() if len(kinds) == 1 else None
    numbers: NDArray[Any]
    if kind is str:
        text = "".join(parts)
        encoding, width = ("ascii", "u1") if text.isascii() else ("utf-32-le", "<u4")
        numbers = np.frombuffer(text.encode(encoding, "surrogatepass"), width)
        places = _present(numbers)
        return _Distinct(numbers, bounds, list(map(chr, places.tolist())), places)
    if kind is bytes or (isinstance(kind, np.dtype) and kind.kind in "iu"):
        numbers = np.frombuffer(b"".join(parts), np.uint8) if kind is bytes else np.concatenate(parts)
        if numbers.min(initial=0) >= 0 and numbers.max(initial=0) < _TABLE:
            places = _present(numbers)
            return _Distinct(numbers, bounds, places.tolist(), places)
    if isinstance(kind, np.dtype) and kind.kind in "iufb":
        values, numbers = np.unique(np.concatenate(parts), return_inverse=True)
        found = values.tolist()
    else:
        lists = [part.tolist() if isinstance(part, np.ndarray) else part for part in parts]
        items: Any = lists[0] if len(lists) == 1 else functools.reduce(operator.iadd, lists, [])
        found, numbers = _numbered_words(items) or _numbered_values(items)
    symbols = [value if type(value) is str else _symbol(value) for value in found]
    return _Distinct(numbers, bounds, symbols, np.arange(len(found)))


def _present(numbers: NDArray[Any]) -> Ints:
    present = np.zeros(int(numbers.max(initial=0)) + 1, np.bool_)
    present[numbers] = True
    return np.flatnonzero(present)


def _plain(sequence: Any) -> Any:
    """A sequence as a string, bytes, a list or a flat array."""
    if type(sequence) in (str, bytes, list):
        return sequence
    if isinstance(sequence, bytes | bytearray):
        return bytes(sequence)
    if type(sequence) is not np.ndarray and is_source(sequence):
        raise DataError(
            "A sequence of symbols is one column, not a table; for vectors of measurements use GaussianChain"
        )
    if not hasattr(sequence, "__array__") or isinstance(sequence, np.ma.MaskedArray):
        return sequence.tolist() if hasattr(sequence, "tolist") else list(sequence)
    array = np.asarray(sequence)
    if array.ndim != 1:
        raise DataError(
            f"A sequence of symbols has one axis, but this has shape {array.shape}. Give one column; "
            "for vectors of measurements use GaussianChain"
        )
    if array.dtype.kind in "mM":
        raise DataError("A sequence holds dates or durations; give the column of events, or write them as text")
    if array.dtype.kind == "f" and hasattr(sequence, "to_list") and np.nanmax(abs(array), initial=0) >= 2**53:
        return sequence.to_list()  # a column of long whole numbers with missing values, which floats would round
    return array


def _symbol(value: object, error: type[SumoutError] = DataError) -> Label | None:
    """The label that an item is, or None for a gap."""
    if value is None or type(value) is str or type(value) is int:
        return value
    if isinstance(value, float | np.floating):
        if value != value:
            return None
        if float(value).is_integer():
            return int(value)
        raise error(
            f"{value} is a fractional number, and cannot be a symbol. For measurements use GaussianChain, "
            "or round them or cut them into bins first"
        )
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    try:
        return as_label(value, "A symbol")
    except ModelError as refusal:
        raise error(str(refusal)) from None


def _state_labels(states: Any) -> tuple[Label, ...]:
    if type(states) is list and set(map(type, states)) == {str} and len(set(states)) == len(states):
        return tuple(states)  # a vocabulary, which needs no checking word by word
    return Labels(list(states) if isinstance(states, str | bytes) else states, "state", "the model").values


def _keys(labels: Sequence[Label | None]) -> Sequence[object]:
    """Keys under which a dictionary tells True from 1."""
    return [(x,) if type(x) is bool else x for x in labels] if bool in map(type, labels) else labels


def _gap_symbols(gaps: Any) -> tuple[Label, ...]:
    return tuple(sorted((gap for gap in map(_symbol, listed(gaps)) if gap is not None), key=repr))


def _check_form(sequences: list[Any], gaps: tuple[Label, ...], column: bool) -> None:
    """Catch a list of symbols given as a list of sequences, and gaps that the sequences could never hold."""
    kinds, words = set(map(type, sequences)), [gap for gap in gaps if isinstance(gap, str)]
    if kinds == {bytes} and words:
        raise ModelError(f"The sequences are bytes, so write the gaps as bytes too: gaps={''.join(words).encode()!r}")
    if not kinds or not all(issubclass(kind, str) for kind in kinds):
        return
    if any(len(word) > 1 for word in words):
        singly = Remedy("list them one by one", "gaps", list("".join(words)))
        raise ModelError(Message("The symbols are characters, and so must the gaps be", singly))
    if all(map(FILE_NAME.fullmatch, sequences)):
        notice(f"{sequences[0]!r} is read as a sequence of characters, since read_sequences finds no such file")
    lengths = list(map(len, sequences))
    advice = "If they are the symbols of one sequence, put them in a list: [sequence]"
    if max(lengths) == 1 and len(sequences) > 1:
        raise DataError(f"Expected a list of sequences, but found single characters. {advice}")
    if sum(lengths) <= _WORD_LENGTH * len(lengths) and 1 < len(set(sequences)) <= 0.75 * len(sequences):
        if column:
            raise DataError(
                f"Expected a list of sequences, but found a column of repeated words such as {sequences[0]!r}. "
                f"{advice}. If each is a sequence of characters, pass list(column)"
            )
        notice(f"Each string, such as {sequences[0]!r}, is read as a sequence of characters. {advice}")


def _numbered_values(items: Any) -> tuple[list[Any], Codes]:
    """The distinct items of a list, and the position of each item among those."""
    positions: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        numbers = np.fromiter(map(positions.__getitem__, items), np.int32, len(items))
    except TypeError:
        raise DataError(
            "A symbol must be text, a whole number or a bool, but a sequence holds lists or the like. "
            "Give one sequence where one is expected; for vectors of measurements use GaussianChain"
        ) from None
    if (0 in positions or 1 in positions) and {bool, np.bool_} & set(map(type, items)):
        typed, numbers = _numbered_values([(type(item), item) for item in items])  # a dictionary takes True for 1
        return [item for _, item in typed], numbers
    return list(positions), numbers


def _numbered_words(items: Any) -> tuple[list[Any], Codes] | None:
    """Many short words are numbered faster as one run of bytes. None for anything else.

    They come ordered by their first bytes, which leaves little to do for whoever sorts them. With a dictionary in its
    place, fitting and scoring trigrams of words takes about a tenth longer.
    """
    if len(items) < _MANY:
        return None
    try:
        if sum(map(len, sample := items[:: len(items) // _SAMPLE])) > _SHORT * len(sample):
            return None
        text = np.frombuffer(("\0".join(items) + "\0").encode(errors="surrogatepass"), np.uint8)
    except TypeError:
        return None
    numbers, room, n = np.empty(len(items), np.int32), _MANY // 8, _FULL
    while n == _FULL:
        room *= 8
        known = np.empty((room, 4), np.int64)
        n = _number(text, np.full(4 * room, -1, np.int32), known, numbers)
    if n == _SPLIT_WRONGLY:
        return None
    order, ranks = np.argsort(known[:n, 3]), np.empty(n, np.int32)
    ranks[order] = np.arange(n)
    return list(map(items.__getitem__, known[order, 2].tolist())), ranks.take(numbers)


@kernel
def _number(text: NDArray[np.uint8], slots: Codes, known: Ints, numbers: Codes) -> int:
    """Number words that each end in NUL, through a hash table, and give how many differ.

    A row of `known` holds a word's key, where it first comes among the bytes and among the words, and its first bytes.
    """
    n, at, mask = 0, 0, len(slots) - 1
    for i in range(len(numbers)):
        start, key = at, 0
        while text[at]:
            key = key * 257 + text[at]
            at += 1
        key = int(np.int64(key << 1)) | (at - start > _EXACT_BYTES)
        at += 1
        slot = (key ^ key >> 29) * _SCRAMBLE >> 32 & mask
        while slots[slot] >= 0:
            number = slots[slot]
            if known[number, 0] == key:
                same = 0 if key & 1 else at - start
                while same < at - start and text[known[number, 1] + same] == text[start + same]:
                    same += 1
                if same == at - start:
                    break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            if n == len(known):
                return _FULL
            head = 0
            for byte in range(start, start + _EXACT_BYTES):
                head = head << 8 | text[min(byte, at - 1)]
            known[n, 0], known[n, 1], known[n, 2], known[n, 3] = key, start, i, head
            slots[slot] = n
            n += 1
        numbers[i] = slots[slot]
    return n if at == len(text) else _SPLIT_WRONGLY
