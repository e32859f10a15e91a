"""One flight of a skill in closed loop on a model that stands for the vehicle, in gusts and with a noisy state."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from lfd_ros.arrays import Array
from lfd_ros.control.controller import Controller
from lfd_ros.control.observer import CORRELATION_TIME_S
from lfd_ros.control.supervisor import LARGEST_TRACKING_ERROR
from lfd_ros.control.transit import joined, run_up_to, stop_after
from lfd_ros.dynamics.family import ADDITIONS, WIND, family
from lfd_ros.dynamics.history import force_table
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import COMMAND_PERIOD, GRAVITY, ORIENTATION, POSITION, RATES, VELOCITY, at_rest, heading
from lfd_ros.learning.dynamics.wind import GUST_SHAPE
from lfd_ros.learning.scoring import find_saturation, measure_shaking, rms, worst_rms
from lfd_ros.skills.reference import Reference
from lfd_ros.skills.skill import Skill

# The hover before the reference, in which the controller learns the wind, and that after it, in which shaking shows.
HOVER_S = 1.5
DIRECTIONS = 12


@dataclass(frozen=True, eq=False)
class Scenario:
    """A plant, and the air that it flies in."""

    name: str
    plant: Model
    wind: float = 0.0
    """The mean speed, in m/s."""
    gusts: float = 0.0
    """The standard deviation on a level axis, in m/s."""
    seed: int = 0
    is_margin: bool = False
    """Whether the plant is wrong on purpose."""
    strains_thrust: bool = False
    """Whether the wind blows from where it takes the most thrust, and not from a random side."""
    yaw_offset: float = 0.0
    """How far the measured attitude is turned about the vertical, in rad."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """Errors are RMS distances from the reference while it lasts, in m."""

    error: float = math.inf
    measured_error: float = math.inf
    """With the noise of the position, as a log would show it."""
    shaking: float = 0.0
    """In rad/s."""
    saturated: NDArray[np.bool_] = field(default_factory=lambda: np.zeros((1, 4), dtype=bool))
    """At each step of the reference, which commands were at a limit."""
    abort: str | None = None
    """Why the flight ended early, if it did."""


class Rehearsal:
    """Flies a skill, by iLQR or by its policy, from a hover through its reference to a hover."""

    def __init__(self, skill: Skill, imitate: bool = False) -> None:
        reference, run_up = skill.reference, run_up_to(skill.reference)
        hover = Reference.hover(at_rest(run_up.states[0, POSITION], float(heading(run_up.states[0]))), HOVER_S)
        route = joined(hover, run_up, reference, stop_after(reference))
        self._controller = Controller(replace(skill, reference=route))
        self._controller.imitates = imitate
        self._times = np.arange(0.0, route.duration + HOVER_S, COMMAND_PERIOD)
        self._targets = np.column_stack([np.interp(self._times, route.times, column) for column in route.states.T])
        knots = route.as_flight().resampled(self._times[self._times <= route.duration])
        self._targets[: len(knots)] = knots.states
        self._briskness = worst_rms(np.gradient(self._targets[:, RATES], COMMAND_PERIOD, axis=0), COMMAND_PERIOD)
        self._reference = reference
        self._start = hover.duration + run_up.duration
        self._tracked = (self._times >= self._start) & (self._times <= self._start + reference.duration)

    def fly(self, scenario: Scenario) -> Outcome:
        controller, plant, steps = self._controller, scenario.plant, len(self._times)
        controller.reset()
        random = np.random.default_rng(scenario.seed)
        # A quaternion moves by half the angle.
        noise = np.repeat(plant.noise * (1, 0.5, 1, 1), (3, 4, 3, 3)) * random.standard_normal((steps, 13))
        additions = np.zeros((steps, 1, ADDITIONS))
        additions[:, 0, WIND] = _blow(scenario, self._reference, steps, random)
        whole, part = divmod(plant.delay / COMMAND_PERIOD, 1)
        hovering = np.array([GRAVITY**2 / plant.lift(GRAVITY), 0.0, 0.0, 0.0])
        commands, late = np.tile(hovering, (steps + int(whole) + 1, 1)), int(whole) + 1
        states = np.zeros((steps + 1, 1, 17))
        states[0, 0, :13], states[0, 0, 16] = self._targets[0], hovering[0]
        period, parameters, integrate = np.array([COMMAND_PERIOD]), plant.parameters, family().integrate
        turn = at_rest((0.0, 0.0, 0.0), scenario.yaw_offset)[ORIENTATION].tolist()
        for k, t in enumerate(self._times.tolist()):
            measured = states[k, 0, :13] + noise[k]
            if scenario.yaw_offset:
                measured[ORIENTATION] = multiply(turn, measured[ORIENTATION].tolist())
            commands[k + late] = controller.step(t, measured)
            if controller.fault or not controller.tracking_error < LARGEST_TRACKING_ERROR:
                cause = controller.fault or f"it is {LARGEST_TRACKING_ERROR:g} m from the reference"
                return Outcome(
                    abort=f"{cause} {f'at {t - self._start:.1f} s' if t > self._start else 'before it starts'}"
                )
            acting = part * commands[k : k + 1] + (1 - part) * commands[k + 1 : k + 2]
            integrate(states[k], acting, period, parameters, additions[k], states[k + 1], NO_JACOBIANS, 0)
        outcome = self._score(states[:-1, 0, :13] - self._targets, noise, commands[late:])
        # A plant that is late on purpose begins and ends each planned turn late, which is not shaking.
        model = controller.skill.model
        lateness = abs(plant.response_time - model.response_time) + abs(plant.rate_lag - model.rate_lag) / 2
        return replace(outcome, shaking=outcome.shaking - scenario.is_margin * lateness * self._briskness)

    def _score(self, errors: Array, noise: Array, commands: Array) -> Outcome:
        shaking = measure_shaking(errors[self._times > HOVER_S, RATES], COMMAND_PERIOD)
        saturated = find_saturation(commands[self._tracked], self._controller.skill.vehicle.limits)
        offsets = errors[self._tracked, POSITION]
        return Outcome(rms(offsets), rms(offsets + noise[self._tracked, POSITION]), shaking, saturated)


def _blow(scenario: Scenario, reference: Reference, steps: int, random: np.random.Generator) -> Array:
    """The air's velocity at each step, (steps, 3). It rises during the first hover, so that it is no sudden blow."""
    direction, kept = random.uniform(0, math.tau), math.exp(-COMMAND_PERIOD / CORRELATION_TIME_S)
    direction = _find_worst_direction(scenario, reference) if scenario.strains_thrust else direction
    gusts = lfilter([math.sqrt(1 - kept**2)], [1, -kept], random.standard_normal((steps, 3)), axis=0)
    mean = scenario.wind * np.array([math.cos(direction), math.sin(direction), 0.0])
    rising = np.minimum(np.arange(steps) * COMMAND_PERIOD / (HOVER_S / 2), 1.0)[:, None]
    return np.asarray(rising * (mean + scenario.gusts * GUST_SHAPE * gusts))


def _find_worst_direction(scenario: Scenario, reference: Reference) -> float:
    """That of the wind, in rad, in which the plant needs the most thrust at any moment of the reference."""
    knots, plant = reference.as_flight(), scenario.plant
    thrust = knots.inputs[:, :1]

    def find_peak_thrust(direction: float) -> float:
        states = knots.states.copy()
        states[:, VELOCITY] -= scenario.wind * np.array([math.cos(direction), math.sin(direction), 0.0])
        lost = (force_table(knots, thrust[1:]) - force_table(replace(knots, states=states), thrust[1:])) @ plant.force[
            2
        ]
        return float(np.max(thrust[1:, 0] + lost / plant.thrust_gain))

    return max((math.tau * index / DIRECTIONS for index in range(DIRECTIONS)), key=find_peak_thrust)
