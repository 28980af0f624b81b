"""The page in a real browser, against the real command."""

import os

import httpx
import pytest
from playwright.sync_api import expect
from workbench import CHROMIUM, chromium, drop, served, settled

import sumout

PATIENCE = int(os.environ.get("SUMOUT_TEST_PATIENCE", 60)) * 1000  # a first question may have to compile kernels
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium is on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with served(cwd=folder, env=os.environ | dict.fromkeys(["TMPDIR", "SUMOUT_STATE"], str(folder))) as link:
        yield link


@pytest.fixture
def home(shared_server):
    """The link of a server that has no model open."""
    yield shared_server
    for model in httpx.get(shared_server.replace("/?", "/api/models?")).json():
        httpx.delete(shared_server.replace("/?", f"/api/models/{model['id']}?"))


@pytest.fixture
def page(browser):
    """Any error in a script, or breach of the content policy, fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        yield page
        assert faults == []


@pytest.fixture
def opened(page, home, tmp_path):
    def opened(net):
        sumout.save(net, path := tmp_path / "model.json")
        page.goto(home)
        drop(page, path)
        settled(page)

    return opened
