"""Flight in a vertical plane on thrust of either sign, where a path alone does not settle the attitude."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline
from scipy.optimize import lsq_linear

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY
from lfd_ros.simulation.airframe import PERIOD
from lfd_ros.simulation.timing import PAUSE
from lfd_ros.skills.flatness import held

KNOT_SPACING = 0.15
# What costs as much as being 1 m off the path: the thrust's rate of change in m/s³, a final speed in m/s, and the
# second derivative of an added tilt in rad/s².
THRUST_CHANGE = 100.0
FINAL_SPEED = 1e-3
TILT_CHANGE = 4.0
STRIDE = 5
"""The cost is taken at ticks this far apart."""
ITERATIONS = 8


def planar_flight(
    times: Array, path: Array, tilts: Array, thrusts: tuple[float, float], leeway: float, direction: Array
) -> Flight:
    """The flight from hover to hover that keeps nearest to `path`, with no drag and no lag.

    `path` is complex: the distance along the level unit vector `direction`, plus i times the height. The thrust, within
    `thrusts`, is tilted by `tilts` towards `direction`. Tilting by `leeway` more or less costs as much as 1 m of error.
    """
    basis = _bumps(times)
    count = basis.shape[1]
    slopes = np.gradient(basis, PERIOD, axis=0)
    smoothing = np.block(
        [
            [slopes[::STRIDE] / THRUST_CHANGE, 0 * basis[::STRIDE]],
            [0 * basis[::STRIDE], basis[::STRIDE]],
            [0 * basis[::STRIDE], leeway * np.gradient(slopes, PERIOD, axis=0)[::STRIDE] / TILT_CHANGE],
        ]
    )

    def controls(weights: Array) -> tuple[Array, Array]:
        return GRAVITY + basis @ weights[:count], tilts + leeway * basis @ weights[count:]

    # Gauss-Newton, with the bounds inside each step.
    bounds = np.repeat([np.subtract(thrusts, GRAVITY), [-np.inf, np.inf]], count, axis=0).T
    weights = np.zeros(2 * count)
    thrust, tilt = controls(weights)
    for _ in range(ITERATIONS):
        turn = np.exp(-1j * tilt)
        misses = _misses(1j * (thrust * turn - GRAVITY), path - path[0])
        effects = _misses(turn[:, None] * np.c_[1j * basis, leeway * thrust[:, None] * basis], 0.0)
        problem = np.r_[np.c_[effects, effects @ weights - misses], np.c_[smoothing, np.zeros(len(smoothing))]]
        square = np.asarray(np.linalg.qr(problem, mode="r"))
        weights = lsq_linear(square[:, :-1], square[:, -1], bounds, method="bvls").x
        thrust, tilt = controls(weights)

    velocities = _integral(1j * (thrust * np.exp(-1j * tilt) - GRAVITY))
    axis, up = np.cross([0.0, 0.0, 1.0], direction), np.array([0.0, 0.0, 1.0])
    position, velocity = (
        np.outer(motion.real, direction) + np.outer(motion.imag, up)
        for motion in (path[0] + _integral(velocities), velocities)
    )
    rates = np.outer(np.gradient(tilt, PERIOD), axis)
    states = np.c_[position, np.outer(np.sin(tilt / 2), axis), np.cos(tilt / 2), velocity, rates]
    return Flight(times, states, held(np.c_[thrust, rates]))


def _bumps(times: Array) -> Array:
    """Cubic B-splines, one a column, that leave a pause at each end."""
    knots = np.linspace(PAUSE, times[-1] - PAUSE, round((times[-1] - 2 * PAUSE) / KNOT_SPACING) + 1)
    bumps = [BSpline.basis_element(knots[k : k + 5], extrapolate=False)(times) for k in range(len(knots) - 4)]
    return np.asarray(np.nan_to_num(np.transpose(bumps)))


def _integral(values: Array) -> Array:
    return np.asarray(cumulative_trapezoid(values, dx=PERIOD, axis=0, initial=0))


def _misses(accelerations: Array, path: Array | float) -> Array:
    """How far these accelerations lead from the path, and from a final rest."""
    velocities = _integral(accelerations)
    misses = np.r_[(_integral(velocities) - path)[::STRIDE], velocities[-1:] / FINAL_SPEED]
    return np.asarray(np.r_[misses.real, misses.imag])
