"""The tables that have been uploaded."""

import secrets
from collections import deque
from typing import Annotated, cast
from weakref import WeakValueDictionary

from fastapi import Depends, Request

from sumout.web import limits
from sumout.web.files import Upload
from sumout.web.problems import Refusal


class Uploads:
    """The latest few tables, and any that a job still needs, by identifiers that cannot be guessed."""

    def __init__(self) -> None:
        self._latest = deque[Upload](maxlen=limits.KEPT_TABLES)
        self._by_id = WeakValueDictionary[str, Upload]()

    def __getitem__(self, id: str) -> Upload:
        if (upload := self._by_id.get(id)) is None:
            raise Refusal(404, "NotFound", "The server no longer has this table. Choose its file again")
        return upload

    def keep(self, upload: Upload) -> str:
        self._by_id[id := secrets.token_hex(8)] = upload
        self._latest.append(upload)
        return id

    def clear(self) -> None:
        self._latest.clear()


async def _uploads(request: Request) -> Uploads:
    return cast(Uploads, request.app.state.workshop.tables)


Tables = Annotated[Uploads, Depends(_uploads)]
