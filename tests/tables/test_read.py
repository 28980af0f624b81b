import bz2
import gzip
import io
import lzma
import random
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sumout
from sumout import DataError, Notice, SumoutError, TooLarge, read_table
from sumout.tables.readers.read import open_table
from sumout.tables.readers.source import ByteSource
from sumout.tables.writers.write import write_batches

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")

CLEAN = "Town,Dose,Count\nKöln,1.5,3\nSão Paulo,2.25,\nOslo,,12\n"
EXPECTED = pd.DataFrame(
    {"Town": ["Köln", "São Paulo", "Oslo"], "Dose": [1.5, 2.25, None], "Count": pd.array([3, None, 12], dtype="Int64")}
)


DIALECTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n") + ",,\n,,\n",
    "rows of separators": CLEAN.replace("\n", "\n,,\n"),
    "title": "Doses, by town\n\n" + CLEAN,
    "padded title": "Doses,,\n,,\n" + CLEAN,
    "wide title": "Doses, by town, 2024, draft\n\n" + CLEAN,
    "comments": "# Doses\n# by town, year, dose, count\n" + CLEAN,
    "notes": CLEAN + "\nSource: the survey, wave 2, 2024\nAll in mg\n",
    "notes with no gap": CLEAN + "Doses are given in milligrams\n* estimated\n",
    "padded notes": CLEAN + ',,\n"Source: ONS, 2024",,\nConfidential,,\n',
    "totals": CLEAN + "Total,3.75,15\nAverage,1.9,7.5\n\nSource: ONS\n",
    "units": CLEAN.replace("Count\n", "Count\n,mg,per day\n"),
    "no units": CLEAN.replace("Count\n", "Count\n-,-,-\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "rows counted": CLEAN + "(3 rows)\n",
    "aligned": '  Town        Dose  Count\nKöln \t 1.5   3 \n"São Paulo"  2.25  ?\nOslo  NA  12\n',
    "spaces": 'Town Dose Count\nKöln 1.5 3\n"São Paulo" 2.25 \nOslo  12\n'.replace("Town Dose", '"Town" "Dose"'),
    "error values": CLEAN.replace("2.25,", "2.25,#N/A").replace("Oslo,", "Oslo,#DIV/0!"),
    "dashes": CLEAN.replace("2.25,", "2.25,-").replace("Oslo,", "Oslo,."),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded cells": CLEAN.replace(",", "  ,  "),
    "padded quotes": CLEAN.replace("Oslo,", '"Oslo" ,').replace(",3", ', "3"'),
    "quotes after spaces": CLEAN.replace("Oslo,", '   "Oslo"\t,').replace("2.25", '   "2,25"'),
    "wide digits": CLEAN.replace("1.5", "１．５"),
    "json lines": '{"Town":"Köln","Dose":1.5,"Count":3}\n\n{"Dose":2.25,"Town":"São Paulo"}\n'
    '{"Town":"Oslo","Dose":null,"Count":12}',
    "arff": gzip.compress(
        "% doses\n@RELATION r\n@attribute Town string\n@attribute 'Dose' real\n@attribute Count integer\n@data\n"
        "Köln,1.5,3\n'São Paulo', 2.25, ? % late\n{0 Oslo, 1 ?, 2 12}\n".encode("cp1252")
    ),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "markers": CLEAN.replace("2.25,", "2.25,NA").replace("Oslo,", "Oslo,?"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_as_the_clean_file(read, dialect):
    pd.testing.assert_frame_equal(read(DIALECTS[dialect]), EXPECTED)


@pytest.mark.parametrize("rows", [2, 1000])
@pytest.mark.parametrize(
    "text",
    [
        "a,b\nx,1\n,\n , \n\n,\n,\ny,2\n,\n",
        "a\nx\n\n  \n\n\ny\n\n",
        "a\r\nx\r\n\r\n\r\n\r\n\r\ny",
        "a,\nx,\n,\n,\n,\n,\ny,",
    ],
)
def test_empty_rows_are_left_out_and_counted_unless_they_are_asked_for(read, monkeypatch, text, rows):
    monkeypatch.setattr("sumout.tables.readers.read._CHUNK_ROWS", rows)
    with pytest.warns(Notice, match="Left out 4 empty row.*keep_empty"):
        assert read(text).a.tolist() == ["x", "y"]
    assert read(text, keep_empty=True).a.fillna("-").tolist() == list("x----y")


def test_a_missing_value_that_is_spelt_out_keeps_its_place(read):
    assert read('a\n""\nx\n?\ny\n""\n').a.fillna("-").tolist() == list("-x-y-")
    assert read("a,b\nx,1\n?,\ny,2\n").a.fillna("-").tolist() == list("x-y")


def test_empty_rows_of_a_sheet_are_as_those_of_csv(tmp_path):
    pd.DataFrame({"a": ["x", None, None, "y"]}).to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.warns(Notice, match="Left out 2 empty row"):
        assert read_table(path).a.tolist() == ["x", "y"]
    assert read_table(path, keep_empty=True).a.fillna("-").tolist() == list("x--y")
    assert open_table(path, keep_empty=True).row_name(3) == "row 5"


def test_a_long_row_under_a_lone_column_is_an_error(read):
    with pytest.raises(DataError, match=r"line 602 has more cells than the 1 column.*'x,y'.*separator="):
        read("a\n" + "x\n" * 600 + "x,y\n")


def test_labels_stay_as_typed(read):
    columns = {
        "pain": ["None", "Mild"],
        "region": ["NA", "EU"],
        "smokes": ["yes", "no"],
        "flag": ["t", "f"],
        "version": ["1.1", "1.10"],
        "code": ["07", "7"],
        "genotype": ["AA", "Aa"],
        "account": ["12345678901234567890123", "1"],
    }
    assert read(pd.DataFrame(columns).to_csv(index=False)).to_dict("list") == columns


def test_options_settle_what_the_file_cannot(read):
    assert read("1,a\n2,b\n", header=False).to_dict("list") == {"column1": [1, 2], "column2": ["a", "b"]}
    assert list(read("2019,2020\n1,2\n", header=True)) == ["2019", "2020"]
    assert read("a;b\n1,234;x\n", decimal=",").a[0] == 1.234
    assert read("a;b\n1,234;x\n", decimal=".").a[0] == 1234
    assert read("a,b\n-99,1\n3,2\n", missing="-99").a.isna().tolist() == [True, False]
    assert read("a,b\n1,2\n", text="a").a[0] == "1"
    assert list(read("made,today\na,b\nx,y\n", skip=1)) == ["a", "b"]
    assert read("a\nДа\n".encode("cp1251"), encoding="cp1251").a[0] == "Да"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("1,a\n2,b\n", "header=False"),
        ("a,a\nx,y\n", "More than one column"),
        ("a;b\n1,234;x\n", "row 1, column 'a'.*decimal="),
        ("a;b\n1.234;x\n", "1.234 or 1234"),
        ("a,b\nx,y\nx,y\nx\n", "line 4 has fewer cells than the 2"),
        ("a,b\n" + "x,y\n" * 600 + "x,y,z\n", "line 602 has more cells"),
        ("a,b\n" + "x,y\n" * 600 + "x,y,z,w,v\n", "line 602 has more cells"),
        ("a,b,\n" + "x,y,\n" * 600 + "x,y,z\n", "line 602 has more cells"),
        ("a,b\n" + "x,y\n" * 3 + "x,y,z\n", "line 5 has more cells"),
        ('a,b\nx,y\nx,"y\nx,y\n', "quote"),
        ('a,b\nx,y\n"x,y\nx,y\n', "never closed"),
        ("a\n" + "".join(f"{i}\n" for i in range(50)) + "4o\n", "row 51, column 'a': '4o'"),
        ("a,b\nx,1\ny,2\nTotal,9\n", "row 3.*totals"),
        ("a,b\nx,y\na,b\nx,y\n", "comes again"),
        ('a,b\nx,y\n"x"y,z\n', "line 3.*quotes=False"),
        ('a\tb\nx\t"one\ny\ttwo"\n', "line 2.*quotes=True"),
        ('{"a": 1}\n{"a": \n', "line 2"),
        ('[{"a": 1}]', "an object on each line"),
        ('{"a": 1, "a": 2}', "repeated"),
        ('{"a": "\\ud800"}', "line 1"),
        ('{"a": ' + "[" * 100_000, "line 1"),
        ("@relation r\n@attribute a {x,y}\n@data\nz\n", "line 4: 'z' is not declared"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "2 values for 1"),
        ("@relation r\n@attribute a real\n@data\n1, {5}\n", "weight"),
        ("@relation r\n@attribute a relational\n", "relational"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as .xlsx"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        (bz2.compress(CLEAN.encode())[:-12], "not a whole bzip2"),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-12], "not a whole zstd"),
        (gzip.compress(b"PAR1\x15\x04", mtime=0), "Parquet table inside a gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0", "is an image, not a table"),
        (b"%PDF-1.7\n", "is a PDF"),
        (b"ARROW1\0\0", "Feather.*Save it as"),
        (b"PAR1\x15\x04broken", "Parquet"),
        (b"PK\x03\x04\x14\x00\x00\x00xl/", "xlsx"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_faulty_or_ambiguous_file_gets_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["asia.bif", "asia.json", "asia.xdsl", "asia.net.gz"])
def test_a_model_is_not_taken_for_a_table(tmp_path, name):
    sumout.save(sumout.example("asia"), tmp_path / name)
    with pytest.raises(DataError, match="is a model file, not a table.*load"):
        read_table(tmp_path / name)


def test_arff_has_escapes_and_may_end_a_row_with_a_comma(read):
    header = "@relation r\n@attribute a {'caf\\351', '\\u00e9\\'', x,}\n@attribute b real\n@data\n"
    frame = read(header + "'café',1,\nx,2,\n'\\351\\'',3\n")
    assert frame.to_dict("list") == {"a": ["café", "x", "é'"], "b": [1, 2, 3]}


def test_an_endless_line_is_refused(read):
    with pytest.raises(TooLarge, match="line"):
        read(gzip.compress(b"a" * 10_000_000))


def test_names_are_only_names(read, tmp_path):
    (tmp_path / "a1.csv").write_text("other\nfile\n")
    assert read('"x""); --",b\n1,2\n', name="a[1].csv").to_dict("list") == {'x"); --': [1], "b": [2]}
    assert read("a\nx\n", name="it's.csv").a[0] == "x"


def test_parquet_keeps_integers_beside_missing_values(tmp_path):
    pq.write_table(pa.table({"n": [1, None], "s": ["07", None]}), tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet")
    assert (frame.n.dtype, frame.s[0]) == ("Int64", "07")


@given(st.lists(st.text("ab=+-@'\",;\t\n é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=6))
def test_written_text_is_no_formula_and_reads_back(tmp_path, labels):
    write_batches([pa.record_batch({"n": range(len(labels)), "=label": labels})], tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert not any(len(cell) > 1 and cell[0] in "=+-@" for cell in [written.columns[1], *written.iloc[:, 1]])
    assert read_table(tmp_path / "t.csv")["=label"].tolist() == labels


def test_negative_numbers_are_written_as_numbers():
    stream = io.BytesIO()
    write_batches([pa.record_batch({"a": ["-1.5", None], "b": [-2.5, 1e-300]})], stream)
    assert stream.getvalue() == b"a,b\n-1.5,-2.5\n,1e-300\n"


@pytest.mark.parametrize(
    ("name", "header", "shape"),
    [
        ("titanic.csv", None, (891, 12)),
        ("sachs-continuous.tsv.gz", None, (7466, 11)),
        ("soybean.arff.gz", None, (683, 36)),
        ("mushroom.arff.gz", None, (8124, 23)),
        ("../text/SMSSpamCollection.tsv.gz", False, (5574, 2)),
        ("../sequences/us-weather", None, (3650, 13)),
        ("wdbc.csv.gz", None, (569, 32)),
        ("adult-train.csv.gz", False, (32561, 15)),
        ("agaricus-lepiota.data.gz", False, (8124, 23)),
    ],
)
def test_published_tables_open(data, name, header, shape):
    assert read_table(data / "tables" / name, header=header).shape == shape


def test_headers_of_groups_and_of_r(read):
    assert list(read("Who,,,What,,\na,b,c,d,e,f\n1,2,3,4,5,6\n")) == list("abcdef")
    assert list(read('"a" "b"\n"1" "x y" 5\n"2" "z" 6\n', separator="space")) == ["column1", "a", "b"]


def test_a_grouped_fraction_settles_the_thousands(read):
    assert read('a\n"1,234.5"\n"12,000"\n−3\n').a.tolist() == [1234.5, 12000, -3]


def test_tabs_need_no_quoting(read):
    texts = ['"Hi" she said', '"unclosed', '"whole"', '5" nail']
    assert read("a\tb\n" + "".join(f"x\t{text}\n" for text in texts)).b.tolist() == texts
    assert read('a\tb\nx\t"one\ttwo"\n').b.tolist() == ["one\ttwo"]
    assert read('a\tb\nx\t"one\ny\ttwo"\n', quotes=False).b.tolist() == ['"one', 'two"']


def test_a_quoted_cell_may_cross_blocks(read, monkeypatch):
    monkeypatch.setattr("sumout.tables.readers.source._BLOCK", 30)
    monkeypatch.setattr("sumout.tables.readers.delimited._TAIL", 1)
    cell = 'one,\n "two"\n' * 9 + "end"
    assert read("a,b\n" + "x,y\n" * 9 + ('x,  "' + cell.replace('"', '""') + '"\n') * 3).b.tolist()[9:] == [cell] * 3


def test_arff_keeps_declared_states_in_order(read):
    frame = read("@relation r\n@attribute a {low, 'very high', 2, '?', NA}\n@data\n2\n'?'\n?\nNA\n{}\n")
    assert list(frame.a.cat.categories) == ["low", "very high", "2", "?", "NA"]
    assert frame.a.cat.codes.tolist() == [2, 3, -1, 4, 0]


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    for _ in range(2):
        pd.testing.assert_frame_equal(read_table("-"), EXPECTED)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_large_file_reads_alike_and_is_copied_only_at_need(saved, monkeypatch, tmp_path, dialect):
    monkeypatch.setattr("sumout.tables.readers.delimited._COPIED_BYTES", 0)
    if dialect in ("clean", "byte-order mark", "quoted decimal commas", "windows", "utf-16", "title"):
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "nowhere"))
    pd.testing.assert_frame_equal(read_table(saved(DIALECTS[dialect])), EXPECTED)


def test_a_file_that_changes_under_a_reader_is_refused(saved, monkeypatch):
    monkeypatch.setattr("sumout.tables.readers.delimited._COPIED_BYTES", 0)
    table = open_table(saved(b"a,b\r\n" + b"1,2\r\n" * 50))
    assert len(table) == 50
    saved(CLEAN)
    with pytest.raises(DataError, match="changed"):
        list(table.chunks([0], 10))


def test_a_gzip_bomb_is_refused(read, saved, monkeypatch):
    monkeypatch.setattr("sumout.tables.readers.source.FREE_BYTES", 1 << 20)
    with pytest.raises(TooLarge, match="unpacks"):
        read(bomb := gzip.compress(b"a\n" * 5_000_000))
    with ByteSource(str(saved(bomb))).opened() as file, pytest.raises(TooLarge, match="unpacks"):
        file.read()


@pytest.mark.parametrize("dialect", ["arff", "json lines", "padded quotes"])
def test_a_damaged_file_gives_a_table_or_an_error(read, dialect):
    whole = gzip.decompress(DIALECTS[dialect]) if dialect == "arff" else DIALECTS[dialect].encode()
    rng, tables = random.Random(0), 0
    for _ in range(25):
        i, j = sorted(rng.sample(range(len(whole)), 2))
        with suppress(SumoutError):
            frame = read(rng.choice([whole[:j], whole[:i] + whole[j:], whole[:j] + whole[i:], whole[j:] + whole[:j]]))
            tables += isinstance(frame, pd.DataFrame)
    assert tables


@pytest.mark.parametrize("block", [8, 1 << 20])
def test_rows_that_differ_only_in_empty_cells_keep_their_order(read, monkeypatch, block):
    monkeypatch.setattr("sumout.tables.readers.source._BLOCK", block)
    monkeypatch.setattr("sumout.tables.readers.delimited._TAIL", 1)
    ends = ["", "", "", "", "", "", ",", "\n  ", ",,,,", "", ", ", "\n"]
    text = "a,b\n" + "".join(f'{n},"x\ny"{ends[n % 12]}\n' for n in range(60))
    assert read(text).to_dict("list") == {"a": list(range(60)), "b": ["x\ny"] * 60}
    assert read("a\n" + "x\n" * 600 + "y,,\nz\n").a.tolist()[-3:] == ["x", "y", "z"]


@pytest.mark.parametrize("fault", ["x,y,z,w", "x", 'x,"y"z', 'x,"y'])
def test_a_fault_has_its_line_in_the_file(read, monkeypatch, fault):
    monkeypatch.setattr("sumout.tables.readers.source._BLOCK", 30)
    monkeypatch.setattr("sumout.tables.readers.delimited._TAIL", 1)
    above = "Title\n\na,b\n" + "x,y\n" * 20 + 'x,"one\n\ntwo"\n\n' * 20
    with pytest.raises(DataError, match=f"line {len(above.splitlines()) + 1} has"):
        read(f"{above}{fault}\nx,y\n")


@pytest.mark.parametrize("separator", ["§", "\x01"])
def test_any_character_can_separate(read, separator):
    text = 'a|b\n"x|y"|p\x1fq\nz|w|\nz|w\n'.replace("|", separator)
    assert read(text, separator=separator).to_dict("list") == {
        "a": [f"x{separator}y", "z", "z"],
        "b": ["p\x1fq", "w", "w"],
    }
