"""Learn a reference from demonstrations, or complete one that is supplied."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lfd_ros.arrays import rms
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.calm_air import in_calm_air
from lfd_ros.learning.scoring import path_distance
from lfd_ros.learning.trajectory.completion import complete_path, path_from_poses
from lfd_ros.learning.trajectory.corrections import local_corrections
from lfd_ros.learning.trajectory.optimisation import (
    DEMONSTRATED_WEIGHTS,
    SUPPLIED_WEIGHTS,
    OptimisedPath,
    optimise_path,
    to_reference,
)
from lfd_ros.learning.trajectory.placement import find_turn
from lfd_ros.learning.trajectory.screening import has_path, require_path, screen_flights
from lfd_ros.learning.trajectory.selection import HOVER_RADIUS_M, ends_in_hover, follows, is_hover, trim_idle_ends
from lfd_ros.learning.trajectory.takes import Take, mean_trajectory
from lfd_ros.learning.trajectory.waypoints import path_through
from lfd_ros.skills.provenance import Takes
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import Reference
from lfd_ros.trajectory.transform import Placement

Findings = dict[str, Any]
Learned = tuple[Reference, Takes, Findings]

MAX_DEPARTURE_SHARE = 0.05  # A plan is no longer the manoeuvre if it strays by this share of its span,
MAX_DEPARTURE_M = 0.5  # and by this distance,
MAX_DEPARTURE_RAD = 1.0  # or if it turns away by this angle.
NOTABLE_SUPPLIED_DEPARTURE_M = 0.01  # Less than each of these is not worth a note.
NOTABLE_DEMONSTRATED_DEPARTURE_M = 0.15
NOTABLE_TURN_RAD = 0.2
NOTABLE_DEPTH_M = 0.01  # Under z = 0.


def learn_reference(
    flights: Sequence[Flight], skill: Skill, supplied: Flight | None = None, *, corrections: bool = True
) -> tuple[Reference, Findings]:
    """The reference for `skill`'s model and limits, and the findings that docs/reference.md lists.

    With `supplied` times and positions, the flights give only local corrections. `corrections=False` gives none.
    """
    reference, _, findings = learn_trajectory(flights, skill, supplied, corrections)
    return reference, findings


def learn_trajectory(
    flights: Sequence[Flight], skill: Skill, supplied: Flight | None = None, corrections: bool = True
) -> Learned:
    """As `learn_reference`, with how the flights lie along the reference."""
    notes = []
    if not skill.model.flyable:
        skill = replace(skill, model=Model.nominal(skill.vehicle.nominal))
        notes.append("The model's inputs are not the standard command, so the reference is planned on the nominal one.")
    if supplied is None:
        reference, takes, findings = _learn_demonstrated(flights, skill, corrections)
    else:
        reference, takes, findings = _complete_supplied(supplied, flights, skill, corrections)
    meant = reference.as_flight()
    notes += findings["notes"]
    if (depth := -meant.positions[:, 2].min()) > NOTABLE_DEPTH_M:
        notes.append(
            f"The path goes {depth:.2f} m under z = 0, which is the floor in simulation. "
            "If the log's origin is above the floor, fly it with anchor:=here from high enough."
        )
    line = path_from_poses(meant.times, meant.positions, None)
    paths = [path_from_poses(flight.times, flight.positions, None) for flight in takes.place(flights)]
    distances = [round(path_distance(path, line), 4) if has_path(path) else None for path in paths]
    placed = [{"flight": index, **placement._asdict()} for index, placement in takes.placements.items()]
    findings |= {"notes": notes, "left_out": list(takes.left_out), "flyable": takes.flyable, "placed": placed}
    findings |= {"distances_m": distances} | measure_reference(reference)
    return reference, takes.model_copy(update={"distances_m": tuple(distances)}), findings


def measure_reference(reference: Reference) -> Findings:
    """The findings that follow from a reference alone."""
    return {
        "duration_s": round(reference.duration, 2),
        "peak_speed_m_s": round(float(np.linalg.norm(reference.as_flight().velocities, axis=1).max()), 2),
        "force_correction_m_s2": round(rms(reference.corrections[:, :3]), 4),
        "torque_correction_rad_s2": round(rms(reference.corrections[:, 3:]), 4),
    }


def _learn_demonstrated(flights: Sequence[Flight], skill: Skill, corrections: bool) -> Learned:
    model, limits = skill.model, skill.vehicle.limits
    screening = screen_flights(in_calm_air(flights, skill), skill.vehicle)
    path, takes = screening.path, screening.takes

    # The first alignment was to one flight and its errors. The next is to what the model makes of them all.
    path = trim_idle_ends(mean_trajectory(list(takes.values()), path))
    oriented = path.has("orientation")
    smoothed = optimise_path(complete_path(path, limits), model, limits, DEMONSTRATED_WEIGHTS)
    if _is_faithful(smoothed, path):
        path = smoothed.flight
    path = mean_trajectory([Take.along(take.flight, path) for take in takes.values()], path)

    disturbances = None
    if corrections and any(flights[index].has("inputs") for index in takes):
        takes = {index: Take.along(take.flight, path) for index, take in takes.items()}
        disturbances = local_corrections(_as_flown(takes, flights), model, skill.vehicle)
    whole = complete_path(path, limits)
    result = optimise_path(whole, model, limits, DEMONSTRATED_WEIGHTS, disturbances, ends_in_hover(path))
    notes = list(screening.notes)
    # The wandering of hovers cancels in their mean, and a small manoeuvre does not.
    if is_hover(path, HOVER_RADIUS_M / np.sqrt(len(takes))):
        reach = np.linalg.norm(path.positions - path.positions.mean(axis=0), axis=1).max()
        notes.append(f"The path drifts within {reach:.2f} m of one place, so this skill is a hover, or little more.")
    if not oriented:
        notes.append("The demonstrations have no orientation, so the reference faces east and tilts as its path needs.")
    laid = Takes(
        left_out=tuple(screening.left_out), placements=screening.placements, flyable=_is_faithful(result, path)
    )
    return _outcome(result, whole, skill, laid, NOTABLE_DEMONSTRATED_DEPARTURE_M, notes)


def _complete_supplied(supplied: Flight, flights: Sequence[Flight], skill: Skill, corrections: bool) -> Learned:
    require_path(supplied)
    model, limits = skill.model, skill.vehicle.limits
    whole = complete_path(path_through(supplied), limits)
    result = optimise_path(whole, model, limits, SUPPLIED_WEIGHTS)
    flown = result.flight if result.solved else whole
    takes, placements = _find_followers(in_calm_air(flights, skill), flown)
    if corrections and (disturbances := local_corrections(_as_flown(takes, flights), model, skill.vehicle)) is not None:
        result = optimise_path(whole, model, limits, SUPPLIED_WEIGHTS, disturbances)

    others = [index for index in range(len(flights)) if index not in takes]
    notes = []
    if others:
        names = ", ".join(flights[index].name for index in others)
        notes.append(f"No local corrections come from {names}, which did not follow {supplied.name}.")
    if supplied.has("orientation") and result.solved and (turn := result.departures[:, 1].max()) > NOTABLE_TURN_RAD:
        notes.append(
            f"To keep to its positions, the reference turns up to {np.degrees(turn):.0f}° from {supplied.name}."
        )
    notes += [f"{flights[index].name} {place.describe()} onto {supplied.name}." for index, place in placements.items()]
    laid = Takes(left_out=tuple(others), placements=placements, flyable=result.solved)
    return _outcome(result, whole, skill, laid, NOTABLE_SUPPLIED_DEPARTURE_M, notes)


def _find_followers(flights: Sequence[Flight], path: Flight) -> tuple[dict[int, Take], dict[int, Placement]]:
    """By index, the flights that followed `path` on some heading, and what lays the turned ones onto it."""
    takes, placements = {}, {}
    for index, flight in enumerate(flights):
        if not has_path(flight):
            continue
        if follows(take := Take.along(flight, path), path):
            takes[index] = take
        elif (turn := find_turn(flight, path)) and follows(
            take := Take.along(Placement(turn).apply(flight), path), path
        ):
            takes[index] = take
            placements[index] = Placement(
                turn, np.mean(path.positions - take.positions(path), axis=0).round(4).tolist()
            )
    return takes, placements


def _as_flown(takes: Mapping[int, Take], flights: Sequence[Flight]) -> list[Take]:
    """The takes' timing, on the flights as they were logged: the model is judged only against what happened."""
    return [
        Take(flights[index], take.times, flights[index].resampled(take.times).states) for index, take in takes.items()
    ]


def _outcome(
    result: OptimisedPath, path: Flight, skill: Skill, takes: Takes, notable: float, notes: list[str]
) -> Learned:
    """The plan, or else the path as it was meant, which is of more use than a mangled one."""
    distance, turn = result.departures.max(axis=0)
    vehicle, flyable = skill.vehicle.name, takes.flyable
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
        "departure_max_m": round(float(distance), 5) if flyable else 0.0,
        "departure_rms_m": round(rms(result.departures[:, :1]), 5) if flyable else 0.0,
    }
    return (to_reference(result.flight, result.corrections) if flyable else to_reference(path)), takes, findings


def _is_faithful(result: OptimisedPath, path: Flight) -> bool:
    distance, turn = result.departures.max(axis=0)
    farthest = max(MAX_DEPARTURE_SHARE * float(np.linalg.norm(np.ptp(path.positions, axis=0))), MAX_DEPARTURE_M)
    return bool(result.solved and distance < farthest and (turn < MAX_DEPARTURE_RAD or not path.has("orientation")))
