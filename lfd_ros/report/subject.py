"""What a report is about, and the measurements that several of its sections share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.origin import split_passes
from lfd_ros.geometry.state import POSITION, RATES, state_error
from lfd_ros.learning.alignment import align
from lfd_ros.report.charts import BLUE, INK, ORANGE, Line, Pen
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.skills.skill import Skill

DEMONSTRATION_COLOURS = ("#4fb3a9", "#a58ad6", "#8fb84e", "#d98cb3", "#c9a940", "#7fa8c9", "#b08f7a")
FLOWN_COLOURS = (ORANGE, "#a61e4d", "#f59f00", "#7c3a12")
MAX_ALIGNED_S = 600.0  # A longer log is a whole outing, not a take of one manoeuvre.


@dataclass(frozen=True, eq=False)
class Track:
    """A flight from time zero, and how it is drawn."""

    flight: Flight
    pen: Pen

    @classmethod
    def of(cls, flight: Flight, pen: Pen) -> Track:
        if len(flight) < 2:
            raise LfdError(f"{flight.name} is too short for a report, which needs at least 2 rows")
        setpoints = flight.setpoints and replace(flight.setpoints, times=flight.setpoints.times - flight.times[0])
        return cls(replace(flight, times=flight.times - flight.times[0], setpoints=setpoints), pen)

    def line(self, values: Array) -> Line:
        return Line(self.pen, self.flight.times, values)


@dataclass(frozen=True, eq=False)
class ReportSubject:
    """The skill and the flights that a page is about."""

    skill: Skill | None
    demonstrations: list[Track]
    flown: list[Track]
    reference: Track | None
    intended: Track | None

    @classmethod
    def gather(
        cls, skill: Skill | None, flights: Sequence[Flight], flown: Sequence[Flight], intended: Flight | None
    ) -> ReportSubject:
        if not (skill or flights or flown):
            raise LfdError("a report needs a skill or at least one flight")
        taught = skill.reference.as_flight() if skill and _has_maneuver(skill) else None
        if skill and not flights:
            flights = skill.provenance.takes.place(skill.flights)
        return cls(
            skill,
            _tracks(flights, DEMONSTRATION_COLOURS, 1.1),
            _tracks([part for flight in flown for part in split_passes(flight) or [flight]], FLOWN_COLOURS, 1.8),
            Track.of(taught, Pen("reference", BLUE, 2.4)) if taught else None,
            Track.of(intended, Pen("intended", INK, 1.4, "dash")) if intended else None,
        )

    @property
    def recorded(self) -> list[Track]:
        return self.demonstrations + self.flown

    @property
    def tracks(self) -> list[Track]:
        """Everything there is to draw, from the back to the front."""
        return [*self.demonstrations, *filter(None, (self.intended, self.reference)), *self.flown]

    @property
    def safety(self) -> SafetyLimits:
        return SafetyLimits.of(self.skill.vehicle) if self.skill else SafetyLimits()

    def findings(self, part: str) -> Mapping[str, Any]:
        return self.skill.findings.get(part, {}) if self.skill else {}

    @cached_property
    def target(self) -> Track | None:
        """What the demonstrations are compared with: the reference, or else the first of several."""
        return self.reference or (self.demonstrations[0] if len(self.demonstrations) > 1 else None)

    @cached_property
    def alignments(self) -> dict[Track, Array]:
        """For each demonstration that could be a take of the target, the target's time at each of its rows."""
        if not (target := self.target):
            return {}
        takes = [take for take in self.demonstrations if take is not target and are_comparable(take, target)]
        return {take: align(take.flight, target.flight) for take in takes}

    @cached_property
    def errors(self) -> dict[Track, tuple[Array, Array]]:
        """Times on the reference, and the errors from it there, (N, 12). Only demonstrations are aligned first."""
        if not self.reference:
            return {}
        clocks = self.alignments | {track: track.flight.times for track in self.flown}
        placed = {track: track.flight.setpoints for track in self.flown}
        return {
            track: _errors(track.flight, times, placed.get(track) or self.reference.flight)
            for track, times in clocks.items()
        }


def are_comparable(track: Track, target: Track) -> bool:
    """Whether the two could be the same manoeuvre, so that aligning them means something."""
    shorter, longer = sorted((track.flight.duration, target.flight.duration))
    return longer <= min(2 * shorter, MAX_ALIGNED_S) and all(each.flight.has("position") for each in (track, target))


def is_among(flight: Flight, others: Sequence[Flight]) -> bool:
    """Whether `flight` shares a stretch of motion with `others`, whatever its name, format or clock."""
    seen = np.concatenate([np.zeros(0), *map(_fingerprints, others)])
    own = _fingerprints(flight)
    return bool(np.isin(own, seen).sum() > 0.05 * min(len(own), len(seen)))


def _has_maneuver(skill: Skill) -> bool:
    """A skill that was given no trajectory holds the default hover in its place."""
    return not np.array_equal(skill.reference.states, Skill.default(skill.vehicle).reference.states)


def _fingerprints(flight: Flight) -> Array:
    """One number for each distinct row, from channels that every format stores as they are."""
    mixed = flight.states[:, POSITION if flight.has("position") else RATES] @ np.sqrt([2.0, 3.0, 5.0])
    return np.unique(mixed[np.isfinite(mixed)].round(9))


def _tracks(flights: Sequence[Flight], colours: Sequence[str], width: float) -> list[Track]:
    return [Track.of(flight, Pen(flight.name, colour, width)) for flight, colour in zip(flights, cycle(colours))]


def _errors(flight: Flight, times: Array, reference: Flight) -> tuple[Array, Array]:
    rows = np.flatnonzero((times >= 0) & (times <= reference.duration))
    times, first = np.unique(times[rows], return_index=True)
    return times, state_errors(flight.states[rows[first]], reference.resampled(times).states)


def state_errors(states: Array, references: Array) -> Array:
    """`state_error`, with NaN for each channel that either side lacks."""
    unknown = np.isnan(states + references)
    errors = state_error(np.where(unknown, 1.0, states), np.where(unknown, 1.0, references))
    errors[np.delete(unknown, 6, axis=1)] = np.nan
    return errors
