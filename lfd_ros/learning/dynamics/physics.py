"""What every rotorcraft obeys, as inequalities that are linear in a flyable model's coefficients."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.features import force_features, torque_features
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.vehicle.file import CommandLimits

# The air takes energy away at each of these airspeeds, from every side.
AIRSPEEDS_M_S = (1.0, 5.0, 15.0)
HOVER_SLOPE_RANGE = (0.7, 2.2)  # The thrust's slope in a hover, over its mean slope up to a hover.
MIN_SLOPE_RATIO = 0.2  # The least at either limit of the thrust.
MIN_RATE_GAIN_1_S = 1.0
SETTLED_RANGE = (0.5, 1.5)  # A rate settles within these shares of its command.
MAX_COUPLING = 0.5  # It follows another axis's command by at most this share.
MIN_GAIN_SHARE = 0.1  # At either limit of the thrust, it keeps this share of its gain in a hover.

ZERO = np.zeros(3)


def inequalities(limits: CommandLimits, most_gains: Array) -> Iterator[tuple[Array, float]]:
    """Pairs (w, least) with w @ coefficients ≥ least, where the coefficients are the force's and then the torque's.

    `most_gains`, (3,), bound those of the rate loop, in 1/s.
    """
    force_size, torque_size = 3 * len(_force(ZERO, 0.0)), 3 * len(_torque(ZERO, ZERO, 0.0))
    for weights in *_dissipation(limits), *_thrust_slope(limits):
        yield np.r_[weights.ravel(), np.zeros(torque_size)], 0.0
    for weights, least in _rate_loop(limits, most_gains):
        yield np.r_[np.zeros(force_size), weights.ravel()], least


def _dissipation(limits: CommandLimits) -> Iterator[Array]:
    directions = [np.array(each) / np.linalg.norm(each) for each in product((-1, 0, 1), repeat=3) if any(each)]
    for direction, speed, thrust in product(directions, AIRSPEEDS_M_S, (GRAVITY_M_S2, *limits.thrust)):
        yield np.outer(direction, _force(ZERO, thrust) - _force(speed * direction, thrust)) / speed
    # Rotors of fixed pitch spin faster for more thrust, and so drag more.
    for direction in np.eye(3) if limits.thrust[0] >= 0 else ():
        idle, hovering = (_force(ZERO, thrust) - _force(direction, thrust) for thrust in (0.0, GRAVITY_M_S2))
        yield np.outer(direction, hovering - idle)


def _thrust_slope(limits: CommandLimits) -> Iterator[Array]:
    def slope(thrust: float) -> Array:
        return _force(ZERO, thrust + 0.5) - _force(ZERO, thrust - 0.5)

    mean, (low, high) = _force(ZERO, GRAVITY_M_S2) / GRAVITY_M_S2, HOVER_SLOPE_RANGE
    ends = [slope(thrust) - MIN_SLOPE_RATIO * mean for thrust in limits.thrust]
    for weights in slope(GRAVITY_M_S2) - low * mean, high * mean - slope(GRAVITY_M_S2), *ends:
        yield np.outer([0.0, 0.0, 1.0], weights)


def _rate_loop(limits: CommandLimits, most_gains: Array) -> Iterator[tuple[Array, float]]:
    rest, axes = _torque(ZERO, ZERO, GRAVITY_M_S2), np.eye(3)
    for index, axis in enumerate(axes):
        gain, damping = _torque(ZERO, axis, GRAVITY_M_S2) - rest, rest - _torque(axis, ZERO, GRAVITY_M_S2)
        yield np.outer(axis, gain), MIN_RATE_GAIN_1_S
        yield np.outer(axis, -gain), -most_gains[index]
        yield np.outer(axis, gain - SETTLED_RANGE[0] * damping), 0.0
        yield np.outer(axis, SETTLED_RANGE[1] * damping - gain), 0.0
        for thrust in limits.thrust:
            still = _torque(ZERO, ZERO, thrust)
            for response in _torque(ZERO, axis, thrust) - still, still - _torque(axis, ZERO, thrust):
                yield np.outer(axis, response - MIN_GAIN_SHARE * gain), 0.0
        for other, sign in product(np.delete(axes, index, axis=0), (-1, 1)):
            coupling = _torque(ZERO, other, GRAVITY_M_S2) - rest
            yield np.outer(axis, MAX_COUPLING * gain + sign * coupling), 0.0


def _force(airspeed: Array, thrust: float) -> Array:
    return np.array([*force_features(airspeed, ZERO, ZERO, COMMAND_NAMES, {"thrust": thrust}).values()])


def _torque(rates: Array, commanded: Array, thrust: float) -> Array:
    inputs = dict(zip(COMMAND_NAMES, (thrust, *commanded), strict=True))
    return np.array([*torque_features(ZERO, rates, inputs, {"thrust": thrust}).values()])
