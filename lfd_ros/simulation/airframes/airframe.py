"""What the simulator needs of a vehicle, the two clocks that it runs on, and what all vehicles share."""

import math
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_internal
from lfd_ros.geometry.quaternion import Vector
from lfd_ros.geometry.state import COMMAND_PERIOD_S

SUBSTEPS = 5
PHYSICS_PERIOD_S = COMMAND_PERIOD_S / SUBSTEPS

AIR_DENSITY_KG_M3 = 1.225
MOTORS_OFF = np.zeros(4)


class Body(NamedTuple):
    """A rigid body, which meets the ground as a box about its centre of mass."""

    mass: float
    inertia: Vector
    half_extents: Vector


class Part(NamedTuple):
    """A piece of a vehicle's looks, in the body frame. A cylinder stands along z, as wide as its size in x."""

    shape: Literal["box", "cylinder"]
    size: Vector
    position: Vector
    colour: tuple[float, float, float, float]
    yaw: float = 0.0


class Airframe(Protocol):
    """A vehicle's actuators, inner loop and aerodynamics. It begins with its motors off."""

    @property
    def body(self) -> Body: ...

    @property
    def parts(self) -> list[Part]: ...

    def trim(self) -> Array:
        """Put the actuators where they are in a hover, and return the command that keeps them there."""

    def wrench(self, state: tuple[float, ...], command: Array | None, wind: Array) -> tuple[Vector, Vector]:
        """Advance by `PHYSICS_PERIOD_S`. Return the force, gravity apart, and the torque, both in the world frame."""


def pack_constants(**values: Any) -> Any:
    """Named numbers, or groups of them, as a structured array of one row: Numba takes it far faster than a tuple."""
    fields = {name: pack_constants(**value)[0] if isinstance(value, dict) else value for name, value in values.items()}
    layout = [(name, getattr(value, "dtype", float), np.shape(value)) for name, value in fields.items()]
    return np.array([tuple(fields.values())], layout)


@jit_internal
def add(a: Vector, b: Vector) -> Vector:
    """The sum of two vectors."""
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


@jit_internal
def body_drag(areas: Array, air: Vector) -> Vector:
    """The force on a body that moves through the air at `air`, given its drag areas along the same axes."""
    pressure = AIR_DENSITY_KG_M3 / 2 * math.sqrt(air[0] ** 2 + air[1] ** 2 + air[2] ** 2)
    return (-pressure * areas[0] * air[0], -pressure * areas[1] * air[1], -pressure * areas[2] * air[2])
