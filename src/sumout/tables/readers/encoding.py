"""Turning bytes into text: Unicode, with or without a mark, or a code page. chardet tells which."""

import io
import re
from functools import partial
from itertools import filterfalse, islice
from typing import IO

from sumout.errors import Message, notice
from sumout.remedies import OTHER_ENCODING

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = (*range(1250, 1257), 874, 932, 949, 950)
_CODE_PAGES = (*(f"cp{number}" for number in _WINDOWS), "gb18030", "koi8-r", "euc_jis_2004")
_PRIORS = {"cp1252": 2}  # or else a list of Western names, which is in no one language, may pass for Czech
_BLOCK, _BLOCKS = 1 << 12, 32


def encoding_of(file: IO[bytes] | io.BufferedIOBase) -> str:
    """The name of the codec for a file of any size, wherever its accents stand."""
    import chardet

    start, blocks = file.read(_BLOCK), iter(partial(file.read, _BLOCK), b"")
    sample = b"".join([start, *islice(filterfalse(bytes.isascii, blocks), _BLOCKS)])
    # Its models are of prose, so it is shown each word once, and not the numbers of a table. UTF-16 cannot be split.
    words = dict.fromkeys(filterfalse(bytes.isascii, re.findall(rb"[^\s,;\d]{2,}", sample))) or [sample]
    prose = sample if b"\0" in sample else b" ".join([*words, b"and other plain words"])
    found = chardet.detect_all(prose, True, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)
    encoding = max(found, key=lambda each: each["confidence"] * _PRIORS.get(each["encoding"] or "", 1))["encoding"]
    if encoding not in _CODE_PAGES:
        return encoding or "utf-8"
    text = sample.decode(errors="replace")
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"  # with a stray byte, which is then an error, where a code page would garble every other accent
    notice(
        Message(
            f"The file is not Unicode, and is read as {encoding.replace('cp125', 'Windows-125')}. If its letters look "
            "wrong, save it as UTF-8",
            OTHER_ENCODING._replace(choices=tuple(page for page in _CODE_PAGES if page != encoding)),
        )
    )
    return encoding


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text in these bytes, without its byte-order mark. Raises `UnicodeError` if they are not text."""
    return data.decode(encoding or encoding_of(io.BytesIO(data))).removeprefix("\ufeff")
