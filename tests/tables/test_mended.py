import pandas as pd
import pyarrow as pa
import pytest

import sumout
from sumout import DataError

ROWS = {"Smokng": ["yes", "often", "no", "?!"], "Dose": [1, 2, 9, 2]}
MENDED = {"rename": {"smokng": "Smoking"}, "recode": {"Smoking": {"often": "yes", "?!": None}, "Dose": {9: 1}}}


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "categories", "objects", "arrow"])
def test_every_kind_of_table_is_renamed_and_recoded(form, tmp_path):
    frame = pd.DataFrame(ROWS)
    data = {"categories": frame.astype("category"), "objects": frame.astype(object), "arrow": pa.table(ROWS)}.get(form)
    if data is None:
        sumout.write_table(frame, data := tmp_path / f"rows.{form}")
    net = sumout.fit(sumout.Graph(nodes=["Smoking", "Dose"]), data, prior=0, **MENDED)
    assert dict(net["Smoking"].table) == pytest.approx({"yes": 2 / 3, "no": 1 / 3})
    assert dict(net["Dose"].table) == pytest.approx({1: 0.5, 2: 0.5})


def test_the_remedy_for_repeated_names_numbers_them(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,a,a_2,a\nx,y,z,w\n")
    with pytest.raises(DataError) as caught:
        sumout.read_table(path)
    assert list(sumout.read_table(path, rename=caught.value.remedies[-1].value)) == ["a", "a_2_", "a_2", "a_3"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rename": {"Smkng": "x"}}, "Did you mean 'Smokng'"),
        ({"rename": {3: "x"}}, "not a column"),
        ({"rename": {1: " "}}, "is empty"),
        ({"rename": ["x"]}, "takes a mapping"),
        ({"recode": {"Dose": "x"}}, "takes a mapping"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(DataError, match=words):
        sumout.learn(pa.table(ROWS), **options)


def test_an_error_calls_a_column_by_its_new_name():
    with pytest.raises(DataError, match="column 'Smoker': 'often'"):
        sumout.example("asia").given_rows(ROWS, rename={1: "Smoker"}, ignore="Dose").marginal("Cancer")


def test_faulty_rows_are_left_out_whole(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        'a,b\nx,1\ny,2\nx,3\ny,4\nz,5,"two\nlines,6"\nx,7\nshort\ny,8\nTotal,99\n'
    )
    with sumout.collect_notices() as notices:
        assert sumout.read_table(path, faulty_rows="skip")["b"].tolist() == [1, 2, 3, 4, 7, 8]
    assert "Total,99" in notices[0]
    assert notices[1].endswith("too few or too many cells, the first in line 6")
    assert notices[1].startswith("Left out 2 row")


@pytest.mark.parametrize("form", ["frame", "arrow", "parquet"])
def test_numbers_are_recoded_as_words_and_missing_values_as_a_value(form, tmp_path):
    data = pd.DataFrame({"Flu": [0, 1, 1, None]}, dtype="Int8")
    data.to_parquet(tmp_path / "rows.parquet")
    data = {"frame": data, "arrow": pa.table(data), "parquet": tmp_path / "rows.parquet"}[form]
    net = sumout.fit(sumout.Graph(nodes=["Flu"]), data, prior=0, recode={"Flu": {0: "no", 1: "yes", "": "yes"}})
    assert dict(net["Flu"].table) == pytest.approx({"no": 0.25, "yes": 0.75})
