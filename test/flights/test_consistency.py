from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from benchmarks.interfaces import log_writers as writers
from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.flights.jumps import stitch_path
from lfd_ros.simulation.trials import demonstrate

P, Q, V, W = np.s_[:3], np.s_[3:7], np.s_[7:10], np.s_[10:]
MISTAKES = {
    "position is in mm": (P, lambda f: 1000 * f.positions),
    "velocity is in cm/s": (V, lambda f: 100 * f.velocities),
    "degrees": (W, lambda f: np.degrees(f.rates)),
    "wxyz": (Q, lambda f: np.roll(f.orientations, 1, axis=1)),
    "world to the body": (Q, lambda f: f.orientations * [-1, -1, -1, 1]),
    "velocity is in the body frame": (V, lambda f: Rotation.from_quat(f.orientations).inv().apply(f.velocities)),
    "rates are in the world frame": (W, lambda f: Rotation.from_quat(f.orientations).apply(f.rates)),
    "north-east-down": (V, lambda f: f.velocities[:, [1, 0, 2]] * [1, 1, -1]),
    "forward-right-down": (W, lambda f: f.rates * [1, -1, -1]),
}


@pytest.fixture
def flight(tmp_path):
    return read_flight(writers.write_ulog(tmp_path / "a.ulg", 12))


def reread(flight, tmp_path, **options):
    write_flight(flight, tmp_path / "a.csv", force=True)
    return read_flight(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_wrong_unit_or_frame_is_refused_by_name(flight, tmp_path, cause):
    columns, mistake = MISTAKES[cause]
    flight.states[:, columns] = mistake(flight)
    with pytest.raises(LfdError, match=cause):
        reread(flight, tmp_path)
    assert len(reread(flight, tmp_path, check=False)) == len(flight)


@pytest.mark.parametrize(("cause", "said"), [("position is in mm", "in mm"), ("wxyz", "wxyz")])
def test_a_pose_alone_shows_it_too(flight, tmp_path, cause, said):
    columns, mistake = MISTAKES[cause]
    flight.states[:, columns], flight.states[:, 7:] = mistake(flight), np.nan
    with pytest.raises(LfdError, match=said):
        reread(flight, tmp_path)


def test_time_in_milliseconds_is_refused(flight, tmp_path):
    with pytest.raises(LfdError, match="time is in ms"):
        reread(replace(flight, times=1000 * flight.times), tmp_path)


def test_a_local_fault_still_opens_without_a_word(flight, tmp_path, caplog):
    flight.states[100:200, 7:] *= 20
    assert len(reread(flight, tmp_path)) == len(flight)
    assert not caplog.text


def test_a_map_mends_the_frames(flight, tmp_path):
    wrong = replace(flight, states=flight.states.copy())
    for cause in ("velocity is in the body frame", "rates are in the world frame"):
        wrong.states[:, MISTAKES[cause][0]] = MISTAKES[cause][1](flight)
    (tmp_path / "map.yaml").write_text(
        "position: {columns: [px, py, pz]}\norientation: {columns: [qx, qy, qz, qw], order: xyzw}\n"
        "velocity: {columns: [vx, vy, vz], frame: body}\nrates: {columns: [wx, wy, wz], frame: world}"
    )
    assert_allclose(reread(wrong, tmp_path, map=tmp_path / "map.yaml").states, flight.states, atol=1e-12)


def test_an_unreported_jump_is_neither_a_velocity_nor_part_of_the_path(flight, tmp_path):
    jumped = replace(flight, states=flight.states.copy())
    jumped.states[300:, 0] += 2
    jumped.states[:, V] = np.nan
    back = reread(jumped, tmp_path)
    assert back.jumps == ((flight.times[299], "position"),)
    assert np.nanmax(np.abs(back.velocities - flight.velocities)) < 0.05
    assert np.nanmax(np.abs(stitch_path(back).positions - flight.positions)) < 0.01


def test_a_log_that_is_north_east_down_throughout_is_told_from_half_a_turn_by_its_height(eight_takes, tmp_path, caplog):
    take, flip = eight_takes[0], np.array([1, -1, -1])
    down = replace(take, states=take.states * np.r_[flip, flip, 1, flip, flip])
    with pytest.raises(LfdError, match="north-east-down"):
        reread(down, tmp_path)
    down.states[:, 2] += 10
    reread(down, tmp_path)
    assert "compass error, or the log is north-east-down" in caplog.text


@pytest.mark.parametrize("channels", [13, 7], ids=["whole", "poses alone"])
def test_a_flip_in_wind_is_not_taken_for_another_order_of_the_quaternion(tmp_path, channels):
    flight = demonstrate("quadrotor", "flip", seed=32, wind=5).flight
    flight.states[:, channels:] = np.nan
    write_flight(flight, tmp_path / "a.csv")
    assert len(read_flight(tmp_path / "a.csv")) == len(flight)
