"""Files: uploads, downloads, and saving over the opened file with nothing lost in silence."""

import gzip
import itertools
import re
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fastapi import Request
from starlette.requests import ClientDisconnect

import sumout
from sumout import DynamicNetwork, Network, SumoutError, TooLarge, collect_notices, model_formats
from sumout.web.names import stem_of
from sumout.web.problems import Refusal, noticed

RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}}
_EXTENSIONS = (".csv", ".tsv", ".txt", *(each for known in model_formats().values() for each in known))
_OUR_JSON = re.compile(rb'\s*\{\s*"format"\s*:\s*"sumout"')


class Upload:
    """A file under a name of the server's own; the sender's is only a label. It goes when nothing refers to this."""

    def __init__(self, name: str) -> None:
        self.name = re.split(r"[/\\]", name)[-1][-200:] or "upload"
        self.folder = tempfile.TemporaryDirectory(prefix="sumout-", ignore_cleanup_errors=True)
        extension = next((each for each in _EXTENSIONS if name.lower().removesuffix(".gz").endswith(each)), ".data")
        self.path = Path(self.folder.name, f"upload{extension}")

    @property
    def stem(self) -> str:
        return stem_of(self.name)

    def require_unpacked(self, most: int) -> None:
        """Refuse a gzip file that holds more than `most` bytes. A broken one is left for its reader to report."""
        with suppress(OSError, EOFError, zlib.error), gzip.open(self.path) as file:
            if file.seek(most + 1) > most:
                raise TooLarge(f"{self.name} unpacks to over {most >> 20} MiB; name it on the command line instead")


async def received(request: Request, name: str) -> Upload:
    upload = Upload(name)
    try:
        with upload.path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
    except ClientDisconnect:
        raise Refusal(400, "BadRequest", "The upload was broken off") from None
    return upload


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"}


def written(
    net: Network | DynamicNetwork, name: str, format: str | None, compress: bool = False
) -> tuple[bytes, list[str]]:
    """The file in a format, and what it does not keep. Messages call it `name`."""
    with tempfile.TemporaryDirectory(prefix="sumout-") as folder:
        path = Path(folder, "model")
        with noticed(path, name) as losses:
            sumout.save(net, path, format, compress=compress)
        return path.read_bytes(), [loss.problem for loss in losses]


class OpenedFile:
    def __init__(self, path: Path) -> None:
        self._path, self._content = path.absolute(), path.read_bytes()
        # A file is read by its content, whatever its name says, and so must be written.
        self._format, self._compress = sumout.detect_format(path), self._content.startswith(b"\x1f\x8b")

    def overwrite(self, net: Network | DynamicNetwork, confirmed: bool) -> str | None:
        """Refuse, unless `confirmed`, if anything would be lost. What the old file alone held is kept in a copy."""
        data, losses = written(net, self._path.name, self._format, self._compress)
        risk = self._risk()
        if (losses or risk) and not confirmed:
            message = f"Saving over {self._path.name} would lose something. Confirm it, or download the model instead"
            details = [f"{risk}. A copy of it will be kept beside it", *losses] if risk else losses
            raise Refusal(409, "WouldLose", message, details)
        copy = self._copy() if risk else None
        with noticed(self._path, self._path.name):
            sumout.save(net, self._path, self._format, compress=self._compress)
        self._content = data
        return copy

    def _risk(self) -> str | None:
        """Why the file on disk may hold something that the open model does not."""
        if not self._path.exists():
            return None
        if (old := self._path.read_bytes()) != self._content:
            return "The file has changed on disk since it was opened"
        with suppress(SumoutError), collect_notices():
            if _OUR_JSON.match(old) or written(sumout.load(self._path), "", self._format, self._compress)[0] == old:
                return None
        return "Another tool wrote this file, and what sumout does not read, such as comments and colours, goes"

    def _copy(self) -> str:
        names = (f"{self._path.name}.bak{n or ''}" for n in itertools.count())
        copy = next(path for path in map(self._path.with_name, names) if not path.exists())
        shutil.copy2(self._path, copy)
        return copy.name
