"""Any recipe file either gets through the checks before a run, or is refused in one line."""

import os
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minmc_training import pipeline, recipes
from minmc_training.fit.checkpoint import Checkpoint
from minmc_xl.cli import main
from minmc_xl.errors import InputError

EXAMPLES = int(os.environ.get("MINMC_FUZZ_EXAMPLES", "60"))
TOKEN = re.compile(r'"[^"\n]*"|[\w.+-]+|\{[^{}\n]*\}|\[[^\[\]\n]*\]|\s+|.')
JUNK = [
    *("0", "-1", "1", "2", "0.5", "1e-300", "1e99", "1e400", "nan", "inf", "-inf", "9" * 30),
    *("true", '""', '"x"', '"a.py:b"', '"\\u0000.py:f"', '"a\\nb"', "1979-05-27", "[]", "[1, 0]"),
    *("{}", "{ low = 1 }", "{ low = 0, high = 0 }", "{ choices = [] }", "[[fit]]", "", "\n"),
    *('"heston"', '"european"', '"barrier"', '"general"', '"mixture"', '"money"', '"count"'),
    *("spot", "expiry", "rate", "fixings", "strike", "quick", "folder", "log", "default"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    for name, dynamics in (("cliquet", "black-scholes"), ("lookback", "own")):
        main(["new", name, "--payoff", name, "--dynamics", dynamics, "--out", str(folder)])
    for name in ("heston", "heston-barrier"):
        (folder / f"{name}.toml").write_text((recipes.BUNDLED / f"{name}.toml").read_text())
    return folder


@pytest.mark.parametrize("name", ["cliquet", "lookback", "heston", "heston-barrier"])
@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_mutated_recipe_is_accepted_or_refused_in_one_line(name, folder, data):
    tokens = TOKEN.findall(re.sub("#.*", "", (folder / f"{name}.toml").read_text()))
    places = [index for index, token in enumerate(tokens) if token.strip(" \n=,")]
    index = data.draw(st.sampled_from(places))
    if tokens[index].startswith("{") and data.draw(st.booleans()):
        inner = TOKEN.findall(tokens[index][1:-1])
        inner[data.draw(st.integers(0, len(inner) - 1))] = data.draw(st.sampled_from(JUNK))
        tokens[index] = "{" + "".join(inner) + "}"
    else:
        tokens[index] = data.draw(st.sampled_from(JUNK))
    path = folder / "mutated.toml"
    path.write_text("".join(tokens))
    try:
        recipe = recipes.load(path, data.draw(st.sampled_from([None, "quick"])))
        assert recipes.from_table(recipes.as_table(recipe), recipe.folder) == recipe
        pipeline._checked(recipe, torch.device("cpu"), Checkpoint(folder))
    except InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "missing required field"),
        (b"\xff\xfe\x00", "can't decode"),
        (b"format = 2", "reads up to 1"),
        (b"quick = 3", "not a table"),
        (b"a = " + b"[" * 5000, "recursion"),
        (b"#" * (2**20 + 1), "larger than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recipe_is_refused(content, message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        recipes.load(tmp_path / "bad.toml", "quick")


def test_a_card_cannot_name_a_folder_from_which_code_is_run(folder):
    table = recipes.as_table(recipes.load(folder / "cliquet.toml")) | {"folder": str(folder)}
    with pytest.raises(InputError, match="never from a model's card"):
        pipeline.Problem(recipes.from_table(table))


@pytest.mark.parametrize("name", recipes.bundled())
def test_every_bundled_recipe_has_a_quick_run(name):
    full, quick = recipes.load(name), recipes.load(name, "quick")
    sizes = [recipe.simulation.sets * recipe.simulation.paths for recipe in (full, quick)]
    assert sizes[1] < sizes[0] / 20
    assert quick.fit.steps <= 3000
    assert (full.is_quick, quick.full_limits) == (False, full.validation.limits)
