"""The fence, judged by where a recovery that began now would take the vehicle."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.control.reckoning import advanced, is_hovering, is_tumbling, resting_place, upright
from lfd_ros.geometry.state import POSITION
from lfd_ros.skills.vehicle import Vehicle

# The fence is judged this often, in s, so a recovery may begin this much later.
CHECK_PERIOD = 0.05
STEP, LONGEST_STOP = 0.05, 6.0
# What the rough model may miss: this share of the stopping distance, and this much besides, in m.
SAFETY_FACTOR, MARGIN = 1.2, 0.1
# A vehicle that is outside already may go this much further out than the nearest it has been, in m.
SLACK = 0.2
# Or this many deviations of the position's noise, if that is more.
SLACK_DEVIATIONS = 4.0
# Slower than this, in m/s, a pilot may land through the floor.
LANDING_SPEED = 1.2
FACES = ("side at least x", "side at least y", "floor", "side at greatest x", "side at greatest y", "ceiling")
STILL = (0.0, 0.0, 0.0)


class FenceWatch:
    """With no fence in the vehicle's file, the ground at z = 0 is the floor."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._nominal, self._recovery = vehicle.nominal, GeometricController(vehicle)
        if fence := vehicle.fence:
            self._inside = [low + MARGIN for low in fence.min], [high - MARGIN for high in fence.max]
        else:
            self._inside = [-math.inf, -math.inf, 0.0], [math.inf] * 3
        self.reset()

    def reset(self) -> None:
        """Let the vehicle come in from wherever it is, as it does at take-off."""
        self._low, self._high = [-math.inf] * 3, [math.inf] * 3

    def contains(self, state: Sequence[float]) -> bool:
        return all(low <= at <= high for low, at, high in zip(self._inside[0], state, self._inside[1], strict=False))

    def threat(
        self, state: Sequence[float], command: Sequence[float], scatter: Sequence[float], may_land: bool = False
    ) -> str | None:
        """The face of the fence that the vehicle can no longer be sure to stop at, under the command in force.

        `scatter`, (3,), is the RMS noise between two positions along each world axis, in m.
        """
        for axis in range(3):
            slack = max(SLACK, SLACK_DEVIATIONS * scatter[axis])
            self._low[axis] = max(self._low[axis], min(self._inside[0][axis], state[axis] - slack))
            self._high[axis] = min(self._high[axis], max(self._inside[1][axis], state[axis] + slack))
        if may_land and state[9] > -LANDING_SPEED and upright(state) > 0.8 and state[2] < self._inside[0][2] + 1:
            self._low[2] = state[2] - 1.0
        reach = _generous_reach(state)
        if all(self._low[axis] + reach[axis] < state[axis] < self._high[axis] - reach[axis] for axis in range(3)):
            return None
        path = self.stopping_path(state, command)
        crossed = _excesses((self._low, self._high), path.min(axis=0), path.max(axis=0))
        return crossed[0][0] if crossed else None

    def excesses(self, least: Array, most: Array) -> list[tuple[str, float]]:
        """Each face that the box from `least` to `most` passes, and by how much."""
        return _excesses(self._inside, least, most)

    def stopping_path(self, start: Sequence[float], command: Sequence[float]) -> Array:
        """The positions, (N, 3), through which a recovery may go."""
        self._recovery.reset()
        path = [list(start), advanced(self._nominal, start, command, CHECK_PERIOD)]
        for index in range(round(LONGEST_STOP / STEP)):
            rescue = self._recovery.step(index * STEP, np.array(path[-1]), STILL).tolist()
            path.append(advanced(self._nominal, path[-1], rescue, STEP))
            if is_hovering(path[-1]):
                break
        positions = np.array([*(state[POSITION] for state in path), resting_place(path[-1])])
        return np.asarray(positions[0] + SAFETY_FACTOR * (positions - positions[0]))


def _excesses(box: tuple[list[float], list[float]], least: Array, most: Array) -> list[tuple[str, float]]:
    beyond = np.r_[box[0] - least, most - box[1]].tolist()
    return [(face, excess) for face, excess in zip(FACES, beyond, strict=True) if excess > 0]


def _generous_reach(state: Sequence[float]) -> tuple[float, float, float]:
    """Far more than any recovery needs, which spares simulating one while the fence is distant."""
    level, climb = math.hypot(state[7], state[8]), abs(state[9])
    tumbling = 40.0 if is_tumbling(state) else 0.0
    across = tumbling + 2 + 3 * level + level**2 / 2
    return across, across, tumbling + 1 + climb + climb**2 / 2
