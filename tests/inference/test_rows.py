import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sumout
from sumout import DataError, Discrete, Network, Notice, TooLarge, memory, read_table
from sumout.inference import rows as rows_module

pytestmark = pytest.mark.filterwarnings("ignore:The table has values of")

NET = Network(
    [
        Discrete("Smoking", {"no": 0.75, "yes": 0.25}),
        Discrete("Cough", parents=["Smoking"], table={"no": {"no": 0.8, "yes": 0.2}, "yes": {"no": 0, "yes": 1}}),
    ]
)
CASES = {"Cough": ["yes", None, "no", " YES", "?"], "Smoking": [None, "no", "", "NA", "?"]}
SMOKES = [0.625, 0, 0, 0.625, 0.25]
EVIDENCE = [0.4, 0.75, 0.6, 0.4, 1]


def saved(path, write):
    write(path)
    return path


KINDS = {
    "str": lambda folder: pd.DataFrame(CASES),
    "object": lambda folder: pd.DataFrame(CASES, dtype=object),
    "python strings": lambda folder: pd.DataFrame(CASES, dtype="string[python]"),
    "category": lambda folder: pd.DataFrame(CASES, dtype="category"),
    "polars": lambda folder: pl.DataFrame(CASES),
    "polars categorical": lambda folder: pl.DataFrame(CASES).cast(pl.Categorical),
    "arrow": lambda folder: pa.table(CASES),
    "arrow in pieces": lambda folder: pa.concat_tables([pa.table(CASES)[:3], pa.table(CASES)[3:]]),
    "csv": lambda folder: saved(folder / "t.csv", pl.DataFrame(CASES).write_csv),
    "parquet": lambda folder: saved(folder / "t.parquet", pl.DataFrame(CASES).write_parquet),
}


def found(states, column, **node_options):
    """The state that each cell of a column is taken for, or None for a blank."""
    net = Network([Discrete.from_array("X", states, np.full(len(states), 1 / len(states)), **node_options)])
    table = pd.DataFrame({"X": column}) if isinstance(column, list | pd.Series | np.ndarray) else column
    return [states[row.argmax()] if row.max() > 0.99 else None for row in net.given_rows(table).marginal("X").values]


@pytest.mark.parametrize("chunk", [2, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_answers(kind, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(rows_module, "CHUNK_ROWS", chunk)
    table = KINDS[kind](tmp_path)
    rows = NET.given_rows(table)
    answer = rows.marginals()
    assert type(answer) is (pd.DataFrame if kind in ("csv", "parquet") else type(table))
    assert pa.table(answer).column_names == ["Smoking=no", "Smoking=yes", "Cough=no", "Cough=yes"]
    assert np.asarray(answer["Smoking=yes"]) == pytest.approx(SMOKES)
    assert np.asarray(rows.marginal("smoking")["yes"]) == pytest.approx(SMOKES)
    assert np.exp(rows.log_evidence) == pytest.approx(EVIDENCE)
    assert len(rows) == 5
    stream = io.BytesIO()
    rows.write_predictions(stream, "Smoking")
    written = pd.read_csv(io.BytesIO(stream.getvalue()))
    assert written["Smoking=yes"].tolist() == pytest.approx([0.625, 0.25, 0, 0.625, 0.25])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_impossible_row_is_null_and_counted_once(make):
    rows = NET.given_rows(make({"Smoking": ["yes", "yes"], "Cough": ["no", "yes"]}))
    with pytest.warns(Notice, match="1 row is impossible") as notices:
        answers = [rows.marginal("Cough"), rows.marginal("Smoking")]
    assert sum("impossible" in str(each.message) for each in notices) == 1
    assert [pa.table(answer)["yes"].to_pylist() for answer in answers] == [[None, 1], [None, 1]]
    assert rows.log_evidence.tolist() == [-np.inf, pytest.approx(np.log(0.25))]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_no_rows_and_columns_with_every_value_missing(make):
    assert NET.given_rows(make({"Cough": []})).marginals().shape == (0, 4)
    assert NET.given_rows(make({"Cough": [None, None]})).log_evidence == pytest.approx([0, 0])


def test_the_index_and_the_types_of_states_are_kept():
    net = Network([Discrete("N", {1: 0.5, 2: 0.5})])
    answer = net.given_rows(pd.DataFrame({"N": [2, 1]}, index=["b", "a"])).marginal("N")
    assert answer[2].to_dict() == {"b": 1, "a": 0}


def test_cells_follow_the_label_rule():
    assert found(["1", "2"], [2.0, np.nan, 1.0]) == ["2", None, "1"]
    assert found([1, 2], pd.Series([2, pd.NA], dtype="Int64")) == [2, None]
    assert found([1, 2], ["2", " 1"]) == [2, 1]
    assert found(["0.1", "0.2"], np.array([0.1], np.float32)) == ["0.1"]
    assert found(["False", "True"], [True, False]) == ["True", "False"]
    mixed = found([1, True, "a"], [True, 1, "A", pd.NA, np.nan, None])
    assert repr(mixed) == "[True, 1, 'a', None, None, None]"
    assert found(["NA", "None", "?", ""], ["NA", "None", "?", "", "null", None]) == ["NA", "None", "?", "", None, None]
    assert found(["a", "b"], pd.Series(["b"], dtype=pd.CategoricalDtype(["unused", "b"]))) == ["b"]
    with pytest.raises(DataError, match="True is not a state"):
        found([0, 1], [True])
    with pytest.raises(DataError, match="more than one state"):
        found(["AA", "Aa"], ["aa"])


def test_objects_that_are_all_different():
    texts = [f" {'ab'[i % 2]}".strip() * 2 for i in range(200)]
    assert found(["aa", "bb"], pd.Series(texts, dtype=object)) == texts
    assert found([1, "true"], pd.Series([True, *(i / i for i in range(1, 200))])) == ["true"] + [1] * 199


def test_numbers_on_a_node_with_bins_are_measurements():
    assert found(["child", "adult"], [17.9, 18, None], cuts=[18]) == ["child", "adult", None]
    assert found(["child", "adult"], ["adult", 3, "40"], cuts=[18]) == ["adult", "child", "adult"]
    assert found([1, 2], [2, 20], cuts=[18]) == [1, 2]
    with pytest.raises(DataError, match="inf"):
        found(["child", "adult"], [np.inf], cuts=[18])


@pytest.mark.parametrize(
    ("states", "cells", "cuts", "expected"),
    [
        (["1.1", "1.10"], "1.10\n1.1", None, ["1.10", "1.1"]),
        (["07", "7"], "07\n7", None, ["07", "7"]),
        ([1, 2], "2.0\nNA\n1", None, [2, None, 1]),
        (["NA", "EU"], "NA\nEU", None, ["NA", "EU"]),
        (["1", "2"], "2\n20.5", [18], ["1", "2"]),
    ],
)
def test_a_path_and_its_read_table_agree(tmp_path, states, cells, cuts, expected):
    path = tmp_path / "t.csv"
    path.write_text(f"X\n{cells}\n")
    assert found(states, path, cuts=cuts) == found(states, read_table(path), cuts=cuts) == expected


@pytest.mark.parametrize("states", [["1", "NA"], ["a", "?"]])
def test_a_state_that_read_table_took_as_missing_is_not_lost(tmp_path, states):
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["X", *states]))
    assert found(states, path) == found(states, read_table(path, text="X")) == states
    assert found(states, read_table(path)) == states


def test_a_value_that_is_no_state(monkeypatch):
    monkeypatch.setattr(rows_module, "CHUNK_ROWS", 2)
    table = pd.DataFrame({"Cough": ["no", "no", "yse"]}, index=[10, 20, 30])
    with pytest.raises(DataError, match="row 30, column 'Cough': 'yse'.*Did you mean 'yes'"):
        NET.given_rows(table).marginals()
    with pytest.warns(Notice, match="1 value.*'Cough'"):
        assert NET.given_rows(table, unknown="skip").marginal("Smoking")["yes"][30] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["id"], "No column"),
        (["Cough", " cough"], "both match"),
        (["Cough", "Smokng"], "Did you mean 'Smoking'"),
        (["Cuogh", "Smoking"], "Did you mean 'Cough'"),
    ],
)
def test_columns_that_do_not_match(columns, message):
    with pytest.raises(DataError, match=message):
        NET.given_rows(pd.DataFrame([["no"] * len(columns)], columns=columns))


def test_leftover_columns_are_listed_unless_ignored():
    net = Network([Discrete(name, {"a": 0.5, "b": 0.5}) for name in ("X1", "X11", "kid", "Sensor_001")])
    table = pd.DataFrame({"X1": ["a"], "X10": [1], "id": [1], "Sensor_002": [1]})
    with pytest.warns(Notice, match="'X10', 'id', 'Sensor_002'"):
        net.given_rows(table)
    with warnings.catch_warnings(action="error"):
        table = pd.DataFrame({"Cough": ["yes"], "Smokng": ["no"], "Smoking": ["?!"]})
        assert NET.given_rows(table, ignore=["Smokng", "smoking"]).log_evidence == pytest.approx([np.log(0.4)])
    with pytest.raises(DataError, match="ignore: 'Smok'"):
        NET.given_rows(table, ignore="Smok")


@pytest.mark.parametrize("chunk", [1, 1000])
def test_later_changes_to_the_frame_do_not_reach_the_answers(chunk, monkeypatch):
    monkeypatch.setattr(rows_module, "CHUNK_ROWS", chunk)
    for dtype in ("str", object, "category"):
        table = pd.DataFrame({"Cough": ["yes", "no"]}, dtype=dtype)
        rows = NET.given_rows(table)
        table.loc[0, "Cough"] = "no"
        table.loc[2] = "no"
        assert rows.marginal("Smoking")["yes"].tolist() == pytest.approx([0.625, 0])


def test_a_changed_parquet_file_is_noticed(tmp_path):
    pq.write_table(pa.table({"Cough": ["yes"]}), tmp_path / "t.parquet")
    rows = NET.given_rows(tmp_path / "t.parquet")
    pq.write_table(pa.table({"Cough": ["yes", "no"]}), tmp_path / "t.parquet")
    with pytest.raises(DataError, match="changed"):
        rows.marginals()


def test_an_answer_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "budget", lambda: 1 << 20)
    with pytest.raises(TooLarge, match="2,000,000 rows"):
        NET.given_rows(pa.table({"Cough": pa.nulls(2_000_000)})).marginals()


def test_predict_withholds_the_column_that_marginal_takes_as_evidence():
    net, table = sumout.example("asia"), pd.DataFrame({"Smoker": ["yes", "no"], "Cancer": [None, "no"], "Xray": None})
    rows = net.given_rows(table)
    with pytest.warns(sumout.Notice, match=r"predict\('Cancer'\)"):
        assert rows.marginal("Cancer")["yes"].tolist() == pytest.approx([0.1, 0])
    with sumout.collect_notices() as notices:
        assert rows.predict("Cancer")["yes"].tolist() == pytest.approx([0.1, 0.01])
        pd.testing.assert_frame_equal(rows.predict("Xray"), rows.marginal("Xray"))
    assert not notices
