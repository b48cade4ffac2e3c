"""Each mistake stops `minmc train` with one line, before anything is simulated or written."""

import pytest

from minmc_xl.cli import main

RETURN = "return (spots - moneyness * before).clamp(min=0)"
CODE = {
    "return spots.mean()": "returned shape ()",
    "return 1.0": "returned <class 'float'>",
    "return (spots - moneyness * before).log()": "NaN or infinity, at",
    "return spots[3]": "mine.py, line 10: IndexError",
    "return spots +": "mine.py: SyntaxError",
    "return 0 * spots": "paid nothing",
    "return spots - spots.mean(dim=-1, keepdim=True)": "mixes paths",
    "return spots * torch.rand_like(spots)": "is random",
    "return spots.sub_(before)": "changes spots in place",
    "return (spots - 1.05).clamp(min=0)": 'unit = "money"',
    "return spots * (spots < 4500)": 'unit = "money"',
    "return spots * (spots > 0.009)": 'unit = "money"',
    "return (spots.flip(0) - before).clamp(min=0)": "looks ahead",
    "return spots - spots.mean(dim=0)": "looks ahead: what it pays on fixing 0",
    "return spots * (spots[-1] > 1.9 * spots)": "looks ahead",
    "return torch.cat([spots[:-2], spots[-1:], spots[-1:]])[: len(spots)]": "looks ahead",
    "return spots / before": "set contract.notional",
}
RECIPE = [
    ("low = 0.9, high = 1.1", "low = 1.1, high = 0.9", "is empty"),
    ("low = 0.9, high = 1.1", "low = 0.9", "low and high"),
    ("moneyness = {", "level = {", "takes 'moneyness', which the recipe does not give"),
    ("moneyness = {", "cap = { low = 0, high = 1 }\nmoneyness = {", "does not take 'cap'"),
    ("moneyness = {", "expiry = {", "'expiry' is taken"),
    ('of = "last_fixing"', 'of = "first"', "not a term in money"),
    ("[contract]", "[contract]\nnotional = 1", "remove contract.notional"),
    ("low = 1, high = 12", "low = 0.5, high = 12", "whole numbers"),
    ("vol = {", "volatility = {", "ranges.volatility is not an input"),
    ("mine.py:payoff", "mine.py:pay", "no function 'pay'"),
    ("mine.py:payoff", "yours.py:payoff", "no file 'yours.py'"),
    ('"black-scholes"', '"sabr"', "no dynamics 'sabr'"),
    ("[ranges]", "[domain]\ntotal_variance = [5, 6]\n[ranges]", "almost nothing"),
    ("[ranges]", "[validation.limits]\nprice_p99 = 3\n[ranges]", "did you mean price_p99_bp"),
    ("[ranges]", "[validation.limits]\nvega_p99 = 3\n[ranges]", "vega_p99 is not measured"),
]
DYNAMICS = [
    ("shock - variance / 2", "shock + variance", "mean of 1"),
    (", variance, following", ", following", "three tensors"),
    ("(1 - rho**2)", "(rho - 1)", "NaN or infinite spot"),
]


def refusal(recipe, capsys, model_folder):
    assert main(["train", str(recipe)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert not model_folder.exists()
    return line


@pytest.mark.parametrize("code", CODE)
def test_in_the_payoff(code, example, capsys, model_folder):
    recipe = example("cliquet", "black-scholes", (".py", RETURN, code))
    assert CODE[code] in refusal(recipe, capsys, model_folder)


@pytest.mark.parametrize(("old", "new", "message"), RECIPE)
def test_in_the_recipe(old, new, message, example, capsys, model_folder):
    recipe = example("cliquet", "black-scholes", (".toml", old, new))
    assert message in refusal(recipe, capsys, model_folder)


@pytest.mark.parametrize(("old", "new", "message"), DYNAMICS)
def test_in_the_dynamics(old, new, message, example, capsys, model_folder):
    recipe = example("cliquet", "own", ("-dynamics.py", old, new))
    assert message in refusal(recipe, capsys, model_folder)


@pytest.mark.parametrize("name", ["mine", "heston", "../up", "two words"])
def test_new_never_overwrites_and_refuses_a_bad_name(name, example, tmp_path, capsys):
    example()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["new", name, "--out", str(tmp_path)]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
