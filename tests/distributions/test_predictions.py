import csv
import datetime

import openpyxl
import pandas as pd
import pytest

import sumout
from sumout import Discrete, Network

NET = Network(
    [Discrete("A", {"x": 0.75, "y": 0.25}), Discrete.from_array("B", ["u", "Ж"], [[0.5, 0.5], [0.25, 0.75]], ["A"])]
)


def scored(path, target="A", **options):
    with sumout.collect_notices() as notices:
        table = sumout.open_table(path, **options)
        answers = path.with_name(f"answers{table.form.suffix}")
        NET.given_rows(table).write_predictions(answers, target, keep_form=True)
    return answers, notices


@pytest.mark.parametrize(
    ("separator", "number", "mark", "encoding"),
    [
        (";", "1,5", ",", "utf-8-sig"),
        (";", "1.5", ".", "utf-8"),
        (";", "15", ",", "utf-8"),
        ("\t", "1,5", ",", "utf-16"),
        ("|", "1.5", ".", "utf-8"),
        (",", "1,2", ".", "utf-8"),
    ],
)
def test_text_keeps_its_separator_mark_and_encoding(tmp_path, separator, number, mark, encoding):
    with (path := tmp_path / "rows.txt").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["A", "Größe"], ["y", number], ["y", number]])
    answers, _ = scored(path, "B")
    assert answers.read_bytes()[:2] == path.read_bytes()[:2]
    head, row, _ = csv.reader(answers.read_text(encoding).splitlines(), delimiter=separator)
    assert (head, row[:3]) == (["A", "Größe", "B_predicted", "B=u", "B=Ж"], ["y", number, "Ж"])
    assert (mark in row[3], float(row[3].replace(mark, "."))) == (True, pytest.approx(0.25))


def test_a_state_that_the_encoding_lacks_makes_it_unicode(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes("A;Größe\ny;1\n".encode("cp1252"))
    answers, notices = scored(path, "B", encoding="cp1252")
    assert answers.read_bytes().startswith("A;Größe;B_predicted;B=u;B=Ж".encode("utf-8-sig"))
    assert "cp1252 has no 'Ж'" in notices[-1]


def test_cells_and_names_stay_as_written_over_many_chunks(tmp_path):
    rows = pd.DataFrame({"Bee": ["u", "you", "-99"] * 50_000, "n": range(150_000)})
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    answers = pd.read_csv(scored(path, rename={"Bee": "B"}, recode={"B": {"you": "u"}}, missing="-99")[0])
    assert answers[["Bee", "n"]].equals(rows)
    assert (answers["A=x"] - [6 / 7, 6 / 7, 0.75] * 50_000).abs().max() < 1e-12


def test_a_sheet_keeps_its_name_and_the_types_of_its_cells(tmp_path):
    rows = [
        ("B", "zip", "dose", "day", "note"),
        ("u", "10115", 1 / 3, datetime.datetime(2024, 2, 1), "=1+1"),
        ("u", "20095", "n/a", None, "x"),
    ]
    (sheet := (book := openpyxl.Workbook()).active).title = "Ward 3"
    for row in rows:
        sheet.append(row)
    sheet["E2"].data_type = "s"
    book.save(path := tmp_path / "rows.xlsx")
    sheet = openpyxl.load_workbook(scored(path)[0])["Ward 3"]
    assert [row[:5] for row in sheet.values] == rows
    assert (sheet["E2"].data_type, sheet["G2"].value) == ("s", pytest.approx(6 / 7))
