"""The checks that a skill passes before every engagement on a real vehicle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lfd_ros.arrays import Array
from lfd_ros.control.mission import Mission
from lfd_ros.control.monitor import is_usable
from lfd_ros.control.readiness import Footprint, lift_problems, limit_problems, solver_problems
from lfd_ros.errors import LfdError
from lfd_ros.learning.gate import gate, gate_policy
from lfd_ros.skills.skill import Skill


class Clearance:
    """Does the slow checks once for each skill of the mission, and the quick ones whenever it is asked."""

    def __init__(self, mission: Mission, winds: bool = False) -> None:
        self._mission, self._winds = mission, winds
        self.verdict: Mapping[str, Any] | None = None
        """The gate's findings, once the skill has passed. With `winds`, they say how much wind it can fly in."""
        self._checked: tuple[Skill, bool] | None = None
        self._problems: list[str] = []
        self._slowness: list[str] = []

    def problems(self, state: Array | None, thorough: bool = True) -> list[str]:
        """Why the mission may not start, from `state` if that is known. Only if `thorough` may this take seconds."""
        skill, imitates = wanted = self._mission.skill, self._mission.imitates
        if wanted != self._checked:
            if not thorough:
                return ["a new skill is being checked: engage again in a moment"]
            self._footprint, self._problems = Footprint(skill), limit_problems(skill) + lift_problems(skill)
            self.verdict = None
            try:
                self.verdict = gate(skill, winds=self._winds).findings["gate"]
                if imitates:
                    gate_policy(skill)
            except LfdError as error:
                self._problems.append(f"the skill is refused: {error}")
        # A computer that was busy may have time now.
        if thorough and (wanted != self._checked or self._slowness):
            self._slowness, self._checked = solver_problems(skill), wanted
        if state is None:
            return self._problems + self._slowness
        if not is_usable(state.tolist()):
            return ["the state is not finite"]
        return self._problems + self._slowness + self._footprint.problems(state, self._mission.anchor)
