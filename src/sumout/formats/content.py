"""Whether a file is a model or a table, for a program that takes both."""

import zlib
from contextlib import suppress
from typing import Literal

from sumout.file_kinds import START, kind_of
from sumout.formats.registry import FORMATS

_GZIP = 16 + zlib.MAX_WBITS


def file_holds(start: bytes, name: str = "") -> Literal["model", "table"]:
    """Tell whether a file is for `load` or for `open_table`: by how it starts, or else by its name.

    Args:
        start: The file's first bytes, gzipped or not. 64 KiB are enough.
        name: The file's name.

    Returns:
        "model" or "table". Anything may be a table, so a file of no known kind counts as one.

    Example:
        >>> sumout.file_holds(b"network rain {}", "rain.txt"), sumout.file_holds(b"network,speed", "export")
        ('model', 'table')
    """
    name = name.lower().removesuffix(".gz")
    with suppress(zlib.error):
        start = zlib.decompressobj(_GZIP).decompress(start, START) or start
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "ignore").encode()
    if (kind := kind_of(start, name)) and kind.holds:
        return kind.holds
    if name.endswith(".json") and _are_records(start):
        return "table"
    return "model" if any(name.endswith(known.extensions) for known in FORMATS.values()) else "table"


def _are_records(start: bytes) -> bool:
    """Whether JSON is an array, or has an object on each line. A model is one object."""
    first, _, rest = start.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
    return first.startswith(b"[") or (first.rstrip().endswith(b"}") and rest.startswith(b"{"))
