import gzip

import pytest

import sumout


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("format", sumout.model_formats())
@pytest.mark.parametrize("name", ["download", "model.txt", "model.data"])
def test_a_model_is_known_by_its_start_under_any_name(tmp_path, format, name):
    sumout.save(sumout.example("asia"), tmp_path / name, format)
    data = (tmp_path / name).read_bytes()
    for start in (data, gzip.compress(data)[:-10], data.decode().encode("utf-16")):
        assert sumout.file_holds(start, name) == "model"


@pytest.mark.parametrize(
    ("start", "name", "holds"),
    [
        (b"network,speed\nlan,3\n", "export", "table"),
        (b"digraph,count\nth,3\n", "letters.csv", "table"),
        (b"a->b\tc\n1\t2\n", "flows.txt", "table"),
        (b'{"a": 1}\n{"a": 2}\n', "rows.json", "table"),
        (b'[{"a": 1}]', "rows.json", "table"),
        (b"PAR1\x15\x04", "rows.net", "table"),
        (b"", "", "table"),
        (b'{\n  "nodes": []\n}', "other tool.json", "model"),
        (b"netwrk {", "damaged.BIF", "model"),
        (b"\x01\x02", "binary.neta", "model"),
    ],
)
def test_files_that_could_be_mistaken(start, name, holds):
    assert sumout.file_holds(start, name) == holds
