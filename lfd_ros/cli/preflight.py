"""lfd preflight"""

import math
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.cli.options import AsJson
from lfd_ros.errors import LfdError

Place = tuple[float, float, float, float]


def preflight(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The skill.")],
    vehicle: Annotated[str, typer.Option(metavar="FILE", help="Your vehicle file, with its fence.")],
    connection: Annotated[str, typer.Option(metavar="URL", help="As /dev/ttyAMA0:921600 or udpin:127.0.0.1:14540.")],
    at: Annotated[
        Place | None,
        typer.Option(
            metavar="X Y Z HEADING",
            help="Where you will engage, in m, and facing how many degrees left of east. By default where the vehicle "
            "is; if that is on the ground, at the height at which the reference starts.",
        ),
    ] = None,
    anchor: Annotated[str, typer.Option(metavar="here|stored", help="As for lfd launch vehicle.")] = "here",
    speed: Annotated[float, typer.Option(help="The share of its speed at which the skill will be flown.")] = 1.0,
    policy: Annotated[bool, typer.Option("--policy", help="Check the policy too, for mode:=policy.")] = False,
    mocap: Annotated[str | None, typer.Option(metavar="TOPIC", help="Pass these poses on, and check them.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a skill may fly on this vehicle, and what to change. Exits 1 if it may not.

    It changes nothing on the autopilot but the stream rates. Stop the bridge first: they cannot share a port.

    Example: lfd preflight skill --vehicle my-quad.yaml --connection /dev/ttyAMA0:921600
    """
    from rich.console import Console

    from lfd_ros.autopilot.preflight import examine_link
    from lfd_ros.autopilot.real_vehicle import load_real_vehicle
    from lfd_ros.control.mission import ANCHORS, Mission
    from lfd_ros.control.mpc import ControlLaw
    from lfd_ros.geometry.state import PZ, at_rest, heading
    from lfd_ros.learning.certification import gather_evidence
    from lfd_ros.safety.preflight import PreflightCheck
    from lfd_ros.skills.skill import Skill

    if anchor not in ANCHORS:
        raise LfdError(f"--anchor must be {' or '.join(ANCHORS)}, not {anchor!r}")
    if not 0 < speed <= 1:
        raise LfdError(f"--speed must be above 0 and at most 1, not {speed:g}")
    if at and not math.isfinite(sum(at)):
        raise LfdError(f"--at must be four finite numbers, not {at}")
    skill = replace(Skill.load(folder), vehicle=load_real_vehicle(vehicle))
    with Console(stderr=True).status("Listening to the autopilot") as status, ExitStack() as stack:
        found = examine_link(skill.vehicle, connection, stack.enter_context(_poses(mocap)) if mocap else None)
        status.update("Rehearsing the skill")
        problems, verdict = list(found.problems), None
        if at is None and found.state is not None:
            x, y, z = found.state[:3].tolist()
            height = z if found.flying else float(skill.reference.states[0, PZ])
            at = x, y, height, math.degrees(float(heading(found.state)))
        try:
            start = at_rest(at[:3], math.radians(at[3])) if at else None
            mission = Mission(
                gather_evidence(skill), anchor, speed=speed, law=ControlLaw("policy" if policy else "ilqr")
            )
            of_skill, verdict = PreflightCheck(mission, winds=True).run(start, found.autopilot)
            problems += of_skill
        except LfdError as error:
            problems.append(str(error))

    if as_json:
        summary = {"ready": not problems, "problems": problems, "firmware": found.firmware, "at": at}
        print_json(summary | {"gate": verdict and verdict.findings} | found.figures)
    else:
        figures = ", ".join(f"{name} {value:g}" for name, value in found.figures.items() if value is not None)
        print(f"{found.firmware}: {figures}")
        if at:
            print("Engaging at x {:.1f}, y {:.1f}, z {:.1f} m, heading {:.0f}°".format(*at))
        if verdict:
            print(*verdict.notes, sep="\n")
        print("\n- ".join(["Not ready:", *problems]) if problems else "Ready to fly.")
    if problems:
        raise typer.Exit(1)


def _poses(topic: str) -> AbstractContextManager[Any]:
    from lfd_ros.nodes.common.confinement import keep_to_loopback
    from lfd_ros.nodes.common.environment import require_ros

    require_ros()
    keep_to_loopback()
    from lfd_ros.nodes.common.poses import poses_on

    return poses_on(topic)
