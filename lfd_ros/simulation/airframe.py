"""What the simulator needs of a vehicle, and the two clocks that it runs on."""

from typing import Literal, NamedTuple, Protocol

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import Vector

PERIOD = 0.01
"""Seconds from one command to the next."""
SUBSTEPS = 5
PHYSICS_PERIOD = PERIOD / SUBSTEPS

AIR_DENSITY = 1.225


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
        """Advance by `PHYSICS_PERIOD`. Return the force, gravity apart, and the torque, both in the world frame."""
