"""Apprenticeship learning: fly the skill, add the flight to the data, refit, until it is as good as the pilot.

A flight's value is minus its mean squared distance from the reference, in m². The loop stops once the skill's value is
within alpha / 2 of the pilot's. Where no demonstration flew the reference, the pilot counts as perfect.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.gate import gate
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.skills.skill import Skill

# Against a perfect pilot, this stops at 0.05 m RMS.
ALPHA = 0.005
ROUNDS = 5

Fly = Callable[[Skill, int], tuple[Flight, bool]]
"""From a skill and the round's number, the flight from the start of the reference, and whether it crashed."""


def improve(skill: Skill, fly: Fly, *, alpha: float = ALPHA, rounds: int = ROUNDS) -> Skill:
    """The best skill that was flown in up to `rounds` refits, holding every flight. Its findings hold the curve."""
    if not (alpha >= 0 and rounds >= 1):
        raise LfdError(f"alpha must not be negative, and rounds must be 1 or more, not {alpha:g} and {rounds}")
    gate(skill)
    pilot = pilot_error(skill)
    goal = (pilot**2 + alpha / 2) ** 0.5
    errors: list[float] = []
    best, least, ending = skill, float("inf"), f"It is not within {goal:.3f} m yet. Run more rounds, or fly more."
    for round_ in range(rounds + 1):
        flight, crashed = fly(skill, round_)
        errors.append(tracking_error(flight, skill.reference))
        if not crashed and errors[-1] < least:
            best, least = skill, errors[-1]
        flights = (*skill.flights, replace(flight, name=f"trial-{len(skill.flights) + 1}"))
        if crashed or least <= goal or round_ == rounds:
            ending = (
                "The last flight crashed." if crashed else f"It is within {goal:.3f} m." if least <= goal else ending
            )
            break
        try:
            skill = refit(skill, flights)
        except LfdError as error:
            ending = f"The refitted skill was not flown: {error}."
            break
    summary = f"Flight by flight, the distance from the reference was {', '.join(f'{e:.3f}' for e in errors)} m RMS."
    return _with_curve(replace(best, flights=flights), errors, pilot, [summary, ending])


def improve_from(skill: Skill, flights: Sequence[Flight]) -> Skill:
    """One round, on flights that were recorded with the skill. Raises if the result is unstable or clearly worse."""
    known = {(len(flight), flight.states.tobytes()) for flight in skill.flights}
    if repeated := [flight.name for flight in flights if (len(flight), flight.states.tobytes()) in known]:
        raise LfdError(f"the skill has already learned from {', '.join(repeated)}")
    errors = [path_distance(flight, skill.reference.as_flight()) for flight in flights]
    note = f"Refitted on new flights that were {', '.join(f'{e:.3f}' for e in errors)} m RMS from the reference."
    return _with_curve(refit(skill, (*skill.flights, *flights)), errors, pilot_error(skill), [note])


def refit(skill: Skill, flights: tuple[Flight, ...]) -> Skill:
    """Learn the model again, and plan the same path on it. The cost and the policy stay the pilot's."""
    model, findings = learn_dynamics(
        flights, skill.vehicle, skill.findings.get("dynamics", {}).get("method", "default")
    )
    refitted = replace(skill, model=model, flights=flights, findings={**skill.findings, "dynamics": findings})
    refitted = replace(refitted, reference=learn_reference(flights, refitted, skill.reference.as_flight())[0])
    gate(refitted, skill)
    return refitted


def pilot_error(skill: Skill) -> float:
    """The RMS distance from the reference of the demonstrations that flew it, or zero if none did."""
    findings = skill.findings.get("trajectory", {})
    distances = enumerate(findings.get("distances_m", ()))
    squares = [distance**2 for index, distance in distances if index not in findings.get("left_out", ()) and distance]
    return float(fmean(squares) ** 0.5) if squares else 0.0


def _with_curve(skill: Skill, errors: list[float], pilot: float, notes: list[str]) -> Skill:
    earlier = skill.findings.get("improve", {}).get("rms_reference_m", [])
    curve: dict[str, Any] = {"rms_reference_m": [*earlier, *errors], "pilot_rms_reference_m": pilot, "notes": notes}
    return replace(skill, findings={**skill.findings, "improve": curve})
