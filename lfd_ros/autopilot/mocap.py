"""External poses on their way to the autopilot's estimator. A stale or frozen one is worse than none."""

import math
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.autopilot.mavlink.firmware import Firmware
from lfd_ros.autopilot.mavlink.link import Link
from lfd_ros.geometry.frames import enu_ned, enu_ned_orientation
from lfd_ros.geometry.state import state_error
from lfd_ros.safety.limits import SafetyLimits

MIN_POSE_PERIOD_S = 0.019  # The estimators fuse no more than 50 poses a second.
MIN_FORWARDED_PERIOD_S = 0.029  # Forwarded poses then take under a third of a radio's 57600 baud.


class MocapRelay:
    """Passes sound poses on as VISION_POSITION_ESTIMATE, and says why the others are not."""

    def __init__(self, link: Link, firmware: Firmware, safety: SafetyLimits, is_required: bool) -> None:
        self._link, self._safety, self._timeout = link, safety, safety.mocap_timeout_s
        self._period = MIN_FORWARDED_PERIOD_S if firmware.forwards_poses else MIN_POSE_PERIOD_S
        self.estimate: Array | None = None
        """The autopilot's latest state, (13,)."""
        self.in_use = is_required
        """Otherwise from the first pose on."""
        self._pose = np.zeros(7)
        self._stamp = self._changed_at = self._sent_at = self.agreed_at = -math.inf
        self._refusal = ""

    def on_pose(self, now: float, stamp: float, pose: Array, flying: bool) -> None:
        """`pose` is a position and an orientation (x y z w). A `stamp` of zero stands for now."""
        self.in_use, stamp = True, stamp or now
        if not (np.isfinite(pose).all() and abs(np.linalg.norm(pose[3:]) - 1) < 0.05):
            self._refusal = "mocap poses are not finite, or their quaternions not of length 1"
        elif abs(now - stamp) > self._timeout:
            self._refusal = f"mocap poses are stamped {now - stamp:.2f} s ago: synchronise the two computers' clocks"
        elif flying and np.array_equal(pose, self._pose):
            # A tracker that has lost its markers repeats itself. Only on the ground can that be the truth.
            self._refusal = "mocap is frozen: check that the markers are seen"
        elif stamp > self._stamp:
            self._refusal, self._pose, self._stamp, self._changed_at = "", pose, stamp, now
            if now - self._sent_at >= self._period:
                self._send(now)

    def fault(self, now: float) -> str | None:
        if self.in_use and now - self._changed_at > self._timeout:
            return self._refusal or "mocap is stale: check the tracker and its link"
        return None

    def find_lasting_disagreement(self, now: float) -> str | None:
        """As `problems`, but for a flight, which one bad pose must not end. Call it at every step of one."""
        if not (problems := self.problems()):
            self.agreed_at = now
        return problems[0] if now - self.agreed_at > self._safety.mocap_disagreement_s else None

    def problems(self) -> list[str]:
        """An estimator that ignores a part of the poses flies in another frame than the room's."""
        if self.estimate is None or self._stamp == -math.inf:
            return []
        errors = state_error(self.estimate, np.r_[self._pose, self.estimate[7:]]).reshape(4, 3)
        distance, angle = np.linalg.norm(errors[:2], axis=1)
        # The pose may be as old as its time-out.
        moved, turned = self._timeout * np.linalg.norm(self.estimate[7:].reshape(2, 3), axis=1)
        if distance - moved <= self._safety.max_mocap_distance_m and angle - turned <= self._safety.max_mocap_angle_rad:
            return []
        return [
            f"the estimate is {distance:.1f} m and {math.degrees(angle):.0f}° from the mocap's pose: "
            "check the estimator's sources and the rigid body's axes, and restart the autopilot"
        ]

    def _send(self, now: float) -> None:
        with warnings.catch_warnings():
            # Nose up or down the angles are not unique, but they still give the right rotation.
            warnings.simplefilter("ignore")
            angles = Rotation.from_quat(enu_ned_orientation(self._pose[3:])).as_euler("xyz")
        # Its first entry marks the covariance as unknown. MAVLink 2 does not send the zeros: 48 bytes, not 128.
        self._sent_at, unknown = now, [math.nan] + [0.0] * 20
        self._link.out.vision_position_estimate_send(round(1e6 * self._stamp), *enu_ned(self._pose), *angles, unknown)
