"""How far predictions are from what happened, and the prediction that a model has to beat."""

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import attitude_error, rotation_angle
from lfd_ros.geometry.state import ORIENTATION, POSITION, RATES, VELOCITY


def mean_errors(predicted: Array, actual: Array) -> dict[str, float]:
    """The mean size of the error in each channel, over the rows in which both hold it."""
    sizes = {
        "position_m": np.linalg.norm((predicted - actual)[:, POSITION], axis=1),
        "velocity_m_s": np.linalg.norm((predicted - actual)[:, VELOCITY], axis=1),
        "attitude_rad": rotation_angle(attitude_error(predicted[:, ORIENTATION].T, actual[:, ORIENTATION].T)),
        "rates_rad_s": np.linalg.norm((predicted - actual)[:, RATES], axis=1),
    }
    return {name: float(np.nanmean(size)) for name, size in sizes.items() if np.isfinite(size).any()}


def extrapolate_position(states: Array, seconds: ArrayLike) -> Array:
    """`states` that much later at constant velocity, with the rest held."""
    later = states.copy()
    later[:, POSITION] += np.reshape(seconds, (-1, 1)) * states[:, VELOCITY]
    return later
