"""Flight in a vertical plane on thrust of either sign, where a path alone does not settle the attitude."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline
from scipy.optimize import lsq_linear

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2
from lfd_ros.simulation.maneuvers.timing import PAUSE_S
from lfd_ros.trajectory.flatness import average_steps

KNOT_SPACING_S = 0.15
THRUST_SLOPE_M_S3 = 100.0  # Each of these three costs as much as being 1 m off the path.
FINAL_SPEED_M_S = 1e-3
TILT_CURVATURE_RAD_S2 = 4.0
COST_EVERY_TICKS = 5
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
    slopes = np.gradient(basis, COMMAND_PERIOD_S, axis=0)
    smoothing = np.block(
        [
            [slopes[::COST_EVERY_TICKS] / THRUST_SLOPE_M_S3, 0 * basis[::COST_EVERY_TICKS]],
            [0 * basis[::COST_EVERY_TICKS], basis[::COST_EVERY_TICKS]],
            [
                0 * basis[::COST_EVERY_TICKS],
                leeway * np.gradient(slopes, COMMAND_PERIOD_S, axis=0)[::COST_EVERY_TICKS] / TILT_CURVATURE_RAD_S2,
            ],
        ]
    )

    def controls(weights: Array) -> tuple[Array, Array]:
        return GRAVITY_M_S2 + basis @ weights[:count], tilts + leeway * basis @ weights[count:]

    # Gauss-Newton, with the bounds inside each step.
    bounds = np.repeat([np.subtract(thrusts, GRAVITY_M_S2), [-np.inf, np.inf]], count, axis=0).T
    weights = np.zeros(2 * count)
    thrust, tilt = controls(weights)
    for _ in range(ITERATIONS):
        turn = np.exp(-1j * tilt)
        misses = _misses(1j * (thrust * turn - GRAVITY_M_S2), path - path[0])
        effects = _misses(turn[:, None] * np.c_[1j * basis, leeway * thrust[:, None] * basis], 0.0)
        problem = np.r_[np.c_[effects, effects @ weights - misses], np.c_[smoothing, np.zeros(len(smoothing))]]
        square = np.asarray(np.linalg.qr(problem, mode="r"))
        weights = lsq_linear(square[:, :-1], square[:, -1], bounds, method="bvls").x
        thrust, tilt = controls(weights)

    velocities = _integral(1j * (thrust * np.exp(-1j * tilt) - GRAVITY_M_S2))
    axis, up = np.cross([0.0, 0.0, 1.0], direction), np.array([0.0, 0.0, 1.0])
    position, velocity = (
        np.outer(motion.real, direction) + np.outer(motion.imag, up)
        for motion in (path[0] + _integral(velocities), velocities)
    )
    rates = np.outer(np.gradient(tilt, COMMAND_PERIOD_S), axis)
    states = np.c_[position, np.outer(np.sin(tilt / 2), axis), np.cos(tilt / 2), velocity, rates]
    return Flight(times, states, average_steps(np.c_[thrust, rates]))


def _bumps(times: Array) -> Array:
    """Cubic B-splines, one a column, that leave a pause at each end."""
    knots = np.linspace(PAUSE_S, times[-1] - PAUSE_S, round((times[-1] - 2 * PAUSE_S) / KNOT_SPACING_S) + 1)
    bumps = [BSpline.basis_element(knots[k : k + 5], extrapolate=False)(times) for k in range(len(knots) - 4)]
    return np.asarray(np.nan_to_num(np.transpose(bumps)))


def _integral(values: Array) -> Array:
    return np.asarray(cumulative_trapezoid(values, dx=COMMAND_PERIOD_S, axis=0, initial=0))


def _misses(accelerations: Array, path: Array | float) -> Array:
    """How far these accelerations lead from the path, and from a final rest."""
    velocities = _integral(accelerations)
    misses = np.r_[(_integral(velocities) - path)[::COST_EVERY_TICKS], velocities[-1:] / FINAL_SPEED_M_S]
    return np.asarray(np.r_[misses.real, misses.imag])
