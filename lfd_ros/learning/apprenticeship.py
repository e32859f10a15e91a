"""Apprenticeship learning: fly the skill, add the flight to the data, and refit, for as long as that gains.

A flight's value is minus its mean squared distance from the reference, in m². The loop goes on until the
skill's value is within alpha / 2 of the pilot's, and beyond that while a refit promises a clear gain. Where no
demonstration flew the reference, the pilot counts as perfect.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.origin import check_one_origin, measure_tracking
from lfd_ros.learning.certification import certify
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.dynamics.payload import compare_loads
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.trajectory.learner import learn_trajectory
from lfd_ros.safety.gate import rehearse_rival
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.skills.verdict import Verdict

# Against a perfect pilot, this stops at 0.05 m RMS.
ALPHA_M2 = 0.005
ROUNDS = 5
MIN_GAIN_SHARE = 0.15  # A clear gain is at least this share of the error,
MIN_GAIN_M = 0.001  # and this distance.

CRASHED = "The last flight crashed, or had to be rescued."
NO_GAIN = "Another refit would gain little."

Fly = Callable[[Skill, int], tuple[Flight, bool]]
"""From a skill and the round's number, the flight from the start of the reference, and whether it crashed."""


def improve(skill: Skill, fly: Fly, *, alpha: float = ALPHA_M2, rounds: int = ROUNDS) -> Skill:
    """The best skill that was flown in up to `rounds` refits, holding every flight.

    Its findings hold the curve and the gate's verdict. No skill that fails the gate is flown.
    """
    if not (alpha >= 0 and rounds >= 1):
        raise LfdError(f"alpha must not be negative, and rounds must be 1 or more, not {alpha:g} and {rounds}")
    if not skill.model.flyable:
        validate_skill(skill)
    pilot, notes = skill.provenance.takes.pilot_error_m, []
    if not _passes(skill := certify(skill, winds=False)):
        with suppress(LfdError):
            skill = refit(skill, skill.flights)
        if not _passes(skill):
            return _with_curve(skill, [], pilot, ["It was not flown, because it fails the gate."])
        notes.append("It failed the gate, so it was first refitted on its own flights.")
    goal = (pilot**2 + alpha / 2) ** 0.5
    errors: list[float] = []
    best, least, ending = skill, math.inf, "It may gain from more rounds."
    for round_ in range(rounds + 1):
        flight, crashed = fly(skill, round_)
        errors.append(tracking_error(flight, skill.reference))
        stalled = least <= goal and errors[-1] >= least
        if not crashed and errors[-1] < least:
            best, least = skill, errors[-1]
        flights = (*skill.flights, replace(flight, name=f"trial-{len(skill.flights) + 1}"))
        check_one_origin(flights)
        if crashed or stalled or round_ == rounds:
            ending = CRASHED if crashed else NO_GAIN if stalled else ending
            break
        try:
            refitted = refit(skill, flights)
        except LfdError as error:
            ending = f"The refit failed: {error}."
            break
        if not _passes(refitted):
            ending = f"The refitted skill was not flown. {refitted.verdict and ' '.join(refitted.verdict.problems)}"
            break
        if least <= goal and not _promises_gain(refitted, skill):
            ending = NO_GAIN
            break
        skill = refitted
    notes += [
        f"Flight by flight, the distance from the reference was {', '.join(f'{e:.3f}' for e in errors)} m RMS.",
        f"It is {'within' if least <= goal else 'not within'} {goal:.3f} m. {ending}",
    ]
    best = replace(best, flights=flights)
    if least == math.inf:
        best = best.with_verdict(Verdict([f"{CRASHED} If it was in more wind than the gate allows, fly in less."]))
    return _with_curve(certify(best) if least < math.inf else best, errors, pilot, notes)


def improve_from(skill: Skill, flights: Sequence[Flight]) -> Skill:
    """One round, on flights that were recorded with the skill. The findings hold the gate's verdict."""
    known = {(len(flight), flight.states.tobytes()) for flight in skill.flights}
    if repeated := [flight.name for flight in flights if (len(flight), flight.states.tobytes()) in known]:
        raise LfdError(f"the skill has already learned from {', '.join(repeated)}")
    errors = [measure_tracking(flight) or path_distance(flight, skill.reference.as_flight()) for flight in flights]
    note = f"Refitted on new flights that were {', '.join(f'{e:.3f}' for e in errors)} m RMS from the reference."
    return _with_curve(
        refit(skill, (*skill.flights, *flights), winds=True), errors, skill.provenance.takes.pilot_error_m, [note]
    )


def refit(skill: Skill, flights: tuple[Flight, ...], winds: bool = False) -> Skill:
    """Learn the model again, plan the same path on it, and `certify` it. The cost and the policy stay the pilot's."""
    check_one_origin(flights)
    load, current = compare_loads(flights, skill)
    model, dynamics = learn_dynamics(load.select(flights), skill.vehicle, skill.provenance.method)
    if load.force_scale != 1:
        dynamics["notes"].append(
            f"The model is for the last flight's weight, {1 / load.force_scale:.2f} times that of most."
        )
    refitted = replace(skill, model=load.apply(model), flights=flights)
    reference, planned, _ = learn_trajectory(current, refitted, skill.reference.as_flight())
    # The rest of what was found is about the pilot's takes, and still holds.
    takes = skill.provenance.takes.model_copy(update={"flyable": planned.flyable})
    trajectory = {**skill.findings.get("trajectory", {}), "flyable": planned.flyable}
    findings = {**skill.findings, "dynamics": dynamics, "trajectory": trajectory}
    refitted = replace(refitted, reference=reference, findings=findings).with_provenance(load=load, takes=takes)
    return certify(refitted, winds=winds)


def _passes(certified: Skill) -> bool:
    return bool(certified.verdict and certified.verdict.passed)


def _promises_gain(refitted: Skill, skill: Skill) -> bool:
    before = rehearse_rival(skill, refitted)
    return before - rehearse_rival(refitted, refitted) > max(MIN_GAIN_SHARE * before, MIN_GAIN_M)


def _with_curve(skill: Skill, errors: list[float], pilot: float, notes: list[str]) -> Skill:
    earlier = skill.findings.get("improve", {}).get("rms_reference_m", [])
    curve: dict[str, Any] = {"rms_reference_m": [*earlier, *errors], "pilot_rms_reference_m": pilot, "notes": notes}
    return replace(skill, findings={**skill.findings, "improve": curve})
