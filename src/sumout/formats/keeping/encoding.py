"""The text of a file, and the way back to its encoding, byte-order mark and line ends."""

import codecs
from contextlib import suppress

from sumout.errors import collect_notices, notice
from sumout.formats.source import ModelFile

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
"""With these codecs the mark stays in the text, so the same one is written again."""


class EncodedText:
    """Where the ends of lines differ within a file they stay as they are, and new lines end in a line feed."""

    def __init__(self, source: ModelFile) -> None:
        self._encoding = next((name for mark, name in _MARKS.items() if source.data.startswith(mark)), source.encoding)
        raw = source.data.decode(self._encoding)
        feeds, self._mark = raw.count("\n"), "\ufeff" * raw.startswith("\ufeff")
        self._newline = "\r" if not feeds and "\r" in raw else "\r\n" if 0 < feeds == raw.count("\r\n") else "\n"
        self.text = raw.removeprefix(self._mark).replace(self._newline, "\n")

    def encoded(self, text: str, is_xml: bool) -> bytes:
        text = self._mark + text.replace("\n", self._newline)
        if is_xml:
            return text.encode(self._encoding, "xmlcharrefreplace")
        with suppress(UnicodeError), collect_notices():
            data = text.encode("utf-8" if self._encoding == "ascii" else self._encoding)
            if self._mark or data.decode(ModelFile("", data).encoding) == text:  # a reader has to guess it
                return data
        notice("The file is now in UTF-8, since its old encoding would not give the new letters back")
        return text.encode()
