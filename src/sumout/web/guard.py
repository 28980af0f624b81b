"""Who may ask: the checks of Host, Origin, token and size that every request passes, and the headers on every reply."""

import ipaddress
import re
import secrets
from collections.abc import Iterable

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sumout.web import limits
from sumout.web.problems import Refusal

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_UPLOADS = {"/api/models/upload": limits.MODEL_BYTES, "/api/tables": limits.TABLE_BYTES}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Guard:
    """`hosts` are the names, beside those of loopback, by which the server may be reached.

    A `public` server also answers to any numeric address: only a name can be pointed here by a stranger's site.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str] = (), public: bool = False) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self._app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        most = _UPLOADS.get(scope["path"], limits.JSON_BYTES)
        if refusal := self._refusal(Request(scope), most):
            reply = PlainTextResponse(str(refusal), refusal.status) if scope["path"] == "/" else refusal.response()
            await reply(scope, receive, send_guarded)
        else:
            await self._app(scope, _capped(receive, most), send_guarded)

    def _refusal(self, request: Request, most: int) -> Refusal | None:
        host = request.headers.get("host", "").lower()
        if not self._is_ours(host):
            return Refusal(403, "Forbidden", "This server does not answer to that name. Open the link that it printed")
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return Refusal(403, "Forbidden", "Requests from another site's pages are refused")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        # The page's own scripts and styles are the same for everyone, and a browser cannot send a token for them.
        if not request.scope["path"].startswith("/static/") and not secrets.compare_digest(
            offered.encode(), self._token
        ):
            return Refusal(401, "Unauthorized", "The token is missing or old. Open the link that sumout serve printed")
        length = request.headers.get("content-length", "")
        return Refusal(413, "TooLarge", _too_long(most)) if length.isdecimal() and int(length) > most else None

    def _is_ours(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host)):
            return False
        name = found[1] or found[2]
        try:
            return ipaddress.ip_address(name).is_loopback or self._public
        except ValueError:
            return name in self._hosts


def _capped(receive: Receive, most: int) -> Receive:
    """A body that is sent in chunks declares no length."""
    seen = 0

    async def counting() -> Message:
        nonlocal seen
        message = await receive()
        seen += len(message.get("body", b""))
        if seen > most:
            raise HTTPException(413, _too_long(most))
        return message

    return counting


def _too_long(most: int) -> str:
    return f"This request may hold at most {most >> 20} MiB. The sumout command takes larger files"
