"""The gate: the one verdict on whether a skill may fly, how well it will, and in how much wind."""

from __future__ import annotations

from dataclasses import replace

from lfd_ros.control.mpc import ControlLaw
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.rehearsal import Outcome, Rehearsal, Scenario
from lfd_ros.safety.scenarios import LIGHT_GUSTS_M_S, draw_scenarios
from lfd_ros.safety.skill_checks import check_policy
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.skills.verdict import Verdict


def judge(skill: Skill, *, winds: bool = True) -> tuple[Verdict, Scenario | None]:
    """The verdict on `skill` by its provenance, and the rehearsal that it failed, if any.

    Without `winds`, it is not tried in more wind than it must fly in.
    """
    problems = list(skill.provenance.log_faults)
    try:
        validate_skill(skill)
    except LfdError as error:
        problems.append(f"{str(error)[0].upper()}{str(error)[1:]}.")
    if problems:
        return Verdict(problems), None
    scenarios, rehearsal = draw_scenarios(skill), Rehearsal(skill)
    expected: dict[float, float] = {}
    required = [scenarios.calm, *filter(None, [scenarios.taught]), *scenarios.margins]
    for scenario in required + scenarios.stronger * winds:
        outcome = rehearsal.fly(scenario)
        if problem := find_problem(skill, scenario, outcome):
            if scenario in required:
                return Verdict([problem], expected, scenarios.remarks), scenario
            break
        if not scenario.is_margin:
            expected[scenario.wind] = outcome.measured_error
    return Verdict([], expected, scenarios.remarks), None


def rehearse_rival(rival: Skill, skill: Skill) -> float:
    """The RMS error, in m, of `rival` in light gusts on the vehicle that the flights of `skill` show."""
    return Rehearsal(rival).fly(replace(draw_scenarios(skill).calm, gusts=LIGHT_GUSTS_M_S)).error


def gate_policy(skill: Skill) -> None:
    """Raise, with the reason, unless the skill's policy can fly in place of iLQR. A pilot's law need not be exact."""
    validate_skill(skill)
    check_policy(skill)
    rehearsal = Rehearsal(skill, ControlLaw.POLICY)
    for scenario in draw_scenarios(skill).margins:
        if cause := _instability(rehearsal.fly(scenario), SafetyLimits.of(skill.vehicle).max_shaking_rad_s):
            raise LfdError(
                f"the policy is refused: it is unstable in rehearsal {scenario.name}: {cause}. "
                "Learn it from more flights"
            )


def find_problem(skill: Skill, scenario: Scenario, outcome: Outcome) -> str | None:
    """Why a rehearsal's outcome is beyond the safety limits, as a sentence. None if it is within them."""
    safety, is_margin = SafetyLimits.of(skill.vehicle), scenario.is_margin
    if cause := _instability(outcome, safety.max_margin_shaking_rad_s if is_margin else safety.max_shaking_rad_s):
        return f"It is unstable in rehearsal {scenario.name}: {cause}."
    saturated = outcome.saturated & [not is_margin or scenario.strains_thrust, True, True, True]
    share = saturated.any(axis=1).mean()
    if share > (safety.max_margin_saturation_share if is_margin else safety.max_saturation_share):
        return (
            f"In rehearsal {scenario.name}, {COMMAND_NAMES[saturated.sum(axis=0).argmax()]} is at its limit "
            f"{share:.0%} of the time. Demonstrate it more gently, or widen the vehicle's limits."
        )
    may_stray = is_margin and not scenario.yaw_offset
    if outcome.error > (safety.max_margin_error_m if may_stray else safety.max_rehearsal_error_m):
        return f"In rehearsal {scenario.name}, it flies {outcome.error:.2f} m RMS from the reference."
    return None


def _instability(outcome: Outcome, max_shaking: float) -> str | None:
    return outcome.abort or (f"it shakes at {outcome.shaking:.1f} rad/s" if outcome.shaking > max_shaking else None)
