"""Names for output that must not replace earlier output."""

import re
from pathlib import Path


def next_numbered(folder: Path, stem: str, suffix: str = "") -> Path:
    """`folder/stem-NNN.suffix`, numbered after all that are there."""
    matches = (re.fullmatch(rf"{stem}-(\d+){re.escape(suffix)}", path.name) for path in folder.glob(f"{stem}-*"))
    return folder / f"{stem}-{max((int(match[1]) for match in matches if match), default=0) + 1:03d}{suffix}"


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
