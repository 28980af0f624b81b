import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sumout
from sumout import DataError, GaussianChain, HiddenMarkov, MarkovChain, Notice, read_sequences

LOG = "user,when,page\n007,13/1/2024,b\n7,2/2/2024,c\n007,9/1/2024,a\n007,1/2/2024,\n7,1/2/2024,a\n"
ROLES = {"column": "page", "id": "user", "time": "when"}


@pytest.mark.filterwarnings("ignore:The file is not Unicode")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_however_it_was_saved(write, encoding, end):
    path = write("a.txt.gz", f"Café, don't?{end}{end}3.5 well-off{end}".encode(encoding))
    assert read_sequences(path) == ["Café, don't?\n\n3.5 well-off"]
    words = read_sequences(path, "words", lines=True)
    assert (words, words.names) == ([["Café", ",", "don't", "?"], ["3.5", "well-off"]], ["line 1", "line 3"])


def test_bytes_and_unspaced_scripts(write):
    assert read_sequences(write("a.bin", b"\0\xff\r\n"), "bytes") == [b"\0\xff\r\n"]
    assert read_sequences(write("a.txt", "我爱cafe\u0301 it’s"), "words") == [["我", "爱", "café", "it's"]]


def test_n_is_a_gap_in_nucleotides_only(write):
    bases = read_sequences(write("a.gz", ";note\n>one x\r\nacgN\r\n\r\nt-A\n>two\nGGCA\n"))
    assert (bases, bases.names) == ([["A", "C", "G", None, "T", "A"], "GGCA"], ["one", "two"])
    assert MarkovChain.fit(bases).states == tuple("ACGT")
    assert read_sequences(write("p.faa", ">p\nMKNNLLE\n")) == ["MKNNLLE"]
    assert read_sequences(write("q.txt", "> A quotation\nand its reply\n")) == ["> A quotation\nand its reply"]


def test_records_without_a_title_or_without_letters(write):
    path = write("a.fa", "ACGT\nAC\n>empty\n> spaced out\nGG\n")
    found = read_sequences(path)
    assert (found, found.names) == (["ACGTAC", "", "GG"], [str(path), "empty", "spaced"])


def test_an_id_may_be_the_label_too(write):
    assert read_sequences(write("log.csv", LOG), label="user", **ROLES).labels == ["007", "7"]


def test_a_genome_on_one_line(write):
    assert len(read_sequences(write("a.fa", ">g\n" + "ACGT" * 600_000))[0]) == 2_400_000


def test_events_are_grouped_and_sorted_by_date(write):
    found = read_sequences(write("log.csv", LOG), **ROLES)
    assert (found, found.names) == ([["a", "b", None], ["a", "c"]], ["007", "7"])
    with pytest.warns(Notice, match="for each 'user', in the order of 'when'"):
        assert read_sequences(write("log.csv", LOG)) == found


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_an_empty_row_is_a_gap_unless_rows_have_times(write):
    assert read_sequences(write("a.csv", "e\nx\ny\n\ny\nx\n")) == [["x", "y", None, "y", "x"]]
    assert read_sequences(write("b.csv", "time,e\n2,y\n,\n\n1,x\n")) == [["x", "y"]]


@pytest.mark.parametrize("time", [None, "date", "time"])
def test_a_date_and_a_time_of_day_in_two_columns(write, time):
    path = write("a.csv", "Date,Time,page\n14/3/2024,8:00 AM,c\n13/3/2024,1:00 PM,b\n13/3/2024,9:00 AM,a\n")
    with pytest.warns(Notice, match="'Date' and 'Time'|'Time' and 'Date'"):
        found = read_sequences(path, time=time)
    with pytest.warns(Notice, match="in the order of"):
        assert read_sequences(path, like=MarkovChain.fit(found, 0)) == found == [["a", "b", "c"]]


def test_a_duration_is_no_time_of_day(write):
    path = write("a.csv", "date,stay,page\n2024-03-01,0:09,a\n2024-03-01,0:05,b\n2024-03-02,0:01,c\n")
    with pytest.warns(Notice, match="keep the order"):
        assert read_sequences(path, column="page", id="", time="date") == [["a", "b", "c"]]


def test_rows_of_one_minute_in_a_log_with_the_newest_first(write):
    path = write("a.csv", "user,when,page\nu,9:06,c\nv,9:05,y\nu,9:05,b\nv,9:05,x\nu,9:05,a\n")
    with pytest.warns(Notice, match="newest first"):
        assert read_sequences(path, **ROLES) == [["a", "b", "c"], ["x", "y"]]


def test_an_id_in_several_files_is_pointed_out(write):
    with pytest.warns(Notice, match="'007', '7' come in several files"):
        assert len(read_sequences([write("a.csv", LOG), write("b.csv", LOG)], **ROLES)) == 4


@pytest.mark.parametrize("fit", [MarkovChain.fit, lambda found: sumout.HiddenMarkov.fit(found, 1)])
def test_a_model_of_fasta_reads_typed_letters_as_its_file(write, tmp_path, fit):
    model = fit(read_sequences(write("a.fa", ">x\nACGTTGCAAC\n")))
    sumout.save(model, tmp_path / "m.json")
    for each in (model, sumout.load(tmp_path / "m.json")):
        assert each.log_probability("aNgt") == model.log_probability(["A", None, "G", "T"])


def test_times_that_are_numbers_sort_as_numbers(write):
    assert read_sequences(write("a.csv", "t,x\n10,3\n9,2\n1,1\n"), column="x", time="t") == [[1, 2, 3]]
    frame = pd.DataFrame({"t": [2**60 + 1, 2**60], "x": ["b", "a"]})
    assert read_sequences(frame, column="x", time="t") == [["a", "b"]]


def test_numbers_and_labels(write):
    path = write("a.csv", "id;kind;x;y\n1;p;1,5;2\n2;q;NA;3\n1;p;2,5;4\n")
    found = read_sequences(path, column=["y", "x"], id="id", time="", label="kind")
    assert (found.labels, found[0].to_numpy().tolist()) == (["p", "q"], [[2, 1.5], [4, 2.5]])
    assert found[1]["x"].isna().all()


def test_a_saved_model_reads_as_it_was_fitted(write, tmp_path):
    sumout.save(MarkovChain.fit(read_sequences(write("a.txt", "a b\nb a"), "words", lines=True)), tmp_path / "m.json")
    model = sumout.load(tmp_path / "m.json")
    assert read_sequences(write("b.txt", "b b\na"), like=model) == [["b", "b"], ["a"]]
    for name, content, options, message in [
        ("b.txt", "a", {"unit": "characters"}, "fitted to words"),
        ("b.fa", ">x\nACGT", {}, "is FASTA"),
        ("b.csv", LOG, {}, "A table holds"),
        ("b.txt", "quite other words", {}, "the model knows"),
    ]:
        with pytest.raises(DataError, match=message):
            read_sequences(write(name, content), like=model, **options)


def test_a_model_that_was_never_read_suggests_its_unit(write):
    assert read_sequences(write("a.txt", "1 2 2"), like=MarkovChain.fit([[1, 2, 1]])) == [[1, 2, 2]]
    chain = GaussianChain({"x": 0}, [0.5], sd=1)
    assert chain.score(read_sequences(write("a.csv", "x\n1\n2\n"), like=chain)).symbols == 2


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", LOG.replace("13/", "12/"), ROLES, "more than one date"),
        ("a.csv", LOG.replace("9/1/2024", ""), ROLES, "needs a time"),
        ("a.csv", LOG.replace("\n7,2", "\n,2"), ROLES, "needs an id"),
        ("a.csv", LOG.replace(",c", ",A"), ROLES, "'A', 'a', which differ only in letter case"),
        ("a.csv", LOG.replace(",c", ",a."), ROLES, "'a', 'a.', which differ only"),
        ("a.csv", LOG.replace(",c", ",NA"), ROLES, "missing="),
        ("a.csv", LOG, {"column": "pag"}, "Did you mean 'page'"),
        ("a.csv", "a,b\nx,y\n", {}, "choose the column of values"),
        ("a.csv", "city,t,x\np,1,a\nq,1,b\np,2,a\nq,2,b\n", {"column": "x", "time": "t"}, "several sequences"),
        ("a.fa", ">x\nACGTACGTACGTAC7", {}, "holds '7'"),
        ("a.fa", "\n", {}, "is empty"),
        ("a.fq", "@x\nACGT\n+\nIII\n", {}, "cannot be read as FASTQ"),
        ("a.txt", b"\x1f\x8b\x08cut", {}, "not a whole gzip"),
        ("a.txt", "x", {"unit": "letters"}, "must be one of"),
    ],
)
@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_what_is_unclear_is_refused(write, name, content, options, message):
    with pytest.raises(DataError, match=message):
        read_sequences(write(name, content), **options)


def test_each_notice_comes_once(write):
    with pytest.warns(Notice) as heard:
        read_sequences(write("log.csv", "Visits,,\n" + LOG))
    assert sum("Passed over" in str(each.message) for each in heard) == 1


def test_events_are_spelt_by_the_rules_of_every_table(write):
    assert read_sequences(write("a.csv", LOG.replace(",c", ",a;")), case="merge", **ROLES)[1] == ["a", "a"]
    path = write("a.csv", LOG.replace(",c", ",A"))
    assert read_sequences(path, case="merge", **ROLES)[1] == ["a", "a"]
    assert read_sequences(path, case="keep", **ROLES)[1] == read_sequences(path, text="page", **ROLES)[1] == ["a", "A"]


@pytest.mark.parametrize("slip", ["ann.", "Ann.", "ａｎｎ"])
@pytest.mark.parametrize("name", ["user", "page", "kind"])
def test_a_slip_does_not_split_an_id_an_event_or_a_label(name, slip, write):
    log = {"user": ["x", "y"], "page": ["a", "b"], "kind": ["p", "q"]} | {name: ["ann", slip]}
    path = write("a.csv", pd.DataFrame(log).to_csv(index=False))
    roles = {"column": "page", "id": "user", "label": "kind"}
    with pytest.raises(DataError, match=f"'{name}' holds .*'{slip}'.* differ only"):
        read_sequences(path, **roles)
    for found in (read_sequences(path, text=name, **roles), read_sequences(path, case="keep", **roles)):
        assert (found.names, [page for (page,) in found], found.labels) == tuple(log.values())


def test_na_is_an_id_and_the_case_of_ids_is_settled():
    roles = {"column": "page", "id": "user"}
    assert read_sequences({"user": [1, 2, "NA"], "page": ["a", "b", "c"]}, **roles).names == ["1", "2", "NA"]
    log = {"user": ["Ann", "ann", "bob", "ann"], "page": ["a", "b", "c", "d"]}
    with pytest.raises(DataError, match="differ only in letter case"):
        read_sequences(log, **roles)
    merged = read_sequences(log, case="merge", **roles)
    assert (merged, merged.names) == ([["a", "b", "d"], ["c"]], ["ann", "bob"])
    assert read_sequences(log, case="keep", **roles) == [["a"], ["b", "d"], ["c"]]


RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(size=(40, 2)).round(3), columns=["x", "y"])
EVENTS = pd.DataFrame({"page": RANDOM.choice(["home", "cart", "pay"], 40)})
FORMS = {
    "pandas": lambda frame, write: frame,
    "polars": lambda frame, write: pl.DataFrame(frame.to_dict("list")),
    "arrow": lambda frame, write: pa.table(frame.to_dict("list")),
    "columns": lambda frame, write: frame.to_dict("list"),
    "records": lambda frame, write: frame.to_dict("records"),
    "record array": lambda frame, write: frame.to_records(index=False),
    "path": lambda frame, write: write("a.csv", frame.to_csv(index=False)),
    "name": lambda frame, write: str(write("a.csv", frame.to_csv(index=False))),
    "paths": lambda frame, write: [write("a.csv", frame.to_csv(index=False))],
    "opened": lambda frame, write: sumout.open_table(write("a.csv", frame.to_csv(index=False))),
}
FITS = {
    "chain": (EVENTS, MarkovChain.fit),
    "tree": (EVENTS, lambda data: sumout.ContextTree.fit(data, 2, price=0)),
    "classes": (EVENTS, lambda data: sumout.ClassChain.fit(data, 2, mix=0.5)),
    "hidden events": (EVENTS, lambda data: HiddenMarkov.fit(data, 1, restarts=1)),
    "hidden numbers": (NUMBERS, lambda data: HiddenMarkov.fit(data, 1, restarts=1)),
    "autoregression": (NUMBERS, GaussianChain.fit),
}


def as_sequence(frame):
    return frame["page"].tolist() if "page" in frame else frame.to_numpy()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", FITS)
def test_every_form_of_table_gives_the_same_model_and_score(kind, form, write):
    (frame, fit), sequence = FITS[kind], as_sequence(FITS[kind][0])
    table, expected = FORMS[form](frame, write), fit([sequence]).log_probability(sequence)
    model = fit(table)
    assert [column.name for column in model.schema.columns] == list(frame)
    assert [model.log_probability(sequence), model.score(table).log_probability] == pytest.approx([expected] * 2)
    if form != "paths" and not (model.symbols and form in ("name", "records")):
        assert model.log_probability(table) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.* miss a value")
@pytest.mark.parametrize("marker", [-99, "-"])
@pytest.mark.parametrize("kind", FITS)
def test_a_model_remembers_its_marker_of_missing_values(kind, marker, write, tmp_path):
    frame, fit = FITS[kind]
    marked, holed = (frame.astype(object).mask(frame.index.to_series() == 5, x, axis=0) for x in (marker, None))
    path = write("a.csv", marked.to_csv(index=False))
    fitted = fit(read_sequences(path, missing=marker))
    sumout.save(fitted, tmp_path / "m.json")
    for model in (fitted, sumout.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fitted))):
        expected = model.log_probability(holed["page"].tolist() if model.symbols else holed.to_numpy(float))
        assert (model.schema, model.schema.missing) == (fitted.schema, (str(marker),))
        scores = [model.score(read_sequences(path, like=model)), model.score(path), model.score(marked)]
        assert [(score.symbols, score.log_probability) for score in scores] == [(39, pytest.approx(expected))] * 3
        assert model.log_probability(marked) == pytest.approx(expected)
        if model.symbols or marker == -99:
            assert model.log_probability(as_sequence(marked)) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Nothing ever follows")
def test_a_model_remembers_its_text_columns_and_its_order_of_dates(write, tmp_path):
    path = write("a.csv", "day,code\n1/3/2024,20\n2/1/2024,10\n3/2/2024,10\n")
    found = read_sequences(path, column="code", id="", time="day", text="code", dates="dmy")
    sumout.save(MarkovChain.fit(found), tmp_path / "m.json")
    later = write("b.csv", "day,code\n1/2/2024,30\n2/1/2024,10\n")
    assert read_sequences(later, like=sumout.load(tmp_path / "m.json")) == [["10", "30"]]
    assert read_sequences(later, like=sumout.load(tmp_path / "m.json"), dates="mdy") == [["30", "10"]]


def test_a_refit_keeps_the_recipe_of_its_start(write):
    start = HiddenMarkov.fit(read_sequences(NUMBERS, missing=-99), 1, restarts=1)
    assert HiddenMarkov.fit([NUMBERS.to_numpy()], start=start).schema.missing == ("-99",)


def test_one_sequence_is_not_taken_from_a_log_of_several(write):
    model = MarkovChain.fit(read_sequences(path := write("log.csv", LOG), **ROLES), 0)
    with pytest.raises(DataError, match="one sequence, but found 2"):
        model.next(path)


def test_typed_text_is_parsed_in_the_unit_of_the_model(write):
    words = MarkovChain.fit(read_sequences(write("a.txt", "a cat, a cat"), "words"))
    assert words.parse("a cat, a") == words.parse(["a", "cat,", "a"]) == ["a", "cat", ",", "a"]
    assert MarkovChain.fit(["a  a"]).parse("a  a") == "a  a"
    assert MarkovChain.fit([[1, 2, 1]]).parse("2 ? 1") == [2, None, 1]
    assert GaussianChain.fit([NUMBERS]).parse("1,2 ?,3") == [[1, 2], [None, 3]]


def test_the_beliefs_for_a_table_of_events_are_in_the_order_of_its_times():
    chain = MarkovChain({0: {1: 1}, 1: {1: 1}}, initial=0)
    model = HiddenMarkov(chain, {0: {"home": 1}, 1: {"pay": 1}})
    with pytest.warns(Notice, match="in the order of 'time'"):
        beliefs = model.smooth(pd.DataFrame({"time": [2, 1], "page": ["pay", "home"]}, index=["late", "early"]))
    assert beliefs[1].to_dict() == {0: 0, 1: 1}


def test_a_model_remembers_how_an_opened_table_is_read(write):
    table = sumout.open_table(write("a.csv", "x\n1.5\n-99\n2.5\n4\n"), missing=-99)
    with pytest.warns(Notice, match="1 of 4 runs"):
        assert GaussianChain.fit(table, 0).score([[1.0, -99]]).symbols == 1


def test_the_accents_of_events_and_ids_are_composed():
    log = {"id": ["Zoë", "Zoe\u0308", "Zoe\u0308"], "page": ["cafe\u0301", "cafe\u0301", "café"]}
    found = read_sequences(log, id="id")
    assert (found, found.names) == ([["café"] * 3], ["Zoë"])
