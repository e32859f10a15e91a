"""Prepare a skill for the gate: gather what its flights show, and make it gentler if only that passes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.priors import FLAP_TERMS
from lfd_ros.errors import LfdError
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.dynamics.learn import LATE_TOLERANCE_S, identify
from lfd_ros.learning.logs.command_faults import find_clock_faults, find_sign_faults
from lfd_ros.learning.logs.dataset import MAX_LOG_STEP_S
from lfd_ros.learning.logs.yaw_offset import describe_yaw_offset, find_yaw_offsets, suspect_compass_error
from lfd_ros.learning.trajectory.easing import ease_reference, is_demanding
from lfd_ros.safety.gate import find_problem, judge, rehearse_rival
from lfd_ros.safety.rehearsal import Rehearsal
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.provenance import Identified, digest_flights, digest_vehicle
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill

# Each softer cost that is tried has its weights on the state divided by one of these.
SOFTENINGS = (2.0, 5.0, 15.0, 60.0)
# A reference that needs most of the commands' range is also tried at these shares of its pace.
SLOWER_PACES = (0.85, 0.75)
WORSE_RATIO = 2.0  # A skill is clearly worse than the one in use at this many times its error,
WORSE_MARGIN_M = 0.02  # plus this distance.


def gather_evidence(skill: Skill) -> Skill:
    """`skill` with the plants and the faults that its flights show now, whatever was stored with it."""
    flights, vehicle, identified = skill.flights, skill.vehicle, _identify(skill) if skill.model.flyable else None
    fitted = identified.model if identified else Model.nominal(vehicle.nominal)
    commands = list(find_sign_faults(flights, vehicle)) or find_clock_faults(flights, fitted, vehicle)
    faults = (*map(describe_yaw_offset, find_yaw_offsets(flights)), *commands)
    return skill.with_provenance(
        identified=identified,
        compass_error_rad=suspect_compass_error(flights),
        log_faults=faults,
        flights_digest=digest_flights(flights),
        vehicle_digest=digest_vehicle(vehicle),
    )


def certify(skill: Skill, *, winds: bool = True, soften: bool = True) -> Skill:
    """`skill` with the gate's verdict. With `soften`, if only a gentler version of it passes, it becomes that."""
    verdict, hardest = judge(skill := gather_evidence(skill), winds=winds)
    for change, safer in _propose_gentler(skill) if soften and hardest else ():
        assert hardest
        if find_problem(safer, hardest, Rehearsal(safer).fly(hardest)):
            continue
        second, failed_in = judge(safer, winds=winds)
        if second.passed:
            remark = f"{change}, because as learned it failed. {verdict.problems[0]}"
            return safer.with_verdict(replace(second, remarks=[remark, *second.remarks]))
        hardest = failed_in or hardest
    return skill.with_verdict(verdict)


def approve(skill: Skill, in_use: Skill | None = None, *, winds: bool = False, soften: bool = False) -> Skill:
    """`certify`, for what is about to fly. Raises, with the reason, if it fails or is clearly worse than `in_use`."""
    validate_skill(skill)
    certified = certify(skill, winds=winds, soften=soften)
    if certified.verdict and not certified.verdict.passed:
        raise LfdError(" ".join(certified.verdict.notes).removesuffix("."))
    if in_use is not None and (error := rehearse_rival(certified, certified)) > WORSE_MARGIN_M:
        before = rehearse_rival(replace(in_use, reference=skill.reference), certified)
        if error > WORSE_RATIO * before + WORSE_MARGIN_M:
            raise LfdError(
                f"in rehearsal it flies {error:.2f} m RMS from the reference, "
                f"clearly worse than the {before:.2f} m of the model and cost in use"
            )
    return certified


def _identify(skill: Skill) -> Identified | None:
    """From those of the skill's flights that can show the dynamics, for the load of the last."""
    load = skill.provenance.load
    flights = [flight for flight in load.select(skill.flights) if flight.input_names == COMMAND_NAMES]
    try:
        found = identify([flight for flight in flights if usual_step(flight.times) <= MAX_LOG_STEP_S], skill.vehicle)
    except LfdError:
        return None
    return Identified(
        model=load.apply(found.model),
        refits=tuple(map(load.apply, found.refits)),
        winds_m_s=tuple((wind.speed, wind.gusts) for wind in found.winds),
        unproven_flaps=tuple(term for term in FLAP_TERMS if term in found.unfitted),
        is_timed=not {"rate_lag", "delay"} <= found.unfitted,
        may_be_stamped_late=found.apparent_delay < -LATE_TOLERANCE_S,
    )


def _propose_gentler(skill: Skill) -> Iterator[tuple[str, Skill]]:
    """What to try in place of a skill that fails, the smallest change first."""

    def soften(stiff: Skill, factor: float) -> Skill:
        return replace(stiff, cost=Cost(stiff.cost.q / factor, stiff.cost.r))

    for factor in SOFTENINGS[:-1]:
        yield f"The cost was made {factor:g} times softer", soften(skill, factor)
    for pace in SLOWER_PACES if is_demanding(skill) else ():
        if eased := ease_reference(skill, pace):
            change = f"The reference was rounded off and slowed to {pace:.0%} of its pace"
            yield change, eased
            for factor in SOFTENINGS[1:-1]:
                yield f"{change}, and the cost made {factor:g} times softer", soften(eased, factor)
    yield f"The cost was made {SOFTENINGS[-1]:g} times softer", soften(skill, SOFTENINGS[-1])

    nominal = replace(Model.nominal(skill.vehicle.nominal), force=skill.model.force, noise=skill.model.noise)
    nominal = replace(nominal, delay=max(nominal.delay, skill.model.delay))
    # Corrections of the torque are the errors of the learned rate loop.
    reference = replace(skill.reference, corrections=skill.reference.corrections * np.repeat([1.0, 0.0], 3))
    plain = replace(skill, model=nominal, reference=reference)
    yield "The rate loop and the lags were set to the nominal ones", plain
    change = f"The rate loop was set to the nominal one, and the cost made {SOFTENINGS[1]:g} times softer"
    yield change, soften(plain, SOFTENINGS[1])
