"""A dynamic network on the page: its slices, its log, and the plot of its beliefs."""

import numpy as np
import pandas as pd
from machine_oracle import LOG, health
from playwright.sync_api import expect
from workbench import bar, button, card, drop, press, settled, submit

import sumout
from sumout import Discrete, DynamicNetwork

MACHINE = sumout.example("machine")


def percents(row):
    return ["0" if p == 0 else "<0.1" if p < 0.0005 else ">99.9" if p >= 0.9995 else f"{100 * p:.1f}" for p in row]


def readings(page, name):
    return page.locator(f'#timeline .plot[data-name="{name}"] .state-lane .readout')


def assert_at(page, beliefs, step):
    expect(card(page, "Health").locator(".percent")).to_have_text(percents(beliefs[step]))
    expect(card(page, "Health[t-1]").locator(".percent")).to_have_text(percents(beliefs[step - 1]))
    expect(readings(page, "Health")).to_have_text(percents(beliefs[step]))


def take_log(page, path, frame):
    frame.to_csv(path, index=False)
    drop(page, path)


def test_a_log_is_filtered_smoothed_and_forecast(page, opened, tmp_path):
    opened(MACHINE)
    assert_at(page, health(MACHINE, LOG[:0], 2)[0], 1)
    hours = pd.date_range("2024-03-01", periods=8, freq="h")
    fleet = pd.concat([LOG[::-1].assign(pump="a", when=hours), LOG.assign(pump="b", when=hours)])
    take_log(page, tmp_path / "fleet.csv", fleet)
    page.get_by_label("Sequences are told apart by").select_option(label="pump")
    button(page, "Follow the log").click()
    page.get_by_label("Sequence", exact=True).select_option("b")
    filtered, smoothed = health(MACHINE, LOG, 12)
    assert_at(page, filtered, 7)
    expect(page.locator(".band.now")).to_contain_text("step 7 · 2024-03-01 07:00")
    expect(bar(page, "Alarm[t-1]", "on")).to_have_attribute("aria-pressed", "true")

    plot = page.locator("#timeline .over").bounding_box()
    page.mouse.move(plot["x"] + plot["width"] * 15.5 / 20, plot["y"] + 30)
    expect(readings(page, "Health")).to_have_text(percents(filtered[15]))
    page.mouse.click(plot["x"] + plot["width"] * 5.5 / 20, plot["y"] + 30)
    press(page, "ArrowLeft")
    assert_at(page, filtered, 4)
    button(page, "Smoothed").click()
    assert_at(page, smoothed, 4)

    page.reload()
    assert_at(page, smoothed, 4)
    with page.expect_download() as download:
        button(page, "Download the beliefs as a table").click()
    np.testing.assert_allclose(pd.read_csv(download.value.path()).filter(like="Health="), smoothed, atol=1e-12)
    button(page, "Clear the log").click()
    assert_at(page, health(MACHINE, LOG[:0], 2)[0], 1)


def test_a_shuffled_log_is_asked_for_its_id_and_its_skipped_days(page, opened, tmp_path):
    opened(MACHINE)
    log = LOG.assign(Pumpe="a", Datum=pd.date_range("2024-03-01", periods=8))
    fleet = pd.concat([log.drop([3, 4]), log.assign(Pumpe="b")]).sample(frac=1, random_state=0)
    take_log(page, tmp_path / "fleet.csv", fleet)
    for answer in "Pumpe", "Count the skipped times as steps with nothing observed":
        button(page, "Follow the log").click()
        button(page, answer).click()
    button(page, "Follow the log").click()
    page.get_by_label("Sequence", exact=True).select_option("a")
    assert_at(page, health(MACHINE, LOG.drop([3, 4]).reindex(LOG.index))[0], 7)


def test_steps_are_entered_by_hand_and_outlast_an_edit(page, opened):
    opened(MACHINE)
    bar(page, "Alarm[t-1]", "on").click()
    expect(bar(page, "Alarm[t-1]", "on")).to_have_attribute("aria-pressed", "true")
    press(page, ".")
    expect(page.locator(".band.now")).to_contain_text("step 2")
    card(page, "Temperature").get_by_role("textbox").fill("70")
    press(page, "Enter")
    log = pd.DataFrame({"Alarm": ["on", None, None], "Temperature": [None, None, 70]})
    assert_at(page, health(MACHINE, log)[0], 2)

    card(page, "Health[t-1]").locator("header").dblclick()
    expect(page.locator("#panel")).to_contain_text("parents and parameters hold for step 0")
    card(page, "Alarm[t-1]").locator("header").click()
    page.get_by_label("Name", exact=True).fill("Bell")
    press(page, "Enter")
    expect(card(page, "Bell")).to_be_visible()
    expect(page.locator("#panel h2")).to_have_text("Bell[t-1]")
    settled(page)
    assert_at(page, health(MACHINE, log)[0], 2)

    button(page, "Choose nothing (Esc)").click()
    button(page, "Clear the log").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 cells entered by hand will be lost")
    submit(page, "Clear the log")
    assert_at(page, health(MACHINE, LOG[:0], 2)[0], 1)


def test_an_impossible_step_is_named_and_can_be_corrected(page, opened, tmp_path):
    stuck = Discrete.from_array("Lamp", ["on", "off"], np.eye(2), ["Lamp[t-1]"])
    opened(DynamicNetwork([stuck], [Discrete("Lamp", {"on": 0.5, "off": 0.5})]))
    take_log(page, tmp_path / "lamp.csv", pd.DataFrame({"day": [7, 8, 9, 10], "Lamp": ["on", "on", "off", "on"]}))
    page.get_by_label("Steps are ordered by").select_option(label="day")
    button(page, "Follow the log").click()
    expect(page.locator("#timeline .fault")).to_contain_text("Step 2 (day 9) is impossible")
    expect(card(page, "Lamp").locator(".percent")).to_have_text(["\N{EN DASH}"] * 2)
    bar(page, "Lamp", "off").click()
    expect(card(page, "Lamp").locator(".percent")).to_have_text(["100", "0"])
    expect(page.locator("#timeline .fault")).to_have_count(0)
