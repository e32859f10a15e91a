"""The checks that a skill passes before every engagement on a real vehicle."""

from __future__ import annotations

from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.control.mission import Mission
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import heading, is_usable
from lfd_ros.safety.gate import gate_policy, judge
from lfd_ros.safety.site import SiteRehearsal
from lfd_ros.safety.skill_checks import find_lift_problems, find_limit_problems, find_solver_problems
from lfd_ros.safety.swept_volume import SweptVolume
from lfd_ros.safety.traits import ASSUMED_TRAITS, AutopilotTraits
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.verdict import Verdict


class Readiness(NamedTuple):
    """Why a mission may not start, and the gate's verdict if it passed."""

    problems: list[str]
    verdict: Verdict | None = None


class PreflightCheck:
    """Does the slow checks once for each skill of the mission, and the quick ones whenever it is asked.

    With `winds`, the verdict also says how much wind the skill can fly in.
    """

    def __init__(self, mission: Mission, winds: bool = False) -> None:
        self._mission, self._winds = mission, winds
        self._checked: tuple[Skill, ControlLaw] | None = None
        self._swept_for: tuple[Skill, AutopilotTraits] | None = None
        self._readiness = Readiness([])
        self._slowness: list[str] = []
        self._of_site: list[str] = []

    def run(self, state: Array | None, autopilot: AutopilotTraits | None, thorough: bool = True) -> Readiness:
        """For a start from `state`, (13,), if that is known. Only if `thorough` may this take seconds."""
        if state is not None and not is_usable(state.tolist()):
            return Readiness(["the state is not finite"])
        autopilot = autopilot or ASSUMED_TRAITS
        if thorough:
            self._check_slowly(autopilot, 0.0 if state is None else float(heading(state)))
        elif (self._mission.skill, self._mission.law) != self._checked:
            return Readiness(["a new skill is being checked: engage again in a moment"])
        breaches = [] if state is None else self._swept_volume.problems(state, self._mission.anchor, autopilot.lean)
        return self._readiness._replace(problems=self._readiness.problems + self._slowness + self._of_site + breaches)

    def _check_slowly(self, autopilot: AutopilotTraits, facing: float) -> None:
        skill, law = wanted = self._mission.skill, self._mission.law
        if is_new := wanted != self._checked:
            self._readiness, self._checked = self._check_skill(skill, law), wanted
            self._site = None if self._readiness.problems else SiteRehearsal(skill, law)
        # A computer that was busy may have time now.
        if is_new or self._slowness:
            self._slowness = find_solver_problems(skill)
        settings = autopilot.settings
        if (skill, settings) != self._swept_for:
            self._swept_volume, self._swept_for = SweptVolume(skill, settings), (skill, settings)
        self._of_site = self._site.find_problems(autopilot, facing) if self._site else []

    def _check_skill(self, skill: Skill, law: ControlLaw) -> Readiness:
        problems, (verdict, _) = find_limit_problems(skill) + find_lift_problems(skill), judge(skill, winds=self._winds)
        if not verdict.passed:
            return Readiness([*problems, f"the skill is refused: {' '.join(verdict.notes).removesuffix('.')}"])
        try:
            if law is ControlLaw.POLICY:
                gate_policy(skill)
        except LfdError as error:
            problems.append(f"the skill is refused: {error}")
        return Readiness(problems, verdict)
