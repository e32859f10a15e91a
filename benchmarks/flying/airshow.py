"""Each manoeuvre learned from five takes by the scripted pilot, then flown in calm air and in wind.

Distances are RMS in m, and medians over the seeds. Progress goes to the standard error.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.certification import approve
from lfd_ros.learning.learn import learn_part
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.simulation.maneuvers import MANEUVERS, maneuver
from lfd_ros.simulation.trials import Trial, demonstrate, fly_skill
from lfd_ros.skills.skill import Skill
from lfd_ros.vehicle.file import Vehicle

WIND = 5.0
COLUMNS = ("Pilot", "Nominal model", "Learned model", "With corrections", "In wind", "Share of pilot's")
COUNTS = ("Crashes in wind", "Refused")


def learned(takes: list[Flight], vehicle: str) -> tuple[Skill, bool]:
    """The skill as the learner nodes push it, part by part, and whether any part was refused."""
    skill, refused = Skill.default(Vehicle.load(vehicle)), False
    for part in ("dynamics", "trajectory", "cost"):
        in_use, skill = skill, learn_part(part, takes, skill)
        try:
            skill = approve(skill, in_use, soften=True)
        except LfdError as error:
            refused = True
            print(f"  the {part} is refused: {error}", file=sys.stderr)
    return skill, refused or not skill.provenance.takes.flyable


def error_of(trial: Trial, skill: Skill) -> float:
    return np.inf if trial.crashed else tracking_error(trial.flight, skill.reference)


def uncorrected_error(skill: Skill, vehicle: str, seed: int) -> float:
    """With the same flights and weights, and a reference planned on the skill's model alone."""
    skill = replace(skill, reference=learn_reference(skill.flights, skill, corrections=False)[0])
    return error_of(fly_skill(skill, vehicle, seed=seed), skill)


def row(vehicle: str, name: str, seeds: int, wind_seeds: int) -> list[str]:
    intended = maneuver(name, vehicle)
    figures: dict[str, list[float]] = {column: [] for column in COLUMNS}
    refusals = 0
    for seed in range(seeds):
        takes = [demonstrate(vehicle, name, seed=10 * seed + take) for take in range(5)]
        if any(take.crashed for take in takes):
            raise SystemExit(f"the scripted pilot crashed in {name}, seed {seed}")
        skill, refused = learned([take.flight for take in takes], vehicle)
        refusals += refused
        pilot = float(np.mean([path_distance(take.flight, intended) for take in takes]))
        calm = fly_skill(skill, vehicle, seed=seed)
        windy = (fly_skill(skill, vehicle, seed=gusts, wind=WIND) for gusts in range(seed, wind_seeds, seeds))
        found = (
            [pilot],
            [uncorrected_error(replace(skill, model=Model.nominal(skill.vehicle.nominal)), vehicle, seed)],
            [uncorrected_error(skill, vehicle, seed)],
            [error_of(calm, skill)],
            [error_of(trial, skill) for trial in windy],
            [path_distance(calm.flight, intended) / pilot],
        )
        for column, values in zip(COLUMNS, found, strict=True):
            figures[column] += values
        print(f"  {name}, seed {seed}:", *(np.round(values, 3) for values in found), file=sys.stderr)
    medians = [f"{np.median(values):.3f}" if values else "" for values in figures.values()]
    return [f"`{name}`", *medians, f"{np.isinf(figures['In wind']).sum()} of {wind_seeds}", f"{refusals} of {seeds}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maneuvers", nargs="*", default=list(MANEUVERS), help="by default, all")
    parser.add_argument("--vehicle", default="helicopter")
    parser.add_argument("--seeds", type=int, default=10, help="skills to learn for each manoeuvre")
    parser.add_argument("--wind-seeds", type=int, default=50, help="flights in wind, spread over those skills")
    arguments = parser.parse_args()
    header = ["Manoeuvre", *COLUMNS, *COUNTS]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    for name in arguments.maneuvers:
        print("|", " | ".join(row(arguments.vehicle, name, arguments.seeds, arguments.wind_seeds)), "|", flush=True)


if __name__ == "__main__":
    main()
