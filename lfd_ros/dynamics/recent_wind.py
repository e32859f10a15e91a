"""The wind that the past of a flight shows, for prediction, which may not look ahead."""

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.history import accelerations, force_table, mean_in_motion, midpoints
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import VELOCITY

MEMORY_S = 2.0
# Less wind than this cannot be told from the errors of a model.
CALM_M_S = 0.5
# With less drag than this, the estimate shrinks towards calm air.
LEAST_DRAG_1_S = 0.05
# Drag is not linear in the wind, so each pass is linearised about the estimates of the last.
PASSES = 3
NUDGE_M_S = 1e-3


def estimate_recent_wind(model: Model, flight: Flight, thrust: Array) -> Array:
    """(N, 3): at each row, the level wind that best explains the recent force. `thrust` is the lagged input there."""
    winds = np.zeros((len(flight), 3))
    if not model.flyable:
        return winds

    def predict_force(winds: Array) -> Array:
        states = flight.states.copy()
        states[:, VELOCITY] -= winds
        return np.asarray(force_table(replace(flight, states=states), midpoints(thrust)) @ model.force.T)

    measured = accelerations(flight)[0]
    for _ in range(PASSES):
        force = predict_force(winds)
        slopes = np.dstack([predict_force(winds + nudge) - force for nudge in NUDGE_M_S * np.eye(2, 3)]) / NUDGE_M_S
        target = (measured - force)[..., None] + slopes @ midpoints(winds)[:, :2, None]
        products = slopes.transpose(0, 2, 1) @ np.dstack([slopes, target])
        means = mean_in_motion(flight, products.reshape(-1, 6), MEMORY_S).reshape(-1, 2, 3)
        winds[:, :2] = np.linalg.solve(means[..., :2] + LEAST_DRAG_1_S**2 * np.eye(2), means[..., 2:])[..., 0]
    return np.asarray(winds * (np.linalg.norm(winds, axis=1, keepdims=True) >= CALM_M_S))
