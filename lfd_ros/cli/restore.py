"""`lfd restore`."""

from pathlib import Path
from typing import Annotated

import typer


def restore(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The skill.")],
    version: Annotated[int | None, typer.Argument(metavar="[N]", help="From DIR/history. By default the last.")] = None,
) -> None:
    """Put back a skill as it was before it was improved or replaced.

    The present one is kept too, so a second restore undoes the first.

    Example: lfd restore skill
    """
    from lfd_ros.skills.folder import list_versions, restore_version
    from lfd_ros.skills.skill import Skill

    restored = restore_version(folder, version, Skill.load)
    print(f"{folder} is version {restored} again. The skill that it held is now version {max(list_versions(folder))}.")
