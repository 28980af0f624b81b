"""Starting `sumout serve` and a headless browser, for the tests, the benchmark and the screenshot."""

import base64
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_BROWSERS = [
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
]  # the first opens pages fastest
CHROMIUM = next(filter(None, map(shutil.which, _BROWSERS)), None)


@contextmanager
def served(*arguments, program=("-m", "sumout"), **options):
    """Yield the link of a server on a free port of loopback, and stop it as Ctrl-C does."""
    command = [sys.executable, *program, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            link = process.stdout.readline().strip()
            assert link, "the server did not start"
            yield link
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic", *flags])
        yield browser
        browser.close()


def card(page, name):
    return page.locator("#world").get_by_role("group", name=name, exact=True)


def bar(page, name, state):
    return card(page, name).locator(".state").filter(has=page.locator(".clip").get_by_text(state, exact=True))


def settled(page):
    """Wait until the beliefs and the side panel are up to date, and the view is at rest."""
    page.locator("#findings .chips > *:visible, #timeline .plot").first.wait_for()
    page.locator("body:not(.asking):not(:has(.waiting, .gliding, #panel [aria-busy]))").wait_for()


def drop(page, path):
    """Drop a file on the page."""
    page.locator("main:visible").wait_for()
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0))], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [path.name, base64.b64encode(path.read_bytes()).decode()])
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})


def assert_shows(page, post, *names):
    for name in names:
        shown = [{0: "0", 1: "100"}.get(round(p, 14), f"{100 * p:.1f}") for p in post.marginal(name).values()]
        expect(card(page, name).locator(".percent")).to_have_text(shown)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def add_node(page, name, kind, **texts):
    """Fill in the dialog, by the start of each label, and leave it open."""
    button(page, "Node").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Name", exact=True).fill(name)
    form.get_by_label("Kind").select_option(label=kind)
    for label, text in texts.items():
        form.get_by_role("textbox", name=label).fill(text)
    return form


def submit(page, action):
    page.get_by_role("dialog").get_by_role("button", name=action, exact=True).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def pick(page, label, name):
    page.get_by_label(label, exact=True).fill(name)
    press(page, "Enter")


def add_parent(page, name):
    pick(page, "Add a parent", name)
    expect(button(page, f"Remove the parent {name}")).to_be_visible()


def fill_grid(page, opener, cells):
    button(page, opener).click()
    for label, text in cells.items():
        page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)
    submit(page, "Apply")
