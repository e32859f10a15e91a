"""A scripted pilot, imperfect in the ways that people are. It knows the vehicle only as its user does."""

from __future__ import annotations

import math
from collections import deque
from pathlib import Path
from typing import Literal

import numpy as np

from lfd_ros.arrays import Array, check_array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import attitude_error, multiply, to_body
from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY
from lfd_ros.simulation.disturbances import OrnsteinUhlenbeck, seeded_generator
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.pilot.anticipation import Anticipation
from lfd_ros.simulation.pilot.habits import Habits
from lfd_ros.simulation.pilot.plans import PilotPlan, approach, recall_maneuver
from lfd_ros.vehicle.file import Vehicle

REACTION_RANGE_S = (0.15, 0.2)  # How late a pilot sees.
LINK_DELAY_S = 0.02  # What any pilot allows for radio and electronics.

POSITION_GAIN = 5.0
VELOCITY_GAIN = 3.6
ATTITUDE_GAIN = 6.0
MAX_LEAN_RAD = 0.7  # The most that the pilot tilts away from the plan.

# Errors of the hand on thrust (m/s²) and the three rates (rad/s), and the seconds for which they last.
SLIPS = ((0.35, 0.1, 0.1, 0.15), 0.5)
TREMOR = ((0.35, 0.15, 0.15, 0.12), 0.05)

START_RADIUS_M = 0.5  # This near the start is near enough to begin.


class ScriptedPilot:
    """Flies a manoeuvre take after take, each with fresh errors.

    `phase` is "approach" on the way to the start, "waiting" there, and "flying" from `begin()` until the take is over.
    """

    def __init__(self, maneuver_name: str, vehicle: str | Path | Vehicle, seed: int = 0) -> None:
        known = Vehicle.load(vehicle)
        self.intended = maneuver(maneuver_name, known)
        """What the pilot means to fly. It is for scoring: no learner may see it."""
        self.phase: Literal["approach", "waiting", "flying"] = "approach"
        self._lower, self._upper = np.array(known.limits.lower), np.array(known.limits.upper)
        self._random = seeded_generator(seed, "pilot")
        self._reaction = self._random.uniform(*REACTION_RANGE_S)
        self._response = 1 / known.nominal.rate_gains[0] + max(known.nominal.delay, LINK_DELAY_S)
        self._habits = Habits.of(known)
        self._held_back = deque([GRAVITY_M_S2] * round(self._habits.thrust_wait / COMMAND_PERIOD_S))
        self._hand = [
            OrnsteinUhlenbeck(sizes, memory, seeded_generator(seed, f"hand {memory}"))
            for sizes, memory in (SLIPS, TREMOR)
        ]
        self._take = recall_maneuver(self.intended, self._random)
        self._plan = self._take
        self._plan_began: float | None = None
        self._mind: Anticipation | None = None

    def begin(self) -> None:
        """Start a take with the next step."""
        if self.phase != "waiting":
            raise LfdError(f"the pilot can begin a take only while waiting, but its phase is {self.phase}")
        self.phase, self._plan, self._plan_began = "flying", self._take, None

    def step(self, t: float, state: Array) -> Array:
        """The sticks at time `t`. Call it at 100 Hz with the measured state."""
        state = check_array("state", state, 13)
        if self._mind is None:
            self._mind = Anticipation(state, self._reaction, self._response, self._habits)
            self._plan = approach(state, self._take.states[0])
        imagined = self._mind.see(state)
        elapsed = self._advance(t, imagined)
        meant = self._within_limits(_steer(self._plan, elapsed + self._response, imagined, self._mind))
        self._mind.remember(meant)
        self._held_back.append(self._habits.stick_for(meant[0], imagined))
        meant[0] = self._held_back.popleft()
        return self._within_limits(meant + sum(error.step() for error in self._hand))

    def _advance(self, t: float, imagined: Array) -> float:
        """Move on to the next phase if this one is done, and return the seconds into its plan."""
        if self._plan_began is None:
            self._plan_began = t
        if t - self._plan_began >= self._plan.duration:
            if self.phase == "flying":
                self._take = recall_maneuver(self.intended, self._random)
                self.phase, self._plan, self._plan_began = "approach", approach(imagined, self._take.states[0]), t
            elif math.dist(imagined[POSITION], self._plan.states[-1, POSITION]) < START_RADIUS_M:
                self.phase = "waiting"
        return t - self._plan_began

    def _within_limits(self, command: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(command, self._lower), self._upper))


def _steer(plan: PilotPlan, time: float, state: Array, mind: Anticipation) -> Array:
    """Fly the plan's attitude, leaning from it towards the force that is missing, and push with what that allows."""
    now = plan.row(time)
    aim = plan.states[now]
    orientation = state[ORIENTATION].tolist()
    pull = POSITION_GAIN * (aim[POSITION] - state[POSITION]) + VELOCITY_GAIN * (aim[VELOCITY] - state[VELOCITY])

    def force(row: int) -> list[float]:
        needed: list[float] = (pull + plan.forces[row] - mind.air_force(plan.states[row])).tolist()
        return needed

    # A lean takes time to build, so it is chosen for a moment ahead.
    soon = plan.row(time + 1 / ATTITUDE_GAIN)
    firmness = plan.thrusts[soon] / mind.habits.firm_thrust
    lean = _lean(to_body(plan.states[soon, ORIENTATION].tolist(), force(soon)), firmness)
    off_plan = attitude_error(aim[ORIENTATION].tolist(), orientation)
    error = multiply(off_plan, lean)
    gain = math.copysign(2 * ATTITUDE_GAIN, error[3])
    rates = (rate + gain * part for rate, part in zip(aim[RATES].tolist(), error[:3], strict=True))
    return np.array([to_body(orientation, force(now))[2], *rates])


def _lean(force: tuple[float, float, float], firmness: float) -> tuple[float, float, float, float]:
    """The turn that tilts the thrust towards `force`: the other way if `firmness` is negative, and less below 1."""
    forward, left, up = force
    sideways = math.hypot(forward, left) + 1e-9
    angle = min(math.atan2(sideways, max(abs(up), GRAVITY_M_S2 / 2)), MAX_LEAN_RAD)
    half = angle * min(max(firmness * abs(firmness), -1.0), 1.0) / 2
    return (-left / sideways * math.sin(half), forward / sideways * math.sin(half), 0.0, math.cos(half))
