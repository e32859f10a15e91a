"""Whether a policy holds the model in a hover, judged on the model linearised there."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.linearisation import hover_dynamics
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import ERROR_NAMES
from lfd_ros.skills.cost import Cost
from lfd_ros.solver.lqr import lqr, spectral_radius
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

MIN_DECAY_1_S = 0.02  # Errors must die away at least this fast,
DELAY_KNOTS = 1  # even with commands that are this late.


class HoverStability:
    """Judges linear laws on a hovering model. A law is (4, 12): the change of each command for each error."""

    def __init__(self, model: Model) -> None:
        self._a, self._b = hover_dynamics(model, KNOT_PERIOD_S)
        self._lags = len(self._a) - len(ERROR_NAMES)

    def decay(self, law: Array) -> float:
        """How fast the slowest error dies away, in 1/s. It is negative if one grows."""
        return (
            -float(np.log(spectral_radius(self._a, self._b, -np.pad(law, [(0, 0), (0, self._lags)]), DELAY_KNOTS)))
            / KNOT_PERIOD_S
        )

    def sound_law(self) -> Array:
        """One that hovers, beside which a single command's law can be judged."""
        cost = Cost.default()
        return np.asarray(-lqr(self._a, self._b, np.pad(cost.q, (0, self._lags)), 10 * cost.r).gain[:, : -self._lags])
