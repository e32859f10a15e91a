"""`lfd fly`."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.cli.options import AsJson, Force, Payload, Seed, SimulatedVehicle, Wind
from lfd_ros.errors import LfdError

log = logging.getLogger(__name__)


def fly(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .mcap or .csv file to write.")],
    vehicle: SimulatedVehicle = None,
    maneuver: Annotated[str | None, typer.Option(metavar="M", help="Fly this on the nominal model.")] = None,
    pilot: Annotated[bool, typer.Option("--pilot", help="Let the scripted pilot fly the manoeuvre.")] = False,
    skill: Annotated[Path | None, typer.Option(metavar="DIR", help="Fly this skill.")] = None,
    policy: Annotated[bool, typer.Option("--policy", help="Fly the skill's policy in place of iLQR.")] = False,
    wind: Wind = 0.0,
    payload: Payload = 0.0,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fly once in the simulator, without ROS.

    A skill first settles in a hover, and flies under the supervisor. Exits with 1 after a crash or a recovery.

    Example: lfd fly --maneuver figure-eight --pilot --seed 1 --out take-1.mcap
    """
    if (maneuver is None) == (skill is None):
        raise LfdError("give either --maneuver or --skill")
    if pilot and skill:
        raise LfdError("--pilot flies a --maneuver, not a --skill")
    if policy and not skill:
        raise LfdError("--policy flies the policy of a --skill, not a --maneuver")

    from dataclasses import replace

    from rich.console import Console

    from lfd_ros.flights.formats import write_flight
    from lfd_ros.learning.certification import gather_evidence
    from lfd_ros.learning.scoring import path_distance, tracking_error
    from lfd_ros.output import check_free
    from lfd_ros.safety.gate import gate_policy
    from lfd_ros.simulation import maneuvers, trials
    from lfd_ros.skills.skill import Skill
    from lfd_ros.trajectory.reference import Reference
    from lfd_ros.vehicle.file import Vehicle

    check_free(out, force)
    with Console(stderr=True).status("Flying"), TemporaryDirectory() as scratch:
        if maneuver is None:
            assert skill is not None
            flown = Skill.load(skill)
            simulated = vehicle or trials.vehicle_of(flown, skill, Path(scratch))
            if policy:
                gate_policy(gather_evidence(replace(flown, vehicle=Vehicle.load(simulated))))
            trial = trials.fly_skill(flown, simulated, seed=seed, wind=wind, payload=payload, imitate=policy)
            error = tracking_error(trial.flight, flown.reference)
        else:
            vehicle = vehicle or "quadrotor"
            intended = maneuvers.maneuver(maneuver, vehicle)
            if pilot:
                trial = trials.demonstrate(vehicle, maneuver, seed=seed, wind=wind, payload=payload)
                error = path_distance(trial.flight, intended)
            else:
                flown = replace(Skill.default(Vehicle.load(vehicle)), reference=Reference.from_flight(intended))
                trial = trials.fly_skill(flown, vehicle, seed=seed, wind=wind, payload=payload)
                error = tracking_error(trial.flight, flown.reference)
        write_flight(trial.flight, out, force)

    duration = trial.flight.duration
    if trial.recovered:
        log.warning("The supervisor took over: %s.", trial.reason)
    if as_json:
        outcome = {"crashed": trial.crashed, "recovered": trial.recovered}
        print_json({"rms_reference_m": error, **outcome, "duration_s": duration})
    else:
        ending = "Crashed after" if trial.crashed else "Flew"
        print(f"{ending} {duration:.1f} s, {error:.3f} m RMS from the reference. Wrote {out}")
    if trial.crashed or trial.recovered:
        raise typer.Exit(1)
