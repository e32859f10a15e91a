"""Bend a reference into the airspace.

Constraints alone would keep the vehicle out of an obstacle, but could leave it waiting in front of one. So the side on
which to pass is chosen here, once, and the constraints are left with the gusts.
"""

import math

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, jit_internal, kernel
from lfd_ros.control.airspace import NO_WALLS, Airspace, clearance, stopping_time
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import cross
from lfd_ros.geometry.state import POSITION, VELOCITY, VX, VY, VZ
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

RETURN_RATE_HZ = 1.5  # A path that was held back closes its distance from the reference at this rate,
MAX_ACCELERATION_M_S2 = 3.0  # and adds no more than this to the reference's acceleration, as a detour does.
CLOSING_TIME_S = 5.0
SIDES = 12
SHIFT_STEP_M = 0.1
MAX_SHIFT_M = 3.0
SPARE_SHIFT_M = 1.0  # A shift may be this much more than the least that would do.
# Each of these is as bad as being 1 m from the reference.
GRAVE_ACCELERATION_M_S2 = 6.0
GRAVE_BREACH_M = 0.2
MIN_HEIGHT_M = 0.5  # No detour dives nearer than this to z = 0, which may be the ground.


def make_way(knots: Array, airspace: Airspace) -> tuple[Array, bool]:
    """The knots with other positions and velocities, and whether the fence changed them.

    A path that keeps to the airspace stays exactly as it is. One that cannot be bent into it safely is refused.
    """
    tilt = math.acos(max(1 - 2 * (knots[:, 3] ** 2 + knots[:, 4] ** 2).max(), -1.0))
    if tilt > max(airspace.max_tilt, math.pi / 2):
        raise LfdError(f"the reference turns over, to {tilt:.2f} rad, past limits.tilt")
    is_beyond = np.c_[knots[:, POSITION] < airspace.fence[0], knots[:, POSITION] > airspace.fence[1]]
    leaves = bool((is_beyond[1:] & ~is_beyond[:-1]).any())
    # A path that is slowed needs longer.
    excess = np.maximum(np.linalg.norm(knots[:, VELOCITY], axis=1) / airspace.max_speed - 1, 0).sum()
    more = math.ceil(excess + CLOSING_TIME_S / KNOT_PERIOD_S) if excess else 0
    knots = np.pad(knots, ((0, more), (0, 0)), mode="edge")
    _hold_back(knots, airspace if leaves else airspace._replace(walls=NO_WALLS))
    if (blocked := _pass_obstacles(knots, airspace)) >= 0:
        raise LfdError(
            f"the way is blocked at {knots[blocked, POSITION].round(1).tolist()} m: no detour of up to "
            f"{MAX_SHIFT_M:g} m gets round the obstacle there, or it is too near the start or the end"
        )
    return knots, leaves


@kernel
def _pass_obstacles(knots: Array, airspace: Airspace) -> int:
    """Return the first knot of a stretch that stays blocked, or −1."""
    for shape in airspace.obstacles:
        first = -1
        for k in range(len(knots)):
            is_inside = clearance(shape, knots[k, 0], knots[k, 1], knots[k, 2])[0] < 0
            if is_inside and first < 0:
                first = k
            elif not is_inside and first >= 0:
                if not _swerve(knots, airspace, shape, first, k - 1):
                    return first
                first = -1
        if first >= 0:
            return first
    return -1


@kernel
def _hold_back(knots: Array, airspace: Airspace) -> None:
    """Go no faster than the limit, nor than leaves room to stop at the fence. A path that is outside may stay there."""
    offset, extra, velocity = np.zeros(3), np.zeros(3), np.zeros(3)
    for knot in knots:
        for axis in range(3):
            most = MAX_ACCELERATION_M_S2 * KNOT_PERIOD_S
            extra[axis] += min(max(-RETURN_RATE_HZ * offset[axis] - extra[axis], -most), most)
            velocity[axis] = knot[VX + axis] + extra[axis]
        share = min(airspace.max_speed / math.sqrt(velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2), 1.0)
        for axis in range(3):
            knot[axis] += offset[axis]
            time = stopping_time(airspace, axis, velocity[0], velocity[1], velocity[2])
            least, most = (airspace.walls[0, axis] - knot[axis]) / time, (airspace.walls[1, axis] - knot[axis]) / time
            extra[axis] = min(max(share * velocity[axis], min(least, 0.0)), max(most, 0.0)) - knot[VX + axis]
            knot[VX + axis] += extra[axis]
            offset[axis] += extra[axis] * KNOT_PERIOD_S


@jit_inlined
def _bump(k: int, first: int, last: int, ramp: int) -> tuple[float, float]:
    """1 from knot `first` to `last`, falling smoothly to 0 over `ramp` knots on either side. Also its rate, in 1/s."""
    s = 1 - max(first - k, k - last, 0) / ramp
    return s**3 * (10 - 15 * s + 6 * s * s), (30 if k < first else -30) * (s * (1 - s)) ** 2 / (ramp * KNOT_PERIOD_S)


@jit_internal
def _swerve(knots: Array, airspace: Airspace, shape: Array, first: int, last: int) -> bool:
    """Take the knots from `first` to `last` out of `shape`, by the gentlest shift that leaves all free, if any."""
    middle = knots[(first + last) // 2]
    heading, climb = math.atan2(middle[VY], middle[VX]), math.atan2(middle[VZ], math.hypot(middle[VX], middle[VY]))
    ahead = math.cos(heading) * math.cos(climb), math.sin(heading) * math.cos(climb), math.sin(climb)
    left = -math.sin(heading), math.cos(heading), 0.0
    up, shift, best = cross(ahead, left), np.zeros(3), np.zeros(3)
    distance, furthest, least_strain, best_ramp = 0.0, MAX_SHIFT_M, math.inf, 0
    while distance < furthest:
        distance += SHIFT_STEP_M
        for slowness in (1, 2):
            ramp = math.ceil(slowness * math.sqrt(6 * distance / MAX_ACCELERATION_M_S2) / KNOT_PERIOD_S)
            # The ends of the path stay where they are.
            for side in range(SIDES if ramp <= min(first, len(knots) - 1 - last) else 0):
                angle = math.tau * side / SIDES
                for axis in range(3):
                    shift[axis] = distance * (math.cos(angle) * left[axis] + math.sin(angle) * up[axis])
                if not _is_free(airspace, shape, middle, shift, 1.0):
                    continue
                strain, k = _strain(knots, airspace, shift, first, last, ramp), first - ramp
                end = last + ramp + 1 if strain < least_strain else -1
                while k < end and _is_free(airspace, shape, knots[k], shift, _bump(k, first, last, ramp)[0]):
                    k += 1
                if k == end:
                    least_strain, best_ramp, furthest = strain, ramp, min(furthest, distance + SPARE_SHIFT_M)
                    best[:] = shift
    for k in range(first - best_ramp, last + best_ramp + 1 if best_ramp else 0):
        share, rate = _bump(k, first, last, best_ramp)
        for axis in range(3):
            knots[k, axis] += share * best[axis]
            knots[k, VX + axis] += rate * best[axis]
    return best_ramp > 0


@jit_internal
def _strain(knots: Array, airspace: Airspace, shift: Array, first: int, last: int, ramp: int) -> float:
    """What a shift adds: its own size, the peaks of the acceleration, and stops that would pass the fence."""
    strain = 0.0
    for k in range(first - ramp, last + ramp):
        knot, (share, rate), next_rate = knots[k], _bump(k, first, last, ramp), _bump(k + 1, first, last, ramp)[1]
        velocity = knot[VX] + rate * shift[0], knot[VY] + rate * shift[1], knot[VZ] + rate * shift[2]
        before = after = 0.0
        for axis in range(3):
            before += (knots[k + 1, VX + axis] - knot[VX + axis]) ** 2
            after += (knots[k + 1, VX + axis] + next_rate * shift[axis] - velocity[axis]) ** 2
            lead = stopping_time(airspace, axis, velocity[0], velocity[1], velocity[2])
            stop = knot[axis] + share * shift[axis] + lead * velocity[axis]
            beyond = max(airspace.walls[0, axis] - stop, stop - airspace.walls[1, axis], 0.0)
            strain += (share * shift[axis]) ** 2 + (beyond / GRAVE_BREACH_M) ** 2
        strain += (after**2 - before**2) / (GRAVE_ACCELERATION_M_S2 * KNOT_PERIOD_S) ** 4
    return strain


@jit_internal
def _is_free(airspace: Airspace, shape: Array, knot: Array, shift: Array, share: float) -> bool:
    """Whether the shifted knot is out of `shape`, and in or beyond nothing that it was clear of."""
    x, y, z = point = knot[0] + share * shift[0], knot[1] + share * shift[1], knot[2] + share * shift[2]
    is_free = z >= min(knot[2], MIN_HEIGHT_M) and (share < 1 or clearance(shape, x, y, z)[0] >= 0)
    for axis in range(3):
        is_free &= min(airspace.walls[0, axis], knot[axis]) <= point[axis] <= max(airspace.walls[1, axis], knot[axis])
    for other in airspace.obstacles:
        is_free = is_free and (clearance(other, x, y, z)[0] >= 0 or clearance(other, knot[0], knot[1], knot[2])[0] < 0)
    return bool(is_free)
