"""Demonstrations beside the reference: where the vehicle was, where it should have been, and what the pilot added."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, find_runs
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.geometry.state import COMMAND_NAMES, RATES, VELOCITY
from lfd_ros.learning.alignment import align
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

MIN_STRETCH_KNOTS = round(1.0 / KNOT_PERIOD_S)  # A second shows some feedback.
MAX_REACTION_KNOTS = round(0.5 / KNOT_PERIOD_S)  # No pilot is half a second late.


@dataclass(frozen=True, eq=False)
class Stretches:
    """The unbroken stretches of all the flights, end to end, in N rows that are `KNOT_PERIOD_S` apart."""

    states: Array
    """(N, 13)."""
    targets: Array
    """(N, 13): the reference at the same point of the manoeuvre, at the pace of that flight."""
    departures: Array
    """(N, 4): the command, as it takes effect after the model's delay, less the planned one."""
    knots: NDArray[np.intp]
    """(N,): the nearest knot of the reference."""
    ages: NDArray[np.intp]
    """(N,): how many rows of its stretch come before each row."""


def aligned_stretches(flights: Sequence[Flight], skill: Skill, purpose: str) -> Stretches:
    """Leaves out gaps, time spent beyond the reference's ends, and the flights that the trajectory learner left out."""
    placed, left_out = skill.provenance.takes.place(flights), skill.provenance.takes.left_out
    parts = [_rows(flight, skill, purpose) for index, flight in enumerate(placed) if index not in left_out]
    if not sum(len(part[0]) for part in parts):
        raise LfdError(f"{purpose} needs a flight with an unbroken second of states and commands along the reference")
    return Stretches(*map(np.concatenate, zip(*parts, strict=True)))


def _rows(flight: Flight, skill: Skill, purpose: str) -> tuple[Array, Array, Array, NDArray[np.intp], NDArray[np.intp]]:
    flight.require(*CHANNELS, "inputs", purpose=purpose)
    if flight.input_names != COMMAND_NAMES:
        raise LfdError(
            f"{flight.name} has the inputs {', '.join(flight.input_names)}, "
            f"but {purpose} needs {', '.join(COMMAND_NAMES)}"
        )
    reference = skill.reference
    times = flight.times[0] + KNOT_PERIOD_S * np.arange(int(flight.duration / KNOT_PERIOD_S) + 2)
    states, commands = flight.resampled(times).states, flight.resampled(times - skill.model.delay).inputs
    if reference.moves:
        progress = np.interp(times, flight.times, align(flight, reference.as_flight()))
        along = (progress > 0) & (progress < reference.duration)
    else:
        progress, along = np.zeros(len(times)), np.full(len(times), True)
    progress = np.clip(progress, 0.0, reference.duration)

    distinct, rows = np.unique(progress, return_inverse=True)
    targets = reference.as_flight().resampled(distinct).states[rows]
    planned = np.column_stack([np.interp(progress, reference.times, column) for column in reference.inputs.T])
    # Flying the whole manoeuvre faster is a choice, and no error that the pilot would correct.
    pace = np.gradient(progress, KNOT_PERIOD_S)[:, None]
    targets[:, VELOCITY] *= pace
    targets[:, RATES] *= pace
    planned[:, 1:] *= pace

    usable = along & np.isfinite(np.c_[states, targets, commands]).all(axis=1)
    edges = find_runs(usable)
    ages = np.full(len(times), -1)
    for start, end in edges[edges[:, 1] - edges[:, 0] >= MIN_STRETCH_KNOTS]:
        ages[start:end] = np.arange(end - start)
    kept = ages >= 0
    knots = np.rint(progress[kept] / KNOT_PERIOD_S).astype(np.intp)
    return states[kept], targets[kept], (commands - planned)[kept], knots, ages[kept]
