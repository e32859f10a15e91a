"""Skills that are taught in wind."""

import json
from dataclasses import replace

import numpy as np
import pytest
from oracle_vehicle import DRAG, THRUST_GAIN, tumble

import lfd_ros as lfd
from lfd_ros.arrays import rms
from lfd_ros.dynamics.prediction import predict
from lfd_ros.dynamics.scoring import mean_errors
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.dynamics.calm_air import in_calm_air
from lfd_ros.learning.logs.noise import denoise, measure_noise
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.trials import demonstrate, fly_skill

AEROBAT = lfd.Vehicle(name="aerobat", limits={"thrust": [-25.0, 25.0], "rates": [6.0, 6.0, 4.0]})
WINDS = [(4.0, -3.0, 0.0), (-1.0, 6.0, 0.0)]


def tilts(flight):
    return 2 * np.arcsin(np.hypot(*flight.orientations[:, :2].T))


@pytest.fixture(scope="module")
def oracle_fit():
    return learn_dynamics([tumble(seed, wind=wind) for seed, wind in enumerate(WINDS)], AEROBAT)


def test_each_flights_wind_is_found_with_the_true_model(oracle_fit):
    model, findings = oracle_fit
    np.testing.assert_allclose([wind["mean_m_s"] for wind in findings["winds"]], np.array(WINDS)[:, :2], atol=0.05)
    np.testing.assert_allclose(model.force[:, 1:4], -np.diag(DRAG), atol=0.01)
    assert model.thrust_gain == pytest.approx(THRUST_GAIN, rel=0.01)
    assert any("5.0 m/s from 307°" in note for note in findings["notes"])


def test_prediction_finds_a_new_wind_from_the_past(oracle_fit):
    flight = tumble(2, wind=(0.0, -7.0, 0.0))
    errors = mean_errors(predict(oracle_fit[0], flight, 0.5).states[100:], flight.states[150:])
    # Without the wind it would be 0.25 m.
    assert errors["position_m"] < 0.02


@pytest.mark.parametrize(("maneuver", "first_seed"), [("circle", 21), ("figure-eight", 11)])
def test_takes_in_changing_winds_give_a_skill_that_flies(maneuver, first_seed, lfd_command, tmp_path):
    takes = [tmp_path / f"{number}.mcap" for number in range(5)]
    for seed, (take, wind) in enumerate(zip(takes, (3, 6, 4, 5, 3.5), strict=True), first_seed):
        lfd_command("fly", "--maneuver", maneuver, "--pilot", "--seed", seed, "--wind", wind, "--out", take)
    code, printed = lfd_command("learn", *takes, "--out", tmp_path / "skill")
    assert code == 0
    assert "The wind was" in printed
    assert printed.splitlines()[-1].startswith("The skill passed")
    assert lfd.Skill.load(tmp_path / "skill").model.thrust_gain == pytest.approx(0.96, abs=0.04)
    code, printed = lfd_command("fly", "--skill", tmp_path / "skill", "--out", tmp_path / "flown.csv", "--json")
    assert code == 0
    assert json.loads(printed)["rms_reference_m"] < 0.012


def test_one_steady_wind_stays_out_of_the_skill():
    takes = [demonstrate("quadrotor", "circle", seed=seed, wind=4.0, wind_direction=1.0).flight for seed in range(3)]
    skill = lfd.learn(takes)
    assert skill.findings["gate"]["passed"]
    assert tracking_error(fly_skill(skill, "quadrotor").flight, skill.reference) < 0.012
    # The wind pushes with about 1.7 m/s², and tilts a hover by 0.17 rad.
    assert rms(skill.reference.corrections[:, :3]) < 0.1
    assert tilts(skill.reference.as_flight())[[0, -1]].max() < 0.05

    hover = demonstrate("quadrotor", "hover", seed=3, wind=5.0).flight
    (calm,) = in_calm_air([hover], skill)
    assert np.linalg.norm(hover.orientations[:, :2].mean(axis=0)) > 0.08
    assert np.linalg.norm(calm.orientations[:, :2].mean(axis=0)) < 0.015
    np.testing.assert_array_equal(calm.positions, hover.positions)


@pytest.mark.parametrize("every", [1, 4])
def test_the_noise_of_a_log_is_measured_and_taken_out_of_its_path(every):
    exact, sizes = tumble(0)[::every], np.repeat([0.1, 0.01, 0.05, 0.03], [3, 4, 3, 3])
    noisy = replace(exact, states=np.random.default_rng(0).normal(exact.states, sizes))
    assert measure_noise([noisy]) == pytest.approx([0.1, 0.02, 0.05, 0.03], rel=0.15)
    assert rms(denoise(noisy).positions - exact.positions) < 0.05
    assert denoise(exact) is exact
