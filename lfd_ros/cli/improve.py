"""`lfd improve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lfd_ros.cli.logs import Logs, reads_logs
from lfd_ros.cli.options import AsJson, Payload, Seed, SimulatedVehicle, Wind
from lfd_ros.cli.verdict import conclude
from lfd_ros.errors import LfdError

if TYPE_CHECKING:
    from lfd_ros.flights.flight import Flight


@reads_logs
def improve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The skill, which is updated in place.")],
    logs: Logs,
    flights: Annotated[
        list[Path] | None, typer.Argument(metavar="[FLIGHT]...", help="Refit on these, instead of simulating.")
    ] = None,
    vehicle: SimulatedVehicle = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, help="The most times to refit.")] = 5,
    alpha: Annotated[
        float,
        typer.Option(metavar="M2", help="Go on at least until within half this of the pilot's mean squared error."),
    ] = 0.005,
    wind: Wind = 0.0,
    payload: Payload = 0.0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fly a skill in the simulator, add the flight to its data and refit, for as long as that gains.

    With a real vehicle, record flights of the skill and name them. Exits 1 if the result must not be flown.

    Example: lfd improve skill flight-007.mcap
    """
    from rich.console import Console

    from lfd_ros.learning import apprenticeship
    from lfd_ros.skills.folder import check_destination, lock_skill, read_index
    from lfd_ros.skills.skill import Skill

    read_index(folder)
    check_destination(folder, force=True)
    with lock_skill(folder):
        skill = Skill.load(folder)
        with Console(stderr=True).status("Refitting") as status:
            if flights:
                skill = apprenticeship.improve_from(skill, logs.all(flights, skill.vehicle))
            elif real := [flight.name for flight in skill.flights if flight.origin != "simulated"]:
                raise LfdError(
                    f"{real[0]} is not known to be simulated, and simulated flights never enter a real "
                    "vehicle's skill. Record flights of the skill, and name them"
                )
            else:
                from lfd_ros.simulation import trials

                simulated = vehicle or trials.vehicle_of(skill, folder)

                def fly(flown: Skill, round_: int) -> "tuple[Flight, bool]":
                    status.update(f"Round {round_ + 1}: flying and refitting")
                    trial = trials.fly_skill(
                        flown, simulated, seed=1000 * seed + len(flown.flights), wind=wind, payload=payload, excite=True
                    )
                    return trial.flight, trial.crashed or trial.recovered

                skill = apprenticeship.improve(skill, fly, alpha=alpha, rounds=rounds)
        findings = skill.findings["improve"]
        conclude(skill, folder, True, findings["notes"], findings if as_json else None)
