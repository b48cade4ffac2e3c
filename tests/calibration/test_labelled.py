import pytest

from minmc_xl import InputError
from minmc_xl.calibration.labelled import split_settings

HESTON = ("kappa", "theta", "sigma", "rho", "v0")


def test_a_block_splits_into_the_fits_options_and_the_readers():
    block = {"Fix mean reversion": "2", "ρ max": -0.5, "vol of vol": 0.6, "Weight": "vega"}
    block |= {"as of": "2024-03-14", "Div yield (%)": 0.5, "Expiry (days)": 91, "prior weight": 1}
    for options, reading in (split_settings(block, HESTON), split_settings(block)):
        assert (options["fixed"], options["bounds"]) == ({"kappa": 2}, {"rho": (None, -0.5)})
        assert (options["weights"], options["prior_weight"]) == ("vega", 1)
        assert reading.keys() == {"valuation_date", "dividend", "expiry"}
        assert (reading["dividend"], reading["expiry"]) == (0.005, "91.000000 days")
    assert split_settings(block, HESTON)[0]["start"] == {"sigma": 0.6}


@pytest.mark.parametrize(
    ("label", "name"),
    [
        *(("Domestic rate", "rate"), ("foreign_rate", "dividend"), ("Delta", "delta_convention")),
        *(
            ("delta type", "delta_convention"),
            ("Currency", "underlying"),
            ("Date", "valuation_date"),
        ),
        *(("Type", "option_type"), ("Put/Call", "option_type"), ("Risk free", "rate")),
        *(("Symbol", "underlying"), ("Vol unit", "vol_unit"), ("Strikes", "strikes")),
    ],
)
def test_other_names_of_settings(label, name):
    assert split_settings({label: "x"}, HESTON)[1] == {name: "x"}


def test_a_calibrations_own_results_are_passed_over():
    block = {"rmse": 0.01, "std_error_kappa": 1, "se rho": 1, "notes": "a", "fitted_model": "b"}
    assert split_settings(block | {"market_1": "c", "model": "heston"}, HESTON)[1] == {}


@pytest.mark.parametrize("label", ["settlement", "close", "series", "base", "barrier"])
def test_an_unknown_label_is_refused_unless_ignored(label):
    with pytest.raises(InputError, match=f"no setting '{label}'"):
        split_settings({label: 1}, HESTON)
    reading = split_settings({label: 1, "Ignore": f"Desk, {label.upper()}"}, HESTON)[1]
    assert reading.keys() == {"ignore"}


def test_an_option_given_twice():
    with pytest.raises(InputError, match="kappa is given twice"):
        split_settings({"fix kappa": 1, "κ fixed": 2}, HESTON)
