"""Opening and saving, in a browser."""

from pathlib import Path

from lxml import etree
from playwright.sync_api import expect
from workbench import assert_shows, bar, button, card, drop, press, served

import sumout

FLU = sumout.example("flu")
HEPAR = "formats/xdsl/genie-hepar2.xdsl"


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
        expect(page.locator("#findings")).to_contain_text("P(findings) = 0.4")
        expect(button(page, "Pollen = yes")).to_be_visible()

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


def add_node(page, name):
    button(page, "Node").click()
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(name)
    press(page, "Enter")
    expect(card(page, name)).to_be_attached()


def without_node(xdsl, name):
    """The elements of a GeNIe file in order, less those of one node."""
    tree = etree.fromstring(xdsl)
    added = tree.xpath("//*[@id=$name]", name=name)
    for element in added:
        element.getparent().remove(element)
    return len(added), [(each.tag, dict(each.attrib), (each.text or "").strip()) for each in tree.iter()]


def test_a_node_that_is_added_to_a_genie_file_is_all_that_changes_on_save(page, data, tmp_path):
    (path := tmp_path / "hepar2.xdsl").write_bytes(original := (data / HEPAR).read_bytes())
    with served(path) as link:
        page.goto(link)
        add_node(page, "Sleep")
        button(page, "Save").click()
        expect(page.locator("#toasts")).to_contain_text("Saved hepar2.xdsl.")
    assert without_node(path.read_bytes(), "Sleep") == (2, without_node(original, "Sleep")[1])
    assert list(tmp_path.iterdir()) == [path]


def test_a_download_keeps_everything_or_names_what_it_drops(page, home, data):
    page.goto(home)
    drop(page, data / HEPAR)
    add_node(page, "Sleep")
    button(page, "Download").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Format")).to_have_value("xdsl")
    dialog.get_by_label("Format").select_option("json")
    expect(dialog).to_contain_text("text boxes")
    dialog.get_by_label("Format").select_option("xdsl")
    expect(dialog).to_contain_text("This format keeps everything")
    with page.expect_download() as download:
        button(dialog, "Download").click()
    assert download.value.suggested_filename == "genie-hepar2.xdsl"
    _, original = without_node((data / HEPAR).read_bytes(), "Sleep")
    assert without_node(download.value.path().read_bytes(), "Sleep") == (2, original)
    expect(page.locator("#unsaved")).to_be_hidden()


def test_a_new_model_is_named_and_saved(page, home):
    page.goto(home)
    page.get_by_role("button", name="Draw a new one").click()
    button(page, "Untitled").click()
    press(page, *"Pump 1.2", "Tab", *"Why", "Shift+Tab", "Enter")
    expect(button(page, "Pump 1.2")).to_be_visible()
    press(page, "Control+s")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("File name")).to_have_value("Pump 1.2.json")
    path = Path(dialog.get_by_text("In /").inner_text().removeprefix("In "), "Pump 1.2.json")
    path.write_text("another's")
    press(page, "Enter")
    expect(dialog.last).to_contain_text("There is already a file named Pump 1.2.json")
    expect(button(page, "Save anyway")).to_be_focused()
    press(page, "Enter")
    expect(dialog).to_have_count(0)
    add_node(page, "Seal")
    button(page, "Save").click()
    expect(page.locator("#unsaved")).to_be_hidden()
    saved = sumout.load(path)
    assert (saved.title, saved.description, saved.variables) == ("Pump 1.2", "Why", ("Node 1", "Seal"))
    assert path.with_suffix(".json.bak").read_text() == "another's"


def test_back_leads_home_and_forward_returns(page, home, tmp_path):
    sumout.save(FLU, path := tmp_path / "a model.txt", "net")
    page.goto(home)
    drop(page, path)
    bar(page, "Allergy", "yes").click()
    assert_shows(page, FLU.given({"Allergy": "yes"}), "Nose")
    page.reload()
    button(page, "Download").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(button(page, "a model.txt")).to_be_visible()
    expect(page.get_by_role("heading", name="Examples")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.go_forward()
    assert_shows(page, FLU.given({"Allergy": "yes"}), "Nose")
