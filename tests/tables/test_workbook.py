import datetime
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import xlwt

from sumout import DataError, TooLarge, read_table
from sumout.tables.writers.write import write_batches

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")


@pytest.fixture
def book(tmp_path):
    def book(change=lambda sheet: None, **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        change(sheet)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_a_sheet_reads_as_its_csv(book, read):
    rows = [
        [],
        [None, "Doses by town"],
        [None, "Town", "Dose", "Count", "Code", "Seen", "Ill"],
        [None, " Köln ", 1.234, 3, "07", datetime.date(2024, 2, 1), True],
        [],
        [None, None, "2,5", None, 7, datetime.datetime(2024, 2, 1, 9, 30), False],
    ]
    path = book(lambda sheet: sheet.merge_cells("B4:B6"), notes=[["Read me"]], data=rows)
    expected = "Town,Dose,Count,Code,Seen,Ill\nKöln,1.234,3,07,2024-02-01,True\nKöln,2.5,,7,2024-02-01 09:30:00,False\n"
    assert read_table(path).equals(read(expected))


def test_one_of_several_sheets_must_be_named(book):
    path = book(first=[["a", "b"], [1, 2]], second=[["c", "d"], [3, 4]])
    with pytest.raises(DataError, match="'first', 'second'.*sheet="):
        read_table(path)
    assert list(read_table(path, sheet="Second")) == list(read_table(path, sheet=3)) == ["c", "d"]
    with pytest.raises(DataError, match="Did you mean 'second'"):
        read_table(path, sheet="secnd")


def test_a_cell_is_named_by_its_row_in_the_sheet(book):
    with pytest.raises(DataError, match="row 33, column 'a': '4o'"):
        read_table(book(data=[["a"], [], *([i] for i in range(30)), ["4o"]]))


def test_a_formula_without_a_value_is_no_missing_value(book):
    with pytest.raises(DataError, match="formula in B2"):
        read_table(book(data=[["a", "b"], [1, "=A2+1"]]))


def test_a_far_cell_and_a_zip_bomb_are_refused(book, monkeypatch):
    with pytest.raises(TooLarge, match="stray cells"):
        read_table(book(lambda sheet: sheet.cell(1_000_000, 16_000, "x"), data=[["a"], [1]]))
    monkeypatch.setattr("sumout.tables.readers.source.FREE_BYTES", 0)
    with zipfile.ZipFile(path := book(data=[["a"], [1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 20_000_000)
    with pytest.raises(TooLarge, match="unpacks"):
        read_table(path)


def test_written_text_stays_text_and_reads_back(tmp_path):
    labels = ["=1+1", "'=x", "+a", "@b", "#N/A", "07", "1.10", "a\x01b", "a\r\nb", "_x000D_"]
    numbers = [str(i / 2) for i in range(len(labels))]
    write_batches([pa.record_batch({"=label": labels, "n": numbers})], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert {cell.data_type for cell in sheet["B"][1:]} == {"n"}
    frame = read_table(tmp_path / "t.xlsx", text="=label")
    assert frame.to_dict("list") == {"=label": labels, "n": list(map(float, numbers))}


def test_too_many_rows_for_a_sheet_leave_no_file(tmp_path):
    with pytest.raises(TooLarge, match="rows"):
        write_batches([pa.record_batch({"a": pa.nulls(1 << 20)})], tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


ROWS = [["Doses"], [], ["Town", "Dose"], ["Köln", 1.234], ["Oslo", 2], ["Total", 3.234], [], ["Source: a survey"]]
READ = {"Town": ["Köln", "Oslo"], "Dose": [1.234, 2]}


def test_titles_totals_and_notes_are_no_cases(book):
    assert read_table(book(data=ROWS)).to_dict("list") == READ
    long = [["a", "b"], *(["x", n] for n in range(700)), ["Total", sum(range(700))], ["These are all made up"]]
    assert read_table(book(data=long)).b.tolist() == list(range(700))


def test_error_cells_are_missing_values(book):
    frame = read_table(book(data=[["a", "b"], ["x", 1.5], ["#N/A", 2], ["#REF!", "#DIV/0!"]]))
    assert frame.isna().to_dict("list") == {"a": [False, True, True], "b": [False, False, True]}


def test_numbers_say_nothing_of_those_that_are_kept_as_text(book):
    with pytest.raises(DataError, match="'52,000' could be"):
        read_table(book(data=[["a", "b", "c"], ["52,000", 70.5, "1,2"]]))


def test_an_old_xls_is_read(tmp_path):
    workbook = xlwt.Workbook()
    workbook.add_sheet("empty")
    sheet = workbook.add_sheet("data")
    for number, row in enumerate(ROWS):
        for column, value in enumerate(row):
            sheet.write(number, column + 1, value)
    workbook.save(path := tmp_path / "old.xls")
    assert read_table(path).to_dict("list") == read_table(path, sheet=2).to_dict("list") == READ


def test_an_ods_is_read(tmp_path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row or ['']))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<body><table:table table:name="data">{rows}</table:table></body>')
    assert read_table(path).to_dict("list") == READ
