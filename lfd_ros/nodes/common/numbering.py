"""Numbered output, which never replaces earlier output."""

import re
from pathlib import Path

from lfd_ros.errors import LfdError


def _numbered(folder: Path, stem: str, suffix: str) -> dict[int, Path]:
    matches = (re.fullmatch(rf"{stem}-(\d+){re.escape(suffix)}", path.name) for path in folder.glob(f"{stem}-*"))
    return {int(match[1]): folder / match[0] for match in matches if match}


def next_numbered(folder: Path, stem: str, suffix: str = "") -> Path:
    """`folder/stem-NNN.suffix`, numbered after all that are there."""
    return folder / f"{stem}-{max(_numbered(folder, stem, suffix), default=0) + 1:03d}{suffix}"


def takes_in(folder: Path) -> list[Path]:
    """The flights that the learners would read."""
    return sorted(path for path in folder.glob("*") if path.suffix in (".mcap", ".csv"))


def discard_latest(folder: Path) -> Path:
    """Move the latest recording to `discarded/`, where no learner looks, and return its new path."""
    if not (recordings := _numbered(folder, "flight", ".mcap")):
        raise LfdError("there is no take to discard")
    (aside := folder / "discarded").mkdir(exist_ok=True)
    return recordings[max(recordings)].rename(next_numbered(aside, "flight", ".mcap"))


def new_folder(parent: Path, stem: str) -> Path:
    """Create the next numbered folder. Two processes never get the same one."""
    while True:
        folder = next_numbered(parent, stem)
        parent.mkdir(parents=True, exist_ok=True)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
