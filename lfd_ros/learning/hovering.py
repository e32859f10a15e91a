"""Whether a policy holds the model in a hover, judged on the model linearised there."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.lqr import lqr
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import ERROR_NAMES
from lfd_ros.learning.cost.linearised import hover_dynamics
from lfd_ros.learning.cost.stiffness import growth
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.policy import NO_POLICY
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

# Errors must die away at least this fast, in 1/s, even with commands that are this many knots late.
LEAST_DECAY = 0.02
LATE = 1


class Hover:
    """A law is (4, 12): the change of each command for each error."""

    def __init__(self, model: Model) -> None:
        self._a, self._b = hover_dynamics(model)
        self._lags = len(self._a) - len(ERROR_NAMES)

    def decay(self, law: Array) -> float:
        """How fast the slowest error dies away, in 1/s. It is negative if one grows."""
        return -float(np.log(growth(self._a, self._b, -np.pad(law, [(0, 0), (0, self._lags)]), LATE))) / KNOT_PERIOD

    def sound_law(self) -> Array:
        """One that hovers, beside which a single command's law can be judged."""
        cost = Cost.default()
        return np.asarray(-lqr(self._a, self._b, np.pad(cost.q, (0, self._lags)), 10 * cost.r).gain[:, : -self._lags])


def check_policy(skill: Skill) -> None:
    """Raise, with the reason, unless the skill has a policy that hovers its model. Takes under a control period."""
    if skill.policy is None:
        raise LfdError(NO_POLICY)
    if not Hover(skill.model).decay(skill.policy.law) >= LEAST_DECAY:
        missing = ", ".join(skill.policy.uncorrected)
        cause = f"it does not correct {missing}" if missing else "an error does not die away in a hover"
        raise LfdError(f"the policy is unstable in rehearsal: {cause}. Learn it from flights that hover")
