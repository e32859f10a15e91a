"""Output that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lfd_ros.errors import LfdError


def check_free(path: Path, force: bool) -> None:
    """Raise if a file may not be written at `path`."""
    if path.exists() and not path.is_file():
        raise LfdError(f"{path} is {'a folder' if path.is_dir() else 'special'}, not a file")
    if path.exists() and not force:
        raise LfdError(f"{path} exists. Use --force to replace it.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An unused path on the same disk as `path`. Whatever is still there afterwards is deleted."""
    try:
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".lfd-", dir=target.parent) as folder:
            yield Path(folder) / target.name
    except OSError as error:
        raise LfdError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Path]:
    """A path to write to, which becomes `path` if the block succeeds."""
    check_free(path, force)
    with draft_of(path) as draft:
        yield draft
        sync(draft)
        check_free(path, force)
        draft.replace(path.resolve())


def sync(path: Path) -> None:
    """Put a file on the disk before it is renamed, or a power cut could leave it empty in place of the old one."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
