"""How hard a controller may work. A pilot's gains are soft because the pilot is late, so the model decides this."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.linearisation import hover_dynamics
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.skills.cost import Cost
from lfd_ros.solver.lqr import lqr, spectral_radius
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

MAX_FACTOR = 1e6
MAX_AXIS_FACTOR = 10.0
PRECISION = 1.03
# Which commands are made cheaper together: those that tilt, and the thrust. The heading keeps the common factor.
AXES = np.array([[0, 1, 1, 0], [1, 0, 0, 0]])


def scale_for_delay_margin(cost: Cost, model: Model, margin: float, tilt: float = 0.0) -> Cost:
    """`cost`, with q raised, and r lowered on each of `AXES`, by the largest factors that leave a delay `margin`, in s.

    Raises if no factor does. In a hover the axes hardly interact, so one that must be soft need not soften the others.
    The margin also holds with the weights that the thrust and the tilt meet once the vehicle leans by `tilt`, in rad.
    """
    a, b = hover_dynamics(model, KNOT_PERIOD_S)

    def is_stable(q: Array, r: Array) -> bool:
        gain = lqr(a, b, np.pad(q, (0, len(a) - len(q))), r).gain
        return spectral_radius(a, b, gain, round(margin / KNOT_PERIOD_S)) < 1

    def stiffen(q: Array, r: Array, cheaper: Array | int, low: float, high: float) -> float:
        """The largest stable factor, from `low` to `high`, by which to divide the `cheaper` entries of r."""
        while high > PRECISION * low:
            middle = float(np.sqrt(low * high))
            trial = r / middle**cheaper
            low, high = (middle, high) if is_stable(q, trial) and is_stable(_lean(q, tilt), trial) else (low, middle)
        return low

    if (common := stiffen(cost.q, cost.r, 1, 1 / MAX_FACTOR, MAX_FACTOR)) == 1 / MAX_FACTOR:
        raise LfdError(f"no weights hover the model with {1000 * margin:.0f} ms more delay")
    q, r = common * cost.q, cost.r
    # The axis that set that factor is at its limit, and would hold back the others by any slight coupling.
    for axis in AXES:
        r = r / (stiffen(q / 2, cost.r, axis, 2.0, 2 * MAX_AXIS_FACTOR) / 2) ** axis
    return Cost(q * stiffen(q, r, 1, 1 / MAX_AXIS_FACTOR, 1.0), r)


def _lean(q: Array, tilt: float) -> Array:
    """The weights on position and velocity along the axes of a body that leans by `tilt`."""
    leaning, share = q.copy(), np.sin(tilt) ** 2
    for x, y, z in (0, 1, 2), (6, 7, 8):
        leaning[[x, y, z]] += share * (np.array([q[z], q[z], max(q[x], q[y])]) - q[[x, y, z]])
    return leaning
