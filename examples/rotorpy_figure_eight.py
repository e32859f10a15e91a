"""Learn to fly a simulator that is not ours: RotorPy's Hummingbird, from logs of its own controller.

Needs `pip install rotorpy`. Run: python examples/rotorpy_figure_eight.py
"""

from collections.abc import Callable

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import lfd_ros as lfd

PERIOD = 0.01
HUMMINGBIRD = quad_params | {"k_w": 30.0}
# All that the learner is told. Its nominal model is the default one.
VEHICLE = lfd.Vehicle(name="hummingbird", limits={"thrust": [1.0, 30.0], "rates": [10.0, 10.0, 4.0]})

Pilot = Callable[[float, np.ndarray], np.ndarray]


def lissajous(sizes: tuple, periods: tuple, duration: float) -> lfd.Flight:
    """Times and positions of a sine along each axis, which takes 3 s to gather speed from rest and 3 s to stop."""
    times = np.arange(round(duration / PERIOD) + 1) * PERIOD
    ramp = np.clip(np.minimum(times, duration - times) / 3.0, 0.0, 1.0)
    clock = np.cumsum(ramp**3 * (10 - 15 * ramp + 6 * ramp**2)) * PERIOD
    states = np.full((len(times), 13), np.nan)
    states[:, :3] = np.multiply(sizes, np.sin(2 * np.pi * clock[:, None] / periods)) / 2 + (0.0, 0.0, 3.0)
    return lfd.Flight(times, states, np.full((len(times), 4), np.nan), name="path")


# 8 m by 4 m: two laps of 4.5 s at full speed, between the ramps.
FIGURE_EIGHT = lissajous((8.0, 4.0, 0.0), (4.5, 2.25, 1.0), duration=15.0)
# The logs are of other paths.
LESSONS = [
    lissajous((6.0, 6.0, 1.5), (4.0, 5.0, 3.0), duration=15.0),
    lissajous((8.0, 3.0, 1.0), (5.0, 2.8, 3.7), duration=15.0),
    lissajous((3.0, 7.0, 2.0), (2.7, 4.6, 4.1), duration=15.0),
]


def as_rotorpy(state: np.ndarray) -> dict:
    return {"x": state[:3], "q": state[3:7], "v": state[7:10], "w": state[10:13]}


def se3(parameters: dict, path: lfd.Flight, position_gain: float = 1.0) -> Callable[[float, np.ndarray], dict]:
    """RotorPy's own controller, following `path`."""
    controller, spline = SE3Control(parameters), CubicSpline(path.times, path.positions)
    controller.kp_pos, controller.kd_pos = controller.kp_pos * position_gain, controller.kd_pos * position_gain**0.5

    def control(t: float, state: np.ndarray) -> dict:
        flat = {"x": spline(t), "x_dot": spline(t, 1), "x_ddot": spline(t, 2), "yaw": 0.0, "yaw_dot": 0.0}
        return controller.update(t, as_rotorpy(state), flat)

    return control


def through_rates(parameters: dict, path: lfd.Flight, attitude_gain: float = 10.0) -> Pilot:
    """That controller as thrust and body rates. Its `cmd_w` is not a rate, so they come from its `cmd_q`."""
    control = se3(parameters, path)

    def pilot(t: float, state: np.ndarray) -> np.ndarray:
        wanted = control(t, state)
        turn = (Rotation.from_quat(state[3:7]).inv() * Rotation.from_quat(wanted["cmd_q"])).as_rotvec()
        command = np.r_[wanted["cmd_thrust"] / parameters["mass"], attitude_gain * turn]
        return np.clip(command, VEHICLE.limits.lower, VEHICLE.limits.upper)

    return pilot


def fly(parameters: dict, pilot: Callable, path: lfd.Flight, abstraction: str = "cmd_ctbr") -> lfd.Flight:
    """From hover at the start of `path`. With another abstraction, the pilot returns RotorPy's own commands."""
    plant = Multirotor(parameters, control_abstraction=abstraction)
    hover = np.sqrt(parameters["mass"] * 9.81 / 4 / parameters["k_eta"])
    state = as_rotorpy(np.r_[path.positions[0], 0.0, 0.0, 0.0, 1.0, np.zeros(6)])
    state |= {"wind": np.zeros(3), "rotor_speeds": np.full(4, hover)}
    states, commands = np.empty((len(path), 13)), np.full((len(path), 4), np.nan)
    for row, t in enumerate(path.times):
        states[row] = np.concatenate([state[key] for key in "xqvw"])
        control = pilot(t, states[row])
        if abstraction == "cmd_ctbr":
            commands[row] = control
            control = {"cmd_thrust": control[0] * parameters["mass"], "cmd_w": control[1:]}
        state = plant.step(state, control, PERIOD)
    return lfd.Flight(path.times, states, commands, name="rotorpy")


def rms_error(flight: lfd.Flight, path: lfd.Flight = FIGURE_EIGHT) -> float:
    """Against the path that was asked for, over the laps at full speed."""
    laps = (path.times >= 3.0) & (path.times <= path.duration - 3.0)
    return float(np.sqrt(np.mean(np.sum((flight.positions - path.positions)[laps] ** 2, axis=1))))


def learned_skill(parameters: dict, attitude_gain: float = 10.0) -> lfd.Skill:
    logs = [fly(parameters, through_rates(parameters, path, attitude_gain), path) for path in LESSONS]
    return lfd.learn(logs, VEHICLE, only="dynamics", reference=FIGURE_EIGHT)


if __name__ == "__main__":
    skill = learned_skill(HUMMINGBIRD)
    print(*skill.findings["dynamics"]["notes"], sep="\n")
    ours = fly(HUMMINGBIRD, lfd.Controller(skill).step, FIGURE_EIGHT)
    theirs = fly(HUMMINGBIRD, se3(HUMMINGBIRD, FIGURE_EIGHT), FIGURE_EIGHT, "cmd_motor_speeds")
    print(f"RMS error on the figure-eight: {rms_error(ours):.4f} m. RotorPy's SE(3): {rms_error(theirs):.4f} m.")
