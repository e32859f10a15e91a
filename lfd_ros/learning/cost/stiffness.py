"""How hard a controller may work. A pilot's gains are soft because the pilot is late, so the model decides this."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.control.lqr import lqr
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import ERROR_NAMES
from lfd_ros.learning.cost.linearised import hover_dynamics
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.reference import KNOT_PERIOD

# The hovering model must stay stable with this much more delay than it has, in s.
DELAY_MARGIN = 0.08
WIDEST_FACTOR = 1e6
WIDEST_AXIS_FACTOR = 10.0
PRECISION = 1.03
# The errors that the tilt undoes, and those that the thrust does. The heading keeps the common factor.
AXES = (("px", "py", "roll", "pitch", "vx", "vy", "wx", "wy"), ("pz", "vz"))


def stiffest(cost: Cost, model: Model, tilt: float = 0.0) -> Cost:
    """`cost`, with q scaled on each of `AXES` by the largest factor that leaves `DELAY_MARGIN`.

    Raises if no factor does. In a hover the axes hardly interact, so one that must be soft need not soften the others.
    The margin also holds with the weights that the thrust and the tilt meet once the vehicle leans by `tilt`, in rad.
    """
    a, b = hover_dynamics(model)

    def is_stable(q: Array) -> bool:
        gain = lqr(a, b, np.pad(q, (0, len(a) - len(q))), cost.r).gain
        return growth(a, b, gain, round(DELAY_MARGIN / KNOT_PERIOD)) < 1

    def stiffen(q: Array, scaled: NDArray[np.bool_], low: float, high: float) -> Array:
        """The largest stable multiple, from `low` to `high`, of the `scaled` entries of q."""
        while high > PRECISION * low:
            middle = float(np.sqrt(low * high))
            trial = np.where(scaled, middle * q, q)
            low, high = (middle, high) if is_stable(trial) and is_stable(_lean(trial, tilt)) else (low, middle)
        return low * q[scaled]

    every = np.ones(len(ERROR_NAMES), dtype=bool)
    q = stiffen(cost.q, every, 1 / WIDEST_FACTOR, WIDEST_FACTOR)
    if np.allclose(q * WIDEST_FACTOR, cost.q):
        raise LfdError(f"no weights hover the model with {1000 * DELAY_MARGIN:.0f} ms more delay")
    # The axis that set that factor is at its limit, and would hold back the others by any slight coupling.
    softer = q / 2
    for own in (np.isin(ERROR_NAMES, axis) for axis in AXES):
        q[own] = stiffen(softer, own, 2.0, 2 * WIDEST_AXIS_FACTOR)
    return Cost(stiffen(q, every, 1 / WIDEST_AXIS_FACTOR, 1.0), cost.r)


def _lean(q: Array, tilt: float) -> Array:
    """The weights on position and velocity along the axes of a body that leans by `tilt`."""
    leaning, share = q.copy(), np.sin(tilt) ** 2
    for x, y, z in (0, 1, 2), (6, 7, 8):
        leaning[[x, y, z]] += share * (np.array([q[z], q[z], max(q[x], q[y])]) - q[[x, y, z]])
    return leaning


def growth(a: Array, b: Array, gain: Array, delay: int) -> float:
    """The spectral radius of x' = a x − b gain x(`delay` steps ago). The commands on their way are further states."""
    n, m = b.shape
    loop = np.eye(n + delay * m, k=m)
    loop[:n] = 0.0
    loop[:n, :n], loop[:n, n : n + m], loop[-m:, :n] = a, b, -gain
    return float(np.abs(np.linalg.eigvals(loop)).max())
