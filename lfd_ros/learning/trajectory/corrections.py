"""What the model gets wrong at each moment of a manoeuvre, in every flight of it alike."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from lfd_ros.arrays import Array
from lfd_ros.dynamics.history import lagged_inputs
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.rotorcraft import ANGULAR_ACCELERATION, DISTURBANCE_SIZE, WIND, rotorcraft_system
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, RATES, VELOCITY
from lfd_ros.learning.alignment import bridge_gaps, interpolate_rows
from lfd_ros.learning.dynamics.calm_air import steady_wind
from lfd_ros.learning.trajectory.completion import PATH_STEP_S
from lfd_ros.learning.trajectory.takes import Take
from lfd_ros.vehicle.file import Vehicle
from lfd_ros.vehicle.ground import cannot_hover, is_at_rest

DETAIL_ROWS = 4.0  # The finest detail of a correction.
COMPARISON_ROWS = 20.0  # The stretch over which it is compared with the scatter.
# A correction starts at this many standard errors.
SIGNIFICANCE = 2.0


def local_corrections(takes: Sequence[Take], model: Model, vehicle: Vehicle) -> Array | None:
    """Force and torque, (rows, 6), along the takes' path. None without two takes that hold states and commands.

    It is their mean residual in their steady winds, shrunk to zero wherever noise or gusts could explain it.
    """
    usable = [take for take in takes if _is_complete(take.flight)]
    if len(usable) < 2:
        return None
    samples = np.array([_residuals_along(take, model, vehicle) for take in usable])
    counts = np.isfinite(samples).sum(axis=0)
    enough = counts >= 2
    if not enough.any():
        return None
    mean = enough * np.nansum(samples, axis=0) / np.maximum(counts, 1)
    scatter = enough * np.nansum((samples - mean) ** 2, axis=0) / np.maximum(counts - 1, 1)
    # A few takes can agree for a while by chance, so the scatter is never taken to be below its mean.
    scatter = np.maximum(gaussian_filter1d(scatter, COMPARISON_ROWS, axis=0), scatter.sum(axis=0) / enough.sum(axis=0))
    noise = SIGNIFICANCE**2 * scatter / np.maximum(counts, 1)
    shares = np.maximum(1 - noise / (gaussian_filter1d(mean**2, COMPARISON_ROWS, axis=0) + 1e-300), 0.0)
    return np.asarray(gaussian_filter1d(shares * mean, DETAIL_ROWS / 2, axis=0))


def _is_complete(flight: Flight) -> bool:
    return flight.input_names == COMMAND_NAMES and all(map(flight.has, (*CHANNELS, "inputs")))


def _residuals_along(take: Take, model: Model, vehicle: Vehicle) -> Array:
    times = np.arange(take.flight.times[0], take.flight.times[-1], PATH_STEP_S)
    rows = np.searchsorted(take.flight.times, times[:-1])
    residuals = _residuals(take.flight, times, model, vehicle, steady_wind(take.flight, model, vehicle)[rows])
    rows = (take.times - times[0]) / PATH_STEP_S
    return np.asarray(np.where(take.flown[:, None], interpolate_rows(residuals, rows), np.nan))


def _residuals(flight: Flight, times: Array, model: Model, vehicle: Vehicle, winds: Array) -> Array:
    """The additions that would make each step of the model end as the flight did. NaN where that is not known."""
    states, inputs = flight.resampled(times).states, flight.resampled(times - model.delay).inputs
    unknown = ~np.isfinite(np.c_[states, inputs]).all(axis=1)
    if unknown.all():
        return np.full((len(times) - 1, 6), np.nan)
    states, inputs = bridge_gaps(states), bridge_gaps(inputs)
    speeds, turn_rates = (np.linalg.norm(states[:, part], axis=1) for part in (VELOCITY, RATES))
    unknown |= is_at_rest(speeds, turn_rates) & cannot_hover(inputs[:, 0], vehicle.nominal)

    thrust = lagged_inputs(Flight(times, states, inputs), inputs, model.thrust_lag)
    full = np.c_[states, np.gradient(states[:, RATES], PATH_STEP_S, axis=0), thrust]
    disturbances = np.zeros((len(winds), DISTURBANCE_SIZE))
    disturbances[:, WIND] = winds
    missed = full[1:] - rotorcraft_system().step(full[:-1], inputs[:-1], PATH_STEP_S, model.parameters, disturbances)
    force = np.array(to_body(states[1:, ORIENTATION].T, missed[:, VELOCITY].T)).T / PATH_STEP_S
    torque = missed[:, ANGULAR_ACCELERATION] / (1 - np.exp(-PATH_STEP_S / model.rate_lag))
    residuals = gaussian_filter1d(np.c_[force, torque], DETAIL_ROWS, axis=0)
    residuals[maximum_filter1d(unknown, 4 * int(DETAIL_ROWS) + 1)[1:]] = np.nan
    return np.asarray(residuals)
