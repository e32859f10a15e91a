"""Learn a skill from flights, whole or a part at a time."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.formats import read_flight
from lfd_ros.flights.jumps import stitch_path
from lfd_ros.flights.origin import check_one_origin, is_take
from lfd_ros.flights.throttle import NO_CURVE, apply_thrust_curve
from lfd_ros.learning.certification import certify
from lfd_ros.learning.cost import learn_cost
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.dynamics.calm_air import in_calm_air
from lfd_ros.learning.logs.noise import denoise
from lfd_ros.learning.trajectory.learner import learn_trajectory
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.skills.provenance import Load, Provenance, Takes, digest_flights
from lfd_ros.skills.skill import PARTS, Skill
from lfd_ros.vehicle.file import Vehicle

log = logging.getLogger(__name__)

METHODS = ("default", "paper")


def learn(
    flights: Iterable[Flight],
    vehicle: str | Path | Vehicle = "quadrotor",
    *,
    only: str | Iterable[str] | None = None,
    reference: Flight | str | Path | None = None,
    method: str = "default",
    announce: Callable[[str], None] = lambda part: None,
) -> Skill:
    """Learn the parts named in `only`, by default all, and take the vehicle's defaults for the rest.

    `reference` supplies the trajectory instead of learning it; times and positions are enough. The method "paper" uses
    plain ridge regression and max-margin inverse RL. `announce` is called with each part as it starts, and then with
    "gate". The gate's verdict is in the findings, unless the model only predicts.
    """
    flights = (flights,) if isinstance(flights, Flight) else tuple(flights)
    if strangers := [flight for flight in flights if not isinstance(flight, Flight)]:
        raise LfdError(f"learn takes flights, as read_flight returns them, not {strangers[0]!r}")
    parts = chosen_parts(only)
    supplied = read_flight(reference) if isinstance(reference, str | Path) else reference
    if not flights and (supplied is None or parts != ("trajectory",)):
        raise LfdError("there are no flights to learn from")

    check_one_origin(flights)
    skill = Skill.default(Vehicle.load(vehicle))
    SafetyLimits.of(skill.vehicle)
    if not skill.vehicle.thrust_curve and any(flight.input_names == THROTTLE_NAMES for flight in flights):
        log.warning(NO_CURVE)
    for part in PARTS:
        if part not in parts and (part != "trajectory" or supplied is None):
            continue
        announce(part)
        try:
            skill = learn_part(part, flights, skill, method, supplied)
        except LfdError as error:
            if only is not None or method not in METHODS:
                raise
            if part in ("dynamics", "trajectory"):
                raise LfdError(f"{error}. --only can leave out the {part}") from None
            # A skill flies without these two, so flights that cannot show them need not cost the rest.
            log.warning("The %s was not learned: %s.", part, error)
            skill = replace(skill, findings={**skill.findings, part: {"notes": [f"Not learned: {error}."]}})
    if not skill.model.flyable:
        return skill
    announce("gate")
    return certify(skill)


def chosen_parts(only: str | Iterable[str] | None) -> tuple[str, ...]:
    """The parts that `only` names, in the order of learning. Raises for an unknown name."""
    if only is None:
        return PARTS
    names = [name.strip().lower() for name in (only.split(",") if isinstance(only, str) else only)]
    if not names or not set(names) <= set(PARTS):
        raise LfdError(f"the parts to learn must be among {', '.join(PARTS)}, not {', '.join(names) or 'none'}")
    return tuple(part for part in PARTS if part in names)


def learn_part(
    part: str, flights: Iterable[Flight], skill: Skill, method: str = "default", supplied: Flight | None = None
) -> Skill:
    """`skill` with one part learned anew from `flights`, given its other parts."""
    if method not in METHODS:
        raise LfdError(f"the method must be {' or '.join(METHODS)}, not {method!r}")
    # The takes come first, so that their indices hold among all the flights.
    flights = tuple(
        apply_thrust_curve(each, skill.vehicle.thrust_curve) for each in sorted(flights, key=is_take, reverse=True)
    )
    check_one_origin(flights)
    if (digest := digest_flights(flights)) != skill.provenance.flights_digest:
        # What was known of other flights, by their indices, does not hold for these.
        takes = Takes(flyable=skill.provenance.takes.flyable)
        skill = replace(
            skill, provenance=Provenance(method=skill.provenance.method, flights_digest=digest, takes=takes)
        )
    teachers = flights if part == "dynamics" or (part == "trajectory" and supplied) else _find_takes(flights)
    paths = tuple(denoise(stitch_path(flight)) for flight in teachers)
    learned: Any
    if part == "dynamics":
        field, (learned, findings) = "model", learn_dynamics(flights, skill.vehicle, method)
        # Corrections are the errors of one model, and say nothing of another's.
        skill = replace(skill, reference=replace(skill.reference, corrections=0 * skill.reference.corrections))
        skill = skill.with_provenance(method=method, load=Load())
    elif part == "trajectory":
        field, (learned, takes, findings) = "reference", learn_trajectory(paths, skill, supplied)
        skill = skill.with_provenance(
            takes=takes.model_copy(update={"digest": digest_flights([*flights, learned.as_flight()])})
        )
    elif part == "cost":
        field, (learned, findings) = "cost", learn_cost(in_calm_air(paths, skill), _as_flown(flights, skill), method)
    else:
        # It brings scikit-learn, which is slow to import.
        from lfd_ros.learning.policy import learn_policy

        field, (learned, findings) = "policy", learn_policy(in_calm_air(paths, skill), _as_flown(flights, skill))
    findings = {**skill.findings, part: {"method": method, **findings}}
    return replace(skill, flights=flights, findings=findings, verdict=None, **{field: learned})


def _find_takes(flights: tuple[Flight, ...]) -> tuple[Flight, ...]:
    if flights and not is_take(flights[0]):
        raise LfdError(
            f"{flights[0].name} was not flown by the pilot alone, so it teaches only the dynamics. "
            "--mode pilot chooses the pilot's parts, and --reference supplies a path"
        )
    return tuple(filter(is_take, flights))


def _as_flown(flights: tuple[Flight, ...], skill: Skill) -> Skill:
    """The skill with a reference that the flights follow, since a pilot's feedback shows only against that."""
    takes = skill.provenance.takes
    is_followed = takes.digest == digest_flights([*flights, skill.reference.as_flight()]) and len(takes.left_out) < len(
        flights
    )
    return skill if is_followed or not skill.model.flyable else learn_part("trajectory", flights, skill)
