"""The trajectory nearest to a path that the model can fly within the limits. It is also the smoother."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from lfd_ros.arrays import Array
from lfd_ros.control.ilqr import ILQR, Budget, Solution, Weights
from lfd_ros.dynamics.family import ADDITIONS, family
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY, POSITION, RATES, VELOCITY, at_rest, difference, heading
from lfd_ros.learning.trajectory.completion import STEP, derivative
from lfd_ros.skills.reference import Reference
from lfd_ros.skills.vehicle import Limits

HOVER = np.array([GRAVITY, 0.0, 0.0, 0.0])
# The share of the room between hover and each limit that is left for feedback.
MARGIN = 0.1
# Feedback also answers noise. Each m/s of it in the velocity takes this much more room, up to a share.
ROOM_PER_NOISE = np.array([6.0, 6.0, 6.0, 0.0])
MOST_MARGIN = 0.3

# Each weight is 1 / tolerance², in SI units: position, attitude, velocity and rates; then thrust and rate commands.
DEMONSTRATED = np.repeat([0.1, 0.2, 0.5, 2.0], 3) ** -2.0
SUPPLIED = np.repeat([0.001, 0.3, 1.0, 2.0], 3) ** -2.0
AT_REST = np.repeat([1.0, 1.0, 0.001, 0.001], 3) ** -2.0
COMMANDS = np.array([2.0, 1.0, 1.0, 1.0]) ** -2.0
# Changing a command's departure by d within this time, in s, costs as much as departing by d.
CHANGE_TIME = 0.08

# The solver's first state is fixed, so it starts this many rows early, and the kept part starts where it does best.
LEAD = 50
# Rows added to come to rest in, and rows on either side of the end for which the rest is enforced.
SETTLING = 30
STILL = 4
BUDGET = Budget(iterations=50, tolerance=1e-4)
# A path that cannot be followed closely is first followed to these tolerances, in m, until one gives a plan.
LOOSE = (0.3, 3.0)
# The tolerance then shrinks, this many times, to a share of the largest departure within this many rows.
TIGHTENINGS = 4
TIGHTENING = 0.2
NEARBY = 25
LARGEST_GAP = 0.01


@dataclass(frozen=True, eq=False)
class Plan:
    flight: Flight
    corrections: Array
    departures: Array
    """From the path, at each of its rows: the distance in m, and the angle in rad."""
    solved: bool
    """Whether the states obey the model."""


def plan(
    path: Flight,
    model: Model,
    limits: Limits,
    weights: Array,
    corrections: Array | None = None,
    settle: tuple[bool, bool] = (False, False),
) -> Plan:
    """Optimise a completed `path`. At each end that is to `settle`, time is added in which to come to a hover."""
    before, after = (LEAD + SETTLING * settles for settles in settle)
    first, last = _beyond(path, 0, before, settle[0]), _beyond(path, -1, after, settle[1])
    states = np.r_[first.states[::-1], path.states, last.states]
    inputs = np.r_[first.inputs[::-1], path.inputs, last.inputs]
    kept = slice(LEAD, len(states) - LEAD)

    on_states = np.pad(np.tile(weights, (len(path), 1)), ((before, after), (0, 0)), constant_values=0.1)
    for end, settles in zip((kept.start, kept.stop - 1), settle, strict=True):
        if settles:
            on_states[end - STILL : end + STILL + 1] = AT_REST
    additions = np.zeros((len(states), ADDITIONS))
    if corrections is not None:
        additions[:, :6] = np.pad(corrections, ((before, after), (0, 0)), mode="edge")
        # A hover that is held has no corrections, so they fade out on the way to it.
        rows = np.arange(len(states))
        for distance, settles in zip((rows - kept.start, kept.stop - 1 - rows), settle, strict=True):
            if settles:
                additions *= np.clip((distance - STILL) / SETTLING, 0.0, 1.0)[:, None]

    reach = np.array([limits.lower, limits.upper]) - HOVER
    room = HOVER + reach * (1 - np.minimum(MARGIN + ROOM_PER_NOISE * model.noise[2] / np.abs(reach), MOST_MARGIN))
    inputs = np.clip(inputs, *room)
    targets = np.c_[states, derivative(states[:, RATES]), inputs[:, 0]]
    on_inputs = np.tile(COMMANDS, (len(inputs), 1))
    on_inputs[:, 3] *= limits.yaw_scarcity(inputs[:, 0])
    solver = ILQR(
        family(),
        Weights(on_states[:-1], on_inputs[:-1], change=COMMANDS * (CHANGE_TIME / STEP) ** 2),
        targets,
        STEP,
        planned=inputs[:-1],
        limits=room,
        parameters=model.parameters,
        nodes=additions[:-1],
    )
    solution = _solved(solver)

    errors = difference(solution.states[before:-after, :13], path.states)
    flight = Flight(
        STEP * np.arange(len(states) - 2 * LEAD, dtype=float), solution.states[kept, :13], solution.inputs[kept]
    )
    departures = np.linalg.norm(errors[:, :6].reshape(-1, 2, 3), axis=2)
    return Plan(flight, additions[kept, :6], departures, bool(solution.gap < LARGEST_GAP))


def knots(flight: Flight, corrections: Array | None = None) -> Reference:
    """Every other row, with the mean of what is held from there to the next knot."""
    held = np.c_[flight.inputs, np.zeros((len(flight), 6)) if corrections is None else corrections]
    means = (held[::2] + np.r_[held[1::2], held[-1:]]) / 2
    return Reference(flight.states[::2], means[:, :4], means[:, 4:])


def _solved(solver: ILQR) -> Solution:
    """Demanding the impossible stalls the solver, so where it does, ask only for what proves possible."""
    targets, on_position = solver.problem.reference, solver.problem.state_weights[:, :3]
    strict = on_position.copy()
    solution = solver.solve(targets[0], budget=BUDGET)
    if solution.converged:
        return solution
    for tolerance in LOOSE:
        on_position[:] = np.minimum(strict, tolerance**-2)
        solution = solver.solve(targets[0], budget=BUDGET)
        if solution.gap < LARGEST_GAP:
            break
    else:
        return solution
    for _ in range(TIGHTENINGS):
        departures = np.linalg.norm((solution.states - targets)[:, POSITION], axis=1)
        tolerances = TIGHTENING * maximum_filter1d(departures, NEARBY)[:, None]
        on_position[:] = strict / (1 + strict * tolerances**2)
        tighter = solver.solve(targets[0], (solution.states, solution.inputs), BUDGET)
        if not tighter.gap < LARGEST_GAP:
            break
        solution = tighter
    return solution


def _beyond(path: Flight, end: int, count: int, hovering: bool) -> Flight:
    """Rows that lead away from one end of the path: a hover, or else a steady acceleration with no turning."""
    times = STEP * np.arange(1.0, count + 1) * (1 if end else -1)
    state = path.states[end]
    if hovering:
        hover = at_rest(state[POSITION], float(heading(state)))
        hover[3:7] *= np.copysign(1.0, hover[3:7] @ state[3:7])
        return Flight(times, np.tile(hover, (count, 1)), np.tile(HOVER, (count, 1)))
    acceleration = derivative(path.positions, 2)[end]
    states = np.tile(state, (count, 1))
    states[:, POSITION] += np.outer(times, state[VELOCITY]) + np.outer(times**2 / 2, acceleration)
    states[:, VELOCITY] += np.outer(times, acceleration)
    states[:, RATES] = 0.0
    return Flight(times, states, np.tile([path.inputs[end, 0], 0.0, 0.0, 0.0], (count, 1)))
