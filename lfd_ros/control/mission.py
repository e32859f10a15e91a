"""A whole autonomous flight: take off, fly to the reference's start, fly it, and hover."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.excitation import Excitation
from lfd_ros.control.mpc import ControlLaw, Controller
from lfd_ros.errors import LfdError
from lfd_ros.flights.sampling import SAME_TIME_S
from lfd_ros.geometry.state import POSITION, PZ, at_rest, heading
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.trajectory.course import Course
from lfd_ros.trajectory.generation import run_up_to, stop_after, stop_from, transit
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, Reference
from lfd_ros.trajectory.transform import concatenate, time_scale, transform

ANCHORS = ("stored", "here")
MAX_CLIMB_M = 1.0  # A vehicle that starts below the reference first climbs straight up, by at most this.
PERIOD_MEMORY_STEPS = 10
MAX_COUNTED_PERIOD_S = 0.125  # One long gap in the states is for the supervisor to judge.


class Mission:
    """A whole flight of one skill: the approach, the reference and a hover.

    `anchor="here"` moves the reference to where the vehicle is engaged, and `speed` below 1 slows it.
    `repeat` flies it again after each hover. With `defer`, a new skill waits for the next engagement.
    The vehicle hovers for `settling_time` more seconds before each run-up.
    """

    _path: Array
    """The states of the reference in flight, before it was anchored."""
    _placed: Reference

    def __init__(
        self,
        skill: Skill,
        anchor: str = "stored",
        repeat: bool = False,
        *,
        speed: float = 1.0,
        defer: bool = False,
        settling_time: float = 0.0,
        law: ControlLaw = ControlLaw.MPC,
        excitation: Excitation | None = None,
        course: Course | None = None,
    ) -> None:
        if anchor not in ANCHORS:
            raise LfdError(f"anchor must be {' or '.join(ANCHORS)}, not {anchor!r}")
        self.anchor, self.law = anchor, law
        self.skill = replace(skill, reference=time_scale(skill.reference, speed))
        """What the next engagement flies."""
        self.controller = Controller(self.skill, excitation, course)
        self.phase = "idle"
        """Then "approach", "track" and "hover"."""
        self._repeat, self._speed, self._defer = repeat, speed, defer
        self._settling_time = settling_time
        self._corrected = self.skill.reference.corrections, skill.model.parameters
        self._stepped_at, self.state_period = -math.inf, 0.0
        self._unflown = self._moves = False
        self.plan_age = 0.0
        """The time since the last good solve, in s. `state_period` is the usual time between states."""
        self._solved_at = -math.inf

    def engage(self, t: float, state: Array) -> None:
        self.controller.reset()
        self._solved_at, self.plan_age = t, 0.0
        self._stepped_at, self.state_period = t, 0.0
        self._set_out(t, state)

    def disengage(self) -> None:
        self.phase = "idle"

    def update(self, skill: Skill) -> None:
        """Use the skill's model and cost from the next step on, and its inputs and corrections if the path is the same.

        A new path waits until the vehicle hovers.
        """
        skill = replace(skill, reference=time_scale(skill.reference, self._speed))
        validate_skill(skill)
        skill = self._without_stale_corrections(skill)
        if self.phase != "idle" and not self._defer:
            new = skill.reference
            self._unflown = not (new.states.shape == self._path.shape and np.allclose(new.states, self._path))
            if not self._unflown:
                # Both are in the body frame, so they hold wherever the path is anchored.
                self._placed = replace(self._placed, inputs=new.inputs, corrections=new.corrections)
            elif not np.array_equal(skill.model.parameters, self.controller.skill.model.parameters):
                # Corrections are the errors of one model, and say nothing of another's.
                self._placed = replace(self._placed, corrections=np.zeros_like(self._placed.corrections))
            self._load_route(skill)
        self.skill = skill

    def step(self, t: float, state: Array) -> Array:
        """The command for the state measured at `t`, in seconds on any clock."""
        if self.phase == "idle":
            raise LfdError("the mission is not engaged")
        route = self.controller.skill.reference
        if (self._unflown or self._repeat) and t - self._began >= route.duration:
            self.controller.rewind(t - self._began)
            self._set_out(t, route.states[-1], again=not self._unflown)
        elapsed = t - self._began
        start, end = self._tracked
        self.phase = (
            "approach" if elapsed < start - SAME_TIME_S else "track" if elapsed < end + SAME_TIME_S else "hover"
        )
        command = self.controller.step(elapsed, state, self.law_in_use)
        if not self.controller.fault:
            self._solved_at = t
        self.plan_age = t - self._solved_at
        period = min(t - self._stepped_at, MAX_COUNTED_PERIOD_S)
        self.state_period += (period - self.state_period) / PERIOD_MEMORY_STEPS
        self._stepped_at = t
        return command

    @property
    def start_time(self) -> float:
        """While engaged, when the reference's time zero comes, on the clock of `step`."""
        return self._began + self._tracked[0]

    def find_setpoint(self, t: float) -> tuple[float, Array] | None:
        """The time and the state, (13,), of the reference's first knot from `t` on, as placed, while it is tracked."""
        knot = math.ceil((t - self.start_time - SAME_TIME_S) / KNOT_PERIOD_S)
        if self.phase != "track" or knot >= len(self._placed.states):
            return None
        return self.start_time + knot * KNOT_PERIOD_S, self._placed.states[knot]

    @property
    def law_in_use(self) -> ControlLaw:
        """The MPC flies every approach."""
        return self.law if self.phase in ("track", "hover") else ControlLaw.MPC

    @property
    def is_finished(self) -> bool:
        """Whether it hovers after the reference, with nothing more to fly."""
        return self.phase == "hover" and self._moves and not (self._repeat or self._unflown)

    def _set_out(self, t: float, state: Array, again: bool = False) -> None:
        """Hand the controller the whole route from `state` to the final hover."""
        stop = stop_from(state, np.zeros(3))
        here = stop.states[-1]
        # Anchored anew each time, a reference that does not end where it starts would walk away.
        if not again:
            self._path = self.skill.reference.states
            self._placed = transform(self.skill.reference, here) if self.anchor == "here" else self.skill.reference
        reference = self._placed
        run_up = run_up_to(reference)
        climb = np.clip(run_up.states[0, PZ] - here[PZ], 0.0, MAX_CLIMB_M)
        above = at_rest(here[:3] + np.array([0.0, 0.0, climb]), float(heading(here)))
        start = at_rest(run_up.states[0, POSITION], float(heading(run_up.states[0])))
        settling = [Reference.hover(start, self._settling_time)] if self._settling_time else []
        self._approach = concatenate(stop, transit(here, above), transit(above, start), *settling, run_up)
        self._stop = stop_after(reference)

        self._load_route(self.skill)
        self._began, self._tracked = t, (self._approach.duration, self._approach.duration + reference.duration)
        self.phase, self._unflown = "approach", False
        # A plain hover has no end, so that a pilot can practise taking over from it.
        self._moves = reference.moves

    def _without_stale_corrections(self, skill: Skill) -> Skill:
        """Corrections belong to the model that they came with."""
        corrections, parameters = self._corrected
        if not np.array_equal(skill.reference.corrections, corrections):
            self._corrected = skill.reference.corrections, skill.model.parameters
        elif corrections.any() and not np.array_equal(skill.model.parameters, parameters):
            return replace(skill, reference=replace(skill.reference, corrections=np.zeros_like(corrections)))
        return skill

    def _load_route(self, skill: Skill) -> None:
        self.controller.update(replace(skill, reference=concatenate(self._approach, self._placed, self._stop)))
