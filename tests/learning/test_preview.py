import gzip

import numpy as np
import pandas as pd
import pytest

import sumout
from sumout.learning import preview

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "id": range(60),
        "Sex": RANDOM.choice(["f", "m", None], 60),
        "Weight": RANDOM.normal(0, 9, 60).round(2),
        "Day": [f"2024-03-{day % 28 + 1:02}" for day in range(60)],
        "Town": "Oslo",
    }
)


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "xlsx", "parquet"])
def test_columns_are_judged_as_learn_judges_them(tmp_path, ending):
    sumout.write_table(CLEAN, path := tmp_path / f"rows.{ending}")
    found = sumout.preview_table(path)
    with sumout.collect_notices():
        schema = sumout.learn(path, numeric="continuous").schema
    assert {c.name: c.left_out for c in found.columns if c.left_out} == schema.left_out
    assert [(c.name, c.kind, c.states) for c in found.columns if c.kind] == [
        (c.name, c.kind, c.states or ()) for c in schema.columns
    ]
    _, sex, weight, *_ = found.columns
    assert (sex.missing, list(sex.gaps)) == (CLEAN.Sex.isna().sum(), list(np.flatnonzero(CLEAN.Sex[:20].isna())))
    assert weight.span == (CLEAN.Weight.min(), CLEAN.Weight.max())
    assert (found.rows, found.is_whole, found.questions) == (60, True, ())


def test_every_question_comes_at_once_and_hides_no_other_column(tmp_path):
    awkward = CLEAN.assign(Sex=["M", "m", "f"] * 20, Job=["a", "NA", "b"] * 20, Dose=["oops", *np.arange(59) / 7])
    awkward.to_csv(path := tmp_path / "rows.csv", index=False)
    found = sumout.preview_table(path)
    assert [question.remedies[0].value for question in found.questions] == [["oops"], "merge", ["NA"]]
    assert found.columns[2].kind == "continuous"
    assert not sumout.preview_table(path, missing=["oops", "NA"], case="merge").questions


def test_a_model_does_not_read_its_targets_and_fitting_needs_every_column(tmp_path):
    (path := tmp_path / "rows.csv").write_text("Nose,Flu,Ward\nyes,perhaps,A\nno,no,B\n")
    flu = sumout.example("flu")
    assert not sumout.preview_table(path, flu, targets="Flu").questions
    absent, strange = sumout.preview_table(path, flu, fitting=True).questions
    assert "'perhaps' is not a state" in strange.problem
    assert not sumout.preview_table(path, flu, fitting=True, hidden=absent.remedies[-1].value, unknown="skip").questions


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_only_the_start_of_a_long_file_is_read(tmp_path, opener):
    """It is cut inside a quoted cell, and the fault at its end is never reached."""
    cell = "line of text\n" * 41
    with opener(path := tmp_path / "rows.csv", "wt") as file:
        file.write("a,b\n" + "".join(f'{row % 2},"{cell}"\n' for row in range(9000)) + "1,2,3\n")
    found = sumout.preview_table(path)
    assert (found.questions, found.is_whole, found.columns[0].states) == ((), False, (0, 1))
    assert 1000 < found.rows < 3000


def test_an_earlier_preview_saves_reading_only_while_the_file_is_read_alike(tmp_path, monkeypatch):
    CLEAN.to_csv(path := tmp_path / "rows.csv", index=False)
    first = sumout.preview_table(path)
    assert sumout.preview_table(path, earlier=first, header=False).rows == 61
    monkeypatch.setattr(preview, "open_first_rows", None)
    assert sumout.preview_table(path, earlier=first, kinds={"Day": "date"}).columns[3].kind == "date"


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"\x89PNG\r\n", b"PK\x03\x04xl/", b"\x1f\x8b\x08", b"a\n\0\n"])
def test_a_file_that_is_no_table_is_a_question(tmp_path, content):
    (path := tmp_path / "rows.csv").write_bytes(content)
    assert len(sumout.preview_table(path).questions) == 1


def test_a_question_of_the_header_hides_those_that_follow_from_it(tmp_path):
    (path := tmp_path / "rows.csv").write_text(CLEAN.to_csv(index=False) * 2)
    (question,) = sumout.preview_table(path).questions
    assert question.remedies[0].option == "faulty_rows"
    assert sumout.preview_table(path, faulty_rows="skip").rows == 120


def test_renaming_does_not_lose_a_first_case_unasked(tmp_path):
    (path := tmp_path / "rows.csv").write_text("no,yes\nno,no\n")
    (question,) = sumout.preview_table(path, sumout.example("flu"), rename={1: "Flu", 2: "Nose"}).questions
    assert [remedy.value for remedy in question.remedies] == [False, True]


def test_learning_tells_of_the_state_na_where_only_other_markers_were_named():
    with pytest.warns(sumout.Notice, match="Column 'Job' has the state 'NA'"):
        sumout.learn({"Job": ["a", "NA", "b", "-99"] * 5}, missing="-99")
