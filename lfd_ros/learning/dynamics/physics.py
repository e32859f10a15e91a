"""What every rotorcraft obeys, as inequalities that are linear in a flyable model's coefficients."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.library import force_features, torque_features
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY
from lfd_ros.skills.vehicle import Limits

# The air takes energy away at each of these airspeeds, from every side.
AIRSPEEDS_M_S = (1.0, 5.0, 15.0)
# The thrust's slope over its mean slope up to a hover: in a hover, and the least at either limit.
HOVER_SLOPE_RANGE = (0.7, 2.2)
LEAST_SLOPE = 0.2
# A rate loop has at least this gain, settles within this range of its command, and is mostly about its own axis.
LEAST_RATE_GAIN_1_S = 1.0
SETTLED_RANGE = (0.5, 1.5)
MOST_COUPLING = 0.5
# At either limit of the thrust, it keeps this share of its gain in a hover.
LEAST_AUTHORITY = 0.1

STILL = np.zeros(3)


def inequalities(limits: Limits, most_gains: Array) -> Iterator[tuple[Array, float]]:
    """Pairs (w, least) with w @ coefficients ≥ least, where the coefficients are the force's and then the torque's.

    `most_gains`, (3,), bound those of the rate loop, in 1/s.
    """
    force_size, torque_size = 3 * len(_force(STILL, 0.0)), 3 * len(_torque(STILL, STILL, 0.0))
    for weights in *_dissipation(limits), *_thrust_slope(limits):
        yield np.r_[weights.ravel(), np.zeros(torque_size)], 0.0
    for weights, least in _rate_loop(limits, most_gains):
        yield np.r_[np.zeros(force_size), weights.ravel()], least


def _dissipation(limits: Limits) -> Iterator[Array]:
    directions = [np.array(each) / np.linalg.norm(each) for each in product((-1, 0, 1), repeat=3) if any(each)]
    for direction, speed, thrust in product(directions, AIRSPEEDS_M_S, (GRAVITY, *limits.thrust)):
        yield np.outer(direction, _force(STILL, thrust) - _force(speed * direction, thrust)) / speed
    # Rotors of fixed pitch spin faster for more thrust, and so drag more.
    for direction in np.eye(3) if limits.thrust[0] >= 0 else ():
        idle, hovering = (_force(STILL, thrust) - _force(direction, thrust) for thrust in (0.0, GRAVITY))
        yield np.outer(direction, hovering - idle)


def _thrust_slope(limits: Limits) -> Iterator[Array]:
    def slope(thrust: float) -> Array:
        return _force(STILL, thrust + 0.5) - _force(STILL, thrust - 0.5)

    mean, (low, high) = _force(STILL, GRAVITY) / GRAVITY, HOVER_SLOPE_RANGE
    ends = [slope(thrust) - LEAST_SLOPE * mean for thrust in limits.thrust]
    for weights in slope(GRAVITY) - low * mean, high * mean - slope(GRAVITY), *ends:
        yield np.outer([0.0, 0.0, 1.0], weights)


def _rate_loop(limits: Limits, most_gains: Array) -> Iterator[tuple[Array, float]]:
    rest, axes = _torque(STILL, STILL, GRAVITY), np.eye(3)
    for index, axis in enumerate(axes):
        gain, damping = _torque(STILL, axis, GRAVITY) - rest, rest - _torque(axis, STILL, GRAVITY)
        yield np.outer(axis, gain), LEAST_RATE_GAIN_1_S
        yield np.outer(axis, -gain), -most_gains[index]
        yield np.outer(axis, gain - SETTLED_RANGE[0] * damping), 0.0
        yield np.outer(axis, SETTLED_RANGE[1] * damping - gain), 0.0
        for thrust in limits.thrust:
            still = _torque(STILL, STILL, thrust)
            for response in _torque(STILL, axis, thrust) - still, still - _torque(axis, STILL, thrust):
                yield np.outer(axis, response - LEAST_AUTHORITY * gain), 0.0
        for other, sign in product(np.delete(axes, index, axis=0), (-1, 1)):
            coupling = _torque(STILL, other, GRAVITY) - rest
            yield np.outer(axis, MOST_COUPLING * gain + sign * coupling), 0.0


def _force(airspeed: Array, thrust: float) -> Array:
    return np.array([*force_features(airspeed, STILL, STILL, COMMAND_NAMES, {"thrust": thrust}).values()])


def _torque(rates: Array, commanded: Array, thrust: float) -> Array:
    inputs = dict(zip(COMMAND_NAMES, (thrust, *commanded), strict=True))
    return np.array([*torque_features(STILL, rates, inputs, {"thrust": thrust}).values()])
