"""Where and how fast the controller may fly: inside the fence, clear of obstacles, and within the vehicle's limits."""

import math
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.control.geometric import GeometricController
from lfd_ros.trajectory.course import Course
from lfd_ros.vehicle.file import Vehicle

# Kept free beyond what must be, for the gusts and the errors that no plan foresees.
FENCE_MARGIN_M = 0.35
OBSTACLE_MARGIN_M = 0.25
# The supervisor steps in when its recovery might not stop in time. The controller allows for a longer stop than that.
STOPPING_FACTOR = 1.3
NO_WALLS = np.outer([-math.inf, math.inf], np.ones(3))


class Airspace(NamedTuple):
    """What is not limited is infinite."""

    fence: Array
    """(2, 3): the least and the greatest position."""
    walls: Array
    """The same, with the margin."""
    braking: Array
    """(3, 2): along each axis, a stop takes the velocity times (the first + the second · the speed)."""
    obstacles: Array
    """As `Course.shapes` gives them, with the margin."""
    max_speed: float
    max_tilt: float

    @classmethod
    def of(cls, vehicle: Vehicle, course: Course | None) -> "Airspace":
        box, walls, braking = NO_WALLS, NO_WALLS, GeometricController(vehicle).braking
        if fence := vehicle.fence:
            margin = np.minimum(FENCE_MARGIN_M, np.subtract(fence.max, fence.min) / 4)
            box, walls = np.array([fence.min, fence.max]), np.array([fence.min + margin, fence.max - margin])
        obstacles = (course or Course()).shapes(vehicle.radius + OBSTACLE_MARGIN_M)
        limits = vehicle.limits
        return cls(box, walls, STOPPING_FACTOR * braking, obstacles, limits.speed or math.inf, limits.tilt or math.inf)

    @property
    def is_open(self) -> bool:
        return not len(self.obstacles) and min(self.walls[1, 0], self.max_speed, self.max_tilt) == math.inf


@jit_inlined
def stopping_time(airspace: Airspace, axis: int, vx: float, vy: float, vz: float) -> float:
    """A stop along `axis` takes as far as this many seconds' travel."""
    speed = abs(vz) if axis == 2 else math.hypot(vx, vy)
    return float(airspace.braking[axis, 0] + airspace.braking[axis, 1] * speed)


@jit_inlined
def clearance(shape: Array, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """How far a point is outside an obstacle, or inside if negative, and the direction in which that grows."""
    dx, dy, dz = x - shape[0], y - shape[1], z - shape[2]
    bx, by, bz = abs(dx) - shape[3], abs(dy) - shape[4], abs(dz) - shape[5]
    ox, oy, oz = max(bx, 0.0), max(by, 0.0), max(bz, 0.0)
    length, deepest = math.sqrt(ox * ox + oy * oy + oz * oz), max(bx, by, bz)
    if length == 0:
        ox, oy, oz = 1.0 * (bx == deepest), 1.0 * (by == deepest > bx), 1.0 * (bz > max(bx, by))
    scale = 1 / length if length else 1.0
    nx, ny, nz = math.copysign(ox * scale, dx), math.copysign(oy * scale, dy), math.copysign(oz * scale, dz)
    return length + min(deepest, 0.0) - shape[6], nx, ny, nz
