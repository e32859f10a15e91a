"""An airframe, ours or RotorPy's, as its owner may have set it up: laden, badly calibrated, and with noisy sensors."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION
from lfd_ros.simulation.airframes.physics import Noise
from lfd_ros.simulation.airframes.quadrotor import QuadrotorPhysics
from lfd_ros.simulation.disturbances import Sensor, Wind, seeded_generator
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import Plant, Trial, fly_mission, fly_take, hover_before

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))

EXACT = Noise(position=0.0, attitude=0.0, velocity=0.0, rates=0.0)
MOCAP = Noise()
GPS = Noise(position=0.1, attitude=0.01, velocity=0.1, rates=0.02)
# All that the learner is told of RotorPy's vehicles. Their nominal model is the default one.
ROTORPY_LIMITS = {
    "hummingbird": {"thrust": [1.0, 30.0], "rates": [10.0, 10.0, 4.0]},
    "crazyflie": {"thrust": [1.0, 19.0], "rates": [10.0, 10.0, 4.0]},
}


class Airframe(NamedTuple):
    """A shipped vehicle, or one of `ROTORPY_LIMITS`."""

    name: str

    @property
    def is_ours(self) -> bool:
        return self.name not in ROTORPY_LIMITS

    @property
    def vehicle(self) -> lfd.Vehicle:
        if self.is_ours:
            return lfd.Vehicle.load(self.name)
        return lfd.Vehicle(name=self.name, limits=ROTORPY_LIMITS[self.name])

    @contextmanager
    def simulate(
        self, start: np.ndarray, seed: int, wind: float, direction: float | None, payload: float
    ) -> Iterator[Plant]:
        """Both simulators get the same gusts."""
        if self.is_ours:
            with Simulator(
                self.name, seed=seed, wind=wind, wind_direction=direction, payload=payload, start=start
            ) as simulator:
                yield simulator
        else:
            from rotorpy_plant import CRAZYFLIE, HUMMINGBIRD, RotorPyPlant

            air = Wind(wind, QuadrotorPhysics(), seeded_generator(seed, "wind"), direction)
            parameters = {"hummingbird": HUMMINGBIRD, "crazyflie": CRAZYFLIE}[self.name]
            yield RotorPyPlant(parameters, start, wind=lambda t: air.step(), payload=payload)


class WrappedPlant:
    """A plant whose commands pass through `actuate`, and whose states through `measure`."""

    def __init__(self, plant: Plant, actuate: Callable, measure: Callable) -> None:
        self._plant, self._actuate, self._measure = plant, actuate, measure
        self.state = measure(plant.state)
        self.inner_states: list[np.ndarray] = []
        """The plant's own state at each command."""

    @property
    def time(self) -> float:
        return self._plant.time

    @property
    def crashed(self) -> bool:
        return self._plant.crashed

    def step(self, command: np.ndarray) -> np.ndarray:
        self.inner_states.append(self._plant.state)
        self.state = self._measure(self._plant.step(self._actuate(command)))
        return self.state


@dataclass(frozen=True)
class Rig:
    """Asked for a thrust u, it gives `thrust_gain` · g · (u / g) ^ `thrust_exponent`, with the sign of u."""

    airframe: Airframe
    noise: Noise = MOCAP
    payload: float = 0.0
    thrust_gain: float = 1.0
    thrust_exponent: float = 1.0
    yaw_offset: float = 0.0
    """How far the measured attitude is turned about the vertical against the position, in rad."""

    def demonstrate(self, maneuver: str, seed: int, wind: float, direction: float | None = None) -> Trial:
        """A take. The scripted pilot watches the vehicle itself, so the sensors' errors are only in the log."""
        pilot = ScriptedPilot(maneuver, self.airframe.vehicle, seed)
        with self.airframe.simulate(pilot.intended.states[0], seed, wind, direction, self.payload) as plant:
            trial = fly_take(pilot, WrappedPlant(plant, self._actuate, np.array))
        states = np.array(list(map(self._make_sensor(seed), trial.flight.states)))
        return replace(trial, flight=replace(trial.flight, states=states, name=f"{maneuver}-{seed}"))

    def fly_skill(self, skill: lfd.Skill, seed: int, wind: float) -> tuple[Trial, lfd.Flight]:
        """The trial, and its flight by the simulator's own state, which is exact or of mocap grade."""
        with self.airframe.simulate(hover_before(skill.reference), seed, wind, None, self.payload) as plant:
            wrapped = WrappedPlant(plant, self._actuate, self._make_sensor(seed))
            trial = fly_mission(skill, wrapped)
        return trial, replace(trial.flight, states=np.array(wrapped.inner_states[-len(trial.flight) :]))

    def _actuate(self, command: np.ndarray) -> np.ndarray:
        thrust = self.thrust_gain * GRAVITY_M_S2 * abs(command[0] / GRAVITY_M_S2) ** self.thrust_exponent
        return np.array([np.copysign(thrust, command[0]), *command[1:]])

    def _make_sensor(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        # Our simulator's state has the noise of mocap already.
        noise = EXACT if self.airframe.is_ours and self.noise == MOCAP else self.noise
        sensor = Sensor(noise, seeded_generator(seed, "rig"))
        turn = Rotation.from_rotvec([0.0, 0.0, self.yaw_offset]).as_quat().tolist()

        def measure(state: np.ndarray) -> np.ndarray:
            measured = sensor.measure(state)
            measured[ORIENTATION] = multiply(turn, measured[ORIENTATION].tolist())
            return measured

        return measure
