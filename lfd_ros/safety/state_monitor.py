"""Whether the stream of states can be trusted, and the best guess at the present when it cannot."""

import math
from collections import deque
from collections.abc import Sequence
from operator import truediv

from lfd_ros.geometry.quaternion import attitude_error, rotation_angle, to_body
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY, is_usable
from lfd_ros.safety.dead_reckoning import propagate
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Nominal, Vehicle
from lfd_ros.vehicle.ground import cannot_hover

MAX_UNPROPAGATED_AGE_S = 0.03  # A younger state is flown on as it is.
CLOCK_DRIFT_SHARE = 0.01  # The two clocks may run apart by this much.
MAX_ACCELERATION_M_S2 = 50.0
# A noisy position must also jump by this many deviations of its noise, which chance does about once in 10⁹ states.
JUMP_DEVIATIONS = 6.7
NOISE_MEMORY_STATES = 500
# More noise than this, from one position to the next, is a fault itself. It is assumed until less has been seen.
MAX_POSITION_SCATTER_M = 0.3
MIN_MOTION = 1e-6  # In m/s or rad/s.
CLEAR_MOTION = 0.02  # No rounding hides this much.
THRUST_MEMORY_S = 3.0
CLOCK_RESTART_S = 1.0  # A stamp that is off by more than this is on a clock that has started again.


def has_frozen_pose(before: list[float], state: list[float], least_motion: float) -> bool:
    """Whether the position or the attitude has stayed the same, though it moves faster than `least_motion`."""
    return any(
        state[pose] == before[pose] and math.hypot(*state[motion]) > least_motion
        for pose, motion in ((POSITION, VELOCITY), (ORIENTATION, RATES))
    )


class StateMonitor:
    """Watches the stream of states. `now` is the time of arrival on this computer's clock, and `t` a stamp."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._nominal, self._safety = vehicle.nominal, SafetyLimits.of(vehicle)
        self.state: list[float] = []
        """The latest usable state, if there has been one."""
        self.t = -math.inf
        self._quickest = math.inf
        """The least now − t, which stands for no delay."""
        self.position_scatter = [MAX_POSITION_SCATTER_M] * 3
        """Along each world axis, the RMS change between two positions that their velocities do not explain, in m."""
        self._scatter_count = 1
        self._arrived = 0.0
        self._lift, self._thrust = GRAVITY_M_S2, self._nominal.hover_thrust
        """Running means of the force per mass along body z, and of the thrust that was asked for."""
        self._commands: deque[tuple[float, Sequence[float]]] = deque(maxlen=1000)

    @property
    def nominal(self) -> Nominal:
        """The vehicle file's, with the thrust gain that the last few seconds have shown."""
        return self._nominal.model_copy(update={"thrust_gain": self._lift / self._thrust})

    def is_news(self, t: float) -> bool:
        """Whether a state is newer than the latest, or so much older that its clock must have started again."""
        return not self.t - CLOCK_RESTART_S < t <= self.t

    def is_frozen(self, state: list[float]) -> bool:
        """Whether a state claims to move, and yet has the pose of the latest. Its stamp then means nothing."""
        return bool(self.state) and has_frozen_pose(
            self.state, state, MIN_MOTION if state == self.state else CLEAR_MOTION
        )

    def take(self, now: float, t: float, state: list[float]) -> str | None:
        """Take in a new state, and return what is wrong with it."""
        if not is_usable(state):
            return "the state is not finite"
        fault = self._jump(t - self.t, state) if self.state else None
        if self.state and self._commands and not fault:
            self._learn_thrust_gain(t - self.t, state)
        if not -CLOCK_RESTART_S < now - t - self._quickest < CLOCK_RESTART_S:
            self._quickest = now - t
        self._quickest = min(self._quickest + CLOCK_DRIFT_SHARE * (now - self._arrived), now - t)
        self.state, self.t, self._arrived = state, t, now
        return fault

    def age(self, now: float) -> float:
        return now - self._quickest - self.t if self.state else math.inf

    def note_command(self, now: float, command: Sequence[float]) -> None:
        self._commands.append((now, command))

    def present(self, now: float) -> list[float]:
        """The latest state, carried to the present by the commands that have been sent since."""
        state, reached = self.state, now - self.age(now)
        if now - reached > MAX_UNPROPAGATED_AGE_S and self._commands:
            nominal = self.nominal
            ends = [*(sent for sent, _ in self._commands), now][1:]
            for end, (_, command) in zip(ends, self._commands, strict=True):
                while reached < end:
                    step = min(end - reached, MAX_UNPROPAGATED_AGE_S)
                    state, reached = (
                        propagate(nominal, state, command, step),
                        min(end, reached + MAX_UNPROPAGATED_AGE_S),
                    )
        return state

    def _jump(self, dt: float, state: list[float]) -> str | None:
        if dt < 0:
            return "the state's clock went back"
        before = self.state
        innovation = [
            after - at - (a + b) * dt / 2
            for after, at, a, b in zip(
                state[POSITION], before[POSITION], before[VELOCITY], state[VELOCITY], strict=True
            )
        ]
        limits = [
            max(self._safety.max_position_jump_m, JUMP_DEVIATIONS * scatter) + MAX_ACCELERATION_M_S2 * dt**2 / 4
            for scatter in self.position_scatter
        ]
        self._learn_scatter(innovation, limits)
        if math.hypot(*map(truediv, innovation, limits)) > 1:
            return f"the estimated position jumped {math.hypot(*innovation):.1f} m"
        change = math.dist(before[VELOCITY], state[VELOCITY])
        if change > self._safety.max_velocity_jump_m_s + MAX_ACCELERATION_M_S2 * dt:
            return f"the estimated velocity jumped {change:.1f} m/s"
        turn = rotation_angle(attitude_error(state[ORIENTATION], before[ORIENTATION]))
        fastest = max(math.hypot(*before[RATES]), math.hypot(*state[RATES]))
        if turn > self._safety.max_attitude_jump_rad + dt * (1 + fastest):
            return f"the estimated attitude jumped {math.degrees(turn):.0f}°"
        return None

    def _learn_scatter(self, innovation: list[float], limits: list[float]) -> None:
        """A running RMS. Each sample is clipped to its limit, so that one jump does not hide the next."""
        self._scatter_count = min(self._scatter_count + 1, NOISE_MEMORY_STATES)
        for axis, scatter in enumerate(self.position_scatter):
            sample = min(abs(innovation[axis]), limits[axis])
            variance = scatter**2 + (sample**2 - scatter**2) / self._scatter_count
            self.position_scatter[axis] = min(math.sqrt(variance), MAX_POSITION_SCATTER_M)

    def _learn_thrust_gain(self, dt: float, state: list[float]) -> None:
        thrust = self._commands[-1][1][0]
        # With less thrust, the ground may be what holds the vehicle up.
        if 0 < dt < self._safety.max_state_age_s and not cannot_hover(thrust, self._nominal):
            east, north, up = ((new - old) / dt for new, old in zip(state[VELOCITY], self.state[VELOCITY], strict=True))
            lift = to_body(state[ORIENTATION], (east, north, up + GRAVITY_M_S2))[2]
            self._lift += (math.copysign(1.0, thrust) * lift - self._lift) * dt / THRUST_MEMORY_S
            self._thrust += (abs(thrust) - self._thrust) * dt / THRUST_MEMORY_S
