"""The first rows of a file, in a time that does not grow with a text's or a Parquet file's length."""

import io
from collections.abc import Iterator, Sequence

from sumout.tables.readers.encoding import encoding_of
from sumout.tables.readers.faulty_rows import FaultyRows
from sumout.tables.readers.source import ByteSource, DecodedText
from sumout.tables.table import Chunk, Table, TableOptions, View

FIRST_ROWS = 10_000

_MOST_CELLS, _LEAST_ROWS = 1 << 20, 20
_JUDGED_BYTES = 1 << 24  # the encoding is told from these
_LONGEST_CELL = 1000  # lines


class OpeningText(DecodedText):
    """A text that ends after its first million characters or so."""

    def __init__(self, source: ByteSource, options: TableOptions) -> None:
        with source.opened() as file:
            self.encoding = options.get("encoding") or encoding_of(io.BytesIO(file.read(_JUDGED_BYTES)))
        self.source, self.title, self.faulty = source, source.title, FaultyRows(source.title, options)
        blocks = super().blocks()
        self.sample = next(blocks, "")
        self.is_whole = next(blocks, None) is None
        if not self.is_whole:
            self.sample = _outside_quotes(self.sample)

    def blocks(self, length: int = 1) -> Iterator[str]:
        yield self.sample


def _outside_quotes(text: str) -> str:
    """Whole lines, without those of a last quoted cell that goes on beyond them."""
    quotes, end = text.count('"'), len(text)
    for _ in range(_LONGEST_CELL):
        if quotes % 2 == 0:
            return text[:end] or text
        start = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', start, end), start
    return text


class FirstRows(View):
    """Held in memory, so that they are quick to read again."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        most = min(FIRST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // max(1, len(table.names))))
        self._chunks, self._length, self.is_whole = list[Chunk](), 0, True
        for start, stop, columns in table.chunks(range(len(table.names)), most):
            if start >= most:
                self.is_whole = False
                break
            self._chunks.append(Chunk(start, stop, columns))
            self._length = stop

    def __len__(self) -> int:
        return self._length

    def expected_rows(self) -> int:
        return self._length

    def as_written(self) -> Table:
        return self

    def chunks(self, positions: Sequence[int], size: int) -> Iterator[Chunk]:
        for start, stop, columns in self._chunks:
            for first in range(0, stop - start, size):
                cells = [columns[at][first : first + size] for at in positions]
                yield Chunk(start + first, min(start + first + size, stop), cells)
