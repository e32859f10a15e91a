"""Trackers that freeze, hold, pause, stall or lose the body. Each flies a circle whose speed is known."""

import json

import numpy as np
import pytest
from flights.formats.test_mocap_logs import CIRCLE, OURS, POSES, TIMES, read_with, save
from numpy.testing import assert_allclose, assert_array_equal

import lfd_ros as lfd
from lfd_ros.flights.faults import list_faults
from lfd_ros.flights.jumps import stitch_path

POSITIONS = "t,px,py,pz"


def circle(times, radius=1.0, speed=1.5):
    return np.c_[radius * np.cos(times * speed / radius), radius * np.sin(times * speed / radius), 1.5 + 0 * times]


def read(folder, header, *columns, **stretch):
    return lfd.read_flight(save(folder / "a.csv", header, *columns), **stretch)


def speeds(flight):
    each = np.linalg.norm(flight.velocities, axis=1)
    return each[np.isfinite(each)]


@pytest.mark.parametrize("rows", [2, 6, 30, 100])
@pytest.mark.parametrize("more", ["", ",u_a", ",vx,vy,vz"])
def test_a_freeze_does_not_shift_the_path(tmp_path, rows, more):
    states = CIRCLE.states.copy()
    states[400 : 400 + rows] = states[400]
    others = {"": [], ",u_a": [TIMES], ",vx,vy,vz": [states[:, 7:10]]}[more]
    flight = stitch_path(read(tmp_path, OURS + more, TIMES, states[:, :7], *others))
    known = flight[np.isfinite(flight.positions[:, 0])]
    assert len(known) > 800 - rows
    assert_allclose(known.positions, circle(known.times), atol=1e-4)
    assert [fault.number for fault in list_faults(flight)] == [rows - 1]


@pytest.mark.parametrize(("digits", "noise"), [(2, 0), (3, 3e-4), (4, 3e-4), (6, 3e-4), (9, 0)])
def test_a_rest_and_rounding_are_no_hold(tmp_path, digits, noise):
    share = np.clip((TIMES - 2) / 4, 0, 1)
    positions = circle(3 * share**2 * (3 - 2 * share)) + np.random.default_rng(0).normal(0, noise, (800, 3))
    flight = read(tmp_path, POSITIONS, TIMES, positions.round(digits))
    assert_allclose(flight.positions, positions.round(digits), atol=1e-12)


@pytest.mark.parametrize(("sensor", "log"), [(100, 110), (100, 120), (30, 100)])
@pytest.mark.parametrize("has_input", [False, True])
def test_a_sensor_slower_than_its_log_gives_the_true_speed(tmp_path, sensor, log, has_input):
    times = np.arange(10 * log) / log
    positions = circle(np.floor(times * sensor + 1e-6) / sensor)
    flight = read(tmp_path, POSITIONS + ",u_a" * has_input, times, positions, *[times] * has_input)
    assert len(speeds(flight)) > 0.99 * 10 * (log if has_input else sensor)
    assert_allclose(speeds(flight), 1.5, atol=0.03)


@pytest.mark.parametrize(("hertz", "climb"), [(1, 0), (4, 0), (5, 0), (10, 0.1)])
def test_held_fixes_give_the_whole_circle(tmp_path, hertz, climb):
    times = np.arange(1500) / 50
    east, north, _ = circle(np.floor(times * hertz + 1e-6) / hertz, 20, 5).T
    path = save(tmp_path / "a.csv", "t,a,b,c", times, 45 + north / 111_131.8, east / 78_846.8, climb * times)
    flight = stitch_path(read_with(path, "position: {columns: [a, b, c], geodetic: true}"))
    assert len(speeds(flight)) > 0.99 * (1500 if climb else 30 * hertz)
    assert_allclose(speeds(flight), 5, rtol=0.1)
    assert_allclose(np.ptp(flight.positions[:-5, :2], axis=0), 40, rtol=0.02)


@pytest.mark.parametrize("pause", [3, 30, 300])
def test_a_pause_does_not_warp_the_clock(tmp_path, pause):
    times = np.arange(2000) / 100 + pause * (np.arange(2000) >= 1000)
    stamps = np.maximum.accumulate(times + np.random.default_rng(0).exponential(0.004, 2000))
    assert_allclose(read(tmp_path, POSITIONS, stamps, circle(times)).times, times, atol=1e-3)


@pytest.mark.parametrize("seconds", [4, 8])
@pytest.mark.parametrize("kind", ["whole", "oldest kept", "two kept", "uneven"])
def test_a_long_stall_gives_the_true_speed_or_none(tmp_path, seconds, kind):
    steps = np.random.default_rng(0).uniform(0.004, 0.016, 2000) if kind == "uneven" else np.full(2000, 0.01)
    times, end = np.cumsum(steps), 800 + 100 * seconds
    stamps = times.copy()
    stamps[800:end] = times[end] - 1e-5 * np.arange(100 * seconds, 0, -1)
    rows = np.r_[: {"oldest kept": 810, "two kept": 802}.get(kind, end), end:2000]
    flight = stitch_path(read(tmp_path, POSITIONS, stamps[rows], circle(times[rows])))
    assert len(speeds(flight)) >= (2000 if kind == "whole" else 1995 - 100 * seconds)
    assert_allclose(speeds(flight), 1.5, atol=0.02)
    assert_allclose(flight.positions, circle(flight.times), atol=0.02)


@pytest.mark.parametrize("rows", [slice(2), slice(20), slice(400, 403), slice(-5, None)])
@pytest.mark.parametrize("offset", [0, 4e9])
def test_a_run_of_stamps_on_another_clock_costs_its_rows(tmp_path, rows, offset):
    stamps = 1.7e9 + TIMES
    stamps[rows] = offset + TIMES[rows] * (offset > 0)
    flight = read(tmp_path, OURS, stamps, POSES)
    assert_allclose(flight.times - 1.7e9, np.delete(TIMES, rows), atol=1e-6)
    assert [fault.number for fault in list_faults(flight)] == [len(TIMES[rows])]


def test_a_clock_that_is_set_back_by_seconds_is_still_refused(tmp_path):
    times = np.arange(8000) / 100
    with pytest.raises(lfd.LfdError, match="row 4002: time goes back"):
        read(tmp_path, POSITIONS, times - 2 * (times >= 40), circle(times))


@pytest.mark.parametrize("columns", [3, 7])
def test_a_dropout_sent_as_the_origin_is_unknown(tmp_path, columns):
    poses = POSES.copy()
    poses[400:460] = 0, 0, 0, 0, 0, 0, 1
    flight = read(tmp_path, OURS if columns == 7 else POSITIONS, TIMES, poses[:, :columns])
    assert_array_equal(np.flatnonzero(np.isnan(flight.states[:, columns - 1])), range(400, 460))
    assert not flight.jumps


@pytest.mark.parametrize("row", ["garbage", "7.5,1,1,,0,0,0,1", ",1,1,1,0,0,0,1"])
def test_damage_refuses_only_the_stretch_that_it_is_in(tmp_path, row):
    lines = save(tmp_path / "a.csv", OURS, TIMES, POSES).read_text().splitlines()
    lines[651:751] = [row.replace("7.5", str(time)) for time in TIMES[650:750]]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert len(lfd.read_flight(tmp_path / "a.csv", end=5)) == 501
    for stretch in {}, {"start": 5}:
        with pytest.raises(lfd.LfdError, match="row 652"):
            lfd.read_flight(tmp_path / "a.csv", **stretch)


@pytest.mark.parametrize(("line", "start"), [(1, "x0,"), (400, '3.9"9,"')])
def test_a_bad_first_time_or_two_stray_quotes_cost_their_row(tmp_path, line, start):
    lines = save(tmp_path / "a.csv", OURS, TIMES, POSES).read_text().splitlines()
    lines[line] = start + lines[line].partition(",")[2]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert_allclose(lfd.read_flight(tmp_path / "a.csv").times, np.delete(TIMES, line - 1))


def test_inspect_and_learn_agree_that_a_long_pause_is_no_take(tmp_path, lfd_command):
    path = save(tmp_path / "a.csv", OURS, TIMES + 3000 * (TIMES > 4), POSES)
    verdict = json.loads(lfd_command("inspect", path, "--json")[1])["learnable"]["trajectory"]
    code, printed = lfd_command("learn", path, "--only", "trajectory", "--out", tmp_path / "skill")
    assert code
    assert not verdict["possible"]
    assert verdict["note"][1:-1] in printed
