"""RotorPy's multirotor as a `Plant`, so that `lfd_ros.simulation.trials` can fly it. Needs `pip install rotorpy`."""

from collections.abc import Callable

import numpy as np
from rotorpy.vehicles import crazyflie_params, hummingbird_params
from rotorpy.vehicles.multirotor import Multirotor

from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2

# RotorPy's own rate gains, 1 and 200 per second, are too slow to fly on and too fast for 100 Hz.
HUMMINGBIRD = hummingbird_params.quad_params | {"k_w": 30.0}
CRAZYFLIE = crazyflie_params.quad_params | {"k_w": 12.0}
# At the same tolerances as its default, RK45, this takes half to two thirds of the time.
INTEGRATOR = {"method": "RK23", "first_step": COMMAND_PERIOD_S}

WindProfile = Callable[[float], np.ndarray]
"""From the time in s to the air's velocity in the world frame, (3,), in m/s."""


def calm(t: float) -> np.ndarray:
    return np.zeros(3)


def as_rotorpy(state: np.ndarray) -> dict:
    return {"x": state[:3], "q": state[3:7], "v": state[7:10], "w": state[10:13]}


class RotorPyPlant:
    """Starts at the state `start` with its motors at hover. Its state is exact, and below z = 0 it has crashed.

    A command is thrust per unladen mass and body rates, or with `by_motors` the four motor speeds in rad/s.
    """

    def __init__(
        self,
        parameters: dict,
        start: np.ndarray,
        *,
        wind: WindProfile = calm,
        payload: float = 0.0,
        by_motors: bool = False,
    ) -> None:
        self._mass, self._wind, self._by_motors = parameters["mass"], wind, by_motors
        self._vehicle = Multirotor(
            parameters | {"mass": self._mass * (1 + payload)},
            control_abstraction="cmd_motor_speeds" if by_motors else "cmd_ctbr",
            integrator_kwargs=INTEGRATOR,
        )
        self._rotor_speeds = np.full(4, np.sqrt(self._mass * GRAVITY_M_S2 / 4 / parameters["k_eta"]))
        self._ticks = 0
        self.state = np.array(start)
        self.crashed = False

    @property
    def time(self) -> float:
        return self._ticks * COMMAND_PERIOD_S

    def step(self, command: np.ndarray) -> np.ndarray:
        if self._by_motors:
            control = {"cmd_motor_speeds": command}
        else:
            control = {"cmd_thrust": command[0] * self._mass, "cmd_w": command[1:]}
        before = as_rotorpy(self.state) | {"wind": self._wind(self.time), "rotor_speeds": self._rotor_speeds}
        after = self._vehicle.step(before, control, COMMAND_PERIOD_S)
        self._ticks += 1
        self._rotor_speeds = after["rotor_speeds"]
        self.state = np.concatenate([after[key] for key in "xqvw"])
        self.crashed |= bool(self.state[2] < 0)
        return self.state
