"""External poses on their way to the autopilot's estimator. A stale or frozen one is worse than none."""

import math
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.autopilot.link import Link
from lfd_ros.flights.frames import other_orientation, other_world

# The oldest that a pose may be, and the longest that one in flight may stay exactly the same, in s.
STALE = 0.2
# The estimators fuse no more than 50 poses a second, in s.
PERIOD = 0.019


class Mocap:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.in_use = False
        """From the first pose on."""
        self._pose = np.zeros(7)
        self._stamp = self._changed_at = self._sent_at = -math.inf
        self._refusal = ""

    def on_pose(self, now: float, stamp: float, pose: Array, flying: bool) -> None:
        """`pose` is a position and an orientation (x y z w). A `stamp` of zero stands for now."""
        self.in_use, stamp = True, stamp or now
        if not (np.isfinite(pose).all() and abs(np.linalg.norm(pose[3:]) - 1) < 0.05):
            self._refusal = "mocap poses are not finite, or their quaternions not of length 1"
        elif abs(now - stamp) > STALE:
            self._refusal = f"mocap poses are stamped {now - stamp:.2f} s ago: synchronise the two computers' clocks"
        elif flying and np.array_equal(pose, self._pose):
            # A tracker that has lost its markers repeats itself. Only on the ground can that be the truth.
            self._refusal = "mocap is frozen: check that the markers are seen"
        elif stamp > self._stamp:
            self._refusal, self._pose, self._stamp, self._changed_at = "", pose, stamp, now
            if now - self._sent_at >= PERIOD:
                self._send(now)

    def fault(self, now: float) -> str | None:
        if self.in_use and now - self._changed_at > STALE:
            return self._refusal or "mocap is stale: check the tracker and its link"
        return None

    def _send(self, now: float) -> None:
        with warnings.catch_warnings():
            # Nose up or down the angles are not unique, but they still give the right rotation.
            warnings.simplefilter("ignore")
            angles = Rotation.from_quat(other_orientation(self._pose[3:])).as_euler("xyz")
        self._sent_at, unknown = now, [math.nan] * 21
        self._link.out.vision_position_estimate_send(
            round(1e6 * self._stamp), *other_world(self._pose), *angles, unknown
        )
