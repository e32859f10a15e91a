"""The simulator as a Gymnasium environment, whose task is to fly a manoeuvre."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, check_array
from lfd_ros.compiled.cache import kernel
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import attitude_error
from lfd_ros.geometry.state import COMMAND_PERIOD_S, VX, orientation_of
from lfd_ros.simulation import maneuvers
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.viewer.camera import Camera
from lfd_ros.skills.cost import Cost
from lfd_ros.vehicle.file import Vehicle

MAX_DISTANCE_M = 10.0  # An episode ends this far from the manoeuvre.
MAX_OBSERVATION = 1e4


class TrackingEnv(gymnasium.Env[Array, Array]):
    """An observation is the measured state (13), then the manoeuvre's state (13) and command (4) at that time.

    An action is the command, scaled so that ±1 are the vehicle's limits. The reward is minus the tracking cost of one
    step. A crash, or straying by `MAX_DISTANCE_M`, ends the episode and costs what staying that far off would have.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": round(1 / COMMAND_PERIOD_S)}  # noqa: RUF012

    def __init__(
        self,
        vehicle: str | Path = "quadrotor",
        maneuver: str = "figure-eight",
        wind: float = 0.0,
        cost: Cost | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise LfdError(f"render_mode must be None, 'human' or 'rgb_array', not {render_mode!r}")
        cost, limits = cost or Cost.default(), Vehicle.load(vehicle).limits
        self.reference = maneuvers.maneuver(maneuver, vehicle)
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(-MAX_OBSERVATION, MAX_OBSERVATION, (30,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (4,), np.float64)
        self._weights = COMMAND_PERIOD_S * np.r_[check_array("cost.q", cost.q, 12), check_array("cost.r", cost.r, 4)]
        self._middle, self._reach = np.add(limits.upper, limits.lower) / 2, np.subtract(limits.upper, limits.lower) / 2
        self._targets = np.c_[self.reference.states, self.reference.inputs]
        self._simulator = Simulator(vehicle, wind=wind, gui=render_mode == "human")
        self._camera = Camera(self._simulator.parts) if render_mode == "rgb_array" else None
        self._tick = 0

    def action_for(self, command: ArrayLike) -> Array:
        """The action for a command of thrust per mass and body rates."""
        return np.asarray(np.clip((np.asarray(command) - self._middle) / self._reach, -1.0, 1.0))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulator.reset(int(self.np_random.integers(2**63)), self.reference.states[0])
        self._tick = 0
        return np.concatenate([self._simulator.state, self._targets[0]]), {"time": 0.0, "crashed": False}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        command = self._middle + self._reach * np.minimum(np.maximum(check_array("the action", action, 4), -1.0), 1.0)
        planned, last = self._targets[self._tick, 13:], len(self._targets) - 1
        state = self._simulator.step(command)
        self._tick = min(self._tick + 1, last)
        target = self._targets[self._tick]
        cost, distance = _tracking_cost(state, target, command - planned, self._weights)
        crashed = self._simulator.crashed
        if ended := crashed or distance > MAX_DISTANCE_M:
            cost += (last - self._tick) * max(cost, self._weights[:3].max() * MAX_DISTANCE_M**2)
        info = {"time": self._simulator.time, "crashed": crashed}
        return np.concatenate([state, target]), -float(cost), ended, self._tick == last, info

    def render(self) -> Any:
        return self._camera.picture(self._simulator.state) if self._camera else None

    def close(self) -> None:
        self._simulator.close()
        if self._camera:
            self._camera.close()


@kernel
def _tracking_cost(state: Array, target: Array, departure: Array, weights: Array) -> tuple[float, float]:
    """eᵀQe + dᵀRd, with the attitude's error as the controller has it, and the distance from the target."""
    turn = attitude_error(orientation_of(state), orientation_of(target))
    cost = squares = 0.0
    for axis in range(3):
        squares += (state[axis] - target[axis]) ** 2
        cost += weights[axis] * (state[axis] - target[axis]) ** 2 + weights[3 + axis] * (2 * turn[axis]) ** 2
    for index in range(6):
        cost += weights[6 + index] * (state[VX + index] - target[VX + index]) ** 2
    for index in range(4):
        cost += weights[12 + index] * departure[index] ** 2
    return cost, squares**0.5
