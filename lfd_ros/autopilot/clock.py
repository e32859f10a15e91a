"""The autopilot's clock against ours, and the delay of the link, from TIMESYNC."""

import math
from collections import deque
from statistics import median

from lfd_ros.autopilot.link import Link, Message

PERIOD = 0.1
# Stamps follow the measured offset at most this fast, in s/s: several times the drift of a crystal.
SLEW = 5e-4
# On the ground, an error over this many seconds is removed at once.
STEP = 0.02
# From the autopilot's estimate to our answer's arrival there, without the controller's own time, in s.
LONGEST_DELAY = 0.04
# A flight ends at this delay, or when no answer has come for this long, in s.
UNFLYABLE_DELAY, SILENCE = 0.1, 0.5


class Clock:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._asked: deque[int] = deque(maxlen=20)
        self._asked_at, self._answered_at = -PERIOD, -math.inf
        self._trips: deque[tuple[float, float]] = deque(maxlen=10)
        """The round trip of each recent exchange, and the offset that it gave."""
        self._ages: deque[float] = deque(maxlen=100)
        self._offset: float | None = None

    def tick(self, now: float) -> None:
        if now - self._asked_at >= PERIOD:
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
            if self._offset is None or (not armed and abs(best - self._offset) > STEP):
                self._offset = best
            self._offset += min(max(best - self._offset, -SLEW * PERIOD), SLEW * PERIOD)

    def stamp(self, now: float, since_boot: float) -> float | None:
        """Our time for a state that has just arrived, or None before the first exchange."""
        if self._offset is None:
            return None
        self._ages.append(now - since_boot - min(self._trips)[1])
        return since_boot + self._offset

    @property
    def delay(self) -> float | None:
        """The age of a state on arrival, and the way back, in s."""
        if not self._ages:
            return None
        return max(median(self._ages), 0.0) + median(trip for trip, _ in self._trips) / 2

    def problems(self, now: float, longest: float = LONGEST_DELAY) -> list[str]:
        if now - self._answered_at > SILENCE:
            return ["the autopilot does not answer TIMESYNC: check the wire to its receive pin"]
        if (delay := self.delay) is not None and delay > longest:
            return [
                f"the link delays the loop by {1e3 * delay:.0f} ms, and {1e3 * longest:.0f} ms is the most: "
                "use a wire at 921600 baud, with no radio or router in between"
            ]
        return []
