"""Which files in a folder are a skill's, and how they are replaced together."""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import Field

from lfd_ros.documents import Section, read_yaml, validated
from lfd_ros.errors import LfdError
from lfd_ros.output import draft_of, sync

FORMAT = 2
INDEX = "skill.yaml"
HISTORY = "history"  # Holds each skill that was replaced, in a numbered folder.
PART_FILES = ("vehicle.yaml", "model.yaml", "cost.yaml", "policy.yaml", "provenance.yaml", "reference.csv")


class StoredFlight(Section):
    """A flight's file within the folder, and the name that it had."""

    file: Annotated[str, Field(pattern=r"^flights/[^/\\]+\.csv$")]
    name: str


class Index(Section):
    """The contents of skill.yaml."""

    format: Annotated[int, Field(ge=1)]
    flights: tuple[StoredFlight, ...] = ()
    findings: dict[str, dict[Any, Any]] = Field(default_factory=dict)


def read_index(folder: Path) -> Index:
    """Raises unless the folder holds a skill of a format that we can read."""
    if not (folder / INDEX).is_file():
        cause = f"it has no {INDEX}" if folder.is_dir() else "there is no such folder"
        raise LfdError(f"{folder} is not a skill: {cause}")
    document = read_yaml(folder / INDEX)
    # Before anything else, because a newer format may have other keys.
    if isinstance(version := document.get("format"), int | float) and version > FORMAT:
        raise LfdError(f"{folder} has format {version}, and this lfd_ros reads up to format {FORMAT}. Upgrade lfd_ros.")
    return validated(Index, document, folder / INDEX)


def check_destination(folder: Path, force: bool) -> None:
    """Raise if a skill may not be saved as `folder`. Call it before long work, to fail early."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise LfdError(f"cannot save a skill as {folder}, which holds the working directory. Name another folder.")
    if _is_unused(folder):
        return
    if not (folder / INDEX).is_file():
        raise LfdError(f"{folder} exists and is not a skill, so it is never replaced. Name a new or empty folder.")
    if not force:
        raise LfdError(f"{folder} exists. Use --force to replace it.")
    read_index(folder)


@contextmanager
def new_skill_folder(folder: Path, force: bool) -> Iterator[Path]:
    """A folder to write to, which becomes `folder` if the block succeeds.

    Any files of the user's are carried over, and the old skill goes into its `HISTORY`.
    """
    check_destination(folder, force)
    target = folder.resolve()
    with draft_of(folder) as draft:
        draft.mkdir()
        yield draft
        for path in draft.rglob("*.*"):
            sync(path)
        check_destination(folder, force)
        if _is_unused(target):
            draft.replace(target)
            return
        _carry_over(target, draft, {target / name for name in _list_files(target)})
        _keep_in_history(target, draft)
        # Outside the draft's folder, so that no failure can delete the old skill before the new one is in place.
        old = draft.parent.with_name(f"{target.name}.old{draft.parent.name}")
        try:
            target.rename(old)
            draft.rename(target)
        finally:
            if not target.exists():
                old.rename(target)
        shutil.rmtree(old, ignore_errors=True)


def list_versions(folder: Path) -> dict[int, Path]:
    """The skills that were replaced in this folder, by their numbers, the oldest first."""
    found = (path.parent for path in (folder / HISTORY).glob(f"*/{INDEX}") if path.parent.name.isdecimal())
    return dict(sorted((int(path.name), path) for path in found))


def restore_version(folder: Path, number: int | None, check: Callable[[Path], object]) -> int:
    """Put back an earlier skill, by default the last, and return its number. The present one joins the history.

    `check` raises if a folder is not a whole skill.
    """
    try:
        read_index(folder)
    except LfdError as error:
        earlier = list(list_versions(folder).values())
        raise LfdError(f"{error}" + (f". Use the earlier skill in {earlier[-1]}" if earlier else "")) from None
    with lock_skill(folder):
        if not (versions := list_versions(folder)):
            raise LfdError(f"{folder} has never been replaced, so there is nothing to put back")
        if (number := max(versions) if number is None else number) not in versions:
            raise LfdError(f"{folder} has no version {number}: it has {', '.join(map(str, versions))}")
        check(versions[number])
        with new_skill_folder(folder, force=True) as draft:
            for name in _list_files(versions[number]):
                (draft / name).parent.mkdir(exist_ok=True)
                shutil.copy2(versions[number] / name, draft / name)
    return number


def _list_files(folder: Path) -> list[str]:
    names = INDEX, *PART_FILES, *(flight.file for flight in read_index(folder).flights)
    return [name for name in names if (folder / name).exists()]


def _keep_in_history(old: Path, draft: Path) -> None:
    taken = [int(path.name) for path in (draft / HISTORY).glob("*") if path.name.isdecimal()]
    before, kept = (draft / HISTORY / str(max(taken, default=0) + step) for step in (0, 1))
    for name in _list_files(old):
        (kept / name).parent.mkdir(parents=True, exist_ok=True)
        # Flights are large and seldom change, so the old versions share them. The skill in use may be edited.
        if (before / name).is_file() and filecmp.cmp(before / name, old / name, shallow=False):
            _link(before / name, kept / name)
        else:
            shutil.copy2(old / name, kept / name)


def _link(path: Path, copy: Path) -> None:
    try:
        # A link is quick, and keeps a file that is still being written.
        os.link(path, copy, follow_symlinks=False)
    except OSError:
        shutil.copy2(path, copy, follow_symlinks=False)


def _is_unused(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def _carry_over(source: Path, draft: Path, own: set[Path]) -> None:
    for path in set(source.iterdir()) - own:
        copy = draft / path.name
        if path.is_dir() and not path.is_symlink() and not copy.is_file():
            copy.mkdir(exist_ok=True)
            _carry_over(path, copy, own)
        elif copy.exists():
            raise LfdError(f"{path} is not part of the old skill, and the new one needs its name. Move it.")
        else:
            _link(path, copy)
    shutil.copymode(source, draft)


def lock_skill(folder: Path) -> FileLock:
    """Hold it from reading a skill to saving it again, so that no other writer's work is lost."""
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
