"""The gate: the one verdict on whether a skill may fly, how well it will, and in how much wind."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lfd_ros.control.gate import check
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.command_faults import find_clock_faults, find_sign_faults
from lfd_ros.learning.hovering import check_policy
from lfd_ros.learning.rehearsal import Outcome, Rehearsal, Scenario
from lfd_ros.learning.scenarios import LIGHT_GUSTS_M_S, Scenarios, draw_scenarios
from lfd_ros.learning.trajectory.easing import ease_reference, is_demanding
from lfd_ros.learning.yaw_offset import describe_yaw_offset, find_yaw_offsets
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.skill import Skill

# RMS distances from the reference. The first leaves room for worse gusts, and the second is for plants that are wrong.
MAX_ERROR_M = 0.15
MAX_MARGIN_ERROR_M = 0.5
# A margin has only light gusts, and stands for what no plant holds of real aerobatics, so it is allowed less.
MAX_SHAKING_RAD_S = 0.6
MAX_MARGIN_SHAKING_RAD_S = 0.45
# Shares of the time with a command at a limit. In a margin the thrust counts only where it is strained on purpose.
MAX_SATURATION = 0.08
MAX_MARGIN_SATURATION = 0.05
# Clearly worse is over this many times the error of the skill in use, plus this distance.
WORSE_RATIO = 2.0
WORSE_MARGIN_M = 0.02
# Each softer cost that is tried has its weights on the state divided by one of these.
SOFTENINGS = (2.0, 5.0, 15.0, 60.0)
# A reference that needs most of the commands' range is also tried at these shares of its pace.
SLOWER_PACES = (0.85, 0.75)


@dataclass(frozen=True)
class Verdict:
    """What the gate says of a skill."""

    problems: list[str]
    """Why it must not be flown, as sentences. Empty if it passed."""
    expected: dict[float, float] = field(default_factory=dict)
    """By each wind that it flew, in m/s, the RMS distance of the measured position from the reference, in m."""
    remarks: list[str] = field(default_factory=list)
    failed_in: Scenario | None = None
    """The rehearsal that it failed, unless the fault is in the flights or the reference."""

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def max_wind(self) -> float:
        return max(self.expected, default=0.0)

    @property
    def notes(self) -> list[str]:
        """Sentences for users. The last one is the verdict itself."""
        if not self.passed:
            return [*self.remarks, *self.problems, "The skill must not be flown."]
        errors = ", ".join(
            f"{error:.2g} m {f'in {wind:.1f} m/s' if wind else 'RMS from the reference in calm air'}"
            for wind, error in self.expected.items()
        )
        limit = f"up to {self.max_wind:.1f} m/s of wind" if self.max_wind else "calm air only"
        return [*self.remarks, f"The skill passed, for {limit}. Expect {errors}."]

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "max_wind_m_s": round(self.max_wind, 2),
            "winds_m_s": [round(wind, 2) for wind in self.expected],
            "expected_rms_m": [round(error, 4) for error in self.expected.values()],
            "notes": self.notes,
        }


def judge(skill: Skill, *, winds: bool = True) -> Verdict:
    """The verdict on `skill` as it is. Without `winds`, it is not tried in more wind than it must fly in."""
    scenarios = draw_scenarios(skill) if skill.model.flyable else None
    if problems := [*_find_faults(skill, scenarios)]:
        return Verdict(problems)
    assert scenarios is not None
    return _rehearse(skill, scenarios, winds)


def certify(skill: Skill, *, winds: bool = True, soften: bool = True) -> Skill:
    """`skill` with the verdict in its findings. If only a gentler version of it passes, it becomes that."""
    verdict = judge(skill, winds=winds)
    if soften and (hardest := verdict.failed_in):
        scenarios = draw_scenarios(skill)
        for change, safer in _safer(skill):
            if _find_problem(hardest, Rehearsal(safer).fly(hardest)):
                continue
            if (second := _rehearse(safer, scenarios, winds)).passed:
                remark = f"{change}, because as learned it failed. {verdict.problems[0]}"
                skill, verdict = safer, replace(second, remarks=[remark, *second.remarks])
                break
            hardest = second.failed_in or hardest
    return replace(skill, findings={**skill.findings, "gate": verdict.findings})


def gate(skill: Skill, in_use: Skill | None = None, *, winds: bool = False, soften: bool = False) -> Skill:
    """`certify`, for what is about to fly. Raises, with the reason, if it fails or is clearly worse than `in_use`."""
    check(skill)
    certified = certify(skill, winds=winds, soften=soften)
    if not (verdict := certified.findings["gate"])["passed"]:
        raise LfdError(" ".join(verdict["notes"]).removesuffix("."))
    if in_use is not None and (error := compare(certified, certified)) > WORSE_MARGIN_M:
        before = compare(replace(in_use, reference=skill.reference), certified)
        if error > WORSE_RATIO * before + WORSE_MARGIN_M:
            raise LfdError(
                f"in rehearsal it flies {error:.2f} m RMS from the reference, "
                f"clearly worse than the {before:.2f} m of the model and cost in use"
            )
    return certified


def compare(rival: Skill, skill: Skill) -> float:
    """The RMS error, in m, of `rival` in light gusts on the vehicle that the flights of `skill` show."""
    return Rehearsal(rival).fly(replace(draw_scenarios(skill).calm, gusts=LIGHT_GUSTS_M_S)).error


def gate_policy(skill: Skill) -> None:
    """Raise, with the reason, unless the skill's policy can fly in place of iLQR. A pilot's law need not be exact."""
    check(skill)
    check_policy(skill)
    rehearsal = Rehearsal(skill, imitate=True)
    for scenario in draw_scenarios(skill).margins:
        if cause := _instability(rehearsal.fly(scenario), MAX_SHAKING_RAD_S):
            raise LfdError(
                f"the policy is refused: it is unstable in rehearsal {scenario.name}: {cause}. "
                "Learn it from more flights"
            )


def _find_faults(skill: Skill, scenarios: Scenarios | None) -> Iterator[str]:
    """What is wrong with the logs, which no rehearsal on them can show, and then with the skill itself."""
    yield from map(describe_yaw_offset, find_yaw_offsets(skill.flights))
    signs = list(find_sign_faults(skill.flights, skill.vehicle))
    fitted = scenarios.evidence.model if scenarios and scenarios.evidence else skill.vehicle.nominal.model
    yield from signs or find_clock_faults(skill.flights, fitted, skill.vehicle)
    try:
        check(skill)
    except LfdError as error:
        yield f"{str(error)[0].upper()}{str(error)[1:]}."


def _rehearse(skill: Skill, scenarios: Scenarios, winds: bool) -> Verdict:
    rehearsal, remarks = Rehearsal(skill), scenarios.remarks
    expected: dict[float, float] = {}
    required = [scenarios.calm, *filter(None, [scenarios.taught]), *scenarios.margins]
    for scenario in required + scenarios.stronger * winds:
        outcome = rehearsal.fly(scenario)
        if problem := _find_problem(scenario, outcome):
            if scenario in required:
                return Verdict([problem], expected, remarks, scenario)
            break
        if not scenario.is_margin:
            expected[scenario.wind] = outcome.measured_error
    return Verdict([], expected, remarks)


def _find_problem(scenario: Scenario, outcome: Outcome) -> str | None:
    is_margin = scenario.is_margin
    if cause := _instability(outcome, MAX_MARGIN_SHAKING_RAD_S if is_margin else MAX_SHAKING_RAD_S):
        return f"It is unstable in rehearsal {scenario.name}: {cause}."
    saturated = outcome.saturated & [not is_margin or scenario.strains_thrust, True, True, True]
    if (share := saturated.any(axis=1).mean()) > (MAX_MARGIN_SATURATION if is_margin else MAX_SATURATION):
        return (
            f"In rehearsal {scenario.name}, {COMMAND_NAMES[saturated.sum(axis=0).argmax()]} is at its limit "
            f"{share:.0%} of the time. Demonstrate it more gently, or widen the vehicle's limits."
        )
    if outcome.error > (MAX_MARGIN_ERROR_M if is_margin and not scenario.yaw_offset else MAX_ERROR_M):
        return f"In rehearsal {scenario.name}, it flies {outcome.error:.2f} m RMS from the reference."
    return None


def _instability(outcome: Outcome, max_shaking: float) -> str | None:
    return outcome.abort or (f"it shakes at {outcome.shaking:.1f} rad/s" if outcome.shaking > max_shaking else None)


def _safer(skill: Skill) -> Iterator[tuple[str, Skill]]:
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

    nominal = replace(skill.vehicle.nominal.model, force=skill.model.force, noise=skill.model.noise)
    nominal = replace(nominal, delay=max(nominal.delay, skill.model.delay))
    # Corrections of the torque are the errors of the learned rate loop.
    reference = replace(skill.reference, corrections=skill.reference.corrections * np.repeat([1.0, 0.0], 3))
    plain = replace(skill, model=nominal, reference=reference)
    yield "The rate loop and the lags were set to the nominal ones", plain
    change = f"The rate loop was set to the nominal one, and the cost made {SOFTENINGS[1]:g} times softer"
    yield change, soften(plain, SOFTENINGS[1])
