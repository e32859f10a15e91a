"""How hard a controller may work. A pilot's gains are soft because the pilot is late, so the model decides this."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.lqr import lqr
from lfd_ros.dynamics.model import Model
from lfd_ros.learning.cost.linearised import hover_dynamics
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.reference import KNOT_PERIOD

# The hovering model must stay stable with this much more delay than it has, in s.
DELAY_MARGIN = 0.08
WIDEST_FACTOR = 1e6
HALVINGS = 10


def stiffest(cost: Cost, model: Model) -> float:
    """The largest factor on q that leaves `DELAY_MARGIN`."""
    a, b = hover_dynamics(model)
    q = np.pad(cost.q, (0, len(a) - len(cost.q)))
    low, high = 1 / WIDEST_FACTOR, WIDEST_FACTOR
    for _ in range(HALVINGS):
        middle = float(np.sqrt(low * high))
        gain = lqr(a, b, middle * q, cost.r).gain
        low, high = (middle, high) if growth(a, b, gain, round(DELAY_MARGIN / KNOT_PERIOD)) < 1 else (low, middle)
    return low


def growth(a: Array, b: Array, gain: Array, delay: int) -> float:
    """The spectral radius of x' = a x − b gain x(`delay` steps ago). The commands on their way are further states."""
    n, m = b.shape
    loop = np.eye(n + delay * m, k=m)
    loop[:n] = 0.0
    loop[:n, :n], loop[:n, n : n + m], loop[-m:, :n] = a, b, -gain
    return float(np.abs(np.linalg.eigvals(loop)).max())
