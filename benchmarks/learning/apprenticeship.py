"""`lfd improve` from one hover demonstration, a supplied figure-eight, and a nominal model that is 40% wrong."""

import argparse

import numpy as np

import lfd_ros as lfd
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import demonstrate, fly_skill

GOAL = 0.08


def wrong_vehicle(seed: int) -> lfd.Vehicle:
    """Every figure of the nominal model is 40% too high or too low, at random."""
    vehicle, rng = lfd.Vehicle.load("quadrotor"), np.random.default_rng(seed)
    nominal = {
        name: (np.array(value) * rng.choice([0.6, 1.4], np.shape(value))).tolist()
        for name, value in vehicle.nominal.model_dump().items()
    }
    return lfd.Vehicle.model_validate(vehicle.model_dump() | {"nominal": nominal})


def learning_curve(
    seed: int, rounds: int = 3, only: str | None = None, alpha: float = 0.005
) -> tuple[list[float], bool]:
    """The error of each flight, and whether any crashed."""
    intended = maneuver("figure-eight", "quadrotor")
    path = lfd.Flight(
        intended.times, np.c_[intended.positions, np.full((len(intended), 10), np.nan)], intended.inputs[:, :0], ()
    )
    skill = lfd.learn(
        [demonstrate("quadrotor", "hover", seed=seed).flight], wrong_vehicle(seed), reference=path, only=only
    )
    crashes = []

    def fly(flown: lfd.Skill, round_: int) -> tuple[lfd.Flight, bool]:
        trial = fly_skill(flown, "quadrotor", seed=100 * seed + round_, excite=True)
        crashes.append(trial.crashed)
        return trial.flight, trial.crashed

    return lfd.improve(skill, fly, rounds=rounds, alpha=alpha).findings["improve"]["rms_reference_m"], any(crashes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument(
        "--only", help="The parts to learn from the hover. With 'trajectory', it starts on the wrong model."
    )
    arguments = parser.parse_args()
    results = []
    for seed in range(arguments.seeds):
        results.append(learning_curve(seed, only=arguments.only))
        print(f"seed {seed:2}: {np.round(results[-1][0], 3)} m RMS{', crashed' * results[-1][1]}", flush=True)
    reached, crashed = sum(min(curve) <= GOAL for curve, _ in results), sum(crash for _, crash in results)
    print(f"{reached} of {len(results)} reach {GOAL} m within three rounds, and {crashed} crash.")


if __name__ == "__main__":
    main()
