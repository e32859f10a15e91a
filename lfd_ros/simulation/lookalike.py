"""A simulated quadrotor that stands in for a real vehicle: it has the drag and the response of the learned model."""

import logging
from pathlib import Path

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import write_yaml
from lfd_ros.dynamics.features import force_features
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.simulation.airframes.airframe import AIR_DENSITY_KG_M3
from lfd_ros.simulation.airframes.quadrotor import QuadrotorPhysics
from lfd_ros.skills.skill import Skill

log = logging.getLogger(__name__)


def write_lookalike(skill: Skill, path: Path) -> Path:
    """Write its vehicle file. The skill's model must be flyable."""
    log.warning("Simulating a quadrotor made after the skill's own model, so the real vehicle may fly less well.")
    model, axes = skill.model, np.eye(3)
    # The drag at 1 and at 2 m/s gives its linear and its quadratic part.
    slow, fast = (np.array([-_force(model, speed * axis) @ axis for axis in axes]) for speed in (1.0, 2.0))
    linear, quadratic = np.maximum([2 * slow - fast / 2, fast / 2 - slow], 0.0)
    physics = QuadrotorPhysics(
        thrust_gain=model.lift(GRAVITY_M_S2) / GRAVITY_M_S2,
        motor_lag=model.thrust_lag,
        rate_gains=tuple(model.rate_gains.diagonal()),
        command_delay=model.delay,
        sensor_delay=0.0,
        rotor_drag=linear[:2].mean(),
        inflow_drag=linear[2],
        translational_lift=max(_force(model, axes[0])[2] + _force(model, -axes[0])[2], 0.0) / 2,
        drag_areas=tuple(2 * QuadrotorPhysics().mass * quadratic / AIR_DENSITY_KG_M3),
    )
    write_yaml(skill.vehicle.model_dump(exclude_none=True) | {"simulation": physics.model_dump(mode="json")}, path)
    return path


def _force(model: Model, airspeed: Array) -> Array:
    """What the air adds in a hover, per mass."""
    still = np.zeros(3)
    moving, resting = (
        force_features(air, still, still, COMMAND_NAMES, {"thrust": GRAVITY_M_S2}) for air in (airspeed, still)
    )
    return np.asarray(model.force @ np.subtract(list(moving.values()), list(resting.values())))
