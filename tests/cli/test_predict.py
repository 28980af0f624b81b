import io

import pandas as pd
import pytest

import sumout
from sumout.inference import batches, rows

CASES = 'id,Nose,Flu,note\n007,yes,no,=1+1\n1.10,,junk,"a, b"\n'


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "cases.csv").write_text(CASES)
    return tmp_path / "cases.csv"


def test_columns_are_carried_and_the_target_is_not_evidence(run, cases):
    result = run("predict", "flu", cases, "--target", "flu", "--target", "Sinus")
    assert result.status == 0
    assert "'id', 'note'" in result.err
    header, first, second = result.out.splitlines()
    assert header == "id,Nose,Flu,note,Flu_predicted,Flu=no,Flu=yes,Sinus_predicted,Sinus=no,Sinus=yes"
    assert first.startswith("007,yes,no,'=1+1,no,")
    assert second.startswith('1.10,,junk,"a, b",no,')
    net = sumout.example("flu")
    expected = [net.given(evidence).marginal("Flu")["yes"] for evidence in ({"Nose": "yes"}, {})]
    assert pd.read_csv(io.StringIO(result.out))["Flu=yes"].tolist() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_the_output_reads_back(run, cases, name, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 1)
    assert run("predict", "flu", cases, "--target", "Flu", "-o", cases.parent / name).status == 0
    written = sumout.read_table(cases.parent / name)
    assert written[["id", "note"]].to_dict("list") == {"id": ["007", "1.10"], "note": ["=1+1", "a, b"]}


def test_a_table_without_rows_gives_a_header(run, cases):
    cases.write_text("Nose\n")
    assert run("predict", "flu", cases, "--target", "Flu").out == "Nose,Flu_predicted,Flu=no,Flu=yes\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Nose\nyes\nmaybe\n", ["--target", "Flu"], "row 2, column 'Nose': 'maybe'"),
        ("Nose\nyes\n", ["--target", "Flue"], "Did you mean 'Flu'"),
        ("Flu\nyes\n", ["--target", "Flu"], "other than 'Flu'"),
        ("Nose,Hedache\nyes,no\n", ["--target", "Flu"], "--ignore"),
    ],
)
def test_a_mistake_leaves_the_old_output(run, cases, content, options, message, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 1)
    cases.write_text(content)
    (out := cases.with_name("out.csv")).write_text("old")
    result = run("predict", "flu", cases, *options, "-o", out)
    assert (result.status, out.read_text()) == (2, "old")
    assert message in result.err


def test_ctrl_c_leaves_no_output(run, cases, monkeypatch):
    solve = batches.solve_rows

    def interrupted_next(*arguments):
        monkeypatch.setattr(batches, "solve_rows", interrupt)
        solve(*arguments)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(rows, "CHUNK_ROWS", 1)
    monkeypatch.setattr(batches, "solve_rows", interrupted_next)
    assert run("predict", "flu", cases, "--target", "Flu", "-o", cases.with_name("out.csv")).status == 130
    assert list(cases.parent.iterdir()) == [cases]


def test_impute(run, cases):
    cases.write_text("id,Nose,Sinus\n007,yes,\n008,?,no\n")
    result = run("predict", "flu", cases, "--impute", "--ignore", "id", "--memory", "1GiB")
    assert result.out.splitlines() == ["id,Nose,Sinus", "007,yes,yes", "008,no,no"]
    assert "either --target" in run("predict", "flu", cases).err


def test_samples_and_interventions(run, cases):
    cases.write_text("Nose,Sinus\nyes,no\n")
    result = run("predict", "flu", cases, "-t", "Flu", "--do", "Sinus=yes", "--samples", "5000", "--seed", "1")
    row = dict(zip(*(line.split(",") for line in result.out.splitlines()), strict=True))
    assert abs(float(row["Flu=yes"]) - 0.1) <= 5 * float(row["Flu=yes_stderr"]) + 1e-9


def test_a_folder_is_not_written_over(run, tmp_path):
    (tmp_path / "in.csv").write_text("Nose\nyes\n")
    (tmp_path / "out.csv").mkdir()
    done = run("predict", "flu", tmp_path / "in.csv", "--target", "Flu", "-o", tmp_path / "out.csv")
    assert (done.status, "is a folder" in done.err) == (2, True)


def test_the_answers_can_keep_the_form_of_their_table(run, cases):
    cases.write_text("Snout;Dose\n1;1,5\n")
    result = run("predict", "flu", cases, "-t", "Flu", "--rename", "1=Nose", "--recode", "Nose:1=yes", "--keep-form")
    (row,) = pd.read_csv(io.StringIO(result.out), sep=";", decimal=",").to_dict("records")
    expected = sumout.example("flu").given({"Nose": "yes"}).marginal("Flu")["yes"]
    assert (row["Snout"], row["Dose"], row["Flu=yes"]) == (1, 1.5, pytest.approx(expected))
