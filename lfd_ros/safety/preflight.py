"""The checks that a skill passes before every engagement on a real vehicle."""

from __future__ import annotations

from typing import NamedTuple

from lfd_ros.arrays import Array
from lfd_ros.control.mission import Mission
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import is_usable
from lfd_ros.safety.gate import gate_policy, judge
from lfd_ros.safety.skill_checks import find_lift_problems, find_limit_problems, find_solver_problems
from lfd_ros.safety.swept_volume import SweptVolume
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
        self._readiness = Readiness([])
        self._slowness: list[str] = []

    def run(self, state: Array | None, thorough: bool = True) -> Readiness:
        """For a start from `state`, (13,), if that is known. Only if `thorough` may this take seconds."""
        skill, law = wanted = self._mission.skill, self._mission.law
        if wanted != self._checked:
            if not thorough:
                return Readiness(["a new skill is being checked: engage again in a moment"])
            self._swept_volume, self._readiness = SweptVolume(skill), self._check_skill(skill, law)
        # A computer that was busy may have time now.
        if thorough and (wanted != self._checked or self._slowness):
            self._slowness, self._checked = find_solver_problems(skill), wanted
        if state is not None and not is_usable(state.tolist()):
            return Readiness(["the state is not finite"])
        breaches = [] if state is None else self._swept_volume.problems(state, self._mission.anchor)
        return self._readiness._replace(problems=self._readiness.problems + self._slowness + breaches)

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
