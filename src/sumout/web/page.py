"""The page's own files. It opens with dozens of small modules, so they come from memory, ahead of the routes."""

from pathlib import Path

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class PageFiles:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._files = {
            f"/static/{path.relative_to(_STATIC).as_posix()}": (path.read_bytes(), _TYPES[path.suffix])
            for path in _STATIC.rglob("*")
            if path.suffix in _TYPES
        }
        self._files["/"] = self._files["/static/index.html"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "GET" and scope["path"] in self._files:
            content, media_type = self._files[scope["path"]]
            await Response(content, media_type=media_type)(scope, receive, send)
        else:
            await self._app(scope, receive, send)
