"""Arrays, Series and data frames: read by what they mean, or refused."""

import numpy as np
import pandas as pd
import pytest

from minmc_xl import InputError, Quotes, calibrate, read_quotes
from tests.quotes.market import CARRY, POINTS, TODAY, assert_is_the_market, chain

GOOD = {"expiry": 1.0, "strike": [90, 110], "forward": 100, "iv": [0.2, 0.2]}
VOLS = pd.DataFrame(
    [[p.days, p.strike, p.forward, p.vol] for p in POINTS],
    columns=["days", "strike", "forward", "iv"],
)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"iv": np.ma.array([0.2, 0.3], mask=[0, 1])}, "iv is nan at index 1"),
        ({"iv": pd.Series([0.2, pd.NA])}, "iv is nan at index 1"),
        ({"iv": pd.array([0.2, None], dtype="Float64")}, "iv is nan at index 1"),
        ({"weight": np.ma.array([1, 1], mask=[1, 0])}, "weight is nan at index 0"),
        ({"forward": pd.NA}, "forward is nan"),
        ({"strike": [90, True]}, "strike holds True or False"),
        ({"expiry": np.array([30, 60], "timedelta64[D]")}, "expiry must be numbers"),
        ({"spot": True}, "spot is 'True'"),
        ({"valuation_date": pd.NaT}, "valuation_date"),
        (
            {"strike": pd.Series([90, 110]), "iv": pd.Series([0.2, 0.3], index=[1, 0])},
            "different indexes",
        ),
    ],
)
def test_arrays_that_numpy_would_misread(change, message):
    with pytest.raises(InputError, match=message):
        Quotes(**GOOD | change)


def test_a_masked_bid_is_unknown():
    quotes = Quotes(**GOOD, bid_iv=np.ma.array([0.19, 0.19], mask=[0, 1]), ask_iv=0.21)
    assert np.isnan(quotes.bid_iv).tolist() == [False, True]


def test_a_data_frame_is_read_as_cells():
    header, *rows = chain()
    frame = pd.DataFrame(rows, columns=header).astype({"expiry": "datetime64[ns]"})
    shuffled = frame.sample(frac=1, random_state=0)
    for table in (frame, shuffled, frame.convert_dtypes(), frame.set_index(["expiry", "strike"])):
        assert_is_the_market(read_quotes(table, valuation_date=TODAY))
    assert_is_the_market(read_quotes(dict(frame.items()), valuation_date=TODAY))
    assert_is_the_market(
        read_quotes(VOLS.pivot(index="days", columns="strike", values="iv"), **CARRY)
    )


def test_missing_values_in_a_frame_are_dropped_and_counted():
    frame = VOLS.convert_dtypes()
    frame.loc[3, "iv"] = pd.NA
    frame["tags"] = [["a"]] * len(frame)
    quotes = read_quotes(frame)
    assert_is_the_market(quotes, POINTS[:3] + POINTS[4:])
    assert quotes.dropped_counts == {"no quote": 1}


def test_calibrate_takes_a_frame():
    assert calibrate("heston", VOLS).parameters == calibrate("heston", read_quotes(VOLS)).parameters


def test_weights_are_never_paired_by_position():
    weights = pd.Series(1.0, index=VOLS.index)
    with pytest.raises(InputError, match="weight column"):
        calibrate("heston", VOLS, weights=weights.to_numpy())
    with pytest.raises(InputError, match="column named weight"):
        calibrate("heston", read_quotes(VOLS), weights=weights)
    quotes = Quotes(expiry=VOLS.days / 365, strike=VOLS.strike, forward=VOLS.forward, iv=VOLS.iv)
    with pytest.raises(InputError, match="different indexes"):
        calibrate("heston", quotes, weights=weights[::-1])
    with pytest.raises(InputError, match="none missing"):
        calibrate("heston", quotes, weights=np.ma.masked_less(VOLS.strike.to_numpy(), 4700))
    assert calibrate("heston", quotes, weights=weights).weights == "given"


@pytest.mark.parametrize("table", [None, 3, VOLS.iv, pd.DataFrame(), {"K": [1, 2], "iv": [1]}, [1]])
def test_what_is_no_table(table):
    with pytest.raises(InputError):
        read_quotes(table)
