import datetime

import pandas as pd
import pytest

from sumout import DataError
from sumout.tables.dates import datetimes, is_datetime
from sumout.tables.readers.read import open_table

DAYS = [datetime.datetime(2024, 2, 1), datetime.datetime(2023, 12, 25)]


def found(cells, **options):
    instants = datetimes(open_table(pd.DataFrame({"when": cells}), **options), 0)
    return None if instants is None else instants.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%Y-%b-%d",
        "%d%b%Y",
    ],
)
def test_every_spelling_gives_the_same_days(spelling, monkeypatch):
    monkeypatch.setattr("sumout.tables.dates._CHUNK_ROWS", 1)
    texts = [day.strftime(spelling) for day in DAYS]
    assert all(map(is_datetime, texts))
    assert found(["NA", *texts, None]) == [None, *DAYS, None]


def test_times_and_offsets():
    assert found(DAYS) == found([day.date() for day in DAYS]) == DAYS
    assert found(["2024-2-1 1:00+01:00", "25 Dec 2023 12:00 AM"]) == DAYS
    assert found(pd.to_datetime(["2024-02-01 01:00+01:00"])) == DAYS[:1]
    assert [instant.hour for instant in found(["9:30", "1:15 pm"])] == [9, 13]


def test_an_unclear_order_is_asked_for(read):
    with pytest.raises(DataError, match="row 1, column 'when': '01/02/2024'.*'dmy'.*'mdy'"):
        found(["01/01/2024", "01/02/2024"])
    assert found(["01/02/2024"], dates="dmy") == found(["02/01/2024"], dates="mdy") == DAYS[:1]
    assert read("when,n\n01/02/2024,1\n", dates="dmy").to_dict("list") == {"when": DAYS[:1], "n": [1]}


@pytest.mark.parametrize("cells", [["13/01/2024", "01/13/2024"], ["2024-02-01", "2024-02-30"], ["2024-02-01", "soon"]])
def test_a_cell_that_does_not_fit_is_named(cells):
    with pytest.raises(DataError, match=f"row 1, column 'when': '{cells[1]}'"):
        found(cells)


@pytest.mark.parametrize("cells", [["may", "june"], ["10-19", "20-29"], [20240201], ["1.2.3"], [None]])
def test_other_columns_are_not_dates(cells):
    assert found(cells) is None


def test_two_digit_years_follow_one_rule_and_the_stated_order():
    assert found(["01-Feb-75", "01/02/75"], dates="dmy") == [datetime.datetime(1975, 2, 1)] * 2
    assert found(["24-Jan-02", "2 Jan 2024"], dates="ymd") == [datetime.datetime(2024, 1, 2)] * 2
    with pytest.raises(DataError, match="'25-Dec-99' is not a date"):
        found(["24-Jan-02", "25-Dec-99"], dates="ymd")
