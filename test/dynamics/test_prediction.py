import json
from dataclasses import replace

import numpy as np
import pytest
from oracle_vehicle import DELAY, DRAG, RATE_GAINS, RATE_LAG, THRUST_GAIN, THRUST_LAG, tumble
from typer.testing import CliRunner

import lfd_ros as lfd
from lfd_ros.cli.main import app
from lfd_ros.dynamics.features import feature_names
from lfd_ros.dynamics.prediction import predict
from lfd_ros.dynamics.scoring import mean_errors
from lfd_ros.vehicle.file import Nominal

MOTORS = ("a", "b", "c", "d")


@pytest.fixture
def model():
    model = lfd.Model.nominal(
        Nominal(
            rate_gains=tuple(RATE_GAINS), thrust_lag=THRUST_LAG, rate_lag=RATE_LAG, thrust_gain=THRUST_GAIN, delay=DELAY
        )
    )
    model.force[:, 1:4] = -np.diag(DRAG)
    return model


def with_named_inputs(model):
    """The same vehicle, whose inputs are no longer known to be the command."""
    rename = dict(zip(("u_thrust", "u_wx", "u_wy", "u_wz"), (f"u_{name}" for name in MOTORS), strict=True))
    parts = []
    for rows, old, new in zip(
        (model.force, model.torque), *map(feature_names, (model.input_names, MOTORS)), strict=True
    ):
        columns = {rename.get(name, name): column for name, column in zip(old, rows.T, strict=True)}
        parts.append(np.transpose([columns.get(name, np.zeros(3)) for name in new]))
    return replace(model, force=parts[0], torque=parts[1], input_names=MOTORS)


def errors_of(predicted, flight):
    return mean_errors(predicted.states, flight.states[-len(predicted) :])


def test_the_true_model_predicts_a_flight_integrated_elsewhere(model):
    flight = replace(tumble(0), times=tumble(0).times + 1.7e9)
    predicted = predict(model, flight, 0.5)
    np.testing.assert_array_equal(predicted.times, flight.times[50:])
    assert max(errors_of(predicted, flight).values()) < 3e-3
    assert errors_of(predict(replace(model, delay=0.0), flight, 0.5), flight)["rates_rad_s"] > 0.1


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("horizon", [0.5, 0.333])
def test_a_row_depends_on_no_later_state_or_input(model, named, horizon):
    flight = replace(tumble(0), input_names=MOTORS) if named else tumble(0)
    model = with_named_inputs(model) if named else model
    states, inputs = flight.states.copy(), flight.inputs.copy()
    states[flight.times > 6.0 - horizon + 1e-9] = tumble(1).states[flight.times > 6.0 - horizon + 1e-9]
    inputs[flight.times > 6.0] = 7.0
    honest, tampered = (
        predict(model, each, horizon) for each in (flight, replace(flight, states=states, inputs=inputs))
    )
    row = np.searchsorted(honest.times, 6.0 - 1e-9)
    np.testing.assert_array_equal(honest.states[: row + 1], tampered.states[: row + 1])
    assert not np.allclose(honest.states[row + 1], tampered.states[row + 1])


def test_derived_velocities_do_not_leak_the_next_position(model, tmp_path):
    predictions = []
    for shift in (0.0, 1.0):
        states = tumble(0).states.copy()
        states[:, 7:] = np.nan
        states[551:, :3] += shift
        lfd.write_flight(replace(tumble(0), states=states), tmp_path / "pose.csv", force=True)
        predictions.append(predict(model, lfd.read_flight(tmp_path / "pose.csv"), 0.5).states[:551])
    np.testing.assert_array_equal(*predictions)
    assert np.isfinite(predictions[0][-1]).all()


def test_the_trim_of_named_inputs_is_found_from_the_past(model):
    flight = replace(tumble(0), inputs=tumble(0).inputs + np.array([2.0, 0.3, 0.0, 0.0]), input_names=MOTORS)
    settled = errors_of(predict(with_named_inputs(model), flight, 0.5)[600:], flight)
    untrimmed = errors_of(predict(model, replace(flight, input_names=model.input_names), 0.5)[600:], flight)
    assert all(settled[channel] < 0.15 * untrimmed[channel] for channel in settled)


def test_nothing_is_predicted_across_a_gap(model):
    flight = tumble(0)[(tumble(0).times < 5.0) | (tumble(0).times >= 6.0)]
    predicted = predict(model, flight, 0.5)
    unknown = np.isnan(predicted.states).any(axis=1)
    np.testing.assert_allclose(predicted.times[unknown], np.arange(6.0, 6.5 + DELAY - 1e-6, 0.01))


def test_slow_states_beside_fast_inputs_predict_every_row(model):
    states = tumble(0).states.copy()
    states[np.arange(len(states)) % 5 > 0] = np.nan
    predicted = predict(model, replace(tumble(0), states=states), 0.5)
    assert np.isfinite(predicted.states).all()
    assert errors_of(predicted, tumble(0))["position_m"] < 0.005


@pytest.mark.parametrize(
    ("changes", "horizon", "cause"),
    [
        ({}, 0.0, "above 0"),
        ({}, np.nan, "not nan"),
        ({}, 99.0, "within tumble-0's"),
        ({"input_names": MOTORS}, 0.5, "those of tumble-0 are a, b, c, d"),
        ({"inputs": np.full((1200, 4), np.nan)}, 0.5, "has no inputs"),
    ],
)
def test_what_cannot_be_predicted_is_refused(model, changes, horizon, cause):
    with pytest.raises(lfd.LfdError, match=cause):
        predict(model, replace(tumble(0), **changes), horizon)


def test_the_command_writes_the_prediction_and_replaces_it_only_by_force(model, tmp_path):
    replace(lfd.Skill.default(lfd.Vehicle.load("quadrotor")), model=model).save(tmp_path / "skill")
    lfd.write_flight(tumble(0), tmp_path / "flight.csv")
    paths = [str(tmp_path / name) for name in ("skill", "flight.csv", "out.csv")]
    arguments = ["predict", *paths[:2], "--horizon", "0.5", "--out", paths[2], "--json"]
    assert json.loads(CliRunner().invoke(app, arguments).stdout)["position_m"] < 1e-3
    # Each row is a prediction of its own, so together they need not pass for one flight.
    written = np.loadtxt(paths[2], delimiter=",", skiprows=1, usecols=(1, 2, 3))
    np.testing.assert_allclose(written, tumble(0).positions[50:], atol=0.01)
    assert "--force" in str(CliRunner().invoke(app, arguments).exception)
    assert CliRunner().invoke(app, [*arguments, "--force"]).exit_code == 0
