"""Learn to fly a simulator that is not ours: RotorPy's Hummingbird, from logs of its own controller.

Needs `pip install rotorpy`. Run: python examples/rotorpy_figure_eight.py
"""

from collections.abc import Callable

import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy_plant import HUMMINGBIRD, RotorPyPlant, WindProfile, as_rotorpy, calm
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from lfd_ros.geometry.state import COMMAND_PERIOD_S, at_rest
from lfd_ros.simulation.trials import Step, Trial, fly_mission, hover_before, record_trial

RAMP_S = 3.0
# All that the learner is told. Its nominal model is the default one.
VEHICLE = lfd.Vehicle(name="hummingbird", limits={"thrust": [1.0, 30.0], "rates": [10.0, 10.0, 4.0]})


def lissajous(sizes: tuple, periods: tuple, duration: float) -> lfd.Flight:
    """Times and positions of a sine along each axis, which takes `RAMP_S` to gather speed from rest, and to stop."""
    times = np.arange(round(duration / COMMAND_PERIOD_S) + 1) * COMMAND_PERIOD_S
    ramp = np.clip(np.minimum(times, duration - times) / RAMP_S, 0.0, 1.0)
    clock = np.cumsum(ramp**3 * (10 - 15 * ramp + 6 * ramp**2)) * COMMAND_PERIOD_S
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


def se3(parameters: dict, path: lfd.Flight, position_gain: float = 1.0) -> Callable[[float, np.ndarray], dict]:
    """RotorPy's own controller, following `path`."""
    controller, spline = SE3Control(parameters), CubicSpline(path.times, path.positions)
    controller.kp_pos, controller.kd_pos = controller.kp_pos * position_gain, controller.kd_pos * position_gain**0.5

    def control(t: float, state: np.ndarray) -> dict:
        flat = {"x": spline(t), "x_dot": spline(t, 1), "x_ddot": spline(t, 2), "yaw": 0.0, "yaw_dot": 0.0}
        return controller.update(t, as_rotorpy(state), flat)

    return control


def through_rates(parameters: dict, path: lfd.Flight, attitude_gain: float = 10.0) -> Step:
    """That controller as thrust and body rates. Its `cmd_w` is not a rate, so they come from its `cmd_q`."""
    control = se3(parameters, path)

    def pilot(t: float, state: np.ndarray) -> np.ndarray:
        wanted = control(t, state)
        turn = (Rotation.from_quat(state[3:7]).inv() * Rotation.from_quat(wanted["cmd_q"])).as_rotvec()
        command = np.r_[wanted["cmd_thrust"] / parameters["mass"], attitude_gain * turn]
        return np.clip(command, VEHICLE.limits.lower, VEHICLE.limits.upper)

    return pilot


def follow(plant: RotorPyPlant, step: Step, path: lfd.Flight) -> Trial:
    return record_trial(plant, step, lambda: plant.time > path.duration + COMMAND_PERIOD_S / 2)


def demonstrate(
    parameters: dict, path: lfd.Flight, attitude_gain: float = 10.0, wind: WindProfile = calm
) -> lfd.Flight:
    """A log of RotorPy's controller on `path`."""
    plant = RotorPyPlant(parameters, at_rest(path.positions[0]), wind=wind)
    return follow(plant, through_rates(parameters, path, attitude_gain), path).flight


def fly_se3(parameters: dict, path: lfd.Flight, position_gain: float = 1.0) -> Trial:
    """RotorPy's controller, commanding the motors itself."""
    control = se3(parameters, path, position_gain)
    plant = RotorPyPlant(parameters, at_rest(path.positions[0]), by_motors=True)
    return follow(plant, lambda t, state: control(t, state)["cmd_motor_speeds"], path)


def fly_skill(parameters: dict, skill: lfd.Skill, wind: WindProfile = calm) -> Trial:
    return fly_mission(skill, RotorPyPlant(parameters, hover_before(skill.reference), wind=wind))


def rms_error(trial: Trial, path: lfd.Flight = FIGURE_EIGHT) -> float:
    """Against the path that was asked for, over the laps at full speed. Infinite after a crash or a recovery."""
    if trial.crashed or trial.recovered:
        return np.inf
    laps = np.flatnonzero((path.times >= RAMP_S) & (path.times <= path.duration - RAMP_S))
    return float(np.sqrt(np.mean(np.sum((trial.flight.positions[laps] - path.positions[laps]) ** 2, axis=1))))


def learned_skill(parameters: dict, attitude_gain: float = 10.0) -> lfd.Skill:
    logs = [demonstrate(parameters, path, attitude_gain) for path in LESSONS]
    return lfd.learn(logs, VEHICLE, only="dynamics", reference=FIGURE_EIGHT)


if __name__ == "__main__":
    skill = learned_skill(HUMMINGBIRD)
    print(*skill.findings["dynamics"]["notes"], sep="\n")
    ours, theirs = fly_skill(HUMMINGBIRD, skill), fly_se3(HUMMINGBIRD, FIGURE_EIGHT)
    print(f"RMS error on the figure-eight: {rms_error(ours):.4f} m. RotorPy's SE(3): {rms_error(theirs):.4f} m.")
