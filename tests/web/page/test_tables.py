"""A table's preview in a browser: each awkward table reaches the model of its clean twin."""

import re

import httpx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect
from workbench import button, card, drop

import sumout

FLU = sumout.example("flu")


@pytest.fixture(autouse=True)
def no_jobs_left(api):
    yield
    for job in api.get("jobs").json():
        api.delete(f"jobs/{job['id']}", params={"forget": True})


@pytest.fixture
def api(home):
    address, token = home.split("/?token=")
    with httpx.Client(base_url=f"{address}/api/", headers={"Authorization": f"Bearer {token}"}) as client:
        yield client


@pytest.fixture
def made(page, api, tmp_path):
    """Press the dialog's button, and give the model that then opens."""

    def made(action, name):
        page.get_by_text("More options").click()
        page.get_by_label("Measure its accuracy").uncheck()
        button(page, action).click()
        expect(page.locator("#model-name")).to_have_text(name)
        (path := tmp_path / "made.json").write_bytes(api.get(f"models/{page.url.split('#')[1]}/download").content)
        return sumout.load(path)

    return made


def previewed(page):
    page.locator(".table-view:not([aria-busy])").wait_for()
    return page.get_by_role("dialog")


def answer(page, *remedies):
    for remedy in remedies:
        expect(previewed(page)).not_to_contain_text(re.compile("--|="))
        page.get_by_role("alert").get_by_role("button", name=remedy, exact=True).click()


def staff():
    random = np.random.default_rng(0)
    sex = random.choice(["female", "male"], 120)
    job = np.where(random.random(120) < np.where(sex == "male", 0.8, 0.2), "baker", "clerk").astype(object)
    job[5::17] = None
    pay = pd.array(random.integers(1000, 5000, 120) + 4000 * (sex == "male"))
    pay[7] = pd.NA
    return pd.DataFrame({"Sex": sex, "Job": job, "Pay": pay})


def with_two_sheets(path, clean):
    with pd.ExcelWriter(path := path.with_suffix(".xlsx")) as book:
        FLU.sample(50, seed=0).to_excel(book, sheet_name="Patients", index=False)
        clean.to_excel(book, sheet_name="Staff", index=False)
    return path


def changed(column, cells):
    def write(path, clean):
        clean.assign(**{column: cells(clean[column].astype(object))}).to_csv(path, index=False)
        return path

    return write


@pytest.mark.parametrize(
    ("write", "remedy"),
    [
        (with_two_sheets, "Staff"),
        (changed("Job", lambda job: job.fillna("NA")), "Take 'NA' as missing"),
        (changed("Pay", lambda pay: pay.map("{:,}".format, na_action="ignore")), "Read {0:,} as {0}"),
        (changed("Sex", lambda sex: sex.mask(sex.index % 9 == 4, sex.str.title())), "Take them as one value"),
        (changed("Pay", lambda pay: pay.fillna("refused")), "Take 'refused' as missing"),
    ],
    ids=["two sheets", "NA", "thousands", "letter case", "stray word"],
)
def test_an_awkward_table_gives_the_model_of_its_clean_twin(page, home, made, tmp_path, write, remedy):
    page.goto(home)
    drop(page, write(tmp_path / "staff.csv", clean := staff()))
    button(page, "Learn a model").click()
    expect(page.get_by_role("dialog")).to_contain_text("until what is marked above is settled")
    answer(page, remedy.format(clean.Pay[0]))
    expect(page.get_by_role("columnheader")).to_contain_text(["2 states: female, male", "7 missing", "1 missing"])
    assert made("Learn a model", "staff") == sumout.learn(clean)


def test_a_table_without_a_header_gets_its_names_on_the_page(page, home, made, tmp_path):
    (clean := staff()).to_csv(path := tmp_path / "staff.csv", index=False, header=False)
    page.goto(home)
    drop(page, path)
    answer(page, "Read the first row as a case")
    for number, name in enumerate(clean, 1):
        previewed(page).get_by_label(f"Name of column {number}").fill(name)
        page.keyboard.press("Enter")
    assert made("Learn a model", "staff") == sumout.learn(clean)


def test_a_stray_word_does_not_make_na_a_state_unasked(page, home, tmp_path):
    staff().astype(object).fillna({"Job": "NA", "Pay": "refused"}).to_csv(path := tmp_path / "staff.csv", index=False)
    page.goto(home)
    drop(page, path)
    answer(page, "Take 'refused' as missing", "Keep words like NA as states")
    expect(previewed(page).locator(".question")).to_have_count(0)
    button(page, "Take back: refused is missing").click()
    expect(page.locator(".question")).to_contain_text(["'refused' stands among numbers"])


def test_a_stray_word_stays_a_state_of_another_column(page, home, made, tmp_path):
    clean = staff().fillna({"Job": "none"})
    clean.astype(object).fillna({"Pay": "none"}).to_csv(path := tmp_path / "staff.csv", index=False)
    page.goto(home)
    drop(page, path)
    expect(button(page, "Take 'none' as missing there and in 'Job'")).to_be_visible()
    answer(page, "Take 'none' as missing only in 'Pay'")
    expect(button(page, "Take back: Pay: none is missing")).to_be_visible()
    assert made("Learn a model", "staff") == sumout.learn(clean)


def test_codes_are_read_as_states_in_all_columns_at_once(page, opened, made, tmp_path):
    opened(net := FLU.replace(FLU["Flu"].with_notes(title="Grippe")))
    rows = FLU.sample(100, seed=0)
    (rows == "yes").astype(int).rename(columns={"Flu": "Grippe"}).to_parquet(path := tmp_path / "coded.parquet")
    drop(page, path)
    button(page, "Fit this graph").click()
    expect(previewed(page).locator(".question")).to_contain_text(["0 is not a state of 'Grippe'"])
    for code, state in enumerate(["no", "yes"]):
        button(page.get_by_role("group", name=f"In all 5 such columns, read '{code}' as"), state).click()
    expect(button(page, "Take back: 5 columns: 1 is yes")).to_be_visible()
    assert made("Fit", "coded") == sumout.fit(net, rows)


def test_kinds_columns_and_weights_are_chosen_and_the_target_opens_chosen(page, home, made, tmp_path):
    clean = staff().assign(Count=[1, 2, 3] * 40)
    clean.to_csv(path := tmp_path / "15.04.2024 Passagiere.csv", index=False)
    page.goto(home)
    drop(page, path)
    previewed(page).get_by_label("Kind of Job").select_option(label="Leave out")
    previewed(page).get_by_label("Kind of Pay").select_option(label="Bins at my cuts")
    previewed(page).get_by_label("Cuts of Pay").fill("3000 6000")
    page.keyboard.press("Enter")
    previewed(page).get_by_label("Aim to predict").select_option(label="Sex")
    page.get_by_text("More options").click()
    previewed(page).get_by_label("Rows are weighted by").select_option(label="Count")
    page.get_by_text("More options").click()
    expect(page.get_by_role("columnheader").last).to_contain_text("It holds the weights")
    expected = sumout.learn(clean, target="Sex", ignore="Job", kinds={"Pay": [3000, 6000]}, weights="Count")
    assert made("Learn a model", "15.04.2024 Passagiere") == expected
    expect(page.locator("#panel").get_by_role("heading", name="Sex")).to_be_visible()
    expect(card(page, "Sex")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("remedy", "meant"), [("yes", "yes"), ("Take every unknown value, in any column, as missing", None)]
)
def test_fitting_with_an_unknown_value_and_a_node_without_a_column(page, opened, made, tmp_path, remedy, meant):
    rows = FLU.sample(200, seed=0).drop(columns="Sinus").astype(object).assign(Ward="A")
    rows.loc[3, "Nose"] = "runny"
    rows.rename(columns={"Headache": "Pain"}).to_csv(path := tmp_path / "patients.csv", index=False)
    opened(FLU)
    drop(page, path)
    button(page, "Fit this graph").click()
    previewed(page).get_by_label("Variable of Pain").select_option(label="Headache")
    answer(page, remedy, "Fit 'Sinus' as a hidden variable")
    rows.loc[3, "Nose"] = meant
    assert made("Fit", "patients") == sumout.fit(FLU, rows.drop(columns="Ward"), hidden="Sinus")


def scored(page, *targets):
    for target in targets:
        previewed(page).get_by_role("checkbox", name=target, exact=True).check()
    button(page, "Score").click()
    with page.expect_download() as download:
        button(page, "Download the answers").click()
    return download.value


def test_scoring_matches_titles_and_gives_back_a_semicolon_file(page, opened, tmp_path):
    opened(FLU.replace(FLU["Nose"].with_notes(title="Nase läuft"), FLU["Flu"].with_notes(title="Grippe")))
    (path := tmp_path / "Fälle.csv").write_bytes(
        "Nase läuft;Größe;Notiz\nyes;1,85;=1+1\nno;1,7;später\n".encode("cp1252")
    )
    drop(page, path)
    button(page, "Score the rows").click()
    expect(previewed(page).get_by_label("Variable of Nase läuft").locator(":checked")).to_have_text("Nase läuft")
    download = scored(page, "Grippe")
    assert download.suggested_filename == "Fälle-scored.csv"
    answers = pd.read_csv(download.path(), sep=";", decimal=",", encoding="cp1252")
    assert answers.iloc[:, :3].to_dict("list") == {
        "Nase läuft": ["yes", "no"],
        "Größe": [1.85, 1.7],
        "Notiz": ["'=1+1", "später"],
    }
    assert list(answers["Flu=yes"]) == pytest.approx(
        [FLU.given({"Nose": v}).marginal("Flu")["yes"] for v in ("yes", "no")]
    )


def test_scoring_a_decision_in_a_workbook_gives_back_a_workbook(page, opened, tmp_path):
    opened(sumout.example("wildcatter"))
    sites = pd.DataFrame({"Test": "yes", "Result": ["closed", "diffuse"]})
    sites.to_excel(path := tmp_path / "sites.xlsx", sheet_name="North", index=False)
    drop(page, path)
    download = scored(page, "Oil", "Drill")
    download.save_as(path := tmp_path / download.suggested_filename)
    assert path.name == "sites-scored.xlsx"
    head, *rows = openpyxl.load_workbook(path)["North"].values
    assert head == ("Test", "Result", "Drill_predicted", "Drill=no", "Drill=yes")
    assert [row[2:] for row in rows] == [
        ("yes", pytest.approx(-10), pytest.approx(77.5)),
        ("no", pytest.approx(-10), pytest.approx(-40.49, abs=0.01)),
    ]


def test_a_question_beyond_the_preview_leads_back_to_it_with_the_choices_kept(page, opened, tmp_path):
    opened(FLU)
    (path := tmp_path / "long.csv").write_text("Nose,Pain\n" + "yes,no\n" * 30_000 + "runny,no\n")
    drop(page, path)
    expect(previewed(page)).to_contain_text("judged from the first")
    page.get_by_label("Variable of Pain").select_option(label="Headache")
    previewed(page).get_by_role("checkbox", name="Flu").check()
    button(page, "Score").click()
    expect(page.locator(".question")).to_contain_text("In long.csv, row 30,001, column 'Nose': 'runny' is not a state")
    answer(page, "yes")
    answers = pd.read_csv(scored(page).path())
    expected = FLU.given({"Nose": "yes", "Headache": "no"}).marginal("Flu")["yes"]
    assert answers.iloc[-1][["Nose", "Pain", "Flu=yes"]].tolist() == ["runny", "no", pytest.approx(expected)]
    expect(page.locator(".job")).to_have_count(1)


def test_jobs_outlive_their_tab_and_a_failed_request(page, home, api, tmp_path):
    FLU.sample(300, seed=0).to_csv(path := tmp_path / "patients.csv", index=False)
    page.goto(home)
    expect(page.get_by_role("heading", name="Examples")).to_be_visible()
    expect(page.locator("#jobs")).to_be_hidden()
    # This tab never hears how its jobs go on.
    page.route("**/api/jobs", lambda route: route.abort() if route.request.method == "GET" else route.continue_())
    for _ in range(3):
        drop(page, path)
        button(page, "Learn a model").click()
        expect(page.get_by_role("dialog", name="Jobs")).to_contain_text("That stops no job")
        button(page, "Close").click()
    other = page.context.new_page()
    page.close()
    other.goto(home)
    other.locator("#jobs").click()
    expect(button(other, "Open the model")).to_have_count(3)
    other.get_by_role("button", name="Remove from the list").first.click()
    expect(button(other, "Open the model")).to_have_count(2)
    button(other, "Open the model").first.click()
    expect(other.locator("#model-name")).to_have_text("patients")
    assert [job["status"] for job in api.get("jobs").json()] == ["done"] * 2


def test_a_job_is_followed_again_after_a_failed_request(page, home, tmp_path):
    FLU.sample(300, seed=0).to_csv(path := tmp_path / "patients.csv", index=False)
    page.goto(home)
    drop(page, path)
    previewed(page)
    failures = [1]
    page.route(
        "**/api/jobs",
        lambda route: (
            route.abort() if route.request.method == "GET" and failures and failures.pop() else route.continue_()
        ),
    )
    page.keyboard.press("Enter")
    expect(page.locator("#model-name")).to_have_text("patients")
    assert not failures
