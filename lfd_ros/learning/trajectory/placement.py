"""Takes that were flown on another heading or in another place, laid onto the rest."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import multiply, to_world
from lfd_ros.learning.alignment import match_heading
from lfd_ros.learning.scoring import rms
from lfd_ros.learning.trajectory.takes import Take

# Less than these is a pilot's error, which the mean takes out.
LEAST_TURN_RAD = math.radians(15)
LEAST_SHIFT_M = 1.2
# So is a shift under this many times the RMS distance that it leaves.
LEAST_SHIFT_RATIO = 5.0


class Placement(NamedTuple):
    """A turn about the world's z axis, anticlockwise, and then a shift in the world frame."""

    turn_rad: float
    shift_m: Sequence[float] = (0.0, 0.0, 0.0)

    def apply(self, flight: Flight) -> Flight:
        turn = (0.0, 0.0, math.sin(self.turn_rad / 2), math.cos(self.turn_rad / 2))
        positions = np.transpose(to_world(turn, flight.positions.T)) + self.shift_m
        orientations = np.transpose(multiply(turn, flight.orientations.T))
        velocities = np.transpose(to_world(turn, flight.velocities.T))
        return replace(flight, states=np.c_[positions, orientations, velocities, flight.rates])

    def describe(self) -> str:
        if self.turn_rad:
            sense = "anticlockwise" if self.turn_rad > 0 else "clockwise"
            return f"was flown on another heading, and is turned {abs(math.degrees(self.turn_rad)):.0f}° {sense}"
        return f"was flown in another place, and is moved {math.hypot(*self.shift_m):.1f} m"


def find_turn(flight: Flight, target: Flight) -> float:
    """The turn, in rad, that lays `flight` on `target`. Zero if they are on one heading."""
    turn = match_heading(flight, target)
    return round(turn, 4) if abs(turn) > LEAST_TURN_RAD else 0.0


def find_turns(flights: Mapping[int, Flight], typical: int) -> dict[int, float]:
    """For each flight, the turn in rad onto the heading that most of them share, or else onto that of the first."""
    turns = {
        index: find_turn(flight, flights[typical]) if index != typical else 0.0 for index, flight in flights.items()
    }

    def onto(anchor: int) -> dict[int, float]:
        angles = {index: math.remainder(turn - turns[anchor], math.tau) for index, turn in turns.items()}
        return {index: round(angle, 4) if abs(angle) > LEAST_TURN_RAD else 0.0 for index, angle in angles.items()}

    return min(map(onto, turns), key=lambda angles: np.count_nonzero(list(angles.values())))


def find_placements(takes: Mapping[int, Take], path: Flight, turns: Mapping[int, float]) -> dict[int, Placement]:
    """For the takes, already turned by `turns`, that do not lie where most of the unturned ones do."""
    offsets = {index: take.positions(path) - path.positions for index, take in takes.items()}

    def lie_together(one: int, other: int) -> bool:
        apart = offsets[one] - offsets[other]
        shift = apart.mean(axis=0)
        return bool(np.linalg.norm(shift) < max(LEAST_SHIFT_M, LEAST_SHIFT_RATIO * rms(apart - shift)))

    unturned = [index for index in takes if not turns[index]] or list(takes)[:1]
    staying = max(([other for other in unturned if lie_together(one, other)] for one in unturned), key=len)
    place = np.mean([offsets[index] for index in staying], axis=(0, 1))
    return {
        index: Placement(turns[index], (place - offset.mean(axis=0)).round(4).tolist())
        for index, offset in offsets.items()
        if turns[index] or index not in staying
    }


def list_placements(placements: Mapping[int, Placement]) -> dict[str, Any]:
    """The finding that `place_flights` reads."""
    return {"placed": [{"flight": index, **placement._asdict()} for index, placement in placements.items()]}


def place_flights(flights: Sequence[Flight], findings: Mapping[str, Any]) -> list[Flight]:
    """The flights as the reference was learned from them, given the trajectory learner's findings."""
    placements = {
        entry["flight"]: Placement(entry["turn_rad"], entry["shift_m"]) for entry in findings.get("placed", ())
    }
    return [placements[index].apply(flight) if index in placements else flight for index, flight in enumerate(flights)]
