"""The RotorPy example on several plants, always with default settings, against RotorPy's SE(3) controller.

The baseline knows the plant's mass and inertia and commands the motors directly. It is run with its own gains, and with
four times the position gain (and twice the damping).
"""

import sys
from pathlib import Path

import lfd_ros as lfd

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from rotorpy_figure_eight import FIGURE_EIGHT, VEHICLE, fly_se3, fly_skill, learned_skill, rms_error
from rotorpy_plant import HUMMINGBIRD

# What differs from the Hummingbird, and an attitude gain at which the recorded pilot is stable on that plant.
PLANTS = {
    "Hummingbird": ({}, 10.0),
    "motors 30 ms": ({"tau_m": 0.03}, 10.0),
    "motors 70 ms, rate gain 12": ({"tau_m": 0.07, "k_w": 12.0}, 6.0),
    "rate gain 8": ({"k_w": 8.0}, 6.0),
    "rate gain 60": ({"k_w": 60.0}, 10.0),
}


def main() -> None:
    print(f"{'RMS error, m':<28}{'learned':>10}{'nominal':>10}{'SE(3)':>10}{'SE(3) x4':>10}")
    for name, (changes, attitude_gain) in PLANTS.items():
        plant = HUMMINGBIRD | changes
        learned = learned_skill(plant, attitude_gain)
        nominal = lfd.learn([], VEHICLE, only="trajectory", reference=FIGURE_EIGHT)
        trials = [fly_skill(plant, skill) for skill in (learned, nominal)]
        trials += [fly_se3(plant, FIGURE_EIGHT, gain) for gain in (1, 4)]
        print(f"{name:<28}", *(f"{rms_error(trial):>10.4f}" for trial in trials), sep="", flush=True)


if __name__ == "__main__":
    main()
