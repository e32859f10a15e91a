"""Learn a reference from demonstrations, or complete one that is supplied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.scoring import path_distance, rms
from lfd_ros.learning.trajectory.completion import completed
from lfd_ros.learning.trajectory.corrections import local_corrections
from lfd_ros.learning.trajectory.planning import DEMONSTRATED, SUPPLIED, Plan, knots, plan
from lfd_ros.learning.trajectory.selection import ends_in_hover, follows, most_typical, unlike, without_idle_ends
from lfd_ros.learning.trajectory.takes import Take, consensus
from lfd_ros.learning.trajectory.waypoints import path_through
from lfd_ros.skills.reference import LONGEST_REFERENCE, SHORTEST_PATH, Reference
from lfd_ros.skills.skill import Skill

Findings = dict[str, Any]

# A plan is no longer the manoeuvre if it strays by this share of its span and this far in m, or turns by this in rad.
MANGLED_SHARE = 0.05
MANGLED_DISTANCE = 0.5
MANGLED_TURN = 1.0
# Smaller departures than these, in m and rad, are not worth a note.
SUPPLIED_DEPARTURE = 0.01
DEMONSTRATED_DEPARTURE = 0.15
NOTABLE_TURN = 0.2
TOO_SHORT = f"it has under {SHORTEST_PATH:g} s of positions"


def learn_reference(
    flights: Sequence[Flight], skill: Skill, supplied: Flight | None = None, *, corrections: bool = True
) -> tuple[Reference, Findings]:
    """The reference for `skill`'s model and limits, and the findings that docs/reference.md lists.

    With `supplied` times and positions, the flights give only local corrections. `corrections=False` gives none.
    """
    notes = []
    if not skill.model.flyable:
        skill = replace(skill, model=skill.vehicle.nominal.model)
        notes.append("The model's inputs are not the standard command, so the reference is planned on the nominal one.")
    if supplied is None:
        reference, findings = _demonstrated(flights, skill, corrections)
    else:
        reference, findings = _supplied(supplied, flights, skill, corrections)
    meant = reference.as_flight()
    return reference, findings | {
        "notes": notes + findings["notes"],
        "distances_m": [round(path_distance(flight, meant), 4) if _has_path(flight) else None for flight in flights],
        "duration_s": round(reference.duration, 2),
        "peak_speed_m_s": round(float(np.linalg.norm(meant.velocities, axis=1).max()), 2),
        "force_correction_m_s2": round(rms(reference.corrections[:, :3]), 4),
        "torque_correction_rad_s2": round(rms(reference.corrections[:, 3:]), 4),
    }


def _demonstrated(flights: Sequence[Flight], skill: Skill, corrections: bool) -> tuple[Reference, Findings]:
    if not flights:
        raise LfdError("a reference needs at least one demonstration, or supplied times and positions")
    model, limits = skill.model, skill.vehicle.limits
    usable = [index for index, flight in enumerate(flights) if _has_path(flight)]
    if not usable:
        _require_path(flights[0])
    path = most_typical([flights[index] for index in usable])
    takes = [Take.along(flights[index], path) for index in usable]
    odd = unlike(takes, path)
    reasons = {index: TOO_SHORT for index in range(len(flights)) if index not in usable}
    reasons |= {usable[place]: reason for place, reason in odd.items()}
    takes = [take for place, take in enumerate(takes) if place not in odd]

    # The first alignment was to one flight and its errors. The next is to what the model makes of them all.
    path = without_idle_ends(consensus(takes, path))
    oriented = path.has("orientation")
    smoothed = plan(completed(path, limits), model, limits, DEMONSTRATED)
    if _is_faithful(smoothed, path):
        path = smoothed.flight
    path = consensus([Take.along(take.flight, path) for take in takes], path)

    additions = (
        local_corrections([Take.along(take.flight, path) for take in takes], model, skill.vehicle)
        if corrections
        else None
    )
    whole = completed(path, limits)
    result = plan(whole, model, limits, DEMONSTRATED, additions, ends_in_hover(path))
    notes = [f"{flights[index].name} is left out of the reference: {reasons[index]}." for index in sorted(reasons)]
    if not oriented:
        notes.append("The demonstrations have no orientation, so the reference faces east and tilts as its path needs.")
    flyable = _is_faithful(result, path)
    return _outcome(result, whole, skill, flyable, DEMONSTRATED_DEPARTURE, notes, sorted(reasons))


def _supplied(
    supplied: Flight, flights: Sequence[Flight], skill: Skill, corrections: bool
) -> tuple[Reference, Findings]:
    _require_path(supplied)
    model, limits = skill.model, skill.vehicle.limits
    whole = completed(path_through(supplied), limits)
    result = plan(whole, model, limits, SUPPLIED)
    flown = result.flight if result.solved else whole
    takes = {index: Take.along(flight, flown) for index, flight in enumerate(flights) if _has_path(flight)}
    takes = {index: take for index, take in takes.items() if follows(take, flown)}
    if corrections and (additions := local_corrections(list(takes.values()), model, skill.vehicle)) is not None:
        result = plan(whole, model, limits, SUPPLIED, additions)

    others = [index for index in range(len(flights)) if index not in takes]
    notes = []
    if others:
        names = ", ".join(flights[index].name for index in others)
        notes.append(f"No local corrections come from {names}, which did not follow {supplied.name}.")
    if supplied.has("orientation") and result.solved and (turn := result.departures[:, 1].max()) > NOTABLE_TURN:
        notes.append(
            f"To keep to its positions, the reference turns up to {np.degrees(turn):.0f}° from {supplied.name}."
        )
    return _outcome(result, whole, skill, result.solved, SUPPLIED_DEPARTURE, notes, others)


def _outcome(
    result: Plan, path: Flight, skill: Skill, flyable: bool, notable: float, notes: list[str], left_out: list[int]
) -> tuple[Reference, Findings]:
    """The plan, or else the path as it was meant, which is of more use than a mangled one."""
    distance, turn = result.departures.max(axis=0)
    vehicle = skill.vehicle.name
    if not flyable:
        nearest = f"the nearest plan is off by up to {distance:.2g} m and {np.degrees(turn):.0f}°"
        notes.append(
            f"{vehicle} cannot fly this manoeuvre: {nearest if result.solved else 'no plan was found'}. "
            "The reference keeps the intended path, and must not be flown. Is this the right vehicle?"
        )
    elif distance > notable:
        when = path.times[result.departures[:, 0].argmax()]
        notes.append(
            f"To be flyable by {vehicle} with a margin for feedback, the reference departs from the intended path by "
            f"up to {distance:.2g} m, {when:.1f} s into it, and by {rms(result.departures[:, :1]):.2g} m RMS."
        )
    findings = {
        "notes": notes,
        "left_out": left_out,
        "flyable": flyable,
        "departure_max_m": round(float(distance), 5) if flyable else 0.0,
        "departure_rms_m": round(rms(result.departures[:, :1]), 5) if flyable else 0.0,
    }
    return (knots(result.flight, result.corrections) if flyable else knots(path)), findings


def _is_faithful(result: Plan, path: Flight) -> bool:
    distance, turn = result.departures.max(axis=0)
    farthest = max(MANGLED_SHARE * float(np.linalg.norm(np.ptp(path.positions, axis=0))), MANGLED_DISTANCE)
    return bool(result.solved and distance < farthest and (turn < MANGLED_TURN or not path.has("orientation")))


def _span(flight: Flight) -> float:
    """For how long the position is known, in s."""
    times = flight.times[np.isfinite(flight.positions).all(axis=1)]
    return float(times[-1] - times[0]) if len(times) else 0.0


def _has_path(flight: Flight) -> bool:
    return _span(flight) >= SHORTEST_PATH


def _require_path(flight: Flight) -> None:
    flight.require("position", purpose="a reference")
    if not SHORTEST_PATH <= _span(flight) <= LONGEST_REFERENCE:
        raise LfdError(
            f"{flight.name} has positions for {_span(flight):g} s, "
            f"and a reference needs from {SHORTEST_PATH:g} to {LONGEST_REFERENCE:g} s. Is t in seconds?"
        )
