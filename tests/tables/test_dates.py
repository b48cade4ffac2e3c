from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from hypothesis import given, settings
from hypothesis import strategies as st

from minmc_xl import InputError
from minmc_xl.tables import dates

JUNE_17 = ql.Date(17, 6, 2024).serialNumber()


@pytest.mark.parametrize(
    "value",
    [
        *("2024-06-17", "2024/06/17", "20240617", "17/06/2024", "6/17/2024", "17.06.24", "17JUN24"),
        *("17-Jun-24", "Mon Jun 17 2024", "17th of June 2024", " June 17, 2024 ", "45460"),
        *(20240617, 45460.0, 1718582400, 1718582400000),
        *(date(2024, 6, 17), datetime(2024, 6, 17), np.datetime64("2024-06-17T00:00:00.000000000")),
    ],
)
def test_spellings_of_a_date(value):
    assert dates.serial(value) == JUNE_17


@pytest.mark.parametrize(
    "value", ["Jun-24", "2024", "17 June", "31/31/2024", "soon", True, 3.5, None]
)
def test_what_is_not_a_whole_date_is_refused(value):
    with pytest.raises(InputError, match="not a date"):
        dates.serial(value)


def test_a_date_that_reads_both_ways_needs_an_order():
    with pytest.raises(dates.AmbiguousDate, match="2024-01-02 or 2024-02-01"):
        dates.serial("01/02/2024")
    assert dates.to_date(dates.serial("01/02/2024", "dmy")) == date(2024, 2, 1)
    assert dates.date_order(["01/02/2024", "02/13/2024", 3.0]) == "mdy"
    assert dates.date_order(["01/02/2024"]) is None


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("3M", 0.25),
        ("1y6m", 1.5),
        ("2 Weeks", 14 / 365),
        ("ON", 1 / 365),
        ("0.5Y", 0.5),
        ("M3", None),
    ],
)
def test_tenors(text, years):
    assert dates.tenor_years(text) == years


def test_years_agree_with_quantlib():
    expected = ql.Actual365Fixed().yearFraction(ql.Date(1, 1, 2023), ql.Date(17, 6, 2024))
    values, reasons = dates.years(["2024-06-17", JUNE_17, date(2024, 6, 17), 0.5], "2023-01-01")
    assert values.tolist() == [expected] * 3 + [0.5]
    assert not reasons


def test_a_bad_value_spoils_only_its_own_row():
    values, reasons = dates.years([1.0, True, "x", None, "2024-06-17", JUNE_17], None)
    np.testing.assert_array_equal(values, [1, np.nan, np.nan, np.nan, np.nan, JUNE_17])
    assert sorted(reasons) == [1, 2, 4]
    assert "valuation_date" in reasons[4]


def test_values_broadcast_with_valuation_dates():
    values, reasons = dates.years([JUNE_17, 2.0], [[JUNE_17 - 365], ["never"]])
    np.testing.assert_array_equal(values, [1, 2, np.nan, 2])
    assert list(reasons) == [2]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.text("0123456789 -/.:,+TZdmywJunPe_", max_size=24) | st.text(max_size=8) | st.floats())
def test_any_value_gives_years_or_a_reason(value):
    (years,), reasons = dates.years([value], "2024-01-01")
    is_blank = value != value or not str(value).strip()
    assert np.isnan(years) == (is_blank or bool(reasons))


@pytest.mark.parametrize(
    "expiry",
    [
        *("2025-01-03T16:00-05:00", "2025-01-04T06:00+09:00", "3 Jan 2025 4:00 PM EST"),
        *("Jan 3, 2025 16:00 ET", "2025-01-03 23:00 UTC+2", "2025-01-03 22:00:00 CET", 1735938000),
        pd.Timestamp("2025-01-03 16:00", tz="America/New_York"),
    ],
)
def test_time_zones_count(expiry):
    values, reasons = dates.years([expiry, "3M"], "2025-01-02T21:00Z")
    assert (values * 365).tolist() == pytest.approx([1, 365 / 4])
    assert not reasons


def test_a_zoned_time_and_a_plain_date_are_whole_days_apart():
    assert dates.years(["2025-01-03"], "2025-01-02T21:00Z")[0] * 365 == pytest.approx([1])
    instants = [pd.Timestamp("2025-01-03T20:00-05:00"), pd.Timestamp("2025-01-04T01:00Z")]
    assert dates.years(instants, "2025-01-02")[0] * 365 == pytest.approx([1, 2])


def test_a_zone_on_one_time_of_day_only_is_refused():
    values, reasons = dates.years(["2025-01-03T16:00Z", "2025-01-03 21:00"], "2025-01-02 21:00")
    np.testing.assert_allclose(values * 365, [np.nan, 1])
    assert list(reasons) == [0]
    assert "time zone" in reasons[0]


@pytest.mark.parametrize("blank", [pd.NA, pd.NaT, np.datetime64("NaT")])
def test_missing_values_of_data_frames_are_blanks(blank):
    values, reasons = dates.years(np.array(["2025-01-02T00:00Z", blank], object), "2024-01-03")
    np.testing.assert_array_equal(values, [1, np.nan])
    assert not reasons
    assert np.isnan(dates.years(["2025-01-02"], [blank])[0]).all()


def test_a_row_against_a_column_is_refused_by_size():
    days = JUNE_17 + np.arange(30_000.0)
    with pytest.raises(InputError, match="900,000,000 rows; the limit"):
        dates.years(days, days[:, None])
