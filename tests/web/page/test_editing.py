"""Editing, in a browser."""

import subprocess
from pathlib import Path

from playwright.sync_api import expect
from workbench import bar, button, card, press, served

import sumout

FLU = sumout.example("flu")


def test_a_grid_does_not_overwrite_another_windows_numbers(page, opened, home):
    opened(FLU)
    press(page, "/", *"flu", "Enter", "t")
    page.get_by_role("dialog").get_by_label("no").fill("0.901")
    page.get_by_role("dialog").get_by_label("yes").fill("0.099")
    edit = home.replace("/?", f"/api/models/{page.url.split('#')[1]}/edit?")
    page.request.post(edit, data={"op": "set_table", "node": "Flu", "values": [[0.5, 0.5]]})
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(card(page, "Flu").locator(".percent")).to_have_text(["50.0", "50.0"])
    button(page, "Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("changed in another window")


def test_a_node_of_another_kind_is_shown_read_only(page):
    code = "import sumout, test_other_kinds; sumout.serve(test_other_kinds.NET, port=0)"
    with served(program=("-c", code), cwd=Path(__file__).parents[1], stderr=subprocess.DEVNULL) as link:
        page.goto(link)
        expect(bar(page, "Echo", "yes")).to_contain_text("18.0")
        card(page, "Echo").locator("header").dblclick()
        button(page, "Show the parameters").click()
        expect(page.get_by_label("fidelity")).to_have_value("0.9")
        expect(page.get_by_label("fidelity")).not_to_be_editable()
        expect(button(page, "Apply")).to_have_count(0)
