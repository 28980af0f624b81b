"""Telling a tab that has outlived its server. With a fixed token and port, `main` may now be another model."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sumout.web.problems import Refusal

_HEADER = "Sumout-Session"


class SessionCheck:
    """Every reply names this run of the server, and a request that names another is refused."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._session = app, secrets.token_hex(8)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_named(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[_HEADER] = self._session
            await send(message)

        app = self._app
        if scope["type"] == "http" and Headers(scope=scope).get(_HEADER, self._session) != self._session:
            app = Refusal(409, "Restarted", "The server has been restarted, perhaps with another model").response()
        await app(scope, receive, send_named)
