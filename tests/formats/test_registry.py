import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import sumout
from sumout import FormatError, ModelError, TooLarge
from sumout.formats import source


@pytest.mark.parametrize(
    "name", ["a.bif", "a.json", "a.bif.gz", "A.JSON.GZ", "a.xml", "a.net", "a.xdsl.gz", "a.dne", "a.dsc"]
)
def test_a_saved_file_loads_under_any_name(tmp_path, name):
    net = sumout.example("asia")
    sumout.save(net, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.lower().endswith(".gz")
    path = tmp_path / name
    for other in (name, "download", "wrong.json", "wrong.bif.gz"):
        path = path.rename(tmp_path / other)
        assert sumout.load(path) == net


def test_the_format_can_be_named(tmp_path):
    net = sumout.example("rain")
    with pytest.raises(FormatError, match="names no format"):
        sumout.save(net, tmp_path / "net.txt")
    with pytest.raises(FormatError, match="'pickle' is not a format"):
        sumout.save(net, tmp_path / "net.txt", "pickle")
    sumout.save(net, tmp_path / "net.txt", "BIF")
    assert sumout.load(tmp_path / "net.txt", "bif") == net
    with pytest.raises(FormatError, match="not valid JSON"):
        sumout.load(tmp_path / "net.txt", "json")


@pytest.mark.parametrize("name", ["old.json", "old.bif"])
def test_a_refused_save_keeps_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(FormatError, match=f"{name}: .*dict"):
        sumout.save({}, tmp_path / name)
    assert (tmp_path / name).read_text() == "old"


def test_a_file_comes_before_the_example_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sumout.load("flu") == sumout.example("flu")
    sumout.save(sumout.example("rain"), "flu", "json")
    assert sumout.load("flu") == sumout.example("rain")


def test_a_missing_file_is_both_kinds_of_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="flue: There is no such file, and the examples are") as caught:
        sumout.load(tmp_path / "flue")
    assert isinstance(caught.value, FormatError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_examples():
    assert [sumout.example(name).n_parameters for name in ("flu", "rain", "asia")] == [10, 5, 18]
    assert sumout.example("flu")["Sinus"].table["no", "yes"] == {"no": 0.4, "yes": 0.6}
    assert sumout.example("asia").given().marginal("Dyspnoea")["yes"] == pytest.approx(0.4359706)
    with pytest.raises(ModelError, match="'flu', 'rain', 'asia'"):
        sumout.example("alarm")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b" \n", "line 1: The file is empty"),
        (b"a,b\n1,2\n", "not a model in a format"),
        (b"\x89ABC\r\n\x1a\n\0\0\x81\x8d\x90", "not text"),
        (gzip.compress(b"network a {\n}\n", mtime=0)[:-5], "cut short or damaged"),
    ],
)
def test_what_is_no_model_is_refused(load_text, content, words):
    with pytest.raises(FormatError, match=words):
        load_text(content)


def test_size_is_limited_before_and_after_decompression(load_text, monkeypatch, tmp_path):
    monkeypatch.setattr(source, "MAX_BYTES", 500)
    for content in (b" " * 501, gzip.compress(b" " * 501)):
        with pytest.raises(TooLarge, match="at most 500 B"):
            load_text(content)
    with pytest.raises(TooLarge):
        sumout.save(sumout.example("asia"), tmp_path / "unreadable.json")


@pytest.mark.parametrize("format", ["bif", "xmlbif", "net", "xdsl", "dne", "dsc", "json"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_the_encoding_and_line_ends_change_nothing(tmp_path, load_text, format, encoding):
    net = sumout.Network([sumout.Discrete("João", {"sim": 0.3, "não": 0.7})])
    sumout.save(net, tmp_path / "net", format)
    assert load_text((tmp_path / "net").read_text("utf-8").replace("\n", "\r\n").encode(encoding)) == net


def test_a_long_name_is_cut_short_in_messages(load_text, tmp_path):
    name = "long name " * 100_000
    with pytest.raises(FormatError, match="has no type") as reading:
        load_text(f'variable "{name}" {{ }}')
    with pytest.raises(FormatError, match="cannot hold the name") as writing:
        sumout.save(sumout.Network([sumout.Discrete(f"{name}\0", {"a": 1})]), tmp_path / "a.net")
    assert len(reading.value.message) < 400
    assert len(writing.value.message) < 400


def test_loading_imports_only_what_it_needs(tmp_path):
    sumout.save(sumout.example("flu"), tmp_path / "net.bif")
    code = "import sumout, sys; sumout.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "net.bif"], text=True).split()
    assert "sumout.formats.bif" in modules
    assert not {"numba", "pandas", "lxml", "chardet", "pydantic_core", "sumout.formats.native"} & set(modules)


def test_running_out_of_memory_is_a_refusal(load_text, monkeypatch):
    monkeypatch.setattr("sumout.formats.uai.read", lambda source: bytearray(1 << 60))
    with pytest.raises(sumout.TooLarge, match="more memory"):
        load_text("MARKOV 1 2 0")


@pytest.mark.parametrize("format", sumout.model_formats())
@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_a_format_is_detected_by_its_content(tmp_path, format):
    sumout.save(sumout.example("rain"), path := tmp_path / "download.txt", format, compress=True)
    assert path.read_bytes().startswith(b"\x1f\x8b")
    assert sumout.detect_format(path) == format


@pytest.mark.parametrize(("name", "format"), [("a.dnet.gz", "dne"), ("a.csv", "dag"), ("a.doc", None)])
def test_the_extension_decides_where_the_content_does_not(tmp_path, name, format):
    (tmp_path / name).write_text("a,b\n")
    assert sumout.detect_format(tmp_path / name) == format


def test_compression_can_be_declined(tmp_path):
    sumout.save(sumout.example("rain"), tmp_path / "a.json.gz", compress=False)
    assert (tmp_path / "a.json.gz").read_text().startswith("{")


@pytest.mark.parametrize(
    ("name", "foreign"),
    [
        ("nodes", ("numba", "pandas", "sumout.sequence", "sumout.classify", "sumout.distributions.gaussian")),
        ("gaussian", ("numba", "pandas", "sumout.sequence", "sumout.classify", "sumout.network")),
        ("markov_chain", ("pandas", "sumout.sequence.hmm", "sumout.classify", "sumout.network.network")),
    ],
)
def test_one_kind_of_json_imports_no_other_family(tmp_path, name, foreign):
    code = "import sumout, sys; sumout.save(sumout.load(sys.argv[1]), sys.argv[2]); print(*sys.modules)"
    paths = Path(__file__).with_name("version-1") / f"{name}.json", tmp_path / "copy.json"
    modules = subprocess.check_output([sys.executable, "-c", code, *paths], text=True).split()
    assert not {*foreign, "pydantic", "lxml"} & set(modules)
