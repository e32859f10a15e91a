"""The lessons' benchmark sets the faults that it claims, and sees a bad flight."""

from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.flying.campaign import Target, check_targets
from benchmarks.flying.lessons import MAX_SATURATION, MAX_SHAKING_RAD_S, draw_lesson, judge, log_take, measure_shaking
from benchmarks.flying.rig import GPS, Airframe, Rig
from lfd_ros.geometry.state import heading
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import fly, fly_skill

HOVER = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
GOOD_FLIGHT = {
    "passed": True,
    "yaw_offset_deg": 0.0,
    "clock_offset_s": 0.0,
    "expected_rms_m": 0.15,
    "rms_m": 0.2,
    "crashed": False,
    "recovery": None,
    "shaking_rad_s": 0.1,
    "saturation": 0.0,
}


def test_a_lesson_depends_on_its_seed_alone():
    assert draw_lesson(5) == draw_lesson(5) != draw_lesson(9)


def test_a_log_is_thinned_and_its_commands_are_stamped_early():
    take = maneuver("circle", "quadrotor")
    logged = log_take(take, replace(draw_lesson(0), log_rate=20, clock_offset=0.08))
    assert logged.times[100] == pytest.approx(5.0)
    assert np.array_equal(logged.states[20], take.states[100])
    assert np.array_equal(logged.inputs[20], take.inputs[108])


def test_a_rig_has_its_payload_thrust_curve_noise_and_yaw_offset():
    rig = Rig(Airframe("quadrotor"), GPS, payload=0.1, thrust_gain=0.9, thrust_exponent=1.1, yaw_offset=0.2)
    trial, truth = rig.fly_skill(HOVER, seed=0, wind=0.0)
    assert trial.flight.inputs[:, 0].mean() == pytest.approx(9.81 * (1.1 / 0.96 / 0.9) ** (1 / 1.1), rel=0.02)
    assert np.std(trial.flight.positions - truth.positions) == pytest.approx(0.1, rel=0.1)
    assert np.mean(heading(trial.flight.states) - heading(truth.states)) == pytest.approx(0.2, abs=0.01)


def test_too_stiff_a_cost_shakes_and_a_flip_does_not():
    stiff = replace(HOVER, cost=lfd.Cost(np.repeat([1e6, 1e3, 1e4, 0.0], 3), np.full(4, 0.01)))
    trial = fly("quadrotor", lfd.Controller(stiff).step, HOVER.reference.states[0], HOVER.reference.duration)
    shaking, saturation = measure_shaking(trial.flight, stiff)
    assert shaking > MAX_SHAKING_RAD_S
    assert saturation > MAX_SATURATION
    flip = replace(HOVER, reference=lfd.Reference.from_flight(maneuver("flip", "quadrotor")))
    shaking, saturation = measure_shaking(fly_skill(flip, "quadrotor").flight, flip)
    assert shaking < MAX_SHAKING_RAD_S
    assert saturation < MAX_SATURATION


@pytest.mark.parametrize(
    "change",
    [
        {"crashed": True},
        {"recovery": "the fence"},
        {"shaking_rad_s": 0.6},
        {"saturation": 0.2},
        {"rms_m": 0.26},
        {"expected_rms_m": 0.09},
        {"passed": False},
    ],
)
def test_each_kind_of_bad_lesson_misses_one_target(change):
    assert sum(not target.is_met for target in judge([GOOD_FLIGHT, GOOD_FLIGHT | change])) == 1


def test_a_figure_that_was_not_measured_is_a_miss():
    with pytest.raises(SystemExit, match="missed: 1"):
        check_targets([Target("met", 1.0, most=1.0), Target("unknown", np.nan, most=1.0)])
