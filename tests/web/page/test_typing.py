"""Typing into the boxes of the editor and the cells of a grid, in a browser."""

import numpy as np
from playwright.sync_api import expect
from workbench import button, card, press, served

import sumout
from sumout import Continuous, Discrete, Linear, Network

FLU = sumout.example("flu")


def edit(page, name):
    card(page, name).locator("header").dblclick()


def box(page, label):
    return page.get_by_label(label, exact=True)


def paste(cell, text):
    script = """(cell, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", text);
        cell.dispatchEvent(new ClipboardEvent("paste", {clipboardData, cancelable: true}));
    }"""
    cell.evaluate(script, text)


def test_a_title_is_sent_again_after_a_request_fails(page, tmp_path):
    sumout.save(FLU, path := tmp_path / "flu.json")
    with served(path) as link:
        page.goto(link)
        edit(page, "Flu")
        page.route("**/edit?*", lambda route: route.abort(), times=1)
        box(page, "Title").fill("Influenza")
        press(page, "Enter")
        expect(page.locator("#panel")).to_contain_text("The server does not answer")
        press(page, "Enter")
        expect(card(page, "Flu")).to_contain_text("Influenza")

        page.route("**/edit?*", lambda route: route.abort())
        box(page, "Title").fill("Grippe")
        edit(page, "Nose")
        button(page, "Save").click()
        expect(page.locator("#toasts")).to_contain_text("Title was not changed")
        assert sumout.load(path) == FLU
        page.unroute("**/edit?*")
        press(page, "Control+s")
        expect(page.locator("#toasts")).to_contain_text("Saved")
    assert sumout.load(path)["Flu"].title == "Grippe"


def test_escape_cancels_and_an_empty_name_gets_plain_words(page, opened):
    opened(FLU)
    edit(page, "Flu")
    box(page, "Name").fill(" ")
    press(page, "Enter")
    expect(page.locator("#panel").get_by_role("alert")).to_have_text("The name cannot be empty")
    press(page, "Escape")
    for label in ("Title", "Description", "State 1", "A new state"):
        box(page, label).fill("never sent")
        press(page, "Escape")
    button(page, "Edit the CPT").click()  # which waits for any edit that is under way
    box(page, "no").fill("0.5")
    press(page, "Escape")
    for label, text in {"no": "0.9", "Name": "Flu", "Title": "", "State 1": "no", "A new state": ""}.items():
        expect(box(page, label)).to_have_value(text)
    expect(button(page, "Undo (Ctrl Z)")).to_be_disabled()


def test_undo_works_after_removing_the_last_parent(page, opened):
    opened(FLU.replace(FLU["Sinus"].with_notes(title="Sinusitis")))
    edit(page, "Nose")
    button(page, "Remove the parent Sinusitis").click()
    expect(button(page, "Remove the parent Sinusitis")).to_be_hidden()
    press(page, "Control+z")
    expect(button(page, "Sinusitis")).to_be_visible()


def test_a_wide_grid_is_legible_and_rescales_nothing_unseen(page, opened):
    wide = Discrete.from_array("Wide", range(20), np.eye(20)[:2], ["Flu"])
    opened(Network([FLU["Flu"].with_notes(title="Influenza"), wide]))
    press(page, "/", *"wide", "Enter", "t")
    form = page.get_by_role("dialog")
    expect(form.get_by_role("columnheader").first).to_have_text("Influenza")
    box(page, "0, no").fill("0.995")
    box(page, "1, no").fill("0.001")
    box(page, "2, yes").fill("1e-7")
    button(page, "Apply").click()
    expect(form.locator(".wrong .row-sum")).to_have_text(["0.996 ≠ 1", "1.0000001 ≠ 1"])
    expect(form).to_contain_text("Mend 2 marked rows first")
    button(page, "Rescale rows to 1").click()
    expect(box(page, "2, yes")).to_have_value("9.999999e-8")
    assert form.locator("input").evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")


def test_a_pasted_block_lands_in_place(page, opened):
    cases = {"no": Linear(1, {"X": 2}, sd=3), "yes": Linear(4, {"X": 5}, sd=6)}
    opened(Network([FLU["Flu"], Continuous("X", Linear(0, sd=1), title="Dose"), Continuous("Y", cases, by=["Flu"])]))
    edit(page, "Y")
    button(page, "Edit the parameters").click()
    paste(box(page, "intercept, no"), "\t7\r\n8\t9\r\n")
    expected = {"intercept, no": "", "sd, no": "7", "× Dose, no": "2", "intercept, yes": "8", "sd, yes": "9"}
    for label, text in expected.items():
        expect(box(page, label)).to_have_value(text)
    expect(page.locator(".wrong")).to_have_count(1)


def test_arrows_cross_a_grid_and_the_rest_of_a_row_is_filled_in(page, opened):
    rows = [[0.5, 0.3, 0.2], [0.2, 0.2, 0.6]]
    opened(Network([FLU["Flu"], Discrete.from_array("Cough", ["none", "mild", "bad"], rows, ["Flu"])]))
    press(page, "/", *"cough", "Enter", "t")
    expect(box(page, "none, no")).to_be_focused()
    press(page, "ArrowRight", "ArrowRight", *".6", "ArrowDown", "ArrowLeft", "Delete", "ArrowLeft", *".1")
    button(page, "Fill in the rest").click()
    found = page.locator(".sheet input").evaluate_all("cells => cells.map(cell => +cell.value)")
    assert found == [0.25, 0.15, 0.6, 0.1, 0.3, 0.6]
