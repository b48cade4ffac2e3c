"""Writing files so that a reader, a kill or a full disk never leaves half of one."""

import io
import os
import stat
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from minmc_xl.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step, creating its folder if need be.

    A file that is there keeps its permissions and owner, and a read-only one is refused. A
    symbolic link stays, and the file that it names is written.
    """
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """As `write_atomically`, but no file is replaced until all are safely on the disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            require_writable(path)
            if path.exists() and not path.is_file():  # a pipe or a device
                path.write_bytes(content)
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex}.part")
            _write_draft(drafts[target], content, target)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def require_writable(path: Path) -> None:
    """Refuse a path that cannot take a file. Call it before long work, too."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    # Renaming over a file asks only for the right to write to its folder.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only; name another file, or make it writable")


def _write_draft(draft: Path, content: bytes, target: Path) -> None:
    old = target.stat() if target.exists() else None
    mode = 0o600 if old else 0o666
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if old:
        for user, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):  # only an administrator may give a file away
                os.chown(draft, user, group)
        with suppress(PermissionError):  # some network drives have no modes
            draft.chmod(stat.S_IMODE(old.st_mode))


def zip_parts(parts: dict[str, bytes]) -> bytes:
    """A zip file of `parts`, with no dates in it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as package:
        for name, content in parts.items():
            package.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
