"""What the pilot cares about."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lfd_ros.arrays import Array, check_array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES

WEIGHT_NAMES = (*(f"q.{name}" for name in ERROR_NAMES), *(f"r.{name}" for name in COMMAND_NAMES))


@dataclass(frozen=True, eq=False)
class Cost:
    """The diagonals of eᵀQe + dᵀRd, with e the state's error and d the input's departure from the plan.

    In flight `q` weighs position, attitude, velocity and rates (12), and `r` thrust and rates (4).
    """

    q: Array
    r: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "q", check_array("cost.q", self.q, None))
        object.__setattr__(self, "r", check_array("cost.r", self.r, None))
        if (self.q < 0).any():
            raise LfdError(f"cost.q must not be negative, but cost.q[{self.q.argmin()}] is {self.q.min():g}")
        if (self.r <= 0).any():
            raise LfdError(f"cost.r must be positive, but cost.r[{self.r.argmin()}] is {self.r.min():g}")

    @classmethod
    def default(cls) -> Cost:
        """Moderate weights, which leave a margin for delay that the model does not know of."""
        return cls(np.repeat([100.0, 10.0, 10.0, 0.1], 3), np.array([0.3, 2.0, 2.0, 2.0]))
