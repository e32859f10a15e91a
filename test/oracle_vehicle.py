"""A vehicle written apart from the model family, with SciPy's rotations, for testing prediction and learning."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from lfd_ros import Flight

THRUST_GAIN, THRUST_LAG, RATE_LAG, DELAY = 0.85, 0.06, 0.05, 0.03
RATE_GAINS, DRAG = np.array([9.0, 11.0, 6.0]), np.array([0.3, 0.45, 0.2])


def slope(x, command, wind=(0.0, 0.0, 0.0)):
    q, velocity, rates, spin_up, thrust = x[3:7], x[7:10], x[10:13], x[13:16], x[16]
    turn = Rotation.from_quat(q).as_matrix()
    force = turn @ ([0.0, 0.0, THRUST_GAIN * thrust] - DRAG * (turn.T @ (velocity - wind))) - [0.0, 0.0, 9.81]
    p, r, s = rates
    turning = np.array([[0, s, -r, p], [-s, 0, p, r], [r, -p, 0, s], [-p, -r, -s, 0]]) @ q / 2
    jerk = (RATE_GAINS * (command[1:] - rates) - spin_up) / RATE_LAG
    return np.concatenate([velocity, turning, force, spin_up, jerk, [(command[0] - thrust) / THRUST_LAG]])


@cache
def tumble(seed, seconds=12.0, wind=(0.0, 0.0, 0.0)):
    """Aerobatics under smooth random commands, with thrust of either sign, at 100 Hz."""
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * 100)) / 100
    waves = np.sin(times[:, None, None] * rng.uniform(0.5, 12.0, (4, 6)) + rng.uniform(0, 7, (4, 6))).sum(axis=2)
    commands = waves * [5.0, 1.0, 1.0, 0.6] + [3.0, 0.0, 0.0, 0.0]
    x = np.r_[0.0, 0.0, 500.0, 0.0, 0.0, 0.0, 1.0, np.zeros(9), commands[0, 0]]
    states = []
    for row in range(len(times)):
        states.append(x[:13])
        command = commands[max(row - round(DELAY * 100), 0)]
        first = slope(x, command, wind)
        second = slope(x + 0.005 * first, command, wind)
        x = x + 0.01 / 6 * (first + 4 * second + slope(x + 0.01 * (2 * second - first), command, wind))
        x[3:7] /= np.linalg.norm(x[3:7])
    return Flight(times, np.array(states), commands, name=f"tumble-{seed}")


def retract(references, errors):
    """The states that lie `errors` from `references`."""
    turned = Rotation.from_quat(references[..., 3:7]) * Rotation.from_rotvec(errors[..., 3:6])
    return np.concatenate(
        [references[..., :3] + errors[..., :3], turned.as_quat(), references[..., 7:] + errors[..., 6:]], axis=-1
    )
