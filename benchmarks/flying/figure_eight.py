"""The main job over ten seeds: five takes by the scripted pilot, all four learners, and a flight of the result."""

import argparse
import time
from dataclasses import replace

import numpy as np

import lfd_ros as lfd
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import demonstrate, fly_skill


def figures(vehicle: str, name: str, seed: int) -> dict[str, float]:
    takes = [demonstrate(vehicle, name, seed=10 * seed + take).flight for take in range(5)]
    began = time.process_time()
    skill = lfd.learn(takes, vehicle)
    seconds = time.process_time() - began
    # The nominal model gets the same flights and weights, and a reference planned on it.
    nominal = replace(lfd.learn(takes, vehicle, only="trajectory"), cost=skill.cost)
    nominal = replace(nominal, reference=replace(nominal.reference, corrections=0 * nominal.reference.corrections))
    intended, flown = maneuver(name, vehicle), fly_skill(skill, vehicle, seed=seed).flight
    pilot = np.mean([path_distance(take, intended) for take in takes])
    error, before = tracking_error(flown, skill.reference), fly_skill(nominal, vehicle, seed=seed).flight
    return {
        "pilot from the intended path, m": pilot,
        "controller from the intended path, m": path_distance(flown, intended),
        "  as a share of the pilot's": path_distance(flown, intended) / pilot,
        "controller from its reference, m": error,
        "  as a share of the nominal model's": error / tracking_error(before, nominal.reference),
        "peak speed, m/s": np.linalg.norm(flown.velocities, axis=1).max(),
        "learning, s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vehicle", default="quadrotor")
    parser.add_argument("--maneuver", default="figure-eight")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    runs = [figures(arguments.vehicle, arguments.maneuver, seed) for seed in range(arguments.seeds)]
    print(f"{'':38} median  least   most")
    for name in runs[0]:
        print(f"{name:38}", *(f"{figure:6.3f}" for figure in np.percentile([run[name] for run in runs], [50, 0, 100])))


if __name__ == "__main__":
    main()
