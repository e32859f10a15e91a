"""The motion itself, against closed-form physics."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY, at_rest
from lfd_ros.simulation.airframes.airframe import AIR_DENSITY_KG_M3
from lfd_ros.simulation.airframes.quadrotor import QuadrotorPhysics
from lfd_ros.simulation.simulator import Simulator

QUAD = QuadrotorPhysics()
HOVER = GRAVITY_M_S2 / QUAD.thrust_gain
EXACT = {
    "command_delay": 0,
    "sensor_delay": 0,
    "noise": dict.fromkeys(("position", "attitude", "velocity", "rates"), 0),
}
VACUUM = {"rotor_drag": 0, "inflow_drag": 0, "translational_lift": 0, "drag_areas": [0, 0, 0]}


def aloft(height=1000.0, turn=(0, 0, 0), velocity=(0, 0, 0), rates=(0, 0, 0)):
    return np.r_[0, 0, height, Rotation.from_rotvec(turn).as_quat(), velocity, rates]


@pytest.fixture
def run(vehicle_file):
    """The true states from `start` on, under one command."""

    def run(command, seconds, start, wind=0.0, **simulation):
        with Simulator(vehicle_file(**EXACT | simulation), start=start, wind=wind) as simulator:
            return np.array(
                [simulator.state, *(simulator.step(command) for _ in range(round(seconds / COMMAND_PERIOD_S)))]
            )

    return run


def test_free_fall_is_a_parabola(run):
    end = run(None, 2.0, aloft(velocity=(3, 0, 0)), motor_lag=1e-6, **VACUUM)[-1]
    assert end[VELOCITY] == pytest.approx([3, 0, -2 * GRAVITY_M_S2], abs=1e-6)
    assert end[POSITION] == pytest.approx([6, 0, 1000 - 2 * GRAVITY_M_S2], abs=0.025)


def test_a_free_spin_keeps_its_angular_momentum_while_its_rates_precess(run):
    states = run(None, 1.0, aloft(turn=(0.4, -0.7, 1.0), rates=(2, 1, 3)), motor_lag=1e-6, **VACUUM)
    momentum = Rotation.from_quat(states[:, ORIENTATION]).apply(states[:, RATES] * QUAD.inertia)
    assert states[0, RATES] == pytest.approx([2, 1, 3])
    assert np.abs(momentum - momentum[0]).max() < 0.01 * np.linalg.norm(momentum[0])
    assert np.ptp(states[:, 10]) > 2


@pytest.mark.parametrize("axis", range(3))
def test_a_torque_turns_a_tilted_body_about_its_own_axis_as_the_rate_loop_says(run, axis):
    asked = 0.2 * np.eye(3)[axis]
    states = run(np.r_[HOVER, asked], 1.0, aloft(turn=(0.9, -0.5, 2.0)), **VACUUM)
    gain, lag = QUAD.rate_gains[axis], QUAD.motor_lag
    fast, slow = np.roots([lag, 1, gain])
    times = np.arange(len(states)) * COMMAND_PERIOD_S
    response = 1 - ((slow * np.exp(fast * times) - fast * np.exp(slow * times)) / (slow - fast)).real
    assert states[:, RATES] == pytest.approx(np.outer(response, asked), abs=0.012)
    turn = Rotation.from_quat(states[0, ORIENTATION]).inv() * Rotation.from_quat(states[-1, ORIENTATION])
    assert turn.as_rotvec() == pytest.approx(asked * (1 - 1 / (gain * QUAD.thrust_gain)), abs=0.002)


def test_hover_takes_a_little_more_than_g_because_the_thrust_map_is_off(run):
    assert run([HOVER, 0, 0, 0], 2.0, aloft())[-1] == pytest.approx(aloft(), abs=1e-6)
    sinking = run([GRAVITY_M_S2, 0, 0, 0], 1.0, aloft(), **VACUUM)[:, 9]
    assert sinking[100] - sinking[50] == pytest.approx(0.5 * GRAVITY_M_S2 * (QUAD.thrust_gain - 1), rel=1e-3)


def test_a_dead_quadrotor_falls_at_the_terminal_speed_of_its_drag_area(run):
    terminal = np.sqrt(2 * QUAD.mass * GRAVITY_M_S2 / (AIR_DENSITY_KG_M3 * QUAD.drag_areas[2]))
    assert run(None, 10.0, aloft())[-1, 9] == pytest.approx(-terminal, rel=1e-3)


def test_drag_at_six_metres_a_second_is_a_quarter_of_the_weight(run):
    states = run([HOVER, 0, 0, 0], COMMAND_PERIOD_S, aloft(velocity=(6, 0, 0)))
    drag = QUAD.rotor_drag * 6 + AIR_DENSITY_KG_M3 / 2 * QUAD.drag_areas[0] * 36 / QUAD.mass
    assert (states[0, 7] - states[1, 7]) / COMMAND_PERIOD_S == pytest.approx(drag, rel=0.01)
    assert drag > GRAVITY_M_S2 / 4


def test_a_steady_wind_carries_the_vehicle_along_and_gusts_shake_it(run):
    level = {"rotor_height": 0, "wind": 5.0}
    steady = run([HOVER, 0, 0, 0], 20.0, aloft(), gust_strength=0, **level)[-500:, VELOCITY]
    gusty = run([HOVER, 0, 0, 0], 20.0, aloft(), **level)[-500:, VELOCITY]
    assert np.linalg.norm(steady, axis=1) == pytest.approx(5.0, abs=0.05)
    assert np.linalg.norm(gusty - steady, axis=1).max() > 0.3


@pytest.mark.parametrize(("asked", "given"), [(500.0, QUAD.headroom * 28.0), (-500.0, 0.0)])
def test_thrust_saturates(run, asked, given):
    climb = run([asked, 0, 0, 0], 0.5, aloft(), **VACUUM)[:, 9]
    assert (climb[-1] - climb[-2]) / COMMAND_PERIOD_S + GRAVITY_M_S2 == pytest.approx(given, abs=0.01)


def test_a_saturated_mixer_keeps_roll_and_gives_up_thrust_and_yaw(run):
    states = run([500.0, 100.0, 0, 4.0], 0.1, aloft(), motor_lag=1e-6, **VACUUM)
    two_rotors = QUAD.headroom * 28.0 * QUAD.mass / 2
    turning = two_rotors * QUAD.arm / np.sqrt(2) / QUAD.inertia[0]
    assert states[1, RATES] / COMMAND_PERIOD_S == pytest.approx([turning, 0, 0], abs=0.1)
    assert states[1, 9] / COMMAND_PERIOD_S == pytest.approx(two_rotors / QUAD.mass - GRAVITY_M_S2, abs=0.01)


def test_ground_effect_follows_cheeseman_and_bennett(run):
    height = 0.08
    gain = 1 / (1 - (QUAD.rotor_radius / (4 * (height + QUAD.rotor_height))) ** 2)
    assert run([HOVER, 0, 0, 0], COMMAND_PERIOD_S, aloft(height))[1, 9] / COMMAND_PERIOD_S == pytest.approx(
        GRAVITY_M_S2 * (gain - 1), rel=0.01
    )


@pytest.mark.parametrize("delay", ["command_delay", "sensor_delay"])
def test_a_delay_shifts_the_response_by_just_that_time(run, delay):
    prompt = run([15.0, 1, 0, 0], 0.3, aloft())
    late = run([15.0, 1, 0, 0], 0.3, aloft(), **{delay: 0.03})
    assert late[:3] == pytest.approx(prompt[[0, 0, 0]], abs=1e-8)
    assert late[3:] == pytest.approx(prompt[:-3], abs=1e-8)


@pytest.mark.parametrize(
    ("start", "crashes"),
    [(at_rest((0, 0, 0.15)), False), (at_rest((0, 0, 1.0)), True), (aloft(0.17, turn=(1.3, 0, 0)), True)],
    ids=["gentle", "hard", "tilted"],
)
def test_only_a_hard_or_tilted_landing_is_a_crash(start, crashes):
    with Simulator("quadrotor", start=start) as simulator:
        heights = [simulator.step(None)[2] for _ in range(150)]
        assert simulator.crashed == crashes
    assert 0.03 < min(heights) <= heights[-1] < 0.15


def test_a_fast_low_pass_is_no_crash():
    with Simulator("quadrotor", start=aloft(0.065, velocity=(5, 0, 0))) as simulator:
        for _ in range(10):
            simulator.step([HOVER, 0, 0, 0])
        assert not simulator.crashed
