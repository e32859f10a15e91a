"""One flight of a skill in closed loop on a model that stands for the vehicle, in gusts and with a noisy state."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.signal import lfilter

from lfd_ros.arrays import Array, Mask, rms
from lfd_ros.control.disturbance_observer import CORRELATION_TIME_S
from lfd_ros.control.mpc import ControlLaw, Controller
from lfd_ros.dynamics.history import force_table
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.priors import GUST_SHAPE
from lfd_ros.dynamics.rotorcraft import DISTURBANCE_SIZE, FULL_STATE_SIZE, LAGGED_THRUST, WIND, rotorcraft_system
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import (
    COMMAND_PERIOD_S,
    GRAVITY_M_S2,
    ORIENTATION,
    POSITION,
    RATES,
    VELOCITY,
    at_rest,
    heading,
)
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.oscillation import OscillationMonitor
from lfd_ros.safety.roughness import find_saturation, measure_shaking, worst_rms
from lfd_ros.safety.traits import limit_slews
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.generation import run_up_to, stop_after
from lfd_ros.trajectory.reference import Reference
from lfd_ros.trajectory.transform import concatenate

HOVER_S = 1.5  # Before the reference the controller learns the wind in a hover. After it, any shaking shows in one.
WIND_DIRECTIONS = 12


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
    link_delay: float = 0.0
    """More delay, in s, of which the controller is told."""
    rate_slews: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The fastest change of each rate that the autopilot passes on, in rad/s², where 0 is no limit."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a rehearsal went. Errors are RMS distances from the reference while it lasts, in m."""

    error: float = math.inf
    measured_error: float = math.inf
    """With the noise of the position, as a log would show it."""
    shaking: float = 0.0
    """In rad/s."""
    saturated: Mask = field(default_factory=lambda: np.zeros((1, 4), dtype=bool))
    """At each step of the reference, which commands were at a limit."""
    abort: str | None = None
    """Why the flight ended early, if it did."""


class Rehearsal:
    """Flies a skill, by iLQR or by its policy, from a hover through its reference to a hover."""

    def __init__(self, skill: Skill, law: ControlLaw = ControlLaw.MPC) -> None:
        reference, run_up = skill.reference, run_up_to(skill.reference)
        hover = Reference.hover(at_rest(run_up.states[0, POSITION], float(heading(run_up.states[0]))), HOVER_S)
        route = concatenate(hover, run_up, reference, stop_after(reference))
        # Where the skill will be flown is not known yet.
        vehicle = skill.vehicle.model_copy(update={"fence": None})
        self._controller = Controller(replace(skill, reference=route, vehicle=vehicle))
        self._law, self._safety = law, SafetyLimits.of(skill.vehicle)
        self._times = np.arange(0.0, route.duration + HOVER_S, COMMAND_PERIOD_S)
        self._targets = np.column_stack([np.interp(self._times, route.times, column) for column in route.states.T])
        knots = route.as_flight().resampled(self._times[self._times <= route.duration])
        self._targets[: len(knots)] = knots.states
        self._briskness = worst_rms(np.gradient(self._targets[:, RATES], COMMAND_PERIOD_S, axis=0), COMMAND_PERIOD_S)
        self._reference = reference
        self._start = hover.duration + run_up.duration
        self._tracked = (self._times >= self._start) & (self._times <= self._start + reference.duration)

    def fly(self, scenario: Scenario) -> Outcome:
        controller, plant, steps = self._controller, scenario.plant, len(self._times)
        controller.reset()
        controller.link_delay, max_error = scenario.link_delay, self._safety.max_tracking_error_m
        oscillation = OscillationMonitor(self._safety)
        random = np.random.default_rng(scenario.seed)
        # A quaternion moves by half the angle.
        noise = np.repeat(plant.noise * (1, 0.5, 1, 1), (3, 4, 3, 3)) * random.standard_normal((steps, 13))
        disturbances = np.zeros((steps, 1, DISTURBANCE_SIZE))
        disturbances[:, 0, WIND] = _draw_wind(scenario, self._reference, steps, random)
        whole, part = divmod((plant.delay + scenario.link_delay) / COMMAND_PERIOD_S, 1)
        hovering = np.array([GRAVITY_M_S2**2 / plant.lift(GRAVITY_M_S2), 0.0, 0.0, 0.0])
        commands, late = np.tile(hovering, (steps + int(whole) + 1, 1)), int(whole) + 1
        states = np.zeros((steps + 1, 1, FULL_STATE_SIZE))
        states[0, 0, :13], states[0, 0, LAGGED_THRUST] = self._targets[0], hovering[0]
        period, parameters, integrate = np.array([COMMAND_PERIOD_S]), plant.parameters, rotorcraft_system().integrate
        turn = at_rest((0.0, 0.0, 0.0), scenario.yaw_offset)[ORIENTATION].tolist()
        for k, t in enumerate(self._times.tolist()):
            measured = states[k, 0, :13] + noise[k]
            if scenario.yaw_offset:
                measured[ORIENTATION] = multiply(turn, measured[ORIENTATION].tolist())
            commands[k + late] = controller.step(t, measured, self._law)
            if any(scenario.rate_slews):
                command, before = commands[k + late], commands[k + late - 1]
                commands[k + late] = limit_slews(command, before, scenario.rate_slews, COMMAND_PERIOD_S)
            cause = controller.fault or oscillation.take(t, measured[RATES].tolist())
            if cause or not controller.tracking_error < max_error:
                cause = cause or f"it is {max_error:g} m from the reference"
                return Outcome(
                    abort=f"{cause} {f'at {t - self._start:.1f} s' if t > self._start else 'before it starts'}"
                )
            acting = part * commands[k : k + 1] + (1 - part) * commands[k + 1 : k + 2]
            integrate(states[k], acting, period, parameters, disturbances[k], states[k + 1], NO_JACOBIANS, 0)
        outcome = self._score(states[:-1, 0, :13] - self._targets, noise, commands[late:])
        # A plant that is late on purpose begins and ends each planned turn late, which is not shaking.
        model = controller.skill.model
        lateness = abs(plant.response_time - model.response_time) + abs(plant.rate_lag - model.rate_lag) / 2
        return replace(outcome, shaking=outcome.shaking - scenario.is_margin * lateness * self._briskness)

    def _score(self, errors: Array, noise: Array, commands: Array) -> Outcome:
        shaking = measure_shaking(errors[self._times > HOVER_S, RATES], COMMAND_PERIOD_S)
        saturated = find_saturation(commands[self._tracked], self._controller.skill.vehicle.limits)
        offsets = errors[self._tracked, POSITION]
        return Outcome(rms(offsets), rms(offsets + noise[self._tracked, POSITION]), shaking, saturated)


def _draw_wind(scenario: Scenario, reference: Reference, steps: int, random: np.random.Generator) -> Array:
    """The air's velocity at each step, (steps, 3). It rises during the first hover, so that it is no sudden blow."""
    direction, kept = random.uniform(0, math.tau), math.exp(-COMMAND_PERIOD_S / CORRELATION_TIME_S)
    direction = _find_worst_direction(scenario, reference) if scenario.strains_thrust else direction
    gusts = lfilter([math.sqrt(1 - kept**2)], [1, -kept], random.standard_normal((steps, 3)), axis=0)
    mean = scenario.wind * np.array([math.cos(direction), math.sin(direction), 0.0])
    rising = np.minimum(np.arange(steps) * COMMAND_PERIOD_S / (HOVER_S / 2), 1.0)[:, None]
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

    return max((math.tau * index / WIND_DIRECTIONS for index in range(WIND_DIRECTIONS)), key=find_peak_thrust)
