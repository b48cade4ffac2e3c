"""What the commands for quants need beyond a trader's installation."""

import importlib.util

from minmc_xl.errors import InputError


def require_training() -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            'this needs the train extra; in the project\'s folder: pip install ".[train]"'
        )
