"""The thrust curve, which turns an autopilot's throttle of 0 to 1 into thrust per mass."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from pydantic import model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import Section
from lfd_ros.errors import LfdError


class ThrustCurve(Section):
    """Thrust per mass, in m/s², at each of the autopilot's throttles: straight between the points, flat beyond them."""

    throttle: tuple[float, ...]
    thrust: tuple[float, ...]

    @model_validator(mode="after")
    def _is_invertible(self) -> ThrustCurve:
        if not len(self.throttle) == len(self.thrust) >= 2:
            raise LfdError(
                "throttle and thrust need the same number of points, at least 2, "
                f"not {len(self.throttle)} and {len(self.thrust)}"
            )
        for name, points in (("throttle", self.throttle), ("thrust", self.thrust)):
            for before, after in pairwise(points):
                if after <= before:
                    raise LfdError(f"{name} must rise from point to point, but goes from {before:g} to {after:g}")
        if self.throttle[0] < 0 or self.throttle[-1] > 1:
            raise LfdError(f"throttle must lie within 0 to 1, not {self.throttle[0]:g} to {self.throttle[-1]:g}")
        return self

    def thrust_at(self, throttle: float | Array) -> Array:
        return np.asarray(np.interp(throttle, self.throttle, self.thrust))

    def throttle_for(self, thrust: float | Array) -> Array:
        return np.asarray(np.interp(thrust, self.thrust, self.throttle))
