"""Whether the autopilot's estimate can be flown on. Jumps that it does not announce are the supervisor's to see."""

import math

from lfd_ros.autopilot.mavlink.link import Message, mavlink
from lfd_ros.safety.limits import SafetyLimits

# EKF_STATUS_REPORT and ESTIMATOR_STATUS share these bits.
NEEDED = {
    "attitude": mavlink.EKF_ATTITUDE,
    "horizontal velocity": mavlink.EKF_VELOCITY_HORIZ,
    "vertical velocity": mavlink.EKF_VELOCITY_VERT,
    "position": mavlink.EKF_POS_HORIZ_REL | mavlink.EKF_POS_HORIZ_ABS,
    "height": mavlink.EKF_POS_VERT_ABS,
    "source of position": mavlink.EKF_PRED_POS_HORIZ_REL | mavlink.EKF_PRED_POS_HORIZ_ABS,
}
# Innovations over their gates: above 1, a sensor is being rejected.
RATIOS = {
    "EKF_STATUS_REPORT": ("velocity_variance", "pos_horiz_variance", "pos_vert_variance", "compass_variance"),
    "ESTIMATOR_STATUS": ("vel_ratio", "pos_horiz_ratio", "pos_vert_ratio", "mag_ratio"),
}
SENSORS = ("velocity", "position", "height", "heading")


class EstimatorMonitor:
    """Follows the reports and the resets of the autopilot's estimator."""

    def __init__(self, safety: SafetyLimits) -> None:
        self._safety = safety
        self._report: Message = None
        self._reported_at = self._reset_at = -math.inf
        self._resets = 0

    def on_message(self, now: float, message: Message, resets: int) -> None:
        if message.get_type() in RATIOS:
            self._report, self._reported_at = message, now
        if resets != self._resets:
            self._resets, self._reset_at = resets, now

    def fault(self, now: float) -> str | None:
        if now - self._reset_at < self._safety.estimator_settling_s:
            return "the estimator was reset"
        if now - self._reported_at > self._safety.estimator_timeout_s:
            return "the estimator does not report its health"
        if lacking := [name for name, bits in NEEDED.items() if not self._report.flags & bits]:
            return f"the estimator has no {', '.join(lacking)}: wait for it, and check the GPS or mocap"
        return None

    def problems(self) -> list[str]:
        """A hard manoeuvre can trip a gate for a moment, so these only block an engagement."""
        fields = RATIOS[self._report.get_type()] if self._report else ()
        return [
            f"the estimator rejects its {sensor} sensor: check that sensor's calibration, frame and delay"
            for sensor, field in zip(SENSORS, fields, strict=False)
            if getattr(self._report, field) > 1
        ]
