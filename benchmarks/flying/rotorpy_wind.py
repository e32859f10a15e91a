"""RotorPy's Hummingbird, taught in wind and flown in wind, on the path x = 1.25 sin t, z = 0.75 sin 2t.

The learner sees three logs of RotorPy's controller on other paths, each in a steady wind of 3.6 to 5 m/s from a random
direction. The skill then flies in five winds along x. An error is the RMS distance from the path over one lap.
"""

import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lfd_ros as lfd
from benchmarks.flying.campaign import Target, check_targets, make_parser, map_seeds
from lfd_ros.simulation.disturbances import seeded_generator

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from rotorpy_figure_eight import LESSONS, VEHICLE, demonstrate, fly_skill, lissajous, rms_error
from rotorpy_plant import HUMMINGBIRD

PATH = lissajous((2.5, 0.0, 1.5), (math.tau, 1.0, math.pi), duration=12.28)
TEACHING_WINDS_M_S = (3.6, 5.0)
MAX_WIND_ERROR_M_S = 0.3


class Tunnel(NamedTuple):
    """A wind along x of `mean` + `swing` · sin t, in m/s."""

    mean: float
    swing: float = 0.0

    def __call__(self, t: float) -> np.ndarray:
        return np.array([self.mean + self.swing * math.sin(t), 0.0, 0.0])

    def __str__(self) -> str:
        return f"{self.mean:g}" + (f" + {self.swing:g} sin t" if self.swing else "")


MAX_ERRORS_M = {Tunnel(0.0): 0.005, Tunnel(4.2): 0.01, Tunnel(8.5): 0.015, Tunnel(12.1): 0.025, Tunnel(8.5, 2.4): 0.03}


def teach_and_fly(seed: int) -> tuple[bool, float, list[float]]:
    """Whether the skill was refused, the largest error of its logs' winds in m/s, and its error in each tunnel."""
    random = seeded_generator(seed, "teaching winds")
    speeds, directions = random.uniform(*TEACHING_WINDS_M_S, len(LESSONS)), random.uniform(0, math.tau, len(LESSONS))
    winds = speeds[:, None] * np.c_[np.cos(directions), np.sin(directions), np.zeros(len(LESSONS))]
    logs = [
        demonstrate(HUMMINGBIRD, path, wind=lambda t, wind=wind: wind)
        for path, wind in zip(LESSONS, winds, strict=True)
    ]
    skill = lfd.learn(logs, VEHICLE, only="dynamics", reference=PATH)
    refused = not skill.verdict.passed
    found = np.array([wind["mean_m_s"] for wind in skill.findings["dynamics"]["winds"]])
    wind_errors = np.linalg.norm(found - winds[:, :2], axis=1)
    errors = [rms_error(fly_skill(HUMMINGBIRD, skill, tunnel), PATH) for tunnel in MAX_ERRORS_M]
    print(f"  seed {seed}: winds off by", *wind_errors.round(2), "m/s; flown", *np.round(errors, 4), "m", flush=True)
    return refused, wind_errors.max(), errors


def main() -> None:
    options = make_parser(__doc__, seeds=3).parse_args()
    refusals, wind_errors, errors = zip(*map_seeds(teach_and_fly, options), strict=True)
    flown = zip(MAX_ERRORS_M.items(), np.max(errors, axis=0), strict=True)
    check_targets(
        [
            Target("Refusals", sum(refusals), 0),
            Target("Worst error of a log's wind, m/s", np.max(wind_errors), MAX_WIND_ERROR_M_S),
            *(Target(f"Worst error in {tunnel} m/s, m", worst, most) for (tunnel, most), worst in flown),
        ]
    )


if __name__ == "__main__":
    main()
