"""The terms of the controller's problem, beyond tracking.

The airspace is a plane for each wall and each near obstacle, and limits on the speed and the tilt. All are soft, since
the controller must answer in any state.
"""

import math
from typing import NamedTuple

import sympy

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined, kernel
from lfd_ros.control.airspace import Airspace, clearance, stopping_time
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.geometry.quaternion import Vector
from lfd_ros.geometry.state import GRAVITY_M_S2, POSITION, VELOCITY, VX, VY, VZ
from lfd_ros.solver.problem import BARRIER, Iterate, Problem
from lfd_ros.solver.terms import Constraint, Term

WALLS, NEAREST_OBSTACLES = 6, 3
PLANES = WALLS + NEAREST_OBSTACLES
PLANE_SIZE = 5
SPEED_ROW, TILT_ROW = PLANES, PLANES + 1
SPEED_COLUMN, TILT_COLUMN = PLANES * PLANE_SIZE, PLANES * PLANE_SIZE + 1

NEAR_M = 1.0
STRAYING_M = 0.6
TILT_SCALE = 5.0  # Makes a unit of the tilt's constraint about as grave as one of the others.
SOONEST_S = 0.1  # Nothing that the controller does can move the vehicle sooner.
# The nearest nodes may use this much of the margins, and any breach that is already there. Both fade along the horizon.
# Otherwise each gust would have to be undone at once, which takes violent commands.
GIVE_M = 0.15
RETURN_TIME_S = 0.5
# Breaking a constraint costs as much as a position error's slope at this distance,
PRICE_M = 30.0
# and the barrier is at least the cost of this error, so that the plan gives way smoothly.
SOFTNESS_M = 0.15
# The tilt answers so quickly that a firm limit would shake a vehicle that is later than its model.
TILT_SOFTNESS_M = 0.4
# A barrier also pushes a plan that needs none. So the constraints act only from when the room falls to the first of
# these shares of the softness, until it is back at the second.
ENGAGE_SHARE, RELEASE_SHARE = 0.5, 2.0
# The supervisor takes a lean into the wind for a push, which lengthens its stop by this for each m/s².
LEAN_ROOM_S2 = 0.15


def describe_terms() -> tuple[list[Term], dict[sympy.Symbol, float]]:
    """The terms, and their data in the order of the columns."""
    system = rotorcraft_system()
    state, data = list(system.variables), sympy.symbols(f"figure:{TILT_COLUMN + 1}")
    terms: list[Term] = []
    for plane in range(PLANES):
        *normal, lead, bound = data[plane * PLANE_SIZE :][:PLANE_SIZE]
        reach = sum(n * (p + lead * v) for n, p, v in zip(normal, state[POSITION], state[VELOCITY], strict=True))
        terms.append(Constraint("fence" if plane < WALLS else "obstacle", reach <= bound, []))
    terms.append(Constraint("speed", sum(v**2 for v in state[VELOCITY]) / 2 <= data[SPEED_COLUMN], []))
    terms.append(Constraint("tilt", 2 * TILT_SCALE * (state[3] ** 2 + state[4] ** 2) <= data[TILT_COLUMN], []))
    return terms, dict.fromkeys(data, 0.0)


class Node(NamedTuple):
    """One node of the plan, `t` seconds after `start`, with its rows of the problem's arrays."""

    start: Array
    state: Array
    data: Array
    prices: Array
    price: float
    t: float


@jit_inlined
def _set_plane(node: Node, plane: int, normal: Vector, lead: float, bound: float, breach: float) -> None:
    """normal · (position + lead · velocity) ≤ bound, which the start passes by `breach`."""
    bound += math.exp((SOONEST_S - node.t) / RETURN_TIME_S) * (GIVE_M + max(breach, 0.0))
    for index, figure in enumerate((*normal, lead, bound)):
        node.data[plane * PLANE_SIZE + index] = figure
    node.prices[plane] = node.price * (node.t > SOONEST_S)


@jit_inlined
def _reach(airspace: Airspace, state: Array, axis: int) -> float:
    """Where a stop would end along `axis`."""
    return float(state[axis] + stopping_time(airspace, axis, state[VX], state[VY], state[VZ]) * state[VX + axis])


@jit_inlined
def _effort(state: Array) -> tuple[float, float]:
    """The left sides of the speed's and the tilt's constraints."""
    return (state[VX] ** 2 + state[VY] ** 2 + state[VZ] ** 2) / 2, 2 * TILT_SCALE * (state[3] ** 2 + state[4] ** 2)


@kernel
def constrain(problem: Problem, plan: Iterate, airspace: Airspace, trims: Array, deepest: Array, is_bent: bool) -> None:
    """Set the constraints' data and prices around the plan.

    `trims` are those of `steady_state_targets`. `deepest` remembers how far it has come in past each wall.
    `is_bent` is whether the reference was bent to keep it inside the fence.
    """
    for wall in range(WALLS):
        deepest[wall] = min(deepest[wall], (2 * (wall // 3) - 1) * plan.states[0, wall % 3])
    threshold = RELEASE_SHARE if problem.prices.any() else ENGAGE_SHARE
    lean_room = LEAN_ROOM_S2 * GRAVITY_M_S2 * 2 * math.hypot(trims[0, 0], trims[0, 1])
    t, weight, room, tilt_room = 0.0, 0.0, math.inf, math.inf
    for k in range(1, len(plan.states)):
        t += problem.durations[k - 1]
        weight = max(problem.state_weights[k - 1, 0], problem.state_weights[k - 1, 1], problem.state_weights[k - 1, 2])
        node = Node(plan.states[0], plan.states[k], problem.data[k], problem.prices[k], PRICE_M * weight, t)
        node.prices[:] = 0.0
        room = min(room, _keep_inside(node, airspace, problem.reference[k], deepest, lean_room, is_bent))
        room = min(room, _keep_clear(node, airspace), _limit(node, 0, airspace.max_speed**2 / 2))
        if airspace.max_tilt < math.inf:
            tilt_room = min(tilt_room, _limit(node, 1, TILT_SCALE * (1 - math.cos(airspace.max_tilt))))

    is_tilted = tilt_room < threshold * TILT_SOFTNESS_M
    if not (is_tilted or room < threshold * SOFTNESS_M):
        problem.prices[:] = 0.0
    elif plan.settings[BARRIER]:
        softness = TILT_SOFTNESS_M if is_tilted else SOFTNESS_M
        plan.settings[BARRIER] = max(plan.settings[BARRIER], softness**2 * weight)


@jit_inlined
def _keep_inside(
    node: Node, airspace: Airspace, target: Array, deepest: Array, lean_room: float, is_bent: bool
) -> float:
    """Keep room to stop at each wall. Like the two below, it returns the least room that is left."""
    state, least = node.state, math.inf
    for wall in range(WALLS):
        side, axis = divmod(wall, 3)
        sign = 2.0 * side - 1
        # A vehicle that starts outside, as on the ground, is not hurried in.
        bound = max(sign * airspace.walls[side, axis], min(sign * target[axis], deepest[wall]) + SOFTNESS_M)
        is_outside = sign * target[axis] > sign * airspace.fence[side, axis]
        if is_outside:
            target[axis] = sign * min(sign * target[axis], bound)
        bound -= lean_room * (axis < 2)
        if not (is_bent or is_outside):
            # Preflight and the supervisor judge such a path, by a better model of a stop. Only straying from it counts.
            bound = max(bound, sign * _reach(airspace, target, axis) + STRAYING_M)
        room = bound - sign * _reach(airspace, state, axis)
        if room < NEAR_M:
            normal = sign * (axis == 0), sign * (axis == 1), sign * (axis == 2)
            lead = stopping_time(airspace, axis, state[VX], state[VY], state[VZ])
            _set_plane(node, wall, normal, lead, bound, sign * _reach(airspace, node.start, axis) - bound)
            least = min(least, room)
    return least


@jit_inlined
def _keep_clear(node: Node, airspace: Airspace) -> float:
    """Keep behind the planes that touch the nearest obstacles."""
    (x, y, z), start, least, nearer = (node.state[0], node.state[1], node.state[2]), node.start, math.inf, -math.inf
    for plane in range(WALLS, PLANES):
        nearest, distance = -1, NEAR_M
        for index in range(len(airspace.obstacles)):
            other = clearance(airspace.obstacles[index], x, y, z)[0]
            if nearer < other < distance:
                nearest, distance = index, other
        if nearest < 0:
            break
        nearer, nx, ny, nz = clearance(airspace.obstacles[nearest], x, y, z)
        breach = -clearance(airspace.obstacles[nearest], start[0], start[1], start[2])[0]
        _set_plane(node, plane, (-nx, -ny, -nz), 0.0, nearer - (nx * x + ny * y + nz * z), breach)
        least = min(least, nearer)
    return least


@jit_inlined
def _limit(node: Node, which: int, limit: float) -> float:
    """Limit the speed, which is 0, or the tilt, which is 1."""
    if limit == math.inf:
        return math.inf
    breach = max(_effort(node.start)[which] - limit, 0.0)
    node.data[SPEED_COLUMN + which] = limit + math.exp(-node.t / SOONEST_S) * breach
    node.prices[SPEED_ROW + which] = node.price * (node.t > SOONEST_S / 2)
    # The speed's row counts in m/s times the speed.
    return float((limit - _effort(node.state)[which]) / (1.0 if which else math.sqrt(2 * limit)))
