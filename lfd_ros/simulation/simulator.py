"""A vehicle in PyBullet, as its controller meets it: commands arrive late, and the state comes back late and noisy."""

from __future__ import annotations

import math
from collections import deque
from pathlib import Path
from typing import TypeVar

import numpy as np

from lfd_ros.arrays import Array, check_array
from lfd_ros.documents import read_yaml, validated
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_PERIOD_S, ORIENTATION, PZ, at_rest
from lfd_ros.simulation.airframes.airframe import PHYSICS_PERIOD_S, SUBSTEPS, Part
from lfd_ros.simulation.airframes.helicopter import HelicopterPhysics
from lfd_ros.simulation.airframes.physics import Physics
from lfd_ros.simulation.airframes.quadrotor import QuadrotorPhysics
from lfd_ros.simulation.disturbances import Sensor, Wind, seeded_generator
from lfd_ros.simulation.viewer.window import Window
from lfd_ros.simulation.world import World
from lfd_ros.vehicle.file import Vehicle, vehicle_path

KINDS: dict[str, type[Physics]] = {"quadrotor": QuadrotorPhysics, "helicopter": HelicopterPhysics}

Item = TypeVar("Item")


class Simulator:
    """Starts on the ground at the origin with its motors off, or at the state `start` with its motors at hover.

    `wind` is the mean wind speed in m/s. It blows towards `wind_direction`, in rad anticlockwise from east, which by
    default the seed sets. `payload` is a share of the vehicle's mass, added at its centre of mass.

    The same `seed` and commands give the same flight, bit for bit.
    """

    def __init__(
        self,
        vehicle: str | Path,
        *,
        seed: int = 0,
        wind: float = 0.0,
        wind_direction: float | None = None,
        payload: float = 0.0,
        gui: bool = False,
        start: Array | None = None,
    ) -> None:
        if not 0 <= wind < math.inf:
            raise LfdError(f"wind must be a speed of 0 m/s or more, not {wind:g}")
        if wind_direction is not None and not math.isfinite(wind_direction):
            raise LfdError(f"the wind's direction must be an angle in rad, not {wind_direction:g}")
        if not 0 <= payload < math.inf:
            raise LfdError(f"payload must be a share of the vehicle's mass, 0 or more, not {payload:g}")
        self._limits = Vehicle.load(vehicle).limits
        self._wind_speed, self._wind_direction = wind, wind_direction
        self._physics = _read_physics(vehicle_path(vehicle))
        airframe = self._physics.airframe(self._limits)
        self.parts = airframe.parts
        self._on_the_ground = at_rest((0, 0, airframe.body.half_extents[2]))
        self._world = World(airframe.body, self._on_the_ground)
        self._mass = airframe.body.mass
        self.load(payload)
        # Compiles or loads the kernel now, rather than in the first tick.
        airframe.wrench(self._world.state, None, np.zeros(3))
        self.reset(seed, start)
        self._window = Window(self.parts) if gui else None

    def load(self, payload: float) -> None:
        """Carry this share of the vehicle's mass from now on. A negative one makes it lighter."""
        self._world.set_mass(self._mass * (1 + payload))

    def reset(self, seed: int = 0, start: Array | None = None) -> None:
        """Begin another flight in the same world."""
        physics = self._physics
        self._airframe = physics.airframe(self._limits)
        self._wind = Wind(self._wind_speed, physics, seeded_generator(seed, "wind"), self._wind_direction)
        self._sensor = Sensor(physics.noise, seeded_generator(seed, "sensor"))
        self._world.place(self._on_the_ground if start is None else _checked_start(start))
        self._commands = _delay_line(None if start is None else self._airframe.trim(), physics.command_delay)
        self._states = _delay_line(self._world.state, physics.sensor_delay)
        self._ticks = 0
        self.state = self._sensor.measure(self._states[0])
        """The measured state."""

    @property
    def time(self) -> float:
        return self._ticks * COMMAND_PERIOD_S

    @property
    def crashed(self) -> bool:
        """Whether the vehicle has ever met the ground hard or tilted."""
        return self._world.crashed

    def step(self, command: Array | None) -> Array:
        """Hold `command` for `COMMAND_PERIOD_S`, and return the measured state. None turns the motors off."""
        if command is not None:
            command = check_array("command", command, 4)
        wind = self._wind.step()
        for _ in range(SUBSTEPS):
            self._commands.append(command)
            self._world.step(*self._airframe.wrench(self._world.state, self._commands[0], wind))
            self._states.append(self._world.state)
        self._ticks += 1
        self.state = self._sensor.measure(self._states[0])
        if self._window:
            self._window.show(self._world.state)
        return self.state

    def close(self) -> None:
        self._world.close()
        if self._window:
            self._window.close()

    def __enter__(self) -> Simulator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def parts_of(vehicle: str | Path) -> list[Part]:
    """What the vehicle looks like."""
    return _read_physics(vehicle_path(vehicle)).airframe(Vehicle.load(vehicle).limits).parts


def _read_physics(path: Path) -> Physics:
    section = read_yaml(path).get("simulation") or {}
    kind = section.get("kind", "quadrotor") if isinstance(section, dict) else "quadrotor"
    if str(kind) not in KINDS:
        raise LfdError(f"{path}: simulation.kind must be {' or '.join(KINDS)}, not {kind!r}")
    return validated(KINDS[kind], section, f"{path}, simulation")


def _checked_start(start: Array) -> Array:
    state = check_array("start", start, 13)
    length = np.linalg.norm(state[ORIENTATION])
    if abs(length - 1) > 0.05:
        raise LfdError(f"the start's quaternion has length {length:.3g}, not 1")
    if state[PZ] < 0:
        raise LfdError(f"the start is {-state[PZ]:.3g} m below the ground")
    state[ORIENTATION] /= length
    return state


def _delay_line(initial: Item, delay: float) -> deque[Item]:
    """Appended to at every physics step, its first item is `delay` seconds old."""
    length = round(delay / PHYSICS_PERIOD_S) + 1
    return deque([initial] * length, maxlen=length)
