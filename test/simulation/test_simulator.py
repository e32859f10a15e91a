import shutil
import subprocess
import sys

import numpy as np
import pytest

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_PERIOD_S, GRAVITY_M_S2, RATES, at_rest, state_error
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import fly

CLIMB = np.array([12.0, 0.1, -0.1, 0.3])
ALOFT = at_rest((0, 0, 50))


def test_it_rests_on_the_ground_and_measures_with_millimetres_of_noise():
    with Simulator("quadrotor") as simulator:
        errors = state_error(np.array([simulator.step(None) for _ in range(500)]), at_rest((0, 0, 0.05)))
        assert simulator.time == pytest.approx(5.0)
        assert not simulator.crashed
    assert errors.mean(axis=0) == pytest.approx(0, abs=0.002)
    assert errors.std(axis=0) == pytest.approx(np.repeat([0.002, 0.002, 0.01, 0.01], 3), rel=0.15)


def test_interleaved_simulators_repeat_bit_for_bit_by_seed():
    simulators = [Simulator("quadrotor", seed=seed, wind=4.0) for seed in (1, 2, 1)]
    states = np.array([[simulator.step(CLIMB) for simulator in simulators] for _ in range(200)])
    assert np.array_equal(states[:, 0], states[:, 2])
    assert np.abs(states[-1, 0, :3] - states[-1, 1, :3]).max() > 0.1


def test_a_closed_simulator_leaves_its_successor_alone():
    first = Simulator("quadrotor")
    first.close()
    with Simulator("quadrotor", start=ALOFT) as second:
        first.close()
        with pytest.raises(LfdError, match="closed"):
            first.step(None)
        assert second.step(None)[2] == pytest.approx(50, abs=0.02)


@pytest.mark.parametrize(("thrust", "rates"), [((2.0, 20.0), (6.0, 6.0, 3.0)), ((0.0, 50.0), (15.0, 15.0, 6.0))])
def test_a_file_with_no_simulation_section_can_meet_its_limits(vehicle_file, thrust, rates):
    vehicle = vehicle_file(thrust, rates)
    climb = fly(vehicle, lambda *_: [thrust[1], 0, 0, 0], ALOFT, 0.25).flight.velocities[:, 2]
    assert (climb[25] - climb[18]) / 0.07 + GRAVITY_M_S2 > 0.8 * thrust[1]
    for asked in np.diag(rates):
        end = fly(vehicle, lambda *_, asked=asked: np.r_[GRAVITY_M_S2, asked], ALOFT, 0.8).flight.states[-1]
        assert end[RATES] == pytest.approx(asked, abs=0.05 * asked.max())


def test_fly_records_each_command_beside_the_state_that_it_answered():
    trial = fly("quadrotor", lambda t, state: np.array([10 + t, 0, 0, state[2] / 100]), ALOFT, 1.0)
    flight = trial.flight
    assert not trial.crashed
    assert flight.times == pytest.approx(np.arange(101) * COMMAND_PERIOD_S)
    assert flight.inputs[:, 0] == pytest.approx(10 + flight.times)
    assert flight.inputs[:, 3] == pytest.approx(flight.positions[:, 2] / 100)


def test_a_crash_ends_a_trial():
    trial = fly("quadrotor", lambda *_: np.zeros(4), at_rest((0, 0, 2)), 10.0)
    assert trial.crashed
    assert 0.6 < trial.flight.duration < 0.8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"wind": -1.0}, "wind"),
        ({"wind": np.nan}, "wind"),
        ({"seed": -1}, "seed"),
        ({"start": np.zeros(12)}, "shape"),
        ({"start": np.zeros(13)}, "quaternion"),
        ({"start": at_rest((0, 0, -1))}, "below the ground"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(LfdError, match=cause):
        Simulator("quadrotor", **arguments)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"kind": "blimp"}, "must be quadrotor or helicopter, not 'blimp'"),
        ({"mass": -1}, "mass should be greater than 0"),
        ({"rotor_darg": 0.1}, "Did you mean 'rotor_drag'"),
        ({"thrust": (-18.0, 20.0)}, "cannot reverse its thrust"),
    ],
)
def test_bad_physics_is_refused(vehicle_file, contents, cause):
    with pytest.raises(LfdError, match=cause):
        Simulator(vehicle_file(**contents))


@pytest.mark.parametrize("command", [[np.nan, 0, 0, 0], [9.81, 0, 0]])
def test_a_bad_command_is_refused_before_time_moves(command):
    with Simulator("quadrotor") as simulator:
        with pytest.raises(LfdError, match="command must"):
            simulator.step(command)
        assert simulator.time == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 has DISPLAY")
def test_a_window_with_no_display_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(LfdError, match=r"DISPLAY is not set|libX11"):
        Simulator("quadrotor", gui=True)


@pytest.mark.parametrize("gui", [False, True])
def test_another_process_flies_the_same_and_prints_nothing_with_or_without_a_window(gui):
    if gui and not shutil.which("xvfb-run"):
        pytest.skip("xvfb-run is not installed")
    with Simulator("quadrotor", wind=3.0) as simulator:
        expected = [simulator.step(CLIMB) for _ in range(50)][-1]
    script = f"""
from lfd_ros.simulation.simulator import Simulator
with Simulator("quadrotor", wind=3.0, gui={gui}) as simulator:
    print([simulator.step({CLIMB.tolist()}) for _ in range(50)][-1].tolist())
"""
    command = [*(["xvfb-run", "-a"] if gui else []), sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout == f"{expected.tolist()}\n"
    assert "pybullet" not in done.stderr
