"""Opening and saving, in a browser."""

from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, press, served

import sumout

FLU = sumout.example("flu")


def test_edit_save_and_reopen(page, tmp_path):
    sumout.save(FLU, path := tmp_path / "flu.json")
    with served(path) as link:
        page.goto(link)
        bar(page, "Allergy", "yes").click()
        card(page, "Allergy").locator("header").dblclick()
        page.get_by_label("Name", exact=True).fill("Pollen")
        button(page, "Edit the CPT").click(delay=300)
        page.get_by_role("dialog").get_by_label("no").fill("0.6")
        button(page, "Apply").click()
        expect(page.get_by_role("dialog")).to_contain_text("0.8 ≠ 1")
        page.get_by_role("dialog").get_by_label("yes").fill("40%")
        press(page, "Enter")
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator("#findings")).to_contain_text("Pollen = yesP(findings) = 0.4")

        card(page, "Pollen").locator(".port").drag_to(card(page, "Nose").locator("header"))
        expect(button(page, "Remove the child Nose")).to_be_visible()
        card(page, "Flu").locator("header").drag_to(page.locator("#stage"), target_position={"x": 130, "y": 40})
        button(page, "Remove the child Sinus").click()
        expect(button(page, "Remove the child Sinus")).to_be_hidden()
        page.reload()
        button(page, "Undo (Ctrl Z)").click()
        expect(page.locator("#unsaved")).to_be_visible()
        assert sumout.load(path) == FLU
        button(page, "Save").click()
        expect(page.locator("#unsaved")).to_be_hidden()
    saved = sumout.load(path)
    assert saved["Pollen"].table == {"no": 0.6, "yes": 0.4}
    assert (saved["Nose"].parents, saved["Sinus"].table) == (("Sinus", "Pollen"), FLU["Sinus"].table)
    assert saved["Flu"].position[1] < saved["Pollen"].position[1]
    with served(path) as link:
        page.goto(link)
        assert_shows(page, saved.given(), *saved)
