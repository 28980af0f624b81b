import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sumout
from sumout import DataError
from sumout.data import inputs
from sumout.data.schema import Column
from sumout.data.source import DataSource
from sumout.data.summary import ColumnSummary


def read_dataset(*data, **options):
    return DataSource(*data, **options).read()


def states(data, name="x", **options):
    found = read_dataset(data, [name], **options)
    return found.columns[0].states


def decoded(dataset):
    return {
        column.name: [None if v != v else v for v in array.tolist()]
        if column.states is None
        else [None if code < 0 else column.states[code] for code in array]
        for column, array in zip(dataset.columns, dataset.arrays, strict=True)
    }


@pytest.fixture
def csv(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return write


def test_every_kind_of_table_gives_the_same_dataset(tmp_path):
    cells = {"t": ["b", None, "a", "b"], "n": [3, 1, None, 3], "f": [0.5, None, 2.0, 1.0], "c": ["07", "7", "7", None]}
    pl.DataFrame(cells).write_csv(tmp_path / "t.csv")
    pl.DataFrame(cells).write_parquet(tmp_path / "t.parquet")
    tables = [pd.DataFrame(cells), pd.DataFrame(cells, dtype=object), pl.DataFrame(cells), pa.table(cells)]
    for table in [*tables, tmp_path / "t.csv", tmp_path / "t.parquet", sumout.read_table(tmp_path / "t.csv")]:
        found = read_dataset(table)
        assert [column.states for column in found.columns] == [("a", "b"), (1, 3), None, ("07", "7")]
        assert decoded(found) == cells
        assert found.n_missing.tolist() == [1, 1, 1, 1]


def test_states_are_declared_or_else_sorted():
    order, rows = ["low", "mid", "high"], ["mid", "low", "mid"]
    ordered = pa.DictionaryArray.from_arrays([1, 0, 1], order, ordered=True)
    assert states(pd.DataFrame({"x": pd.Categorical(rows, order)})) == tuple(order)
    assert states(pl.DataFrame({"x": pl.Series(rows, dtype=pl.Enum(order))})) == tuple(order)
    assert states(pa.table({"x": ordered})) == tuple(order)
    assert states(pa.table({"x": pa.array(rows).dictionary_encode()})) == ("low", "mid")
    assert states(pl.DataFrame({"x": pl.Series(rows, dtype=pl.Categorical)})) == ("low", "mid")
    assert states(pd.DataFrame({"x": [10, -2, 9, 2**60 + 1, 2**60]})) == (-2, 9, 10, 2**60, 2**60 + 1)
    assert repr(states(pd.DataFrame({"x": [True, None, False]}))) == "(False, True)"
    assert states(pd.DataFrame({"x": [" a", "b ", "a", "?", ""]})) == ("a", "b")


def test_intervals_are_states_by_their_text():
    found = read_dataset(pd.DataFrame({"x": pd.cut([1, 7, 2], [0, 5, 10])}))
    assert decoded(found) == {"x": ["(0, 5]", "(5, 10]", "(0, 5]"]}


def test_what_cannot_be_learned_from_is_left_out_with_the_reason():
    rng, n = np.random.default_rng(0), 400
    days = pd.date_range("2020-01-01", periods=4).repeat(n // 4)
    frame = pd.DataFrame(
        {
            "row": rng.permutation(2 * n)[:n],
            "patient_id": rng.integers(0, 100, n),
            "note": [f"note {i // 2 * (i % 9)}.{i}" for i in range(n)],
            "day": days,
            "typed day": days.strftime("%d/%m/%Y"),
            "CUSTOMERID": rng.choice(10**7, n),
            "order no": rng.choice(10**7, n),
            "price": [f"${1000 + i % 50:,}.50" for i in range(n)],
            "share": [f"{i % 50 + 10}%" for i in range(n)],
            "ticked": ["x", None] * (n // 2),
            "site": "north",
            "dose": 0.5,
            "empty": None,
            "income": rng.choice(10**7, n, replace=False),
            "age": rng.integers(0, 90, n),
            "rating": rng.integers(1, 6, n),
        }
    )
    found = read_dataset(frame)
    assert found.schema.left_out == {
        **dict.fromkeys(["row", "patient_id", "CUSTOMERID", "order no"], "it is an id"),
        "price": "it holds amounts such as '$1,000.50'; save them as plain numbers to use them",
        "share": "it holds amounts such as '10%'; save them as plain numbers to use them",
        "ticked": "it has one value and is otherwise missing; if missing means no, write that in",
        "note": "it is an id or free text",
        **dict.fromkeys(["day", "typed day"], "it holds dates"),
        **dict.fromkeys(["site", "dose"], "it is constant"),
        "empty": "it is empty",
    }
    assert found.columns == (Column("income", None), Column("age", None), Column("rating", (1, 2, 3, 4, 5)))
    kinds = {"row": "continuous", "day": "discrete", "AGE": [18, 65.5], "rating": "binned", "income": "ignore"}
    chosen = read_dataset(frame, keep=["site"], kinds=kinds)
    assert dict(zip(chosen.names.values, chosen.cards, strict=True)) == {
        "row": 0,
        "day": 4,
        "site": 1,
        "age": 3,
        "rating": 0,
    }
    assert chosen.columns[3] == Column("age", ("below 18", "18 to 65.5", "65.5 and up"), (18, 65.5))
    assert chosen.to_bin == {"rating"}


def test_none_is_a_value_and_na_is_asked_about(csv):
    path = csv("pain,x\nNone,NA\nMild,EU\nSevere,NA\nNone,EU\n")
    assert states(path, "pain") == ("Mild", "None", "Severe")
    for table in (path, sumout.read_table(path)):
        with pytest.raises(DataError, match="'NA'.*missing="):
            states(table)
        assert states(table, missing=[]) == ("EU", "NA")
        assert decoded(read_dataset(table, ["x"], missing="NA")) == {"x": [None, "EU", None, "EU"]}
    assert decoded(read_dataset(csv("x\n1\nNA\n2\n"))) == {"x": [1, None, 2]}


def test_letter_case_is_asked_about(csv):
    path = csv("x\nAA\nAa\naa\nAa\nB\n")
    with pytest.raises(DataError, match="'AA', 'Aa', 'aa'.*case="):
        states(path)
    assert decoded(read_dataset(path, case="keep")) == {"x": ["AA", "Aa", "aa", "Aa", "B"]}
    assert decoded(read_dataset(path, case="merge")) == {"x": ["Aa", "Aa", "Aa", "Aa", "B"]}


def test_two_encodings_of_an_accent_are_one_state(csv):
    assert decoded(read_dataset(csv("x\ncaf\xe9\ncafe\u0301\ncaf\xe9\ntea\n"))) == {"x": ["caf\xe9"] * 3 + ["tea"]}


def test_labels_stay_as_typed(csv):
    path = csv("a,b,c\nyes,t,1.1\nno,f,1.10\n")
    assert decoded(read_dataset(path)) == {"a": ["yes", "no"], "b": ["t", "f"], "c": ["1.1", "1.10"]}


def test_chunks_equal_the_whole_and_a_state_may_come_last(monkeypatch):
    frame = pd.DataFrame({"x": ["m", "z"] * 1000 + ["a"], "y": [*range(2000), 0.5]})
    whole = read_dataset(frame)
    monkeypatch.setattr(inputs, "_MOST_ROWS", 500)
    calls = []
    opened = DataSource(frame, progress=lambda *call: calls.append(call))
    assert [len(chunk) for chunk in opened] == [500, 500, 500, 500, 1]
    assert calls[-1] == ("Reading", 2001, 2001)
    assert opened.columns == whole.columns == (Column("x", ("a", "m", "z")), Column("y", None))
    assert decoded(opened.read()) == decoded(whole)


def test_summaries_merge():
    values = pa.array(np.random.default_rng(0).integers(0, 5000, 3000))
    whole, first, second = ColumnSummary(), ColumnSummary(), ColumnSummary()
    for tally, cells in ((whole, values), (first, values[:100]), (second, values[100:])):
        tally.add(cells)
    assert pickle.loads(pickle.dumps(second)).merge(first) == whole


def test_subsets_and_bins():
    found = read_dataset(pd.DataFrame({"a": list("xyx"), "n": [0.5, None, 2], "w": [1, 2, 3]}), weights="w")
    part = found.binned({"n": [2]}).select([1]).take(np.array([2, 1, 0]))
    assert decoded(part) == {"n": ["2 and up", None, "below 2"]}
    assert part.weights.tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ({}, {}, "no columns"),
        ({"x": []}, {}, "no rows"),
        ({"x": ["a"], "y": [1.5]}, {}, "only one row"),
        ({"x": [None, None]}, {}, "No column.*'x': it is empty"),
        ({"x": [*np.arange(30) / 7, "oops"]}, {}, "'oops' stands among the numbers"),
        ({"x": [*np.arange(300) / 7, "<1", "-", "n.d.", ">9"]}, {}, "stands among the numbers.*same goes"),
        ({"x": [0.5, np.inf]}, {}, "row 1, column 'x'"),
        ({"x": ["1.5", "tall"]}, {"kinds": {"x": "continuous"}}, "row 1, column 'x'.*'tall'"),
        ({"size": [1, 2]}, {"kinds": {"sise": "discrete"}}, "Did you mean 'size'"),
        ({"x": [1, 2]}, {"kinds": {"x": "gaussian"}}, "The kind of 'x'"),
        ({"x": [1, 2]}, {"kinds": {"x": [3, 1]}}, "rising"),
        ({"x": [1, 2]}, {"case": "upper"}, "'merge' or 'keep'"),
        ({"x": [1, 2]}, {"weights": [1]}, "1 weights for 2 rows"),
        ({"x": [1, 2], "w": [1, -1]}, {"weights": "w"}, "weight of row 1 is -1"),
        ({"x": [1, 2]}, {"wieghts": [1, 1]}, "no option"),
    ],
)
def test_refusals(cells, options, message):
    with pytest.raises(DataError, match=message):
        read_dataset(pd.DataFrame(cells), **options)


@pytest.mark.parametrize(
    ("word", "slip"), [("female", "female."), ("New York", "New  York"), ("low", "\uff4c\uff4f\uff57")]
)
def test_states_that_differ_by_a_slip_are_asked_about(word, slip):
    rows, graph = pd.DataFrame({"x": [word, word, slip, "other"]}), sumout.Graph(nodes=["x"])
    with pytest.raises(DataError, match=f"{slip!r}.*merge"):
        states(rows)
    merged = sumout.fit(graph, rows, case="merge", prior=0)
    assert merged.given().marginal("x")[word] == merged.given().marginal("x")[slip] == pytest.approx(0.75)
    assert len(sumout.fit(graph, rows, case="keep")["x"].states) == 3
    assert len(states(pd.DataFrame({"x": ["A", "A+", "A-", "v1", "v.1"]}))) == 5


def test_a_file_without_a_header_is_told_the_option(tmp_path):
    (path := tmp_path / "rows.csv").write_text("p,x,p\ne,y,p\np,x,e\n")
    with pytest.raises(DataError, match="header=False"):
        read_dataset(path)


@pytest.mark.parametrize(("name", "first"), [("Date", 45_000), ("orderDate", 45_000.25), ("sale_date", 20240101)])
def test_dates_that_were_saved_as_numbers_are_left_out(name, first):
    rows = {name: first + np.arange(30) // 2, "Update": 45_000 + np.arange(30) ** 2, "x": np.arange(30) % 7 / 2}
    for fit in (sumout.learn, sumout.Gaussian.fit):
        with pytest.warns(sumout.Notice, match="holds dates"):
            assert set(fit(rows).variables) == {"Update", "x"}
