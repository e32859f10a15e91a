"""A collective-pitch helicopter, after Gavrilets's model of the X-Cell 60. Its rotor turns clockwise from above."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from lfd_ros.arrays import Array, clamp
from lfd_ros.compiled.cache import jit_internal, kernel
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import Vector, cross, to_body, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, VX, VY, VZ, WX, WY, WZ, at_rest, orientation_of
from lfd_ros.simulation.airframes.airframe import (
    AIR_DENSITY_KG_M3,
    MOTORS_OFF,
    PHYSICS_PERIOD_S,
    Body,
    Part,
    add,
    body_drag,
    pack_constants,
)
from lfd_ros.simulation.airframes.physics import Physics
from lfd_ros.simulation.airframes.rotor import Rotor, advance, in_hover
from lfd_ros.vehicle.file import CommandLimits

Gains = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]

MAX_TAIL_PITCH_RAD = 0.6
# The governor's throttle per shortfall of rotor speed, both as fractions.
GOVERNOR_GAIN = 4.0
MAX_INTEGRAL_RAD = 0.5  # The most that the rate loop remembers of a turn that it has missed.


class HelicopterPhysics(Physics):
    """The `simulation` section of a helicopter. docs/helicopter.md gives each meaning and unit."""

    kind: Literal["helicopter"] = "helicopter"
    mass: PositiveFloat = 8.2
    inertia: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.18, 0.34, 0.28)
    clearance: PositiveFloat = 0.2
    drag_areas: Gains = (0.10, 0.22, 0.15)
    main_rotor: Rotor = Rotor(
        radius=0.775, chord=0.058, lift_slope=5.5, profile_drag=0.024, greatest_thrust_coefficient=0.0055
    )
    tail_rotor: Rotor = Rotor(
        radius=0.13, chord=0.029, lift_slope=5.0, profile_drag=0.024, greatest_thrust_coefficient=0.05
    )
    rotor_speed: PositiveFloat = 167.0
    rotor_inertia: PositiveFloat = 0.095
    power: PositiveFloat = 2000.0
    hub_height: PositiveFloat = 0.235
    hub_stiffness: PositiveFloat = 54.0
    lock_number: PositiveFloat = 0.8
    flap_per_cyclic: PositiveFloat = 4.2
    flap_per_speed: NonNegativeFloat = 0.2
    greatest_cyclic: PositiveFloat = 0.096
    tail_gearing: PositiveFloat = 4.66
    tail_arm: PositiveFloat = 0.91
    tail_height: float = 0.08
    servo_lag: PositiveFloat = 0.02
    cyclic_gains: Gains = (0.3, 0.3, 0.07)
    tail_gains: tuple[NonNegativeFloat, NonNegativeFloat] = (0.12, 0.15)

    def airframe(self, limits: CommandLimits) -> Helicopter:
        return Helicopter(self, limits)


class Helicopter:
    """The `Airframe` of a `HelicopterPhysics`. Spooling up is not simulated: the rotor starts at speed."""

    def __init__(self, physics: HelicopterPhysics, limits: CommandLimits) -> None:
        self._physics = physics
        radius = physics.main_rotor.radius
        stall = physics.main_rotor.greatest_thrust_coefficient * AIR_DENSITY_KG_M3 * math.pi * radius**4
        if (strongest := stall * physics.rotor_speed**2 / physics.mass) <= GRAVITY_M_S2:
            raise LfdError(f"the simulated helicopter cannot hover: its main rotor stalls at {strongest:.3g} m/s²")
        self.body = Body(physics.mass, physics.inertia, (0.45 * radius, 0.25 * radius, physics.clearance))
        self._constants = pack_constants(
            **physics.model_dump(exclude={"kind", *Physics.model_fields}),
            full_thrust=max(limits.thrust[1], -limits.thrust[0]),
            flap_lag=16 / (physics.lock_number * physics.rotor_speed),
            servo_response=-math.expm1(-PHYSICS_PERIOD_S / physics.servo_lag),
        )
        self._moving = pack_constants(
            running=False,
            spin=0.0,
            inflow=0.0,
            tail_inflow=0.0,
            flap=np.zeros(2),
            servos=np.zeros(4),
            missed_turn=np.zeros(3),
            angular_acceleration=np.zeros(2),
        )
        """`flap` is the disc's tilt about body x and y. `servos` are collective, both cyclics and the tail's pitch."""

    @property
    def parts(self) -> list[Part]:
        physics, (length, width, low) = self._physics, self.body.half_extents
        span, chord, hub = 2 * physics.main_rotor.radius, physics.main_rotor.chord, physics.hub_height
        tail, high, tail_span = physics.tail_arm, physics.tail_height, 2 * physics.tail_rotor.radius
        carbon, orange, glass = (0.15, 0.15, 0.17, 1.0), (1.0, 0.4, 0.05, 1.0), (0.15, 0.4, 0.9, 1.0)
        rod = 0.4 * chord
        parts = [
            Part("box", (1.2 * length, 0.8 * width, low), (0.15 * length, 0.0, 0.0), orange),
            Part("box", (0.5 * length, 0.6 * width, 0.55 * low), (length, 0.0, -0.2 * low), orange),
            Part("box", (0.5 * length, 0.65 * width, 0.35 * low), (0.7 * length, 0.0, 0.22 * low), glass),
            Part("box", (tail, 1.5 * rod, 1.5 * rod), (-tail / 2, 0.0, high), carbon),
            Part("box", (0.4 * tail_span, 0.3 * rod, tail_span), (-0.95 * tail, rod, high), orange),
            Part("box", (0.3 * tail_span, tail_span, 0.3 * rod), (-0.7 * tail, 0.0, high + rod), orange),
            Part("box", (tail_span, 0.3 * rod, rod), (-tail, -2 * rod, high), carbon),
            Part("box", (rod, 0.3 * rod, tail_span), (-tail, -2 * rod, high), carbon),
            Part("cylinder", (1.5 * rod, 1.5 * rod, hub), (0.0, 0.0, hub / 2), carbon),
            Part("box", (span, chord, 0.4 * rod), (0.0, 0.0, hub), carbon, math.pi / 3),
        ]
        # A ring for the blade tips, since a disc would hide the body from a camera that has no transparency.
        for angle in np.linspace(0, 2 * math.pi, 20, endpoint=False).tolist():
            tip = (span / 2 * math.cos(angle), span / 2 * math.sin(angle), hub)
            parts.append(Part("box", (0.6 * rod, span * math.pi / 20, 0.4 * rod), tip, carbon, angle))
        for side in (-0.7 * width, 0.7 * width):
            parts.append(Part("box", (1.6 * length, rod, rod), (0.1 * length, side, rod / 2 - low), carbon))
            for x in (-0.3 * length, 0.5 * length):
                parts.append(Part("cylinder", (rod, rod, low / 2), (x, side, -0.75 * low), carbon))
                parts.append(Part("box", (rod, abs(side), rod), (x, side / 2, -low / 2), carbon))
        return parts

    def trim(self) -> Array:
        command, held = np.array([GRAVITY_M_S2, 0.0, 0.0, 0.0]), tuple(at_rest((0.0, 0.0, 0.0)).tolist())
        for _ in range(round(2.0 / PHYSICS_PERIOD_S)):
            self.wrench(held, command, np.zeros(3))
        return command

    def wrench(self, state: tuple[float, ...], command: Array | None, wind: Array) -> tuple[Vector, Vector]:
        powered = command is not None
        return _wrench(self._constants, self._moving, state, MOTORS_OFF if command is None else command, powered, wind)


@jit_internal
def _collective(heli: Any, thrust: float) -> float:
    """A five-point pitch curve. It is right in still air at zero, at ± the weight and at ± full thrust."""
    hover = in_hover(heli.main_rotor, heli.rotor_speed, heli.mass * GRAVITY_M_S2)[0]
    full = in_hover(heli.main_rotor, heli.rotor_speed, heli.mass * heli.full_thrust)[0]
    gentle = clamp(thrust, GRAVITY_M_S2)
    beyond = clamp(thrust, heli.full_thrust) - gentle
    return float(hover * gentle / GRAVITY_M_S2 + (full - hover) * beyond / (heli.full_thrust - GRAVITY_M_S2))


@jit_internal
def _steer(heli: Any, now: Any, command: Array, rates: Vector) -> None:
    """The flybarless unit: feed-forward and PID on the cyclics, PI on the tail. The servos follow with a lag."""
    for axis in range(3):
        missed = now.missed_turn[axis] + PHYSICS_PERIOD_S * (command[1 + axis] - rates[axis])
        now.missed_turn[axis] = clamp(missed, MAX_INTEGRAL_RAD)
    now.servos[0] += heli.servo_response * (_collective(heli, command[0]) - now.servos[0])
    for axis in range(2):
        rate = command[1 + axis] + heli.cyclic_gains[0] * (command[1 + axis] - rates[axis])
        rate += heli.cyclic_gains[1] * now.missed_turn[axis] - heli.cyclic_gains[2] * now.angular_acceleration[axis]
        cyclic = clamp(rate * heli.flap_lag / heli.flap_per_cyclic, heli.greatest_cyclic)
        now.servos[1 + axis] += heli.servo_response * (cyclic - now.servos[1 + axis])
    expected_torque = in_hover(heli.main_rotor, heli.rotor_speed, heli.mass * clamp(command[0], heli.full_thrust))[1]
    tail = in_hover(heli.tail_rotor, heli.tail_gearing * heli.rotor_speed, expected_torque / heli.tail_arm)[0]
    tail -= heli.tail_gains[0] * (command[3] - rates[2]) + heli.tail_gains[1] * now.missed_turn[2]
    now.servos[3] += heli.servo_response * (clamp(tail, MAX_TAIL_PITCH_RAD) - now.servos[3])


@jit_internal
def _govern(heli: Any, now: Any, load: float) -> float:
    """The engine's torque. It meets the load at once and makes up for lost speed, as far as its power goes."""
    shortfall = 1 - now.spin / heli.rotor_speed
    full = heli.power / heli.rotor_speed
    throttle = load / full + GOVERNOR_GAIN * shortfall
    return float(full * min(max(throttle, 0.0), 1.0))


@jit_internal
def _flap(heli: Any, now: Any, air: Vector, rates: Vector) -> None:
    """The disc lags behind the body's turn, follows the cyclic, and is blown back by the air."""
    tip = heli.rotor_speed * heli.main_rotor.radius
    blown = 2 * heli.flap_per_speed * (4 / 3 * now.servos[0] - now.inflow / tip) / tip
    for axis, edgewise in enumerate((air[1], -air[0])):
        steady = heli.flap_per_cyclic * now.servos[1 + axis] + blown * edgewise
        now.flap[axis] += PHYSICS_PERIOD_S * ((steady - now.flap[axis]) / heli.flap_lag - rates[axis])


@kernel
def _wrench(
    constants: Any, moving: Any, state: tuple[float, ...], command: Array, powered: bool, wind: Array
) -> tuple[Vector, Vector]:
    heli, now = constants[0], moving[0]
    orientation = orientation_of(state)
    rates = (state[WX], state[WY], state[WZ])
    air = to_body(orientation, (state[VX] - wind[0], state[VY] - wind[1], state[VZ] - wind[2]))
    if powered and not now.running:
        now.spin = heli.rotor_speed
        now.missed_turn[:] = 0.0
    now.running = powered
    _steer(heli, now, command, rates)
    _flap(heli, now, air, rates)

    edgewise = math.hypot(air[0], air[1])
    thrust, load, now.inflow = advance(heli.main_rotor, now.spin, now.servos[0], now.inflow, air[2], edgewise)
    lift = (thrust * now.flap[1], -thrust * now.flap[0], thrust)
    stiffness = heli.hub_stiffness * (now.spin / heli.rotor_speed) ** 2 + thrust * heli.hub_height

    tail = (-heli.tail_arm, 0.0, heli.tail_height)
    tail_air = add(air, cross(rates, tail))
    tail_spin, edgewise = heli.tail_gearing * now.spin, math.hypot(tail_air[0], tail_air[2])
    push, tail_load, now.tail_inflow = advance(
        heli.tail_rotor, tail_spin, now.servos[3], now.tail_inflow, tail_air[1], edgewise
    )

    engine = _govern(heli, now, load + heli.tail_gearing * tail_load) if powered else 0.0
    shaft = engine - heli.tail_gearing * tail_load
    now.spin = max(now.spin + PHYSICS_PERIOD_S * (shaft - load) / heli.rotor_inertia, 0.0)

    force = add(add(lift, (0.0, push, 0.0)), body_drag(heli.drag_areas, add(air, (0.0, 0.0, now.inflow))))
    torque = add((stiffness * now.flap[0], stiffness * now.flap[1], shaft), cross(tail, (0.0, push, 0.0)))
    for axis in range(2):
        now.angular_acceleration[axis] = torque[axis] / heli.inertia[axis]
    return to_world(orientation, force), to_world(orientation, torque)
