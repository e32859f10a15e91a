"""Finds a limit cycle in the body rates, without knowing what the vehicle is meant to fly."""

import math
from collections import deque
from collections.abc import Sequence

from lfd_ros.safety.limits import SafetyLimits

AXES = ("roll", "pitch", "yaw")
SWINGS = 7  # No manoeuvre swings to and fro so many times in a row, so quickly.


class OscillationMonitor:
    """Counts the swings of each body rate: each time it comes back from its last extreme by more than a limit."""

    def __init__(self, safety: SafetyLimits) -> None:
        self._safety = safety
        self._directions, self._extremes = [1.0] * 3, [-math.inf] * 3
        self._swung_at: list[deque[float]] = [deque(maxlen=SWINGS) for _ in range(3)]

    def take(self, t: float, rates: Sequence[float]) -> str | None:
        """Take in the body rates at the time `t`, and return the fault if they oscillate."""
        for axis, (rate, times) in enumerate(zip(rates, self._swung_at, strict=True)):
            outward = self._directions[axis] * rate
            self._extremes[axis] = max(self._extremes[axis], outward)
            if self._extremes[axis] - outward > self._safety.max_rate_swing_rad_s:
                self._directions[axis], self._extremes[axis] = -self._directions[axis], -outward
                times.append(t)
                if len(times) == SWINGS and (span := t - times[0]) < self._safety.oscillation_window_s:
                    return f"the vehicle oscillates in {AXES[axis]} at {(SWINGS - 1) / 2 / span:.1f} Hz"
        return None
