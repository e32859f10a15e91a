"""Prediction on real Crazyflie logs: train on all but the helix and the oval, and test on those two.

The logs are from NanoBench (Ullah and Baca, arXiv:2603.09908), in the folder nanobench of $LFD_FLIGHT_DATA.
With --validate the test flights stay unread, and each family of training flights is held out in turn.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

import lfd_ros as lfd
from lfd_ros.dynamics.prediction import predict
from lfd_ros.dynamics.scoring import extrapolate_position, mean_errors
from lfd_ros.learning.dynamics import learn_dynamics

HORIZON = 0.5
AIRBORNE = 0.3
TEST = ("helix", "oval")


def read(folder: Path, wanted=lambda name: True) -> list[lfd.Flight]:
    return [lfd.read_flight(path, map="nanobench") for path in sorted(folder.glob("*.csv")) if wanted(path.name)]


def is_test(name: str) -> bool:
    return any(word in name for word in TEST)


def score(model: lfd.Model | None, flights: list[lfd.Flight]) -> dict[str, float]:
    """Mean errors from every sample that is airborne throughout the horizon. No model means constant velocity."""
    predicted, actual = [], []
    for flight in flights:
        ends = np.flatnonzero(flight.times - flight.times[0] >= HORIZON - 1e-6)
        starts = np.searchsorted(flight.times, flight.times[ends] - HORIZON + 1e-6, side="right") - 1
        low_before = np.r_[0, np.cumsum(flight.positions[:, 2] <= AIRBORNE)]
        airborne = low_before[ends + 1] == low_before[starts]
        held = extrapolate_position(flight.states[starts], flight.times[ends] - flight.times[starts])
        predicted.append((predict(model, flight, HORIZON).states if model else held)[airborne])
        actual.append(flight.states[ends][airborne])
    assert np.isfinite(np.concatenate(predicted)).all(), "every sample must be predicted"
    return mean_errors(np.concatenate(predicted), np.concatenate(actual))


def show(label: str, errors: dict[str, float], remark: str = "") -> None:
    print(f"{label:<34}", *(f"{name} {error:.4f} " for name, error in errors.items()), remark)


def trial(label: str, training: list[lfd.Flight], test: list[lfd.Flight], method: str = "default") -> dict:
    began = time.process_time()
    model, findings = learn_dynamics(training, lfd.Vehicle.load("quadrotor"), method)
    remark = f"({time.process_time() - began:.1f} s of CPU)"
    show(label, score(model, test), remark)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true")
    validate = parser.parse_args().validate
    if "LFD_FLIGHT_DATA" not in os.environ:
        print("Skipped: LFD_FLIGHT_DATA is not set", file=sys.stderr)
        return
    folder = Path(os.environ["LFD_FLIGHT_DATA"]) / "nanobench"
    training = read(folder, lambda name: not is_test(name))
    if validate:
        for family in ("circle", "figure8", "trefoil_fast"):
            held_out = [flight for flight in training if family in flight.name]
            trial(f"without {family}", [flight for flight in training if flight not in held_out], held_out)
        return

    test, faulty = read(folder, is_test), read(folder / "faulty")
    show("constant velocity", score(None, test))
    trial("equation 37", training, test, "paper")
    trial("default", training, test)
    findings = trial("default, with the faulty files", training + faulty, test)
    print(*(note for note in findings["notes"] if any(flight.name in note for flight in faulty)), sep="\n")


if __name__ == "__main__":
    main()
