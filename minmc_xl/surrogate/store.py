"""Finding model files by name."""

import os
from functools import cache
from pathlib import Path

from platformdirs import user_data_path

from minmc_xl.errors import InputError

BUNDLED = Path(__file__).resolve().parents[1] / "models"
FOLDERS_VARIABLE = "MINMC_MODELS"


def user_folders() -> list[Path]:
    """Where users' models are looked for, in order. Training writes to the first."""
    listed = os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)
    return [Path(folder) for folder in listed if folder] or [
        user_data_path("minmc", appauthor=False) / "models"
    ]


def _files_in(folder: Path) -> dict[str, Path]:
    """A second dot marks a file that is not for use, such as `name.failed.onnx`."""
    return {
        file.stem.lower(): file for file in sorted(folder.glob("*.onnx")) if "." not in file.stem
    }


@cache
def bundled_files() -> dict[str, Path]:
    return _files_in(BUNDLED)


def model_files() -> dict[str, Path]:
    """Every model by name. A bundled name always means the bundled model."""
    files = dict(bundled_files())
    for folder in user_folders():
        files = files | _files_in(folder) | files
    return files


def locate(model: str | os.PathLike[str]) -> Path:
    """The file that a name or a path stands for."""
    text = os.fspath(model).strip()
    name = text.lower()
    if name in bundled_files():
        return bundled_files()[name]
    if name.endswith(".onnx"):
        return local_file(text, "model")
    files = model_files()
    if name not in files:
        raise InputError(f"there is no model {text[:80]!r}; the models are {', '.join(files)}")
    return files[name]


def local_file(text: str, kind: str) -> Path:
    """The file that a cell names, if it is there and safe to open."""
    path = Path(text)
    # Merely opening \\host\share sends the user's credentials there, and a workbook can name it.
    remote = text.replace("\\", "/").startswith(("//", "/??/"))
    if remote and path.parent not in user_folders():
        raise InputError(
            f"{text[:80]!r} is on another machine; copy the file, or list its folder in "
            f"{FOLDERS_VARIABLE}"
        )
    if not os.path.isfile(text):  # noqa: PTH113  (Path.is_file raises on an over-long name)
        raise InputError(f"there is no {kind} file {text[:200]!r}; give its whole path")
    return path
