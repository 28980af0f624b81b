"""The first remedy of each fault gives the rows of the clean twin."""

import openpyxl
import pandas as pd
import pytest

import sumout
from sumout import DataError

ROWS = [["x", 1], ["y", 2], ["x", 3], ["y", 4], ["x", 5]]
TEXT = "".join(f"{a},{b}\n" for a, b in ROWS)
JSON = "".join(f'{{"a": "{a}", "b": {b}}}\n' for a, b in ROWS)


def remedied(path):
    with pytest.raises(DataError) as caught:
        sumout.read_table(path)
    remedy = caught.value.remedies[0]
    with sumout.collect_notices() as notices:
        return sumout.read_table(path, **{remedy.option: remedy.value}), notices


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"a,b\n{TEXT}x\0,9\n{TEXT}", "cannot be read, the first in line 7"),
        (f"a,b\n{TEXT}{TEXT}\0\0\0", "cannot be read, the first in line 12"),
        (f"a,b\n{TEXT}a,b\n{TEXT}", "that repeat the header"),
        (f'{JSON}{{"c": 1, "c": 2}}\n{JSON}', "cannot be read, the first in line 6"),
        (f"@relation r\n@attribute a {{x,y}}\n@attribute b numeric\n@data\n{TEXT}z,9\n{TEXT}", "first in line 10"),
    ],
    ids=["NUL", "padding", "joined", "JSON", "ARFF"],
)
def test_a_faulty_line_is_left_out_with_a_notice(tmp_path, content, words):
    (path := tmp_path / "rows").write_text(content)
    frame, (told,) = remedied(path)
    assert (list(frame), frame.to_numpy().tolist()) == (["a", "b"], ROWS * 2)
    assert told.startswith("Left out 1 row")
    assert told.endswith(words)


def test_a_sheet_loses_its_repeated_header(tmp_path):
    frame, (told,) = remedied(workbook(tmp_path / "rows.xlsx", *[["a", "b"], *ROWS] * 2))
    assert frame.to_numpy().tolist() == ROWS * 2
    assert told.endswith("that repeat the header")


def test_a_case_whose_values_are_the_names_is_kept(tmp_path):
    (path := tmp_path / "rows.csv").write_text("A,B\nA,B\nA,A\n" + "B,A\n" * 9)
    assert len(sumout.read_table(path, header=True, faulty_rows="skip")) == 11


def test_no_case_takes_the_place_of_a_header_that_cannot_be_read(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a\0,b\nu,v\nx,y\nx,z\n")
    with pytest.raises(DataError, match="line 1 may be the header"):
        sumout.read_table(path, faulty_rows="skip")


def test_a_formula_with_no_result_can_be_missing(tmp_path):
    frame, _ = remedied(workbook(tmp_path / "rows.xlsx", ["a", "b"], *ROWS, ["y", "=B2+1"]))
    assert frame["b"].tolist() == [1, 2, 3, 4, 5, pd.NA]


@pytest.mark.parametrize(("column", "options"), [("w", {"weights": "w"}), ("NumCases", {})])
def test_each_remedy_for_a_missing_weight(tmp_path, column, options):
    (path := tmp_path / "rows.csv").write_text(f"a,{column}\nx,3\ny,1\ny,\ny,NA\n")

    def share(**options):
        with sumout.collect_notices():
            return sumout.fit(sumout.Graph(nodes=["a"]), path, prior=0, **options)["a"].table["x"]

    with pytest.raises(DataError, match="weight of row 3 is missing") as caught:
        share(**options)
    shares = [share(**options | {remedy.option: remedy.value}) for remedy in caught.value.remedies]
    assert shares == pytest.approx([0.75, 0.25])
