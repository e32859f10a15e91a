"""One rigid body above level ground, in a PyBullet client of its own."""

import math
import weakref

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import Vector, to_body, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, PZ, RATES, VELOCITY, tilt_cosine
from lfd_ros.simulation.airframes.airframe import PHYSICS_PERIOD_S, Body
from lfd_ros.simulation.bullet import pybullet

CRASH_SPEED_M_S = 2.0  # To touch the ground faster than this is to crash.
CRASH_TILT_RAD = math.radians(45)  # So is to touch it more tilted.

BASE = -1
NORMAL_FORCE = 9
"""Where PyBullet puts it in a contact point."""


class World:
    """The vehicle's true state, (13,), under gravity, the ground and the wrench that it is given."""

    def __init__(self, body: Body, start: Array) -> None:
        self._client = client = pybullet.connect(pybullet.DIRECT)
        self.close = weakref.finalize(self, pybullet.disconnect, client)
        pybullet.setGravity(0, 0, -GRAVITY_M_S2, client)
        pybullet.setTimeStep(PHYSICS_PERIOD_S, client)
        ground = pybullet.createCollisionShape(pybullet.GEOM_PLANE, physicsClientId=client)
        pybullet.createMultiBody(0, ground, physicsClientId=client)
        box = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=body.half_extents, physicsClientId=client)
        self._body = pybullet.createMultiBody(body.mass, box, physicsClientId=client)
        self._inertia = body.inertia
        self.set_mass(body.mass)
        pybullet.changeDynamics(self._body, BASE, linearDamping=0, angularDamping=0, physicsClientId=client)
        self._reach = math.hypot(*body.half_extents)
        self.place(start)

    def place(self, state: Array) -> None:
        pybullet.resetBasePositionAndOrientation(self._body, state[POSITION], state[ORIENTATION], self._client)
        pybullet.resetBaseVelocity(
            self._body, state[VELOCITY], to_world(state[ORIENTATION], state[RATES]), self._client
        )
        self.state = self._read()
        """The true state."""
        self.crashed = False

    def set_mass(self, mass: float) -> None:
        """In kg. The inertia stays, as with a load at the centre of mass."""
        inertia = self._inertia
        pybullet.changeDynamics(self._body, BASE, mass=mass, localInertiaDiagonal=inertia, physicsClientId=self._client)

    def step(self, force: Vector, torque: Vector) -> None:
        """Advance by `PHYSICS_PERIOD_S`, under gravity and this wrench in the world frame."""
        # PyBullet reuses a closed client's number, so going on could move another simulator's vehicle.
        if not self.close.alive:
            raise LfdError("the simulator is closed")
        before = self.state
        pybullet.applyExternalForce(self._body, BASE, force, before[POSITION], pybullet.WORLD_FRAME, self._client)
        pybullet.applyExternalTorque(self._body, BASE, torque, pybullet.WORLD_FRAME, self._client)
        pybullet.stepSimulation(self._client)
        self.state = self._read()
        if before[PZ] < self._reach and not self.crashed:
            self.crashed = _too_rough_to_land(before) and self._touches_ground()

    def _read(self) -> tuple[float, ...]:
        position, orientation = pybullet.getBasePositionAndOrientation(self._body, self._client)
        velocity, world_rates = pybullet.getBaseVelocity(self._body, self._client)
        return (*position, *orientation, *velocity, *to_body(orientation, world_rates))

    def _touches_ground(self) -> bool:
        return any(point[NORMAL_FORCE] > 0 for point in pybullet.getContactPoints(physicsClientId=self._client))


def _too_rough_to_land(state: tuple[float, ...]) -> bool:
    return math.hypot(*state[VELOCITY]) > CRASH_SPEED_M_S or float(tilt_cosine(state)) < math.cos(CRASH_TILT_RAD)
