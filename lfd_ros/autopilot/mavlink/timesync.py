"""The autopilot's clock against ours, and the delay of the link, from TIMESYNC."""

import math
from collections import deque
from statistics import median

from lfd_ros.autopilot.mavlink.link import Link, Message
from lfd_ros.safety.limits import SafetyLimits

SYNC_PERIOD_S = 0.1
MAX_SLEW_SHARE = 5e-4  # Stamps follow the measured offset at most this fast, which is several times a crystal's drift.
MAX_SLEWED_ERROR_S = 0.02  # On the ground, a larger error is removed at once.
# The delay is a median over this many states and round trips: about half a second, so that no one stall counts.
DELAY_MEMORY_STATES = 50
DELAY_MEMORY_TRIPS = 5


class TimeSync:
    """Estimates the clocks' offset from the quickest recent round trip."""

    def __init__(self, link: Link, safety: SafetyLimits) -> None:
        self._link, self._safety = link, safety
        self._asked: deque[int] = deque(maxlen=20)
        self._asked_at, self._answered_at = -SYNC_PERIOD_S, -math.inf
        self._trips: deque[tuple[float, float]] = deque(maxlen=10)
        """The round trip of each recent exchange, and the offset that it gave."""
        self._ages: deque[float] = deque(maxlen=DELAY_MEMORY_STATES)
        self._offset: float | None = None

    def tick(self, now: float) -> None:
        if now - self._asked_at >= SYNC_PERIOD_S:
            self._asked_at = now
            self._asked.append(round(now * 1e9))
            self._link.out.timesync_send(0, self._asked[-1])

    def on_timesync(self, now: float, message: Message, armed: bool) -> None:
        if message.tc1 == 0:
            # PX4 needs the answer to place the stamps of mocap poses.
            self._link.out.timesync_send(round(now * 1e9), message.ts1)
        elif message.ts1 in self._asked:
            self._answered_at, trip = now, now - message.ts1 / 1e9
            self._trips.append((trip, now - trip / 2 - message.tc1 / 1e9))
            best = min(self._trips)[1]
            if self._offset is None or (not armed and abs(best - self._offset) > MAX_SLEWED_ERROR_S):
                self._offset = best
            self._offset += min(
                max(best - self._offset, -MAX_SLEW_SHARE * SYNC_PERIOD_S), MAX_SLEW_SHARE * SYNC_PERIOD_S
            )

    def stamp(self, now: float, since_boot: float) -> float | None:
        """Our time for a state that has just arrived, or None before the first exchange."""
        if self._offset is None:
            return None
        self._ages.append(now - since_boot - min(self._trips)[1])
        return since_boot + self._offset

    @property
    def way_back(self) -> float:
        """How long a message of ours takes to arrive, in s."""
        return median([trip for trip, _ in self._trips][-DELAY_MEMORY_TRIPS:] or [0.0]) / 2

    @property
    def delay(self) -> float | None:
        """The age of a state on arrival, and the way back, in s."""
        if not self._ages:
            return None
        return max(median(self._ages), 0.0) + self.way_back

    def problems(self, now: float, longest: float) -> list[str]:
        if now - self._answered_at > self._safety.timesync_timeout_s:
            return ["the autopilot does not answer TIMESYNC: check the wire to its receive pin"]
        if (delay := self.delay) is not None and delay > longest:
            return [
                f"the link delays the loop by {1e3 * delay:.0f} ms, and {1e3 * longest:.0f} ms is the most: "
                "use a wire at 921600 baud, with no radio or router in between"
            ]
        return []
