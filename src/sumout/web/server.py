"""`sumout.serve`: the application with its guard, listening for the page, and leaving unsaved work for the next."""

import errno
import ipaddress
import os
import secrets
import socket
import warnings
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI

import sumout
from sumout import DynamicNetwork, Message, Network, Notice, Remedy, SumoutError
from sumout.web import lanes, problems
from sumout.web.answers import routes as questions
from sumout.web.editing import routes as editing
from sumout.web.guard import Guard
from sumout.web.logs import routes as logs
from sumout.web.models import routes as models
from sumout.web.models.documents import Document, Documents
from sumout.web.page import PageFiles
from sumout.web.sessions import SessionCheck
from sumout.web.storage import recovery
from sumout.web.tables import jobs

USUAL_PORT = 8642
_SHORTEST_TOKEN = 16
_WARMED = "engine.exact", "data", "statistics", "learning", "engine"  # jobs find theirs on disk
_PUBLIC = "Other machines can reach this server, and nothing is encrypted. Anyone with the link can edit"


def serve(
    model: str | os.PathLike[str] | Network | DynamicNetwork | None = None,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_hosts: Iterable[str] = (),
    token: str | None = None,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve the workbench and its JSON API until interrupted. In a notebook, call this on a thread of its own.

    Args:
        model: A `Network` or `DynamicNetwork`, a model file or an example's name. Without one, the page opens on the
            examples. New files are saved beside the model's file, or else in the current folder.
        host: The address to listen on. Any but loopback lets other machines connect.
        port: By default 8642, or any free one if that is taken. 0 is any free one.
        allow_hosts: Further names by which the server is reached.
        token: What every request must bring: 16 or more ASCII characters. By default the environment variable
            SUMOUT_TOKEN, or else a fresh one.
        ready: Called with the link, which holds the token, once connections are accepted. By default it is printed.

    Example:
        >>> import sys
        >>> try:
        ...     sumout.serve(sumout.example("asia"), port=0, ready=sys.exit)  # stop as soon as it listens
        ... except SystemExit as link:
        ...     print(link)
        http://127.0.0.1:.../?token=...
    """
    token = os.environ.get("SUMOUT_TOKEN", secrets.token_urlsafe(24)) if token is None else token
    if len(token) < _SHORTEST_TOKEN or not token.isascii():
        raise SumoutError(f"The token (SUMOUT_TOKEN) needs at least {_SHORTEST_TOKEN} ASCII characters, to be safe")
    if not host.strip():
        raise SumoutError(
            Message("The host needs an address", Remedy("listen on this machine alone", "host", "127.0.0.1"))
        )
    if port is not None and not (isinstance(port, int) and 0 <= port <= 65535):
        raise SumoutError(f"The port must be a whole number from 0 to 65535, not {port!r}")
    documents, names = Documents(), [host, *([allow_hosts] if isinstance(allow_hosts, str) else allow_hosts)]
    if model is not None:
        documents.open_main(model)
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        if public := not bound.is_loopback:
            warnings.warn(_PUBLIC, Notice, stacklevel=2)
            names.append(socket.gethostname())
        documents.shared = public or len(names) > 1
        shown = socket.gethostname() if bound.is_unspecified else f"[{host}]" if ":" in host else host
        app = create_app(documents, token, names, public)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, server_header=False, timeout_graceful_shutdown=2
        )
        (ready or partial(print, flush=True))(f"http://{shown}:{port}/?token={quote(token, safe='')}")
        with sumout.warm_up(*_WARMED):
            uvicorn.Server(config).run([listener])


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The description of the API, with the token that the guard wants. It is made only when it is asked for."""
        description = super().openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        return description


def create_app(documents: Documents, token: str, hosts: Iterable[str] = (), public: bool = False) -> Guard:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            app.state.workshop.stop()
            _leave_journals(documents)

    app = _Application(
        title="sumout",
        version=version("sumout"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # these pages would load scripts from elsewhere
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": problems.Problem}},
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.report),
    )
    app.state.documents, app.state.lanes, app.state.workshop = documents, lanes.Lanes(), jobs.Workshop()
    for routes in (questions, logs, models, recovery, editing, jobs):
        app.include_router(routes.router)
    return Guard(PageFiles(SessionCheck(app)), token, hosts, public)


def _listener(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family, backlog=512)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listener(host, 0)
        remedies = Remedy("try another port", "port"), Remedy("try another address", "host")
        raise SumoutError(Message(f"Cannot listen on {host}: {error.strerror}", *remedies)) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms for an ACK
    return listener


def _leave_journals(documents: Documents) -> None:
    outcomes = {each: _left(each) for each in list(documents.values()) if each.unsaved}
    for document, outcome in outcomes.items():  # only now, since printing fails once the terminal is gone
        warnings.warn(f"{document.name} had unsaved changes. {outcome}", Notice, stacklevel=1)


def _left(document: Document) -> str:
    """Keep its unsaved changes, and say where."""
    document.end_journal(keep=True)
    if not (fault := document.journal_fault):
        return "The workbench will offer them when it next starts"
    try:
        return f"Since {fault}, they are kept in {document.rescue()}"
    except (SumoutError, OSError):
        return f"Some are lost, since {fault}"
