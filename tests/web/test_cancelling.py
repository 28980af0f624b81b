"""A question ends when its client hangs up."""

import asyncio
import json
import threading

import pytest

import sumout
from sumout.web import limits
from sumout.web.answers import beliefs
from sumout.web.lanes import LaneTask


async def ask(app, hang_up):
    """The status of a query whose client hangs up once the event is set."""
    unread, sent = [{"type": "http.request", "body": json.dumps({}).encode()}], []

    async def receive():
        if unread:
            return unread.pop()
        await hang_up.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    headers = [(b"host", b"localhost"), (b"authorization", b"Bearer secret"), (b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": "/api/models/main/query", "query_string": b""}
    await app(scope | {"headers": headers}, receive, send)
    return sent[0]["status"]


@pytest.mark.parametrize("operations", [1, limits.OPERATIONS])
def test_running_and_waiting_questions_are_cancelled(serve, monkeypatch, operations):
    started = threading.Semaphore(0)

    def endless():
        started.release()
        sumout.example("asia").given(method=sumout.Sampling(10**11)).marginals()

    monkeypatch.setattr(beliefs, "beliefs", lambda *_: LaneTask(operations, endless))

    async def clients(app):
        hang_up = asyncio.Event()
        asked = [asyncio.create_task(ask(app, hang_up)) for _ in range(limits.SLOW_RUNNING + 2)]
        for _ in range(limits.SLOW_RUNNING):
            await asyncio.to_thread(started.acquire)
        hang_up.set()
        return await asyncio.gather(*asked)

    assert set(asyncio.run(clients(serve().app))) == {499}
