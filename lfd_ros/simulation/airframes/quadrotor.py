"""A quadrotor in X layout: rate loop, mixer, four lagged motors, and the air on its rotors and body."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_internal, kernel
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import Vector, cross, to_body, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, PZ, VX, VY, VZ, WX, WY, WZ, orientation_of
from lfd_ros.simulation.airframes.airframe import (
    MOTORS_OFF,
    PHYSICS_PERIOD_S,
    Body,
    Part,
    add,
    body_drag,
    pack_constants,
)
from lfd_ros.simulation.airframes.physics import Physics
from lfd_ros.vehicle.file import CommandLimits

# By rotor: the side of the centre that it is on, and the sense of its torque on the body.
FORWARD = (1.0, -1.0, -1.0, 1.0)
LEFT = (1.0, 1.0, -1.0, -1.0)
TWIST = (1.0, -1.0, 1.0, -1.0)


class QuadrotorPhysics(Physics):
    """The `simulation` section of a quadrotor. docs/simulation.md gives each meaning and unit."""

    kind: Literal["quadrotor"] = "quadrotor"
    mass: PositiveFloat = 0.9
    inertia: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.0040, 0.0045, 0.0075)
    arm: PositiveFloat = 0.14
    rotor_radius: PositiveFloat = 0.076
    rotor_height: float = 0.008
    clearance: PositiveFloat = 0.05
    torque_per_thrust: PositiveFloat = 0.018
    headroom: Annotated[float, Field(ge=1.0)] = 1.25
    thrust_gain: PositiveFloat = 0.96
    motor_lag: PositiveFloat = 0.033
    rate_gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (18.0, 18.0, 7.0)
    rotor_drag: NonNegativeFloat = 0.35
    inflow_drag: NonNegativeFloat = 0.25
    translational_lift: NonNegativeFloat = 0.008
    drag_areas: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.018, 0.022, 0.04)

    def airframe(self, limits: CommandLimits) -> Quadrotor:
        return Quadrotor(self, limits)


class Quadrotor:
    """The `Airframe` of a `QuadrotorPhysics`."""

    def __init__(self, physics: QuadrotorPhysics, limits: CommandLimits) -> None:
        if limits.thrust[0] < 0:
            raise LfdError(f"a simulated quadrotor cannot reverse its thrust, but limits.thrust is {limits.thrust}")
        self._physics = physics
        offset = physics.arm / math.sqrt(2)
        self.body = Body(physics.mass, physics.inertia, (offset, offset, physics.clearance))
        self._constants = pack_constants(
            **physics.model_dump(exclude={"kind", *Physics.model_fields}),
            offset=offset,
            hover_thrust=physics.mass * GRAVITY_M_S2 / 4,
            full_thrust=physics.headroom * physics.mass * limits.thrust[1] / physics.thrust_gain / 4,
            motor_response=-math.expm1(-PHYSICS_PERIOD_S / physics.motor_lag),
        )
        self._speeds = np.zeros(4)
        """Of the rotors, as fractions of their speed in a hover."""

    @property
    def parts(self) -> list[Part]:
        arm, width = self._physics.arm, 2 * self._physics.rotor_radius
        offset, _, clearance = self.body.half_extents
        carbon, orange, blue = (0.15, 0.15, 0.17, 1.0), (1.0, 0.4, 0.05, 1.0), (0.15, 0.4, 0.9, 1.0)
        parts = [
            Part("box", (0.9 * arm, 0.4 * arm, 0.3 * arm), (0.0, 0.0, 0.0), (0.9, 0.9, 0.9, 1.0)),
            Part("box", (0.2 * arm, 0.25 * arm, 0.2 * arm), (0.55 * arm, 0.0, 0.0), orange),
            Part("box", (2 * arm, 0.12 * arm, 0.06 * arm), (0.0, 0.0, 0.0), carbon, math.pi / 4),
            Part("box", (2 * arm, 0.12 * arm, 0.06 * arm), (0.0, 0.0, 0.0), carbon, -math.pi / 4),
        ]
        for forward, left in zip(FORWARD, LEFT, strict=True):
            x, y = forward * offset, left * offset
            parts += [
                Part("cylinder", (0.06 * arm, 0.06 * arm, clearance), (x, y, -clearance / 2), carbon),
                Part("cylinder", (0.2 * arm, 0.2 * arm, 0.2 * arm), (x, y, 0.1 * arm), carbon),
                Part("cylinder", (width, width, 0.02 * arm), (x, y, 0.16 * arm), orange if forward > 0 else blue),
            ]
        return parts

    def trim(self) -> Array:
        self._speeds[:] = 1.0
        return np.array([GRAVITY_M_S2 / self._physics.thrust_gain, 0.0, 0.0, 0.0])

    def wrench(self, state: tuple[float, ...], command: Array | None, wind: Array) -> tuple[Vector, Vector]:
        powered = command is not None
        return _wrench(self._constants, self._speeds, state, MOTORS_OFF if command is None else command, powered, wind)


@jit_internal
def _mix(quad: Any, command: Array, rates: Vector) -> tuple[float, float, float, float]:
    """Each rotor's share of the thrust, roll, pitch and yaw that the rate loop asks for, in N.

    Where the motors cannot give it all, roll and pitch come first, then thrust, and yaw gets what is left.
    """
    roll = quad.inertia[0] * quad.rate_gains[0] * (command[1] - rates[0]) / (4 * quad.offset)
    pitch = quad.inertia[1] * quad.rate_gains[1] * (command[2] - rates[1]) / (4 * quad.offset)
    # Rotor drag resists yaw enough to leave this weak loop well short, so it is fed forward.
    yaw_drag = quad.mass * quad.rotor_drag * quad.arm**2 * command[3]
    yaw = (quad.inertia[2] * quad.rate_gains[2] * (command[3] - rates[2]) + yaw_drag) / (4 * quad.torque_per_thrust)
    spread = abs(roll) + abs(pitch)
    scale = quad.full_thrust / max(2 * spread, quad.full_thrust)
    thrust = min(max(quad.mass * command[0] / 4, scale * spread), quad.full_thrust - scale * spread)
    for rotor in range(4):
        taken = thrust + scale * (LEFT[rotor] * roll - FORWARD[rotor] * pitch)
        yaw = TWIST[rotor] * min(max(TWIST[rotor] * yaw, -taken), quad.full_thrust - taken)
    return thrust, scale * roll, scale * pitch, yaw


@jit_internal
def _rotor_force(quad: Any, speed: float, airspeed: Vector, height: float) -> Vector:
    """The force of one rotor, in the body frame. Ground effect is Cheeseman and Bennett's 1 / (1 − (R / 4h)²)."""
    ground_effect = 1 / (1 - (quad.rotor_radius / (4 * max(height, quad.rotor_radius / 2))) ** 2)
    lift = quad.translational_lift * (airspeed[0] ** 2 + airspeed[1] ** 2) - quad.inflow_drag * airspeed[2]
    share = speed * quad.mass / 4
    return (
        -share * quad.rotor_drag * airspeed[0],
        -share * quad.rotor_drag * airspeed[1],
        share * lift + quad.hover_thrust * speed**2 * ground_effect,
    )


@kernel
def _wrench(
    constants: Any, speeds: Array, state: tuple[float, ...], command: Array, powered: bool, wind: Array
) -> tuple[Vector, Vector]:
    quad = constants[0]
    orientation = orientation_of(state)
    rates = (state[WX], state[WY], state[WZ])
    air = to_body(orientation, (state[VX] - wind[0], state[VY] - wind[1], state[VZ] - wind[2]))
    force = body_drag(quad.drag_areas, air)
    torque = (0.0, 0.0, 0.0)
    thrust, roll, pitch, yaw = _mix(quad, command, rates)
    for rotor in range(4):
        asked = thrust + LEFT[rotor] * roll - FORWARD[rotor] * pitch + TWIST[rotor] * yaw
        wanted_speed = math.sqrt(quad.thrust_gain * max(asked, 0.0) / quad.hover_thrust) if powered else 0.0
        speeds[rotor] += quad.motor_response * (wanted_speed - speeds[rotor])
        hub = (FORWARD[rotor] * quad.offset, LEFT[rotor] * quad.offset, quad.rotor_height)
        height = state[PZ] + to_world(orientation, hub)[2]
        push = _rotor_force(quad, speeds[rotor], add(air, cross(rates, hub)), height)
        reaction = TWIST[rotor] * quad.torque_per_thrust * quad.hover_thrust * speeds[rotor] ** 2
        force = add(force, push)
        torque = add(torque, add(cross(hub, push), (0.0, 0.0, reaction)))
    return to_world(orientation, force), to_world(orientation, torque)
