import math
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros import read_flight, write_flight
from lfd_ros.geometry.state import ORIENTATION, POSITION, RATES, VELOCITY
from lfd_ros.learning.logs.yaw_offset import YawOffset, describe_yaw_offset, find_yaw_offsets
from lfd_ros.simulation.trials import demonstrate
from lfd_ros.trajectory.flatness import flight_through

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAMES = {"compass": "world", "mocap": "body", "mocap and rates": "body"}
LESSONS = [
    ("quadrotor", "circle", 5.0),
    ("quadrotor", "figure-eight", 0.0),
    ("quadrotor", "flip", 3.0),
    ("helicopter", "hurricane", 6.0),
]


@cache
def takes(vehicle, maneuver, wind, count=3):
    return [demonstrate(vehicle, maneuver, seed=seed, wind=wind).flight for seed in range(700, 700 + count)]


def turn(flight, cause, degrees):
    yaw, states = Rotation.from_euler("z", degrees, degrees=True), flight.states.copy()
    known = np.isfinite(flight.orientations).all(axis=1)
    attitudes = Rotation.from_quat(flight.orientations[known])
    states[known, ORIENTATION] = (yaw * attitudes if cause == "compass" else attitudes * yaw).as_quat()
    if cause == "mocap and rates":
        states[:, RATES] = yaw.inv().apply(flight.rates)
    return replace(flight, states=states)


def degrade(flight, random, every, delay_rows):
    """With the noise of a GPS, commands that are stamped late, and fewer rows."""
    states, noise = flight.states.copy(), random.normal(size=(4, len(flight), 3))
    states[:, POSITION] += 0.1 * noise[0]
    states[:, VELOCITY] += 0.1 * noise[1]
    states[:, RATES] += 0.05 * noise[2]
    states[:, ORIENTATION] = (Rotation.from_quat(flight.orientations) * Rotation.from_rotvec(0.01 * noise[3])).as_quat()
    inputs = flight.inputs.take(np.arange(len(flight)) - delay_rows, axis=0, mode="clip")
    return replace(flight, states=states, inputs=inputs)[::every]


def assert_found(flights, frame, degrees):
    (offset,) = find_yaw_offsets(flights)
    assert offset.frame == frame
    assert abs(math.remainder(math.degrees(offset.angle_rad) - degrees, 360)) < 7
    return offset


@pytest.mark.parametrize("lesson", LESSONS)
@pytest.mark.parametrize("cause", FRAMES)
@pytest.mark.parametrize("degrees", [30, -45, 100, 180])
def test_an_offset_is_measured_in_its_frame(lesson, cause, degrees):
    offset = assert_found([turn(take, cause, degrees) for take in takes(*lesson)], FRAMES[cause], degrees)
    assert offset.flight == ", ".join(take.name for take in takes(*lesson))


@pytest.mark.parametrize("cause", FRAMES)
def test_the_one_take_of_five_that_is_turned_is_named(cause):
    flights = list(takes("quadrotor", "circle", 4.0, count=5))
    flights[3] = turn(flights[3], cause, -40)
    assert assert_found(flights, FRAMES[cause], -40).flight == flights[3].name


@pytest.mark.parametrize("cause", ["compass", "mocap"])
def test_only_an_offset_that_matters_is_reported(cause):
    flights = takes("quadrotor", "figure-eight", 0.0)
    assert find_yaw_offsets([turn(take, cause, 7) for take in flights]) == []
    assert_found([turn(take, cause, 13) for take in flights], FRAMES[cause], 13)


@pytest.mark.parametrize("lesson", [*LESSONS, ("quadrotor", "hover", 6.0), ("helicopter", "nose-in-funnel", 6.0)])
@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("delay_rows", [-30, 0, 30])
def test_wind_noise_and_a_wrong_clock_are_no_offset(lesson, every, delay_rows):
    random = np.random.default_rng(0)
    flights = [degrade(take, random, every, delay_rows) for take in takes(*lesson)]
    assert find_yaw_offsets(flights) == []
    assert find_yaw_offsets(flights[:1]) == []


@pytest.mark.parametrize("cause", FRAMES)
def test_an_offset_shows_through_noise_and_a_wrong_clock(cause):
    random = np.random.default_rng(0)
    flights = [degrade(take, random, 10, -30) for take in takes("quadrotor", "circle", 5.0)]
    assert_found([turn(flight, cause, 45) for flight in flights], FRAMES[cause], 45)


@pytest.mark.parametrize("rate", [1.0, 2.0, 3.0])
@pytest.mark.parametrize("delay_rows", [-30, 30])
def test_a_lag_in_a_flawless_circle_is_not_taken_for_a_turn(rate, delay_rows):
    times, random = np.arange(2000) / 100, np.random.default_rng(0)
    circle = flight_through(times, np.c_[np.cos(rate * times), np.sin(rate * times), np.ones_like(times)])
    assert find_yaw_offsets([degrade(circle, random, 4, delay_rows) for _ in range(3)]) == []


def test_gaps_and_time_on_the_ground_neither_hide_an_offset_nor_make_one():
    take = takes("quadrotor", "circle", 5.0)[0]
    rows = np.r_[np.zeros(3000, dtype=int), np.arange(len(take))]
    flight = replace(take[rows], times=np.arange(len(rows)) / 100)
    flight.states[:3000, 3:] = np.r_[0.05, 0.0, 0.0, math.sqrt(1 - 0.05**2), np.zeros(6)]
    flight.states[3400:3450] = np.nan
    flight = flight[np.r_[:3700, 3800 : len(flight)]]
    flight.times[3700:] += 1e9
    assert find_yaw_offsets([flight]) == []
    assert_found([turn(flight, "compass", 60)], "world", 60)


def test_one_brief_movement_that_strays_from_its_command_is_no_offset():
    times = np.arange(2000) / 100
    hover = flight_through(times, np.tile([0.0, 0.0, 2.0], (len(times), 1)))
    roll = 0.02 * np.exp(-(((times - 10.5) / 0.2) ** 2))
    hover.states[:, ORIENTATION] = Rotation.from_rotvec(np.outer(roll, (1, 0, 0))).as_quat()
    hover.states[:, RATES] = np.outer(np.gradient(roll, times), (1, 0, 0))
    hover.inputs[:, 1:] = Rotation.from_euler("z", 30, degrees=True).apply(hover.rates)
    assert find_yaw_offsets([hover]) == []


def test_flights_that_cannot_show_an_offset_give_none():
    take = turn(takes("quadrotor", "circle", 5.0)[0], "compass", 90)
    frozen = replace(take, states=np.tile(take.states[0], (len(take), 1)), inputs=0 * take.inputs)
    no_attitude = replace(take, states=take.states.copy())
    no_attitude.states[:, ORIENTATION] = np.nan
    for flight in (take[:0], take[:1], take[:150], take[::700], frozen, no_attitude):
        assert find_yaw_offsets([flight]) == []
    assert find_yaw_offsets([]) == []


def test_other_inputs_do_not_matter():
    take = turn(takes("quadrotor", "circle", 5.0)[0], "mocap", 90)
    assert_found([replace(take, inputs=take.inputs[:, :1], input_names=("motor",))], "body", 90)


@pytest.mark.parametrize("lesson", [*LESSONS, ("quadrotor", "hover", 6.0)])
@pytest.mark.parametrize("cause", FRAMES)
@pytest.mark.parametrize("degrees", [45, 180])
def test_a_turned_log_is_read_and_not_blamed_on_another_cause_alone(tmp_path, caplog, lesson, cause, degrees):
    flight = turn(takes(*lesson)[0], cause, degrees)
    write_flight(flight, tmp_path / "a.csv")
    assert len(read_flight(tmp_path / "a.csv")) == len(flight)
    assert all("turned in yaw" in message for message in caplog.messages)


def test_the_description_names_the_angle_the_flights_the_cause_and_the_cure():
    compass = describe_yaw_offset(YawOffset("a.csv, b.csv", "world", math.radians(-31), 0.04))
    assert all(words in compass for words in ("a.csv, b.csv", "31° clockwise", "compass error", "calibrate"))
    mocap = describe_yaw_offset(YawOffset("a.csv", "body", math.radians(90), 0.04))
    assert all(words in mocap for words in ("90° anticlockwise", "mocap body", "define the body"))


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
@pytest.mark.parametrize("name", ["ekf_failure.ulg", "log171.bin", "B2_circle_fast_rep1.csv", "*inverted.BIN.gz"])
def test_a_foreign_log_has_no_offset_until_it_is_turned(name):
    path = next(Path(os.environ["LFD_FLIGHT_DATA"]).rglob(name))
    flight = read_flight(path, map="nanobench" if path.suffix == ".csv" else None)
    assert find_yaw_offsets([flight]) == []
    for cause in ("compass", "mocap"):
        assert_found([turn(flight, cause, 30)], FRAMES[cause], 30)
