"""The dynamics learner on the scripted pilot's flights: how well its models fly, and its time and memory."""

import resource
import time
from dataclasses import replace

import numpy as np

import lfd_ros as lfd
from lfd_ros.dynamics.model import Model
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import demonstrate, fly
from lfd_ros.vehicle.file import Nominal

VEHICLE = lfd.Vehicle.load("quadrotor")
FIGURE_EIGHT = lfd.Reference.from_flight(maneuver("figure-eight", VEHICLE))


def tracking_error(model: lfd.Model) -> float:
    """RMS, in calm air, and infinite after a crash."""
    controller = lfd.Controller(lfd.Skill(VEHICLE, model, FIGURE_EIGHT, lfd.Cost.default()))
    trial = fly("quadrotor", controller.step, FIGURE_EIGHT.states[0], FIGURE_EIGHT.duration)
    wanted = FIGURE_EIGHT.as_flight().resampled(trial.flight.times).positions
    return np.inf if trial.crashed else np.sqrt(np.nanmean(np.sum((trial.flight.positions - wanted) ** 2, axis=1)))


def takes(name: str, count: int, wind: float = 0.0) -> list[lfd.Flight]:
    return [demonstrate("quadrotor", name, seed=seed, wind=wind).flight for seed in range(count)]


def wrong_by_40_percent(seed: int) -> lfd.Vehicle:
    factors = np.random.default_rng(seed).choice([0.6, 1.4], 4)
    names = ("rate_gains", "thrust_gain", "thrust_lag", "rate_lag")
    guesses = {
        name: np.multiply(getattr(VEHICLE.nominal, name), f).tolist() for name, f in zip(names, factors, strict=True)
    }
    return VEHICLE.model_copy(update={"nominal": Nominal(**guesses)})


def main() -> None:
    flights = takes("figure-eight", 5)
    slow = [flight[::10] for flight in flights]
    print(f"RMS error on the figure-eight, m\n  {'nominal':<34}{tracking_error(Model.nominal(VEHICLE.nominal)):.4f}")
    for label, lesson, method in (
        ("equation 37", flights, "paper"),
        ("default", flights, "default"),
        ("default, every tenth row", slow, "default"),
        ("default, taught in 4 m/s of wind", takes("figure-eight", 5, wind=4.0), "default"),
    ):
        print(f"  {label:<34}{tracking_error(learn_dynamics(lesson, VEHICLE, method)[0]):.4f}")
    hovers = enumerate(takes("hover", 20))
    errors = [tracking_error(learn_dynamics([hover], wrong_by_40_percent(seed))[0]) for seed, hover in hovers]
    print(f"  one hover, nominal 40% wrong: median {np.median(errors):.4f}, worst {max(errors):.4f} of 20 seeds")

    print("Time and memory, on those five flights repeated")
    for seconds in (100, 360, 3600):
        count = int(np.ceil(seconds / np.mean([flight.duration for flight in flights])))
        lesson = [replace(flights[index % 5], name=str(index)) for index in range(count)]
        began = time.process_time()
        learn_dynamics(lesson, VEHICLE)
        spent, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"  {sum(flight.duration for flight in lesson):5.0f} s of flight: {spent:.1f} s of CPU, {peak:.2f} GB")


if __name__ == "__main__":
    main()
