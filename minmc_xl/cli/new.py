"""`minmc new`."""

import argparse
import importlib.util
import re
from pathlib import Path

from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically
from minmc_xl.surrogate import store

_OWN = "own"
_RATES = "rate = { low = -0.01, high = 0.07 }\ndividend = { low = 0, high = 0.04 }\n"


def _templates() -> Path:
    """Found without importing the training package, which would take seconds and need torch."""
    package = importlib.util.find_spec("minmc_training")
    assert package is not None
    return Path(str(package.origin)).parent / "custom" / "templates"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    payoffs, dynamics = (
        sorted(path.stem for path in folder.glob("*.toml"))
        for folder in (_templates(), _templates() / "dynamics")
    )
    parser.add_argument("name", help="the model's name; NAME.toml and NAME.py are written")
    parser.add_argument(
        "--payoff", choices=payoffs, default="autocallable", help="the example to start from"
    )
    parser.add_argument(
        "--dynamics",
        choices=dynamics,
        default="heston",
        help=f"heston by default; {_OWN} also writes NAME-dynamics.py to start from",
    )
    parser.add_argument("--out", type=Path, default=Path(), help="the folder; by default this one")


def run(arguments: argparse.Namespace) -> int:
    name = arguments.name.lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", name):
        raise InputError(f"the name is {name[:60]!r}; use up to 50 letters, digits, - and _")
    if name in store.bundled_files():
        raise InputError(f"{name} is a bundled model; choose another name")

    def template(file: str) -> str:
        return (_templates() / file).read_text(encoding="utf-8")

    files = {f"{name}.py": template(f"{arguments.payoff}.py")}
    dynamics = arguments.dynamics
    ranges = _RATES + template(f"dynamics/{dynamics}.toml")
    if dynamics == _OWN:
        files[f"{name}-dynamics.py"] = template(f"dynamics/{_OWN}.py")
        dynamics = f"{name}-dynamics.py:step"
    head = f'name = "{name}"\ndynamics = "{dynamics}"\npayoff = "{name}.py:payoff"\n'
    files[f"{name}.toml"] = head + template(f"{arguments.payoff}.toml") + ranges

    paths = {arguments.out / file: text for file, text in files.items()}
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} is there already; choose another name or folder")
    for path, text in paths.items():
        write_atomically(path, text.encode())
        print(f"Wrote {path}")
    print(f"Edit them, then: minmc train {arguments.out / name}.toml")
    return 0
