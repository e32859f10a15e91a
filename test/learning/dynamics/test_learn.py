import json
import os
from dataclasses import replace
from pathlib import Path

import cvxpy
import numpy as np
import pytest
from oracle_vehicle import DELAY, DRAG, RATE_GAINS, RATE_LAG, THRUST_GAIN, THRUST_LAG, tumble

import lfd_ros as lfd
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.prediction import predict
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.dynamics.scoring import mean_errors
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.dynamics.sparse import Folds
from lfd_ros.learning.logs import bad_rows
from lfd_ros.learning.logs.dataset import build_dataset

VEHICLE = lfd.Vehicle(name="aerobat", limits={"thrust": [-25.0, 25.0], "rates": [6.0, 6.0, 4.0]})


def noisy(flight):
    sizes = np.repeat([0.002, 0.0, 0.02, 0.02], [3, 4, 3, 3])
    return replace(flight, states=flight.states + np.random.default_rng(0).normal(0, sizes, flight.states.shape))


def held_out_errors(model, flight):
    return mean_errors(predict(model, flight, 0.5).states[300:], flight.states[350:])


def at_rest(seconds, thrust, height=0.0):
    times = np.arange(round(seconds * 100)) / 100
    state = [0, 0, height, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    return lfd.Flight(times, np.tile(state, (len(times), 1)) * 1.0, np.tile([thrust, 0.0, 0.0, 0.0], (len(times), 1)))


def test_aerobatics_with_negative_thrust_give_the_true_sparse_model():
    assert tumble(0).inputs[:, 0].min() < -10
    model, findings = learn_dynamics([noisy(tumble(0)), noisy(tumble(1))], VEHICLE)
    assert model.thrust_gain == pytest.approx(THRUST_GAIN, rel=0.02)
    np.testing.assert_allclose(model.rate_gains, np.diag(RATE_GAINS), atol=0.25)
    np.testing.assert_allclose(model.force[:, 1:4], -np.diag(DRAG), atol=0.01)
    np.testing.assert_allclose(
        [model.thrust_lag, model.rate_lag, model.delay], [THRUST_LAG, RATE_LAG, DELAY], atol=0.004
    )
    assert len(findings["chosen"]) <= 14
    assert json.loads(json.dumps(findings, allow_nan=False)) == findings
    errors = findings["held_out"]
    assert errors["model"]["position_m"] < 0.1 * min(
        errors[rival]["position_m"] for rival in ("nominal", "constant_velocity")
    )


def test_equation_37_finds_the_drag_but_no_lag():
    model, findings = learn_dynamics([tumble(0), tumble(1)], VEHICLE, "paper")
    assert (model.delay, model.thrust_lag, model.rate_lag) == (0.0, 0.01, 0.01)
    np.testing.assert_allclose(model.force[:2, 1:4], -np.diag(DRAG)[:2], atol=0.01)
    assert findings["held_out"]["model"]["velocity_m_s"] < findings["held_out"]["constant_velocity"]["velocity_m_s"]


def test_named_inputs_learn_alike_at_any_scale_and_zero():
    def renamed(flight, scale, zero):
        return replace(flight, inputs=flight.inputs * scale + zero, input_names=("a", "b", "c", "d"))

    errors = []
    for units in ((1.0, 0.0), (np.array([1e9, -1e-6, 400.0, 1.0]), np.array([4e10, 0.0, 1500.0, 0.0]))):
        model, _ = learn_dynamics([renamed(noisy(tumble(0)), *units)], VEHICLE)
        errors.append(held_out_errors(model, renamed(tumble(1), *units))["position_m"])
    assert not model.flyable
    assert errors[0] < 0.01
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


def test_a_named_input_may_be_called_thrust():
    learned, unseen = (replace(tumble(seed), input_names=("thrust", "roll", "pitch", "yaw")) for seed in (0, 1))
    model, _ = learn_dynamics([noisy(learned)], VEHICLE)
    assert held_out_errors(model, unseen)["position_m"] < 0.01


def test_an_input_named_like_a_feature_is_refused():
    with pytest.raises(lfd.LfdError, match="a-lagged has the name"):
        learn_dynamics([replace(tumble(0), input_names=("a", "a-lagged", "b", "c"))], VEHICLE)


def test_a_path_without_inputs_is_left_out_beside_a_flight_that_has_them():
    path = replace(tumble(1), inputs=np.empty((len(tumble(1)), 0)), input_names=())
    record = build_dataset([path, tumble(0)], VEHICLE)
    assert [(each.flight, "lacks inputs" in each.reason) for each in record.omissions] == [(path.name, True)]
    assert record.usable.sum() == build_dataset([tumble(0)], VEHICLE).usable.sum()


def test_a_log_of_rates_alone_gives_a_rate_model():
    states = tumble(0).states.copy()
    states[:, :10] = np.nan
    model, findings = learn_dynamics([replace(tumble(0), states=states)], VEHICLE)
    np.testing.assert_allclose(model.rate_gains, np.diag(RATE_GAINS), atol=0.1)
    np.testing.assert_array_equal(model.force, Model.nominal(VEHICLE.nominal).force)
    assert list(findings["held_out"]["model"]) == ["rates_rad_s"]


def test_position_at_10_hz_and_rates_at_50_hz_are_enough():
    flight, rows = tumble(0), np.arange(len(tumble(0)))
    states = flight.states.copy()
    states[np.ix_(rows % 10 > 0, [0, 1, 2, 7, 8, 9])] = np.nan
    states[rows % 5 > 0, 3:7] = np.nan
    states[rows % 2 > 0, 10:] = np.nan
    model, _ = learn_dynamics([replace(flight, states=states)], VEHICLE)
    assert held_out_errors(model, tumble(1))["position_m"] < 0.02


def test_inputs_sampled_at_10_hz_leave_the_lags_and_the_delay_nominal(eight_takes):
    quadrotor = lfd.Vehicle.load("quadrotor")
    model, findings = learn_dynamics([take[::10] for take in eight_takes], quadrotor)
    assert (model.thrust_lag, model.rate_lag, model.delay) == (0.03, 0.03, 0.0)
    assert any("too slowly to show the lags" in note for note in findings["notes"])
    # The gain takes up the true delay of 24 ms, beside a true gain of 18.
    assert 1 / model.rate_gains.diagonal()[:2] == pytest.approx(1 / 18 + 0.024, abs=0.01)


def test_an_axis_that_hardly_answers_stays_nominal():
    def stuck(flight):
        return replace(flight, inputs=np.c_[flight.inputs[:, :3], -0.2 * flight.rates[:, 2] + tumble(2).inputs[:, 3]])

    model, findings = learn_dynamics([stuck(tumble(0))], VEHICLE)
    np.testing.assert_array_equal(model.torque[2], Model.nominal(VEHICLE.nominal).torque[2])
    assert any("rate gain in yaw, which stays nominal" in note for note in findings["notes"])


@pytest.mark.parametrize("seed", range(3))
def test_a_model_stays_physical_on_flights_that_are_not(seed):
    """Here speed feeds on itself, as if drag pushed."""
    flight, rng = tumble(seed)[:600], np.random.default_rng(seed)
    states = flight.states.copy()
    states[:, 7:10] += 0.8 * np.cumsum(flight.velocities, axis=0) / 100
    states[:, :3] = np.cumsum(states[:, 7:10], axis=0) / 100
    model, _ = learn_dynamics([replace(flight, states=states)], VEHICLE)

    def force(airspeed, thrust):
        state = [0, 0, 0, 0, 0, 0, 1, *airspeed, 0, 0, 0, 0, 0, 0, thrust]
        return (
            rotorcraft_system().step([state], [[thrust, 0, 0, 0]], 1e-5, model.parameters)[0, 7:10] - airspeed
        ) / 1e-5

    for airspeed in rng.normal(0, 4, (50, 3)):
        assert airspeed @ (force(airspeed, 9.81) - force(np.zeros(3), 9.81)) < 0.02 * airspeed @ airspeed
    assert model.thrust_gain > 0.69 * model.lift(9.81) / 9.81 > 0


@pytest.mark.parametrize("seed", range(5))
def test_a_constrained_fit_is_the_quadratic_programs(seed):
    rng = np.random.default_rng(seed)
    design, target, weights = rng.normal(size=(80, 6)), rng.normal(size=80), rng.normal(size=(20, 6))
    least, everything = weights @ rng.normal(size=6) - rng.uniform(0, 1, 20), np.ones(6, dtype=bool)
    x = cvxpy.Variable(6)
    cost = cvxpy.sum_squares(design @ x - target) + cvxpy.sum_squares(x)
    cvxpy.Problem(cvxpy.Minimize(cost), [weights @ x >= least]).solve()
    solution = Folds.of(design, target).constrain(everything, 1.0, weights, least).solve(everything, 1.0)
    assert solution == pytest.approx(x.value, abs=2e-3)


def test_a_motionless_hover_corrects_the_thrust_and_leaves_the_rest_at_the_prior():
    model, findings = learn_dynamics([noisy(at_rest(8.0, thrust=9.81 / 0.6))], VEHICLE)
    assert model.thrust_gain == pytest.approx(0.6, rel=0.01)
    assert {"delay", "thrust_lag", "force.x.vx", "force.x.|v|*vx"} <= set(findings["undetermined"])
    np.testing.assert_array_equal(model.torque, Model.nominal(VEHICLE.nominal).torque)
    assert not model.force[:2].any()


@pytest.mark.parametrize(
    ("columns", "change", "reason"),
    [
        (slice(10, 13), 8.0, bad_rows.RATES_DISAGREE),
        (slice(7, 10), 40.0, bad_rows.VELOCITY_DISAGREES),
        (slice(13, 14), 65535.0, bad_rows.WILD),
        (slice(14, 15), np.nan, bad_rows.GAP),
    ],
)
def test_a_bad_stretch_is_left_out_and_named(columns, change, reason):
    table = np.c_[tumble(0).states, tumble(0).inputs]
    table[500:540, columns] += change
    (omission,) = build_dataset([replace(tumble(0), states=table[:, :13], inputs=table[:, 13:])], VEHICLE).omissions
    ((start, end),) = omission.spans
    assert omission.reason == reason
    assert 4.3 < start <= 5.0
    assert 5.4 <= end < 6.1


def test_rest_on_the_ground_is_left_out_but_a_hover_is_not():
    record = build_dataset([replace(at_rest(4.0, thrust=1.0), name="parked"), at_rest(4.0, thrust=9.81)], VEHICLE)
    assert [(each.flight, each.reason) for each in record.omissions] == [("parked", bad_rows.GROUND)]
    assert record.usable.sum() == 400


def test_a_clock_that_jumps_by_years_costs_no_memory():
    times = tumble(0).times + 1e8 * (tumble(0).times >= 6.0)
    record = build_dataset([replace(tumble(0), times=times)], VEHICLE)
    assert len(record.flight) < 1500
    assert record.usable.sum() > 1190


@pytest.mark.parametrize(
    ("flights", "cause"),
    [
        (list, "at least one flight"),
        (lambda: [tumble(0)[:200]], "needs 3 s of flying, and has 2.0 s"),
        (lambda: [tumble(0)[:1]], "needs 3 s of flying"),
        (lambda: [at_rest(9.0, thrust=0.0)], "on or near the ground"),
        (lambda: [replace(tumble(0), inputs=tumble(0).inputs * np.nan)], "has no inputs"),
        (lambda: [replace(tumble(0), times=tumble(0).times * 1000)], "not in seconds"),
        (lambda: [tumble(0), replace(tumble(1), input_names=tuple("abcd"))], "One model takes one set"),
    ],
)
def test_flights_that_cannot_teach_are_refused(flights, cause):
    with pytest.raises(lfd.LfdError, match=cause):
        learn_dynamics(flights(), VEHICLE)


def test_held_out_errors_match_least_squares_and_selection_finds_the_support():
    rng = np.random.default_rng(1)
    design = rng.normal(size=(400, 12))
    target = design[:, [2, 7]] @ [1.0, -0.5] + 0.1 * rng.normal(size=400)
    folds, everything = Folds.of(design, target), np.ones(12, dtype=bool)
    solution = np.linalg.lstsq(np.r_[design[50:], 3 * np.eye(12)], np.r_[target[50:], np.zeros(12)], rcond=None)[0]
    assert folds.errors(everything, 9.0)[0] == pytest.approx(np.sum((design[:50] @ solution - target[:50]) ** 2))
    assert np.flatnonzero(folds.choose(~everything, np.eye(12), 1.0)).tolist() == [2, 7]


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
def test_the_faulty_crazyflie_logs_are_diagnosed():
    folder = Path(os.environ["LFD_FLIGHT_DATA"]) / "nanobench" / "faulty"
    parked, corrupt = (lfd.read_flight(path, map="nanobench") for path in sorted(folder.glob("*.csv")))
    spans = {(each.flight, each.reason): each.spans for each in build_dataset([parked, corrupt], VEHICLE).omissions}
    assert spans[parked.name, bad_rows.GROUND] == [[0.0, pytest.approx(2.1, abs=0.02)]]
    assert spans[corrupt.name, bad_rows.RATES_DISAGREE][-1] == pytest.approx([19.0, 42.3], abs=0.7)
