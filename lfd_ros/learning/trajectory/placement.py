"""Takes that were flown on another heading or in another place, laid onto the rest."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from lfd_ros.arrays import rms
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import match_heading
from lfd_ros.learning.trajectory.takes import Take
from lfd_ros.trajectory.transform import Placement

# Less than these is a pilot's error, which the mean takes out.
MIN_TURN_RAD = math.radians(15)
MIN_SHIFT_M = 1.2
# So is a shift under this many times the RMS distance that it leaves.
MIN_SHIFT_RATIO = 5.0


def find_turn(flight: Flight, target: Flight) -> float:
    """The turn, in rad, that lays `flight` on `target`. Zero if they are on one heading."""
    turn = match_heading(flight, target)
    return round(turn, 4) if abs(turn) > MIN_TURN_RAD else 0.0


def find_turns(flights: Mapping[int, Flight], typical: int) -> dict[int, float]:
    """For each flight, the turn in rad onto the heading that most of them share, or else onto that of the first."""
    turns = {
        index: find_turn(flight, flights[typical]) if index != typical else 0.0 for index, flight in flights.items()
    }

    def onto(anchor: int) -> dict[int, float]:
        angles = {index: math.remainder(turn - turns[anchor], math.tau) for index, turn in turns.items()}
        return {index: round(angle, 4) if abs(angle) > MIN_TURN_RAD else 0.0 for index, angle in angles.items()}

    return min(map(onto, turns), key=lambda angles: np.count_nonzero(list(angles.values())))


def find_placements(takes: Mapping[int, Take], path: Flight, turns: Mapping[int, float]) -> dict[int, Placement]:
    """For the takes, already turned by `turns`, that do not lie where most of the unturned ones do."""
    offsets = {index: take.positions(path) - path.positions for index, take in takes.items()}

    def lie_together(one: int, other: int) -> bool:
        apart = offsets[one] - offsets[other]
        shift = apart.mean(axis=0)
        return bool(np.linalg.norm(shift) < max(MIN_SHIFT_M, MIN_SHIFT_RATIO * rms(apart - shift)))

    unturned = [index for index in takes if not turns[index]] or list(takes)[:1]
    staying = max(([other for other in unturned if lie_together(one, other)] for one in unturned), key=len)
    place = np.mean([offsets[index] for index in staying], axis=(0, 1))
    return {
        index: Placement(turns[index], (place - offset.mean(axis=0)).round(4).tolist())
        for index, offset in offsets.items()
        if turns[index] or index not in staying
    }
