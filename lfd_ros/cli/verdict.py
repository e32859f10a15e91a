"""How a command that makes a skill ends: it saves what it may, and says what the gate said."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from lfd_ros.cli.figures import print_json

if TYPE_CHECKING:
    from lfd_ros.skills.skill import Skill


def conclude(
    skill: "Skill", folder: Path, force: bool, notes: Iterable[str], figures: Mapping[str, Any] | None
) -> None:
    """Save the skill unless it would replace a better one, print `figures` as JSON or else `notes`, and exit.

    The exit code is 1 if the skill must not be flown.
    """
    from lfd_ros.skills.folder import lock_skill

    verdict = skill.verdict
    failed = verdict is not None and not verdict.passed
    with lock_skill(folder) if folder.exists() else nullcontext():
        if saved := not (failed and _holds_passing_skill(folder)):
            skill.save(folder, force)
    if figures is not None:
        print_json({**figures, "gate": verdict and verdict.findings, "saved": saved})
    else:
        outcome = f"Saved the skill in {folder}" + ", only to be looked at" * failed
        print(*notes, outcome if saved else f"Not saved: {folder} stays as it was.", sep="\n")
        print(*(verdict.notes if verdict else ["This model only predicts. It cannot be flown."]), sep="\n")
    if failed:
        raise typer.Exit(1)


def _holds_passing_skill(folder: Path) -> bool:
    from lfd_ros.errors import LfdError
    from lfd_ros.learning.certification import gather_evidence
    from lfd_ros.safety.gate import judge
    from lfd_ros.skills.skill import Skill

    try:
        return judge(gather_evidence(Skill.load(folder)), winds=False)[0].passed
    except LfdError:
        return False
