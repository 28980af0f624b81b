"""Files that requests bring, and that replies give."""

import gzip
import re
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fastapi import Request
from starlette.requests import ClientDisconnect

from sumout import TooLarge, model_formats
from sumout.web.problems import Refusal
from sumout.web.storage.names import stem_of

RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}}
_EXTENSIONS = (".csv", ".tsv", ".txt", *(each for known in model_formats().values() for each in known))


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sumout-", ignore_cleanup_errors=True)


class Upload:
    """A file under a name of the server's own; the sender's is only a label. It goes when nothing refers to this."""

    def __init__(self, name: str) -> None:
        self.name = re.split(r"[/\\]", name)[-1][-200:] or "upload"
        self.folder = scratch_folder()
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
