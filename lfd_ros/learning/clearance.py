"""The checks that a skill passes before every engagement on a real vehicle."""

from lfd_ros.arrays import Array
from lfd_ros.control.mission import Mission
from lfd_ros.control.monitor import is_usable
from lfd_ros.control.readiness import Footprint, limit_problems, solver_problems
from lfd_ros.errors import LfdError
from lfd_ros.learning.rehearsal import gate, gate_policy
from lfd_ros.skills.skill import Skill


class Clearance:
    """Does the slow checks once for each skill of the mission, and the quick ones whenever it is asked."""

    def __init__(self, mission: Mission) -> None:
        self._mission = mission
        self._checked: Skill | None = None
        self._problems: list[str] = []
        self._slowness: list[str] = []

    def problem(self, state: Array, thorough: bool) -> str | None:
        """Why the mission may not start from `state`. Only if `thorough` may this take seconds."""
        skill = self._mission.skill
        if thorough and skill is not self._checked:
            self._footprint, self._problems = Footprint(skill), limit_problems(skill)
            try:
                gate(skill)
                if self._mission.imitates:
                    gate_policy(skill)
            except LfdError as error:
                self._problems.append(f"the skill is refused: {error}")
        # A computer that was busy may have time now.
        if thorough and (skill is not self._checked or self._slowness):
            self._slowness, self._checked = solver_problems(skill), skill
        if skill is not self._checked:
            return "a new skill is being checked: engage again in a moment"
        if not is_usable(state.tolist()):
            return "the state is not finite"
        return (
            "; ".join(self._problems + self._slowness + self._footprint.problems(state, self._mission.anchor)) or None
        )
