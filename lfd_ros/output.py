"""Output that appears whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lfd_ros.errors import LfdError

DRAFT_PREFIX = ".lfd-"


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
        _remove_abandoned_drafts(target.parent)
        with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent) as folder, _try_lock(Path(folder)):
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


@contextmanager
def _try_lock(folder: Path) -> Iterator[bool]:
    """Whether nobody else has it. The lock ends with its process, however that ends."""
    descriptor, is_ours = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours
    finally:
        os.close(descriptor)


def _remove_abandoned_drafts(parent: Path) -> None:
    """Those of a process that was killed. An empty one may be so new that it is not locked yet."""
    for folder in parent.glob(f"{DRAFT_PREFIX}{'[a-z0-9_]' * 8}"):
        with suppress(OSError):
            if any(folder.iterdir()):
                with _try_lock(folder) as is_abandoned:
                    if is_abandoned:
                        shutil.rmtree(folder)


def sync(path: Path) -> None:
    """Put a file on the disk before it is renamed, or a power cut could leave it empty in place of the old one."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
