"""Where the autopilot takes a vehicle that it is suddenly left with."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import multiply, retract_attitude, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY
from lfd_ros.safety.dead_reckoning import propagate
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.vehicle.file import Vehicle

HELD_STEPS = 4
# How both firmwares' position hold is tuned by default.
TILT_TIME_S = 0.25  # The attitude follows its target this late,
TILT_RATE_RAD_S = 3.8  # and no faster than this.
CLIMB_RETURN_TIME_S = 0.6  # An unplanned vertical speed costs this many seconds' travel.
LEVEL_RETURN_TIME_CONSTANTS = 2.0  # A level one costs this many of the velocity loop's time constants.
BOBBING_S = 0.1  # Braking changes the lift, which moves the height by the level speed times this.
DRIFT_S2 = 0.6  # A steady push costs this distance for each m/s², until the loops have trimmed it out.
COMPASS = np.array([[math.cos(angle), math.sin(angle), 0.0] for angle in np.arange(8) * math.tau / 8])


def predict_hand_back(
    vehicle: Vehicle, safety: SafetyLimits, autopilot: AutopilotTraits, start: Sequence[float], command: Sequence[float]
) -> Array:
    """Points, (N, 3), that enclose the vehicle's way to rest if `command` is the last that arrives.

    The autopilot flies that command until it times out, and drifts until the bridge has outlasted a stall. Position
    hold then plans a stop from the speed that it finds, and is pushed off that plan while it levels the vehicle.
    """
    held = [list(start)]
    for _ in range(HELD_STEPS):
        held.append(propagate(vehicle.nominal, held[-1], command, autopilot.command_timeout / HELD_STEPS))
    position, velocity = np.array(held[-1][POSITION]), np.array(held[-1][VELOCITY])
    drifting = safety.max_stall_s - autopilot.command_timeout + safety.delay_budget_s
    rest = position + drifting * velocity + autopilot.stopping_offset(*velocity.tolist())
    pushes = _predict_pushes(vehicle, autopilot, held[-1])
    coasting = np.add(start[POSITION], np.multiply(start[VELOCITY], vehicle.fence.coasting if vehicle.fence else 0.0))
    bobbing = np.outer([-1, 1], [0.0, 0.0, BOBBING_S * math.hypot(*velocity[:2])])
    return np.vstack(
        [np.array(held)[:, POSITION], rest + bobbing, position + bobbing, position + pushes, rest + pushes, coasting]
    )


def _predict_pushes(vehicle: Vehicle, autopilot: AutopilotTraits, state: Sequence[float]) -> Array:
    """How far levelling can take the vehicle off the planned stop, (8, 3). The thrust is never cut or reversed."""
    soon = retract_attitude(state[ORIENTATION], [rate * TILT_TIME_S / 2 for rate in state[RATES]])
    axis = to_world(soon, (0.0, 0.0, 1.0))
    cosine, sine = axis[2], math.hypot(*axis[:2])
    tilt, rate = math.atan2(sine, cosine), min(TILT_RATE_RAD_S, *vehicle.limits.rates[:2])
    duration, spare = TILT_TIME_S + tilt / rate, vehicle.nominal.thrust_gain * vehicle.limits.thrust[1] - GRAVITY_M_S2
    # The further it is tilted, the faster it falls, and the more thrust the autopilot answers with.
    inversion = (1 - cosine) / 2
    thrust = GRAVITY_M_S2 + spare * math.sqrt(inversion) / 2
    sideways = thrust * (TILT_TIME_S * sine + (1 - cosine) / rate)
    falling = max(GRAVITY_M_S2 * duration - thrust * (TILT_TIME_S * cosine + sine / rate), 0.0)
    return_time = LEVEL_RETURN_TIME_CONSTANTS / autopilot.velocity_gain
    across = sideways * max(return_time, duration / 2 + sideways / (2 * autopilot.level.acceleration))
    down = falling * (duration / 2 + max(CLIMB_RETURN_TIME_S, falling / (2 * max(spare, 1.0))))
    # Near inverted, it may turn upright any way.
    directions = (1 - inversion) * np.array([*axis[:2], 0.0]) / max(sine, 1e-9) + inversion * COMPASS
    return np.asarray(across * directions - (0.0, 0.0, down))


def remove_lean(state: Sequence[float], lean: tuple[float, float]) -> list[float]:
    """The state as it would be in calm air. The lean into a wind does not move the vehicle."""
    undo = retract_attitude((0.0, 0.0, 0.0, 1.0), (lean[1], -lean[0], 0.0))
    return [*state[POSITION], *multiply(undo, state[ORIENTATION]), *state[VELOCITY], *state[RATES]]


def add_drift(points: Array, lean: tuple[float, float]) -> Array:
    """`points`, (N, 3), and the same downwind: whoever takes over must first learn the wind."""
    return np.asarray(np.r_[points, points - DRIFT_S2 * GRAVITY_M_S2 * np.array([*lean, 0.0])])
