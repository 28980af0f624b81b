import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sumout
from sumout import DataError, Discrete, Network, read_table
from sumout.tables.notation import Notation
from sumout.tables.readers.read import open_table
from sumout.tables.table import as_arrow


def columns(table, positions, size=2):
    chunks = [chunk.columns for chunk in table.chunks(positions, size)]
    return [pa.chunked_array(map(as_arrow, parts)).to_pylist() for parts in zip(*chunks, strict=True)]


def test_the_last_chunk_can_change_a_type(saved, monkeypatch):
    monkeypatch.setattr("sumout.tables.readers.typed._SURVEY_ROWS", 2)
    table = open_table(saved("a,b,c\n1,1,1\n2,NA,NA\n?,?,?\n3,3,3\n4,4.5,many\n")).typed()
    found = columns(table, [0, 1, 2])
    assert found == [[1, 2, None, 3, 4], [1, None, None, 3, 4.5], ["1", "NA", None, "3", "many"]]
    assert [type(column[0]) for column in found] == [int, float, str]


def test_a_column_that_is_not_read_may_hold_anything(saved):
    table = open_table(saved("a,b\n" + "".join(f"{i},x\n" for i in range(30)) + "4o,x\n")).typed()
    assert columns(table, [1]) == [["x"] * 31]
    with pytest.raises(DataError, match="text="):
        columns(table, [0])


@settings(max_examples=20)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, unique=True), st.sampled_from(".,"))
def test_numbers_are_read_to_the_last_bit(saved, numbers, mark):
    texts = [repr(number).replace(".", mark) for number in numbers]
    table = open_table(saved("\n".join(["a", *texts])), separator=";", decimal=mark).typed()
    assert columns(table, [0]) == [numbers] == [list(map(Notation(mark).number, texts))]


def test_missing_markers_apply_to_frames_too():
    frame = pd.DataFrame({"n": [-99.0, 1], "s": ["n.a.", "nxax"], "c": pd.Categorical(["n.a.", "x"]), "o": [-99, "x"]})
    table = open_table(frame, missing=["-99", "n.a."])
    assert columns(table, range(4)) == [[None, 1], [None, "nxax"], [None, "x"], [None, "x"]]
    assert table.declared == {2: ["x"]}


@pytest.mark.parametrize(
    ("states", "cells"),
    [
        (["1", "2", "NA"], ["1", "NA", "", "2", "?"]),
        (["a", "?"], ["?", "a", ""]),
        (["1.1", "1.10"], ["1.10", "", "1.10"]),
        (["1", "1.0", "2.5"], ["1", "1.0", "2.5"]),
        (["2", "many"], ["2.0", "many", ""]),
    ],
)
@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_path_and_its_frame_answer_alike(saved, states, cells):
    net = Network([Discrete("X", dict.fromkeys(states, 1 / len(states)))])
    path = saved("id,X\n" + "".join(f"r{i},{cell}\n" for i, cell in enumerate(cells)))
    expected, frame = net.given_rows(path).marginal("X"), read_table(path)
    assert net.given_rows(frame).marginal("X").equals(expected)
    assert net.given_rows(frame.iloc[:0:-1][["X"]]).marginal("X").equals(expected.iloc[:0:-1])


def test_a_changed_column_does_not_lose_a_state_in_silence(read, tmp_path):
    net = Network([Discrete("X", {"1": 0.5, "NA": 0.5})])
    frame = read("X\n1\nNA\n1\n")
    frame.to_parquet(tmp_path / "saved.parquet")
    frame.loc[0, "X"] = None
    for changed in (frame, pd.read_parquet(tmp_path / "saved.parquet")):
        with pytest.raises(DataError, match="text="):
            net.given_rows(changed).marginal("X")


def test_a_row_of_totals_is_refused_at_the_end_of_any_file(tmp_path):
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text("shop,sold\na,1\nb,2\nTotal,9\n")
    with pytest.raises(sumout.DataError, match=r"1\.csv, row 3, .* totals"):
        sumout.read_table(tmp_path)


def test_an_open_table_keeps_its_options_under_further_ones(saved):
    first = sumout.open_table(saved("2020,b\n-99,-1\n1,2\n"), header=True, missing="-99", dates="dmy")
    table = sumout.open_table(first, missing=[-1]).typed()
    assert table.stated == {"missing": ["-99", "-1"], "dates": "dmy"}
    assert [cells.to_pylist() for cells in next(table.chunks([0, 1], 9)).columns] == [[None, 1], [None, 2]]


@pytest.mark.parametrize("cells", [["20-", "40-", "60-"], ["9" * 5000, "1"]])
def test_open_ranges_and_endless_codes_stay_text(read, cells):
    assert read("\n".join(["a", *cells])).a.tolist() == cells
