"""Running the functions that a recipe file names, and saying in one line what went wrong in them.

Code is only ever read from beside a recipe file. A model's card holds its hash and no more.
"""

import inspect
import runpy
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from minmc_training.recipes.schema import Recipe
from minmc_xl.errors import InputError


class UserFunction:
    """A user's function, called by keyword with those of the values on offer that it names."""

    def __init__(
        self, recipe: Recipe, named: str, required: Collection[str], optional: Collection[str]
    ) -> None:
        if recipe.folder is None:
            raise InputError(f"{named} is run only from a recipe file, never from a model's card")
        file, _, name = named.rpartition(":")
        self.name = named
        self._path = Path(recipe.folder, file)
        try:
            found = runpy.run_path(str(self._path)).get(name)
        except (Exception, SystemExit) as error:
            raise self._blame(error) from error
        if not callable(found):
            raise InputError(f"{file} has no function {name!r}")
        self._function = found
        on_offer = (*required, *optional)
        parameters = inspect.signature(found).parameters
        self.arguments = tuple(name for name in parameters if name in on_offer)
        for argument in parameters.values():
            if argument.name not in on_offer and argument.default is argument.empty:
                raise InputError(
                    f"{named} takes {argument.name!r}, which the recipe does not give; "
                    f"it may take {', '.join(on_offer)}"
                )
        if unused := [name for name in required if name not in parameters]:
            raise InputError(f"{named} does not take {unused[0]!r}, which the recipe lists")

    def __call__(self, values: Mapping[str, Tensor]) -> Any:
        try:
            return self._function(**{name: values[name] for name in self.arguments})
        except Exception as error:
            raise self._blame(error) from error

    def _blame(self, error: BaseException) -> InputError:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self._path)]
        where = f"{self._path.name}, line {lines[-1]}" if lines else self._path.name
        reason = str(error).strip().partition("\n")[0]
        return InputError(f"{where}: {type(error).__name__}: {reason}")
