"""`lfd learn`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.logs import Logs, reads_logs
from lfd_ros.cli.options import AsJson, Force, VehicleName
from lfd_ros.cli.verdict import conclude


@reads_logs
def learn(
    flights: Annotated[
        list[Path], typer.Argument(metavar="FLIGHT...", help="The demonstrations, as any supported log.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to save the skill in.")],
    logs: Logs,
    vehicle: VehicleName = "quadrotor",
    only: Annotated[str | None, typer.Option(metavar="PARTS", help="Some of dynamics,trajectory,cost,policy.")] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The trajectory to fly, instead of learning it.")
    ] = None,
    method: Annotated[str, typer.Option(help="default, or paper: plain ridge regression and max-margin.")] = "default",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Learn a skill from flights: the model, the reference, the cost and the policy.

    It ends with the gate's verdict, and exits 1 if the skill must not be flown.

    Example: lfd learn demonstrations/*.mcap --out skill
    """
    from rich.console import Console

    from lfd_ros.learning import learn as learning
    from lfd_ros.skills.folder import check_destination
    from lfd_ros.skills.skill import PARTS

    check_destination(out, force)
    learning.chosen_parts(only)
    with Console(stderr=True).status("Reading the flights") as status:
        skill = learning.learn(
            logs.all(flights),
            vehicle,
            only=only,
            reference=reference,
            method=method,
            announce=lambda part: status.update(f"Learning the {part}" if part in PARTS else "Rehearsing"),
        )
    notes = [f"{part}: {note}" for part in PARTS for note in skill.findings.get(part, {}).get("notes", ())]
    conclude(skill, out, force, notes, {"skill": str(out), **skill.findings} if as_json else None)
