"""The rules that stand between any command and the vehicle."""

import math
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.fence import CHECK_PERIOD, LONGEST_STOP, STILL, FenceWatch
from lfd_ros.control.geometric import GeometricController
from lfd_ros.control.monitor import BLIND, STALE, StateMonitor
from lfd_ros.control.reckoning import is_hovering, resting_place
from lfd_ros.skills.vehicle import Vehicle

SOURCES = ("pilot", "controller")
OK, BLOCKED, FAILED = range(3)

# How long each source may leave a state unanswered, in s, and how long either may take to begin.
PATIENCE = {"pilot": 0.15, "controller": 0.07}
LONGEST_HANDOVER = 0.5
# A command that comes later than this after its state, in s, is counted.
DEADLINE = 0.01
# The recovery controller fills any longer gap in a handover, in s.
LONGEST_GAP = 0.03
# The step between the last flier's command and the next one's fades in this time, in s.
BLEND = 0.05
# A report on health counts for this long, in s.
HEALTH_LIFE = 0.5
LARGEST_TRACKING_ERROR = 1.5
# The share of hover thrust that lets a blind vehicle sink gently.
SINKING = 0.95
# A vehicle that has been at rest for this long, in s, with less than this share of hover thrust, is on the ground.
SETTLING, LANDED = 0.3, 0.6
# At rest, a noisy climb rate stays within ± this. In the air, so little thrust would leave that band within `SETTLING`.
RESTING_CLIMB_M_S = 0.4


class Health(NamedTuple):
    """What the "vehicle" or the "controller" says of itself. BLOCKED forbids engaging, and FAILED ends a flight."""

    level: int = OK
    message: str = ""
    tracking_error: float = 0.0
    finished: bool = False
    """The controller has flown its skill; or the vehicle wants to be righted, and then handed back."""


class Supervisor:
    """Passes on the commands of whoever flies. On a fault it flies to a hover itself, until a person engages again.

    Each method takes the time, `now`, in seconds on any steady clock. On `hardware` the pilot flies through the
    autopilot, so in that mode nothing is sent, and every flight ends there.
    """

    mode: str
    """One of `SOURCES`, or "recovery"."""
    _first_command_at: float | None
    _unanswered_since: float

    def __init__(
        self,
        vehicle: Vehicle,
        mode: str = "pilot",
        *,
        hardware: bool = False,
        largest_tracking_error: float = LARGEST_TRACKING_ERROR,
    ) -> None:
        self.fault: str | None = None
        """Why the last flight was cut short."""
        self.monitor = StateMonitor(vehicle)
        self.commands = self.missed_deadlines = 0
        self._hardware, self._largest_tracking_error = hardware, largest_tracking_error
        self._lower, self._upper = np.array(vehicle.limits.lower), np.array(vehicle.limits.upper)
        self._hover_thrust = vehicle.nominal.hover_thrust
        self._fence, self._recovery = FenceWatch(vehicle), GeometricController(vehicle)
        self._health: dict[str, tuple[float, Health]] = {}
        self._sent: Array | None = None
        self._answered: float | None = None
        self._sent_at = self._moved_at = self._fence_checked_at = -math.inf
        self._hand_to("pilot" if hardware else mode)

    def engage(self, now: float, on: bool) -> str | None:
        """A person hands control to the controller, or to the pilot. Return why not, if it is refused."""
        mode = "controller" if on else "pilot"
        if mode == self.mode or (self._hardware and not on and self.mode == "recovery"):
            return None
        if on and (refusal := self._refusal(now)):
            return refusal
        self.fault = None
        if self._hardware and self.mode == "pilot":
            # What was sent in an earlier engagement says nothing of the present.
            self._sent = None
        # The autopilot's position hold is not trusted with a vehicle in mid-manoeuvre.
        self._hand_to("recovery" if self._hardware and not on else mode)
        return None

    def review(self, now: float, source: str, command: Array, t: float | None = None) -> Array | None:
        """What to send to the vehicle for `command`, if anything. `t` is the stamp of the state that it answers."""
        if source != self.mode or (self._hardware and source == "pilot"):
            return None
        if not math.isfinite(sum(command.tolist())):
            return self._fail(now, f"the {source}'s command is not finite")
        if source == "controller" and t is not None and self.monitor.t - t > STALE:
            return None
        if self._first_command_at is None:
            self._first_command_at = now
            self._step = 0 * command if self._sent is None or self._grounded() else self._sent - command
        elif now - self._unanswered_since > DEADLINE:
            self.missed_deadlines += 1
        self.commands += 1
        self._unanswered_since, self._answered = math.inf, t
        if (since := now - self._first_command_at) < 10 * BLEND:
            command = command + self._step * math.exp(-since / BLEND)
        return self._send(now, command)

    def observe(self, now: float, t: float, state: Array) -> Array | None:
        """Take in the state stamped `t`. Return a command if the supervisor is flying."""
        if not self.monitor.is_news(t):
            return None
        # An answer can overtake its state on the way here.
        if t != self._answered:
            self._unanswered_since = min(self._unanswered_since, now)
        fault = self.monitor.take(now, t, state.tolist())
        if self.monitor.state and not self._resting():
            self._moved_at = self.monitor.t
        if self._watching() and (fault := fault or self._fence_threat(now)):
            return self._fail(now, fault)
        handing_over = self._first_command_at is None and now - self._sent_at > LONGEST_GAP and self._watching()
        return self.recover(now) if self.mode == "recovery" or handing_over else None

    def tick(self, now: float) -> Array | None:
        """Call this every 10 or 20 ms, to notice what has gone silent. Return a command if no state prompted one."""
        if self._watching() and (fault := self._staleness(now) or self._silence(now)):
            return self._fail(now, fault)
        starved = now - self._sent_at > 0.008 and self.monitor.age(now) > LONGEST_GAP
        return self.recover(now) if self.mode == "recovery" and starved else None

    def report(self, now: float, source: str, health: Health) -> Array | None:
        """Take in what the "vehicle" or the "controller" says. Return a command if that starts a recovery."""
        self._health[source] = now, health
        if source == "vehicle":
            if health.level == FAILED and self._hardware and self.mode != "pilot":
                self.fault = self.fault or health.message
                self._hand_to("pilot")
            elif health.finished and self.mode == "controller":
                return self._fail(now, health.message)
        elif self.mode == "controller":
            if health.level == FAILED:
                return self._fail(now, health.message)
            if not health.tracking_error <= self._largest_tracking_error:
                return self._fail(now, f"the vehicle is {health.tracking_error:.1f} m from the reference")
            if health.finished and self._hardware and is_hovering(self.monitor.state):
                self._hand_to("pilot")
        return None

    def _refusal(self, now: float) -> str | None:
        if not self._hardware:
            return None
        for source in ("vehicle", "controller"):
            heard, health = self._health.get(source, (-math.inf, Health()))
            if now - heard > HEALTH_LIFE:
                return f"nothing is heard on {source}/health"
            if health.level != OK:
                return health.message
        if self.monitor.age(now) > STALE:
            return "the state is stale"
        if not self._fence.contains(self.monitor.state):
            return "fly inside the fence, and above its floor"
        return None if is_hovering(self.monitor.state) else "hover first"

    def _hand_to(self, mode: str) -> None:
        self.mode = mode
        self._first_command_at = None
        self._unanswered_since = math.inf
        self._hold: list[float] | None = None
        self._recovering_since = math.inf
        self._fence.reset()
        self._recovery.reset()

    def _fail(self, now: float, fault: str) -> Array | None:
        self.fault = fault
        if self._grounded():
            self._sent = None
        self._hand_to("recovery")
        return self.recover(now)

    def _grounded(self) -> bool:
        """Nothing may then start the motors but the pilot or the controller."""
        return not self._hardware and (self._sent is None or not self.monitor.t - self._moved_at < SETTLING)

    def _resting(self) -> bool:
        state, sent = self.monitor.state, self._sent
        return sent is None or (
            abs(sent[0]) < LANDED * self._hover_thrust and is_hovering(state) and abs(state[9]) < RESTING_CLIMB_M_S
        )

    def _watching(self) -> bool:
        return self.mode == "controller" if self._hardware else self.mode != "recovery" and not self._grounded()

    def _staleness(self, now: float) -> str | None:
        age = self.monitor.age(now)
        return f"the latest state is {1000 * age:.0f} ms old" if age > STALE else None

    def _silence(self, now: float) -> str | None:
        if self._hardware and now - self._health["vehicle"][0] > HEALTH_LIFE:
            return "nothing is heard on vehicle/health"
        patience = LONGEST_HANDOVER if self._first_command_at is None else PATIENCE[self.mode]
        return f"the {self.mode} has stopped answering" if now - self._unanswered_since > patience else None

    def _fence_threat(self, now: float) -> str | None:
        if self._sent is None or now - self._fence_checked_at < 0.9 * CHECK_PERIOD:
            return None
        self._fence_checked_at = now
        state, scatter = self.monitor.present(now), self.monitor.position_scatter
        face = self._fence.threat(state, self._sent.tolist(), scatter, may_land=self.mode == "pilot")
        return face and f"the vehicle was about to pass the fence's {face}"

    def recover(self, now: float) -> Array | None:
        """The command that rights the vehicle, stops it and holds it there."""
        age = self.monitor.age(now)
        if self._hardware and (age > STALE or self._recovery_is_over(now)):
            self._hand_to("pilot")
            return None
        if not self._hardware and (self._sent is None or not self.monitor.state):
            return None
        if age > BLIND:
            return self._send(now, np.array([SINKING * self._hover_thrust, 0.0, 0.0, 0.0]))
        state = self.monitor.present(now)
        if self._hold is None and is_hovering(state):
            self._hold = resting_place(state)
        return self._send(now, self._recovery.step(now, np.array(state), STILL, position=self._hold))

    def _recovery_is_over(self, now: float) -> bool:
        """It has ended in a hover, or has taken so long that the autopilot will do better."""
        if self.mode != "recovery":
            return False
        self._recovering_since = min(self._recovering_since, now)
        return bool(self._hold and is_hovering(self.monitor.state)) or now - self._recovering_since > LONGEST_STOP

    def _send(self, now: float, command: Array) -> Array:
        self._sent = sent = np.asarray(np.minimum(np.maximum(command, self._lower), self._upper))
        self._sent_at = now
        self.monitor.note_command(now, sent.tolist())
        return sent
