"""The fence, judged by where a recovery or a hand-back that began now would take the vehicle."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, PZ, VELOCITY, VX, VY, VZ, tilt_cosine
from lfd_ros.safety.dead_reckoning import MIN_DELAY_S, is_hovering, is_tumbling, propagate, resting_place
from lfd_ros.safety.hand_back import add_drift, predict_hand_back, remove_lean
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.vehicle.file import Vehicle

FENCE_CHECK_PERIOD_S = 0.05  # The fence is judged this often, so a recovery may begin this much later.
PREDICTION_STEP_S = 0.05
PREDICTION_HORIZON_S = 6.0
SLACK_M = 0.2  # A vehicle that is outside may go this much further out than the nearest that it has been.
# Or this many deviations of the position's noise, if that is more.
SLACK_DEVIATIONS = 4.0
FACES = ("side at least x", "side at least y", "floor", "side at greatest x", "side at greatest y", "ceiling")
ZERO_VELOCITY = (0.0, 0.0, 0.0)


class Geofence:
    """Predicts whether a recovery would stop inside the fence, and the autopilot too, once `autopilot` is set.

    With no fence, the ground at z = 0 is the floor.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self._nominal, self._recovery = vehicle.nominal, GeometricController(vehicle)
        self._vehicle, self._safety = vehicle, SafetyLimits.of(vehicle)
        self.autopilot: AutopilotTraits | None = None
        if fence := vehicle.fence:
            margin = self._safety.fence_margin_m
            self._inside = [low + margin for low in fence.min], [high - margin for high in fence.max]
        else:
            self._inside = [-math.inf, -math.inf, 0.0], [math.inf] * 3
        self.reset()

    def reset(self) -> None:
        """Let the vehicle come in from wherever it is, as it does at take-off."""
        self._low, self._high = [-math.inf] * 3, [math.inf] * 3

    def contains(self, state: Sequence[float]) -> bool:
        return all(low <= at <= high for low, at, high in zip(self._inside[0], state, self._inside[1], strict=False))

    def predict_breach(
        self, state: Sequence[float], command: Sequence[float], scatter: Sequence[float], may_land: bool = False
    ) -> str | None:
        """The face of the fence that the vehicle can no longer be sure to stop at, under the command in force.

        `scatter`, (3,), is the RMS noise between two positions along each world axis, in m.
        """
        for axis in range(3):
            slack = max(SLACK_M, SLACK_DEVIATIONS * scatter[axis])
            self._low[axis] = max(self._low[axis], min(self._inside[0][axis], state[axis] - slack))
            self._high[axis] = min(self._high[axis], max(self._inside[1][axis], state[axis] + slack))
        is_gentle = state[VZ] > -self._safety.max_landing_speed_m_s and tilt_cosine(state) > 0.8
        if may_land and is_gentle and state[PZ] < self._inside[0][2] + 1:
            self._low[2] = state[PZ] - 1.0
        reach, lean = _generous_reach(state), self.autopilot.lean if self.autopilot else (0.0, 0.0)
        calm, paths = remove_lean(state, lean), []
        if not all(self._low[axis] + reach[axis] < state[axis] < self._high[axis] - reach[axis] for axis in range(3)):
            paths.append(self.stopping_path(calm, command))
        if self.autopilot:
            paths.append(predict_hand_back(self._vehicle, self._safety, self.autopilot, calm, command))
        if not paths:
            return None
        path = add_drift(np.concatenate(paths), lean)
        crossed = _excesses((self._low, self._high), path.min(axis=0), path.max(axis=0))
        return crossed[0][0] if crossed else None

    def excesses(self, least: Array, most: Array) -> list[tuple[str, float]]:
        """Each face that the box from `least` to `most` passes, and by how much."""
        return _excesses(self._inside, least, most)

    def stopping_path(self, start: Sequence[float], command: Sequence[float]) -> Array:
        """The positions, (N, 3), through which a recovery may go."""
        self._recovery.reset()
        path = [list(start), propagate(self._nominal, start, command, FENCE_CHECK_PERIOD_S)]
        # Thrust beyond a hover's goes on acting for its lag and the delay.
        nominal = self._nominal
        lingering = (nominal.thrust_gain * command[0] - GRAVITY_M_S2) * (
            nominal.thrust_lag + max(nominal.delay, MIN_DELAY_S)
        )
        push = to_world(path[1][ORIENTATION], (0.0, 0.0, max(lingering, 0.0)))
        path[1][VELOCITY] = [speed + more for speed, more in zip(path[1][VELOCITY], push, strict=True)]
        for index in range(round(PREDICTION_HORIZON_S / PREDICTION_STEP_S)):
            rescue = self._recovery.step(index * PREDICTION_STEP_S, np.array(path[-1]), ZERO_VELOCITY).tolist()
            path.append(propagate(self._nominal, path[-1], rescue, PREDICTION_STEP_S))
            if is_hovering(path[-1]):
                break
        positions = np.array([*(state[POSITION] for state in path), resting_place(path[-1])])
        return np.asarray(positions[0] + self._safety.stopping_distance_factor * (positions - positions[0]))


def _excesses(box: tuple[list[float], list[float]], least: Array, most: Array) -> list[tuple[str, float]]:
    beyond = np.r_[box[0] - least, most - box[1]].tolist()
    return [(face, excess) for face, excess in zip(FACES, beyond, strict=True) if excess > 0]


def _generous_reach(state: Sequence[float]) -> tuple[float, float, float]:
    """Far more than any recovery needs, which spares simulating one while the fence is distant."""
    level, climb = math.hypot(state[VX], state[VY]), abs(state[VZ])
    tumbling = 40.0 if is_tumbling(state) else 0.0
    across = tumbling + 2 + 3 * level + level**2 / 2
    return across, across, tumbling + 1 + climb + climb**2 / 2
