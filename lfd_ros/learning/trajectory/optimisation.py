"""The trajectory nearest to a path that the model can fly within the limits. It is also the smoother."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from lfd_ros.arrays import Array
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.rotorcraft import DISTURBANCE_SIZE, rotorcraft_system
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY_M_S2, POSITION, RATES, VELOCITY, at_rest, heading, state_error
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, smooth_derivative
from lfd_ros.solver.ilqr import ILQR, Budget
from lfd_ros.solver.solution import Solution
from lfd_ros.solver.terms import Weights
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import CommandLimits

HOVER_COMMAND = np.array([GRAVITY_M_S2, 0.0, 0.0, 0.0])
# The share of the room between hover and each limit that is left for feedback.
FEEDBACK_SHARE = 0.1
# Feedback also answers noise. Each m/s of it in the velocity takes this much more room, up to a share.
ROOM_PER_NOISE = np.array([6.0, 6.0, 6.0, 0.0])
MAX_FEEDBACK_SHARE = 0.3

# Each weight is 1 / tolerance², in SI units: position, attitude, velocity and rates; then thrust and rate commands.
DEMONSTRATED_WEIGHTS = np.repeat([0.1, 0.2, 0.5, 2.0], 3) ** -2.0
SUPPLIED_WEIGHTS = np.repeat([0.001, 0.3, 1.0, 2.0], 3) ** -2.0
RESTING_WEIGHTS = np.repeat([1.0, 1.0, 0.001, 0.001], 3) ** -2.0
COMMAND_WEIGHTS = np.array([2.0, 1.0, 1.0, 1.0]) ** -2.0
CHANGE_TIME_S = 0.08  # A change of d in a command's departure within this time costs as much as a departure of d.

# The solver's first state is fixed, so it starts this many rows early, and the kept part starts where it does best.
LEAD_ROWS = 50
SETTLING_ROWS = 30  # Added at an end that is to come to rest.
RESTING_ROWS = 4  # On either side of that end, the rest is enforced.
BUDGET = Budget(iterations=50, tolerance=1e-4)
# A path that cannot be followed closely is first followed to these, until one gives a plan.
LOOSE_TOLERANCES_M = (0.3, 3.0)
TIGHTENINGS = 4  # The tolerance then shrinks this many times,
TIGHTENING_SHARE = 0.2  # to this share of the largest departure
NEARBY_ROWS = 25  # within this many rows.
MAX_GAP = 0.01


@dataclass(frozen=True, eq=False)
class OptimisedPath:
    """A flyable trajectory, with its corrections, (N, 6), and how far it lies from the path."""

    flight: Flight
    corrections: Array
    departures: Array
    """From the path, at each of its rows: the distance in m, and the angle in rad."""
    solved: bool
    """Whether the states obey the model."""


def optimise_path(
    path: Flight,
    model: Model,
    limits: CommandLimits,
    weights: Array,
    corrections: Array | None = None,
    settle: tuple[bool, bool] = (False, False),
) -> OptimisedPath:
    """Optimise a completed `path`. At each end that is to `settle`, time is added in which to come to a hover."""
    before, after = (LEAD_ROWS + SETTLING_ROWS * settles for settles in settle)
    first, last = _extend_end(path, 0, before, settle[0]), _extend_end(path, -1, after, settle[1])
    states = np.r_[first.states[::-1], path.states, last.states]
    inputs = np.r_[first.inputs[::-1], path.inputs, last.inputs]
    kept = slice(LEAD_ROWS, len(states) - LEAD_ROWS)

    on_states = np.pad(np.tile(weights, (len(path), 1)), ((before, after), (0, 0)), constant_values=0.1)
    for end, settles in zip((kept.start, kept.stop - 1), settle, strict=True):
        if settles:
            on_states[end - RESTING_ROWS : end + RESTING_ROWS + 1] = RESTING_WEIGHTS
    disturbances = np.zeros((len(states), DISTURBANCE_SIZE))
    if corrections is not None:
        disturbances[:, :6] = np.pad(corrections, ((before, after), (0, 0)), mode="edge")
        # A hover that is held has no corrections, so they fade out on the way to it.
        rows = np.arange(len(states))
        for distance, settles in zip((rows - kept.start, kept.stop - 1 - rows), settle, strict=True):
            if settles:
                disturbances *= np.clip((distance - RESTING_ROWS) / SETTLING_ROWS, 0.0, 1.0)[:, None]

    reach = np.array([limits.lower, limits.upper]) - HOVER_COMMAND
    room = HOVER_COMMAND + reach * (
        1 - np.minimum(FEEDBACK_SHARE + ROOM_PER_NOISE * model.noise[2] / np.abs(reach), MAX_FEEDBACK_SHARE)
    )
    inputs = np.clip(inputs, *room)
    targets = np.c_[states, smooth_derivative(states[:, RATES]), inputs[:, 0]]
    on_inputs = np.tile(COMMAND_WEIGHTS, (len(inputs), 1))
    on_inputs[:, 3] *= limits.yaw_scarcity(inputs[:, 0])
    solver = ILQR(
        rotorcraft_system(),
        Weights(on_states[:-1], on_inputs[:-1], change=COMMAND_WEIGHTS * (CHANGE_TIME_S / PATH_STEP_S) ** 2),
        targets,
        PATH_STEP_S,
        planned=inputs[:-1],
        limits=room,
        parameters=model.parameters,
        nodes=disturbances[:-1],
    )
    solution = _solve_relaxed(solver)

    errors = state_error(solution.states[before:-after, :13], path.states)
    flight = Flight(
        PATH_STEP_S * np.arange(len(states) - 2 * LEAD_ROWS, dtype=float),
        solution.states[kept, :13],
        solution.inputs[kept],
    )
    departures = np.linalg.norm(errors[:, :6].reshape(-1, 2, 3), axis=2)
    return OptimisedPath(flight, disturbances[kept, :6], departures, bool(solution.gap < MAX_GAP))


def to_reference(flight: Flight, corrections: Array | None = None) -> Reference:
    """Every other row, with the mean of what is held from there to the next knot."""
    held = np.c_[flight.inputs, np.zeros((len(flight), 6)) if corrections is None else corrections]
    means = (held[::2] + np.r_[held[1::2], held[-1:]]) / 2
    return Reference(flight.states[::2], means[:, :4], means[:, 4:])


def _solve_relaxed(solver: ILQR) -> Solution:
    """Demanding the impossible stalls the solver, so where it does, ask only for what proves possible."""
    targets, on_position = solver.problem.reference, solver.problem.state_weights[:, :3]
    strict = on_position.copy()
    solution = solver.solve(targets[0], budget=BUDGET)
    if solution.converged:
        return solution
    for tolerance in LOOSE_TOLERANCES_M:
        on_position[:] = np.minimum(strict, tolerance**-2)
        solution = solver.solve(targets[0], budget=BUDGET)
        if solution.gap < MAX_GAP:
            break
    else:
        return solution
    for _ in range(TIGHTENINGS):
        departures = np.linalg.norm((solution.states - targets)[:, POSITION], axis=1)
        tolerances = TIGHTENING_SHARE * maximum_filter1d(departures, NEARBY_ROWS)[:, None]
        on_position[:] = strict / (1 + strict * tolerances**2)
        tighter = solver.solve(targets[0], (solution.states, solution.inputs), BUDGET)
        if not tighter.gap < MAX_GAP:
            break
        solution = tighter
    return solution


def _extend_end(path: Flight, end: int, count: int, hovering: bool) -> Flight:
    """Rows that lead away from one end of the path: a hover, or else a steady acceleration with no turning."""
    times = PATH_STEP_S * np.arange(1.0, count + 1) * (1 if end else -1)
    state = path.states[end]
    if hovering:
        hover = at_rest(state[POSITION], float(heading(state)))
        hover[3:7] *= np.copysign(1.0, hover[3:7] @ state[3:7])
        return Flight(times, np.tile(hover, (count, 1)), np.tile(HOVER_COMMAND, (count, 1)))
    acceleration = smooth_derivative(path.positions, 2)[end]
    states = np.tile(state, (count, 1))
    states[:, POSITION] += np.outer(times, state[VELOCITY]) + np.outer(times**2 / 2, acceleration)
    states[:, VELOCITY] += np.outer(times, acceleration)
    states[:, RATES] = 0.0
    return Flight(times, states, np.tile([path.inputs[end, 0], 0.0, 0.0, 0.0], (count, 1)))
