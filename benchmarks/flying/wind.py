"""Wind in our simulator. A set is five takes by the scripted pilot, `lfd.learn`, and one flight of the skill.

taught      The quadrotor, taught in 3 to 6 m/s with gusts, and flown in calm air. Four sets a seed.
helicopter  The same on the helicopter, against a skill taught in calm air. Four sets a seed.
flown       Taught in calm air, and flown in 5 m/s with gusts. Two sets a seed.
gps         The same, with a GPS-grade state in the takes and in the flight. Two sets a seed.

Errors are RMS distances from the reference. A crash, a recovery or a lesson that cannot be learned counts as infinite.
"""

import argparse
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import lfd_ros as lfd
from benchmarks.flying.campaign import Target, check_targets, make_parser, map_seeds
from benchmarks.flying.rig import GPS, Airframe, Rig
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.disturbances import seeded_generator

TAKES = 5
TEACHING_WINDS_M_S = (3.0, 6.0)
FLYING_WIND_M_S = 5.0
LEVEL_MANEUVERS = ("circle", "figure-eight")
QUADROTOR = Airframe("quadrotor")
HELICOPTER = Airframe("helicopter")
# Measured by the section "gps" on seeds 0 to 9, with a model and a controller that know no wind: the median true error
# in m, and the share of flights that failed.
WITHOUT_WIND_MODEL = ((QUADROTOR, "figure-eight", 0.060, 0.0), (HELICOPTER, "hurricane", 0.246, 0.3))


class Outcome(NamedTuple):
    """How one set flew."""

    error: float
    """By the measured position, in m."""
    true_error: float
    refused: bool


def fly_set(rig: Rig, maneuver: str, teaching: str, wind: float, seed: int) -> Outcome:
    """`teaching` is "calm", "one direction" or "new directions". The skill flies in `wind`, even if it is refused."""
    random = seeded_generator(seed, f"{maneuver}, {teaching}")
    speeds = random.uniform(*TEACHING_WINDS_M_S, TAKES) * (teaching != "calm")
    direction = random.uniform(0, math.tau) if teaching == "one direction" else None
    takes = [rig.demonstrate(maneuver, 10 * seed + take, speeds[take], direction).flight for take in range(TAKES)]
    try:
        skill = lfd.learn(takes, rig.airframe.vehicle)
    except lfd.LfdError as error:
        print(f"  {maneuver}, {teaching}, seed {seed}: {error}", flush=True)
        return Outcome(math.inf, math.inf, refused=True)
    trial, truth = rig.fly_skill(skill, 10 * seed + TAKES, wind)
    refused = not skill.verdict.passed
    if trial.crashed or trial.recovered:
        print(f"  {maneuver}, {teaching}, seed {seed}: {'crashed' if trial.crashed else trial.reason}", flush=True)
        return Outcome(math.inf, math.inf, refused)
    return Outcome(tracking_error(trial.flight, skill.reference), tracking_error(truth, skill.reference), refused)


def fly_sets(options: argparse.Namespace, rig: Rig, maneuver: str, teaching: str, wind: float = 0.0) -> Outcome:
    """Each field of the outcome, as an array over the seeds."""
    outcomes = list(map_seeds(partial(fly_set, rig, maneuver, teaching, wind), options))
    sets = Outcome(*map(np.array, zip(*outcomes, strict=True)))
    print(f"  {rig.airframe.name}, {maneuver}, {teaching}; {sets.refused.sum()} refused; m:", *sets.error.round(3))
    return sets


def taught(options: argparse.Namespace) -> Iterator[Target]:
    groups = [
        fly_sets(options, Rig(QUADROTOR), maneuver, teaching)
        for maneuver in LEVEL_MANEUVERS
        for teaching in ("one direction", "new directions")
    ]
    errors = np.concatenate([sets.error for sets in groups])
    yield Target(f"Taught in wind, {len(errors)} sets: crashes and recoveries", np.isinf(errors).sum(), 0)
    yield Target("Taught in wind: refusals", sum(sets.refused.sum() for sets in groups), 0)
    yield Target("Taught in wind: median, m", np.median(errors), 0.012)
    yield Target("Taught in wind: worst, m", errors.max(), 0.03)


def helicopter(options: argparse.Namespace) -> Iterator[Target]:
    for maneuver, teaching in zip(LEVEL_MANEUVERS, ("one direction", "new directions"), strict=True):
        calm, windy = (fly_sets(options, Rig(HELICOPTER), maneuver, air) for air in ("calm", teaching))
        name = f"Helicopter's {maneuver}, taught in wind"
        yield Target(f"{name}: failures and refusals", np.sum(np.isinf(windy.error) | windy.refused), 0)
        yield Target(f"{name}: median over calm's", np.median(windy.error) / np.median(calm.error), 2)


def flown(options: argparse.Namespace) -> Iterator[Target]:
    eight = fly_sets(options, Rig(QUADROTOR), "figure-eight", "calm", FLYING_WIND_M_S).error
    yield Target("Quadrotor's figure-eight in wind: crashes and recoveries", np.isinf(eight).sum(), 0)
    yield Target("Quadrotor's figure-eight in wind: median, m", np.median(eight), 0.025)
    hurricane = fly_sets(options, Rig(HELICOPTER), "hurricane", "calm", FLYING_WIND_M_S).error
    yield Target("Helicopter's hurricane in wind: median, m", np.median(hurricane), 0.10)
    yield Target("Helicopter's hurricane in wind: worst, m", hurricane.max(), 0.5)


def gps(options: argparse.Namespace) -> Iterator[Target]:
    """By the true position, since the noise would hide a change in the measured one."""
    for airframe, maneuver, median, failures in WITHOUT_WIND_MODEL:
        errors = fly_sets(options, Rig(airframe, GPS), maneuver, "calm", FLYING_WIND_M_S).true_error
        name = f"On GPS, {airframe.name}'s {maneuver} in wind"
        yield Target(f"{name}: share that fails", np.isinf(errors).mean(), failures)
        yield Target(f"{name}: true median, m", np.median(errors), median)


SECTIONS = {section.__name__: section for section in (taught, helicopter, flown, gps)}


def main() -> None:
    parser = make_parser(__doc__, seeds=10)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
    check_targets(target for name in options.sections for target in SECTIONS[name](options))


if __name__ == "__main__":
    main()
