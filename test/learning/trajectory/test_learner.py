import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation
from scipy.special import j1

import lfd_ros as lfd
from benchmarks.learning.reference import SKILL, flight_of, hidden_path, hidden_ratios, take_of, wander
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY_M_S2, heading
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import demonstrate, fly
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.vehicle.file import CommandLimits

REVERSIBLE = replace(
    SKILL, vehicle=SKILL.vehicle.model_copy(update={"limits": CommandLimits(thrust=(-26, 26), rates=(5, 5, 5))})
)


@cache
def demonstrations(name, count=3):
    return [demonstrate("quadrotor", name, seed=seed).flight for seed in range(count)]


def takes_of(hidden, count=5, **options):
    random = np.random.default_rng(0)
    return [take_of(hidden, random, **options)[0] for _ in range(count)]


def eight(lap, step=0.01, duration=9.0):
    times = np.arange(0, duration + step / 2, step)
    angles = 2 * np.pi * times / lap
    return flight_of(times, np.c_[4 * np.sin(angles), 2 * np.sin(2 * angles), np.full_like(times, 3.0)], name="eight")


def tic_toc(duration):
    """Nose up, swinging 70° either way, on a thrust that reverses and on average holds the weight."""
    times = np.arange(0, duration, 0.01)
    swing = np.cos(2 * np.pi * times / 2.4)
    pitch, thrust = 1.22 * swing - np.pi / 2, GRAVITY_M_S2 / j1(1.22) * swing
    accelerations = np.c_[thrust * np.sin(pitch), 0 * times, thrust * np.cos(pitch) - GRAVITY_M_S2]
    positions = cumulative_trapezoid(
        cumulative_trapezoid(accelerations, times, axis=0, initial=0), times, axis=0, initial=0
    )
    return flight_of(times, positions, Rotation.from_rotvec(np.outer(pitch, [0, 1, 0])).as_quat())


def misses(reference, supplied):
    return np.linalg.norm(reference.as_flight().resampled(supplied.times).positions - supplied.positions, axis=1)


def upwards(reference):
    return Rotation.from_quat(reference.states[:, 3:7]).apply([0, 0, 1])[:, 2]


def tracked(reference):
    controller = lfd.Controller(replace(SKILL, reference=reference))
    return tracking_error(fly("quadrotor", controller.step, reference.states[0], reference.duration).flight, reference)


def test_five_takes_are_nearer_to_the_hidden_path_than_one():
    assert np.median([hidden_ratios(hidden_path("square"), seed)[0] for seed in range(3)]) < 0.6


def test_idle_ends_become_a_settled_hover():
    hidden = hidden_path("trefoil")
    reference, findings = learn_reference(takes_of(hidden, idle=10.0, rate=10), SKILL)
    assert reference.duration == pytest.approx(hidden.duration + 1.5, abs=2.5)
    assert np.abs(reference.states[[0, -1], 7:]).max() < 0.01
    assert reference.inputs[[0, -1]] == pytest.approx(np.tile([GRAVITY_M_S2, 0, 0, 0], (2, 1)), abs=0.1)
    assert yaml.safe_load(yaml.safe_dump(findings)) == findings


def test_one_take_cut_from_mid_flight_stays_in_motion_across_a_gap():
    whole = eight(6.0)
    reference, _ = learn_reference([whole[np.abs(whole.times - 3) > 0.15]], SKILL)
    assert np.linalg.norm(reference.states[[0, -1], 7:10], axis=1) == pytest.approx(5.92, abs=0.3)
    assert path_distance(reference.as_flight(), whole) < 0.05


def test_takes_unlike_the_others_are_named_and_left_out():
    hidden = hidden_path("trefoil")
    flights = takes_of(hidden, 4)
    flights[0:0] = [replace(takes_of(hidden_path("helix"), 1)[0], name="other.csv"), flights[0][:5], flights[1][:350]]
    reference, findings = learn_reference(flights, SKILL)
    assert findings["left_out"] == [0, 1, 2]
    assert findings["notes"][0].startswith("other.csv is left out")
    assert path_distance(reference.as_flight(), hidden) < 0.3


def test_an_even_split_between_two_manoeuvres_is_not_averaged():
    flights = takes_of(hidden_path("trefoil"), 2) + takes_of(hidden_path("helix"), 2)
    assert learn_reference(flights, SKILL)[1]["left_out"] in ([0, 1], [2, 3])


def test_a_flip_passes_through_inverted_within_the_margin():
    reference, findings = learn_reference(demonstrations("flip"), SKILL)
    assert findings["flyable"]
    assert upwards(reference).min() < -0.95
    assert (reference.inputs > np.add(SKILL.vehicle.limits.lower, 0.3)).all()
    assert (reference.inputs < np.subtract(SKILL.vehicle.limits.upper, 0.3)).all()
    assert tracked(reference) < 0.03


def test_corrections_supply_the_drag_that_the_model_lacks():
    flights = demonstrations("figure-eight")
    corrected, plain = (learn_reference(flights, SKILL, corrections=on)[0] for on in (True, False))
    assert not plain.corrections.any()
    assert tracked(corrected) < min(0.03, tracked(plain) / 3)


def test_gusts_give_next_to_no_corrections():
    random, times = np.random.default_rng(0), np.arange(0, 12, 0.01)
    exact = flight_through(times, eight(8.0, duration=11.99).positions)
    gusts = [np.c_[wander(random, len(times), 1, 50), np.zeros((len(times), 3))] for _ in range(5)]

    def corrections(bias):
        flights = [replace(exact, inputs=exact.inputs + gust - [bias, 0, 0, 0]) for gust in gusts]
        return learn_reference(flights, SKILL)[0].corrections[:, 2]

    assert np.std(corrections(0.0)) < np.std(np.mean(gusts, axis=0)[:, 0]) / 3
    assert corrections(3.0).mean() == pytest.approx(3.0, abs=0.5)


@pytest.mark.parametrize("step", [0.01, 0.1, 0.5])
def test_a_flyable_supplied_path_keeps_its_positions_and_timing(step):
    supplied = eight(4.5, step)
    reference, findings = learn_reference([], SKILL, supplied)
    assert misses(reference, supplied).max() < 0.002
    assert findings["notes"] == []

    # With no drag, the thrust and attitude must account for the acceleration. The thrust lags by about a knot.
    pushes = Rotation.from_quat(reference.states[1:-1, 3:7]).apply(np.outer(reference.inputs[:-2, 0], [0, 0, 1]))
    accelerations = np.diff(reference.states[:, :3], 2, axis=0) / 0.04**2
    assert np.abs(pushes - [0, 0, GRAVITY_M_S2] - accelerations).mean() < 0.2


def test_waypoints_start_wait_and_end_at_rest():
    supplied = flight_of(np.array([0.0, 2, 4, 7]), np.array([[0, 0, 1], [2, 0, 1], [2, 0, 1], [2, 3, 2]]))
    reference, _ = learn_reference([], SKILL, supplied)
    assert misses(reference, supplied).max() < 0.002
    assert np.abs(reference.states[[0, *range(50, 101), -1], 7:10]).max() < 0.05


def test_a_supplied_heading_is_honoured():
    path = eight(9.0)
    turns = Rotation.from_rotvec(np.outer(path.times / 4, [0, 0, 1])).as_quat()
    reference, _ = learn_reference([], SKILL, flight_of(path.times, path.positions, turns))
    assert heading(reference.states) == pytest.approx(reference.times / 4, abs=0.1)
    assert misses(reference, path).max() < 0.002


def test_a_supplied_path_that_is_too_fast_says_how_far_it_departs():
    supplied = eight(3.0)
    reference, findings = learn_reference([], SKILL, supplied)
    assert reference.inputs[:, 0].max() < 26.5
    assert 0.2 < misses(reference, supplied).max() == pytest.approx(findings["departure_max_m"], abs=0.01)
    assert "departs from the intended path" in findings["notes"][0]


def test_only_flights_that_followed_a_supplied_path_correct_it():
    supplied, followers = maneuver("figure-eight", "quadrotor"), demonstrations("figure-eight")
    reference, findings = learn_reference(demonstrations("flip"), SKILL, supplied)
    assert findings["left_out"] == [0, 1, 2]
    assert not reference.corrections.any()
    corrected, findings = learn_reference([*followers, demonstrations("flip")[0]], SKILL, supplied)
    assert findings["left_out"] == [3]
    assert tracked(corrected) < tracked(reference) / 3


@pytest.mark.parametrize("oriented", [True, False])
def test_a_minute_of_tic_tocs_reverses_the_thrust(oriented):
    hidden = tic_toc(60.0)
    shown = hidden if oriented else flight_of(hidden.times, hidden.positions)
    reference, findings = learn_reference(takes_of(shown, idle=0.0), REVERSIBLE)
    assert findings["flyable"]
    assert findings["left_out"] == []
    assert np.sum(np.diff(np.sign(reference.inputs[:, 0])) != 0) == pytest.approx(50, abs=1)
    assert path_distance(reference.as_flight(), hidden) < 0.25


def test_a_path_that_the_vehicle_cannot_fly_is_kept_and_flagged():
    hidden = tic_toc(9.6)
    reference, findings = learn_reference([hidden], SKILL)
    assert not findings["flyable"]
    assert "quadrotor cannot fly" in findings["notes"][-1]
    assert path_distance(reference.as_flight(), hidden) < 0.02


@pytest.mark.parametrize(
    ("flights", "supplied", "cause"),
    [
        ([], None, "at least one demonstration"),
        ([eight(5.0)[:9]], None, "eight has positions for 0.08 s"),
        ([flight_of(np.arange(9.0), np.nan)], None, "take has no position"),
        ([], flight_of(np.arange(9.0) * 1000, 1.0), "Is t in seconds"),
    ],
)
def test_bad_input_is_refused_with_its_cause(flights, supplied, cause):
    with pytest.raises(LfdError, match=cause):
        learn_reference(flights, SKILL, supplied)


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
def test_an_aeroplanes_top_hat_keeps_its_vertical_sides():
    paths = sorted(Path(os.environ["LFD_FLIGHT_DATA"], "f3a_aerobatics", "top_hat").glob("*.csv"))
    flights = [lfd.read_flight(path) for path in paths]
    reference, findings = learn_reference(flights, SKILL)

    def vertical_length(flight):
        steps = np.diff(flight.positions, axis=0)
        return np.abs(steps[np.abs(steps[:, 2]) > 0.97 * np.linalg.norm(steps, axis=1), 2]).sum()

    assert not findings["flyable"]
    assert vertical_length(reference.as_flight()) > 0.95 * np.mean([vertical_length(flight) for flight in flights])
