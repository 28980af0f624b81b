"""A server that is killed, and another that takes its place, in a browser."""

import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press

import sumout


@contextmanager
def killed_after(path, port=0):
    command = [sys.executable, "-m", "sumout", "serve", str(path), "--port", str(port)]
    environment = os.environ | {"SUMOUT_TOKEN": "the-same-token-each-time"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def rename(page, name, to):
    card(page, name).locator("header").dblclick()
    page.get_by_label("Name", exact=True).fill(to)
    press(page, "Enter")
    expect(card(page, to)).to_be_visible()


def test_edits_outlive_their_server_and_an_old_tab_edits_no_other_model(page, tmp_path):
    sumout.save(flu := sumout.example("flu"), path := tmp_path / "flu.net")
    sumout.save(flu, other := tmp_path / "other.json")
    with killed_after(other) as link:
        page.goto(link)
        bar(page, "Allergy", "yes").click()
        assert_shows(page, flu.given({"Allergy": "yes"}), "Nose")
        card(page, "Nose").locator("header").dblclick()
        page.get_by_label("Name", exact=True).fill("Sneeze")

    with killed_after(path, port := urlsplit(link).port):  # at the revision that the tab knows, and with its nodes
        press(page, "Enter")
        expect(page.locator("#model-name")).to_have_text("flu.net")
        assert_shows(page, flu.given(), "Nose")
        expect(page.locator("#unsaved")).to_be_hidden()
        rename(page, "Flu", "Grippe")
        for example, node in [("Rain and traffic", "Rain"), ("The chest clinic", "Asia")]:
            button(page, "sumout").click()
            page.get_by_role("button", name=example).click()
            rename(page, node, "Snow")

    with killed_after(path, port):
        page.goto(link)
        expect(page.get_by_role("dialog")).to_contain_text("flu.net had changes that were not saved")
        press(page, "Enter")
        expect(card(page, "Grippe")).to_be_visible()
        assert sumout.load(path) == flu
        button(page, "Save").click()
        expect(page.locator("#unsaved")).to_be_hidden()
        assert sumout.load(path).variables == ("Grippe", *flu.variables[1:])
        page.go_back()
        button(page, "Discard asia").click()
        button(page, "Discard them").click()
        expect(button(page, "Restore asia")).to_be_hidden()
        button(page, "Restore rain").click()
        expect(card(page, "Snow")).to_be_visible()
        assert page.request.get(link.replace("/?", "/api/unsaved?")).json() == []
