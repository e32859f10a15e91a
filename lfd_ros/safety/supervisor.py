"""The rules that stand between any command and the vehicle."""

import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.geometric import GeometricController
from lfd_ros.geometry.state import RATES, VZ
from lfd_ros.safety.dead_reckoning import has_stopped, is_holding, is_hovering, resting_place
from lfd_ros.safety.geofence import FENCE_CHECK_PERIOD_S, ZERO_VELOCITY, Geofence
from lfd_ros.safety.health import Health, HealthLevel
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.oscillation import OscillationMonitor
from lfd_ros.safety.state_monitor import StateMonitor
from lfd_ros.safety.states import TRANSITIONS, Event, State
from lfd_ros.vehicle.file import Vehicle
from lfd_ros.vehicle.ground import cannot_hover

SOURCES = ("pilot", "controller")
DEADLINE_S = 0.01  # A command that comes later after its state is counted.
MIN_COMMAND_PERIOD_S = 0.008
MAX_COMMAND_GAP_S = 0.03  # The recovery controller fills any longer gap.
BLEND_TIME_S = 0.05  # The step between the last source's command and the next one's fades in this time.
SINKING_THRUST_SHARE = 0.95  # Of a hover's thrust. A vehicle with no state sinks gently on it.
LANDED_TIME_S = 0.3  # A vehicle that has rested for this long is on the ground.
RESTING_CLIMB_M_S = 0.4  # A noisy climb rate stays within this at rest. A falling vehicle soon leaves it.


class Supervisor:
    """Passes on the commands of whoever flies, and on a fault flies to a hover itself.

    Each method takes the time, `now`, in seconds on any steady clock. The first `state` sets the kind of vehicle.
    """

    _first_command_at: float | None
    _unanswered_since: float

    def __init__(self, vehicle: Vehicle, state: State = State.PILOT) -> None:
        self.fault: str | None = None
        """Why the last flight was cut short."""
        self.monitor = StateMonitor(vehicle)
        self.commands = self.missed_deadlines = 0
        self._safety, self._nominal = SafetyLimits.of(vehicle), vehicle.nominal
        self._lower, self._upper = np.array(vehicle.limits.lower), np.array(vehicle.limits.upper)
        self._fence, self._recovery = Geofence(vehicle), GeometricController(vehicle)
        self._health: dict[str, tuple[float, Health]] = {}
        self._sent: Array | None = None
        self._answered: float | None = None
        self._sent_at = self._moved_at = self._fence_checked_at = -math.inf
        self._enter(state)

    @property
    def mode(self) -> str:
        """One of `SOURCES`, or "recovery"."""
        return self.state.mode

    def engage(self, now: float, on: bool) -> str | None:
        """A person hands control to the controller, or to the pilot. Return why not, if it is refused."""
        if (event := Event.ENGAGE if on else Event.RELEASE) not in TRANSITIONS[self.state]:
            return None
        if on and self.state.is_on_hardware and (refusal := self._find_refusal(now)):
            return refusal
        self.fault = None
        if self.state is State.AUTOPILOT:
            # What was sent in an earlier engagement says nothing of the present.
            self._sent = None
        self._handle(event)
        return None

    def review(self, now: float, source: str, command: Array, t: float | None = None) -> Array | None:
        """What to send to the vehicle for `command`, if anything. `t` is the stamp of the state that it answers."""
        if source != self.mode or self.state is State.AUTOPILOT:
            return None
        if not math.isfinite(sum(command.tolist())):
            return self._fail(now, f"the {source}'s command is not finite")
        if source == "controller" and t is not None and self.monitor.t - t > self._safety.max_state_age_s:
            return None
        if self._first_command_at is None:
            self._first_command_at = now
            self._step = 0 * command if self._sent is None or self._is_on_ground() else self._sent - command
        elif now - self._unanswered_since > DEADLINE_S:
            self.missed_deadlines += 1
        self.commands += 1
        self._unanswered_since, self._answered = math.inf, t
        if (since := now - self._first_command_at) < 10 * BLEND_TIME_S:
            command = command + self._step * math.exp(-since / BLEND_TIME_S)
        return self._send(now, command)

    def observe(self, now: float, t: float, state: Array) -> Array | None:
        """Take in the state stamped `t`. Return a command if the supervisor is flying."""
        if not self.monitor.is_news(t) or self.monitor.is_frozen(values := state.tolist()):
            return None
        # An answer can overtake its state on the way here.
        if t != self._answered:
            self._unanswered_since = min(self._unanswered_since, now)
        fault = self.monitor.take(now, t, values)
        if self.mode == "controller" and not fault:
            fault = self._oscillation.take(t, values[RATES])
        if self.monitor.state and not self._is_resting():
            self._moved_at = self.monitor.t
        if self._is_watching() and (fault := fault or self._predict_breach(now)):
            return self._fail(now, fault)
        handing_over = (
            self._first_command_at is None and now - self._sent_at > MAX_COMMAND_GAP_S and self._is_watching()
        )
        return self.recover(now) if self.mode == "recovery" or handing_over else None

    def tick(self, now: float) -> Array | None:
        """Call this every 10 or 20 ms, to notice what has gone silent. Return a command if no state prompted one."""
        if self._is_watching() and (fault := self._find_stale_state(now) or self._find_silence(now)):
            return self._fail(now, fault)
        starved = now - self._sent_at > MIN_COMMAND_PERIOD_S and self.monitor.age(now) > MAX_COMMAND_GAP_S
        return self.recover(now) if self.mode == "recovery" and starved else None

    def report(self, now: float, source: str, health: Health) -> Array | None:
        """Take in what the "vehicle" or the "controller" says. Return a command if that starts a recovery."""
        self._health[source] = now, health
        if source == "vehicle":
            self._fence.autopilot = health.autopilot or self._fence.autopilot
            if health.level == HealthLevel.FAILED and Event.HAND_BACK in TRANSITIONS[self.state]:
                self.fault = self.fault or health.message
                self._handle(Event.HAND_BACK)
        elif self.mode == "controller":
            if health.level == HealthLevel.FAILED:
                return self._fail(now, health.message)
            if not health.tracking_error <= self._safety.max_tracking_error_m:
                return self._fail(now, f"the vehicle is {health.tracking_error:.1f} m from the reference")
            if health.finished and self.state is State.OFFBOARD and is_holding(self.monitor.state):
                self._handle(Event.HAND_BACK)
        return None

    def _find_refusal(self, now: float) -> str | None:
        for source in ("vehicle", "controller"):
            heard, health = self._health.get(source, (-math.inf, Health()))
            if now - heard > self._safety.health_timeout_s:
                return f"nothing is heard on {source}/health"
            if health.level != HealthLevel.OK:
                return health.message
        if self.monitor.age(now) > self._safety.max_state_age_s:
            return "the state is stale"
        if not self._fence.contains(self.monitor.state):
            return "fly inside the fence, and above its floor"
        return None if is_holding(self.monitor.state) else "hover first"

    def _handle(self, event: Event) -> None:
        self._enter(TRANSITIONS[self.state][event])

    def _enter(self, state: State) -> None:
        self.state = state
        self._first_command_at = None
        self._unanswered_since = math.inf
        self._hold: list[float] | None = None
        self._recovering_since = math.inf
        self._oscillation = OscillationMonitor(self._safety)
        self._fence.reset()
        self._recovery.reset()

    def _fail(self, now: float, fault: str) -> Array | None:
        self.fault = fault
        if self._is_on_ground():
            self._sent = None
        self._handle(Event.FAULT)
        return self.recover(now)

    def _is_on_ground(self) -> bool:
        """Nothing may then start the motors but the pilot or the controller."""
        has_landed = self._sent is None or not self.monitor.t - self._moved_at < LANDED_TIME_S
        return has_landed and not self.state.is_on_hardware

    def _is_resting(self) -> bool:
        state, sent = self.monitor.state, self._sent
        return sent is None or (
            cannot_hover(sent[0], self._nominal) and is_hovering(state) and abs(state[VZ]) < RESTING_CLIMB_M_S
        )

    def _is_watching(self) -> bool:
        return Event.FAULT in TRANSITIONS[self.state] and not self._is_on_ground()

    def _find_stale_state(self, now: float) -> str | None:
        age = self.monitor.age(now)
        return f"the latest state is {1000 * age:.0f} ms old" if age > self._safety.max_state_age_s else None

    def _find_silence(self, now: float) -> str | None:
        if self.state is State.OFFBOARD and now - self._health["vehicle"][0] > self._safety.health_timeout_s:
            return "nothing is heard on vehicle/health"
        timeout = self._safety.pilot_timeout_s if self.state is State.PILOT else self._safety.controller_timeout_s
        timeout = self._safety.handover_timeout_s if self._first_command_at is None else timeout
        return f"the {self.mode} has stopped answering" if now - self._unanswered_since > timeout else None

    def _predict_breach(self, now: float) -> str | None:
        if self._sent is None or now - self._fence_checked_at < 0.9 * FENCE_CHECK_PERIOD_S:
            return None
        self._fence_checked_at = now
        state, scatter = self.monitor.present(now), self.monitor.position_scatter
        face = self._fence.predict_breach(state, self._sent.tolist(), scatter, may_land=self.state is State.PILOT)
        return face and f"the vehicle was about to pass the fence's {face}"

    def recover(self, now: float) -> Array | None:
        """The command that rights the vehicle, stops it and holds it there."""
        age = self.monitor.age(now)
        if self.state.is_on_hardware and (age > self._safety.max_state_age_s or self._recovery_is_over(now)):
            self._handle(Event.HAND_BACK)
            return None
        if not self.state.is_on_hardware and (self._sent is None or not self.monitor.state):
            return None
        if age > self._safety.dead_reckoning_timeout_s:
            return self._send(now, np.array([SINKING_THRUST_SHARE * self.monitor.nominal.hover_thrust, 0.0, 0.0, 0.0]))
        state = self.monitor.present(now)
        if self._hold is None and has_stopped(state):
            self._hold = resting_place(state)
        return self._send(now, self._recovery.step(now, np.array(state), ZERO_VELOCITY, position=self._hold))

    def _recovery_is_over(self, now: float) -> bool:
        """It has ended in a hover, or has taken so long that the autopilot will do better."""
        if self.state is not State.STOPPING:
            return False
        self._recovering_since = min(self._recovering_since, now)
        is_overdue = now - self._recovering_since > self._safety.recovery_timeout_s
        return bool(self._hold and is_holding(self.monitor.state)) or is_overdue

    def _send(self, now: float, command: Array) -> Array:
        self._sent = sent = np.asarray(np.minimum(np.maximum(command, self._lower), self._upper))
        self._sent_at = now
        self.monitor.note_command(now, sent.tolist())
        return sent
