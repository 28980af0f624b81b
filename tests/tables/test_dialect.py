import pytest

from sumout import DataError, Notice

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")

WEATHER = {"Rain": ["yes", "no", "-"], "Wet": ["yes", "no", "no"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Rain Wet\nyes yes\nno no\n* no\n"),
        ("a.txt", "Rain\tWet\nyes\tyes\nno\tno\n*\tno\n"),
        ("a.cas", "// ~->[CASE-1]->~\n// By a, b\n\nIDnum  Rain Wet\n1\tyes  yes\n2\tno   no\n3      *    no\n"),
        ("a.csv", "// ~->[CASE-1]->~\n\nIDnum,Rain,Wet\n1,yes,yes\n2,no,no\n3,*,no\n"),
        ("a.dat", '#,Rain,Wet\n5,"yes","yes"\n2,"no","no"\n1,N/A,"no"\n'),
        ("a.dat", "Rain,Wet\nyes,yes\nno,no\n<EMPTY>,no\n"),
        ("a.txt", '"Rain" "Wet"\n"7" "yes" "yes"\n"2" "no" "no"\n"5" ? "no"\n'),
        ("a.tsv", "Rain\tWet\nmon\tyes\tyes\ntue\tno\tno\nwed\t\tno\n"),
        ("a.csv", ",Rain,Wet\n7,yes,yes\n2,no,no\n5,,no\n"),
    ],
)
def test_the_case_files_of_other_tools_are_read(read, name, text):
    frame = read(text, name)
    assert frame.iloc[:, -2:].fillna("-").to_dict("list") == WEATHER
    assert set(frame.columns[:-2]) <= {"IDnum", "NumCases", "column1"}


def test_an_uncertain_finding_is_refused(read):
    with pytest.raises(DataError, match="line 3 has the uncertain finding '{yes,no}'"):
        read("// ~->[CASE-1]->~\nRain\tWet\n{yes,no}\tno\n", "a.cas")


def test_stars_are_kept_where_they_may_be_ratings(read):
    assert read("a,b\n*,x\n**,y\n", "a.txt").a.tolist() == ["*", "**"]
    assert read("a,b\n*,x\nz,y\n", "a.csv").a.tolist() == ["*", "z"]


@pytest.mark.parametrize("text", ["x y\n1.5 2\n3 4\n", "# x y\n1.5 2\n3 4\n", "x y\n1,5 2,0\n3,0 4,0\n"])
def test_numbers_parted_by_spaces_are_columns(read, text):
    assert read(text).to_dict("list") == {"x": [1.5, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    "lines",
    [
        ["city", "Paris, France", "Rome, Italy", "Oslo, Norway"],
        ["city", "Paris, France", "Rome, Italy", "Milan, Italy"],
        ["colours", "red;blue", "red;green", "blue;green"],
        ["Blood type", "A positive", "B negative"],
        ["Body weight", "70 kg", "81 kg"],
    ],
)
def test_what_may_be_one_column_is_asked_about(read, lines):
    with pytest.raises(DataError, match="separator='none'"):
        read("\n".join(lines))
    assert read("\n".join(lines), separator="none").to_dict("list") == {lines[0]: lines[1:]}


@pytest.mark.parametrize(
    "lines", [["city", "New York", "San Jose", "Las Vegas"], ["Home town", "New York", "Rome", "Rio de Janeiro"]]
)
def test_spaces_in_a_single_column_part_nothing(read, lines):
    assert read("\n".join(lines)).to_dict("list") == {lines[0]: lines[1:]}


def test_a_title_is_known_by_the_header_below_it(read):
    for rows in ("Town,Dose\nOslo,1\nBern,2\n", "Town,Dose\nOslo,low\nBern,low\n"):
        with pytest.warns(Notice, match="Passed over 'Doses' above"):
            assert list(read("Doses\n" + rows)) == ["Town", "Dose"]


@pytest.mark.parametrize("last", ["Bob,,", "\nx,,", "\n7,,", "Total,1,y", '"x\n\nSource: a long note",,y'])
def test_a_last_case_is_no_note(read, last):
    assert len(read(f"a,b,c\nx,1,y\nTotal,0,y\n{last}\n")) == 3


@pytest.mark.parametrize("in_place", [False, True])
def test_notes_are_found_at_the_end_of_a_long_file(read, monkeypatch, in_place):
    monkeypatch.setattr("sumout.tables.readers.source._BLOCK", 1 << 14)
    monkeypatch.setattr("sumout.tables.readers.delimited._COPIED_BYTES", 0 if in_place else 1 << 30)
    text = "a;b\n" + "x;1,5\n" * 50_000 + "Summe;75.000,0\n\nQuelle: eine Umfrage\n"
    with pytest.warns(Notice, match="Passed over 'Summe;75.000,0', 'Quelle.*below") as caught:
        assert read(text).b.tolist() == [1.5] * 50_000
    assert len(caught) == 1


@pytest.mark.parametrize("first", ["?,?,?", "NA,NA,NA", "z,-,-", ",-,2"])
def test_a_first_case_with_missing_values_is_no_row_of_units(read, first):
    assert len(read(f"a,b,c\n{first}\nx,1,2\ny,3,4\nx,5,6\n")) == 4


@pytest.mark.parametrize(
    "below", ["Source: ONS, 2024, draft", "\nExported,2024-01-01,by us", "Notes\nAll are made up here", ",15,30"]
)
def test_what_has_the_shape_of_a_row_may_be_no_case(read, below):
    assert read("a,b,c\n" + "".join(f"x,{n},{2 * n}\n" for n in range(1, 6)) + below).b.tolist() == [1, 2, 3, 4, 5]


def test_a_hint_to_excel_is_no_header(read):
    assert read("sep=,\na,b,c\nx,y,z\n").to_dict("list") == {"a": ["x"], "b": ["y"], "c": ["z"]}


def test_a_title_may_stand_above_columns_parted_by_spaces(read):
    assert read("My data\nx y z\n1 2 3\n4 5 6\n7 8 9\n").z.tolist() == [3, 6, 9]


@pytest.mark.parametrize("first", ["<5,<2", "5+,3+", "01,02", "none,none", "5%,$3", "inf,-inf", "1-2,3-4"])
def test_a_first_case_of_amounts_is_no_row_of_units(read, first):
    assert len(read(f"a,b\n{first}\n11,12\n13,14\n15,16\n")) == 4


def test_nor_is_one_of_words_such_as_stand_among_the_numbers_below(read):
    assert read("a,b\nK,Q\n2,3\n4,10\n7,8\nA,J\n").a.tolist() == ["K", "2", "4", "7", "A"]


@pytest.mark.parametrize(
    "text",
    [
        "role\nsink\nrelay\nsink\nsource\n",
        "kind,n\nbug,1\ntask,2\nbug,3\nnote,\n",
        "name,age\nAnn,3\nBob,\nCy,5\nJuan de la Cruz,\n",
    ],
)
def test_a_last_case_may_read_like_a_note(read, text):
    assert len(read(text)) == 4


@pytest.mark.parametrize(
    "text", ["| a | b |\n|:--|---|\n| x | 1 |\n| y | 2 |\n", " a | b\n---+---\n x | 1\n y | 2\n(2 rows)\n"]
)
def test_a_rule_under_the_header_is_no_case(read, text):
    assert read(text, "a.txt")[["a", "b"]].to_dict("list") == {"a": ["x", "y"], "b": [1, 2]}
