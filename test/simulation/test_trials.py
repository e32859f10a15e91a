import json
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, at_rest
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.disturbances import seeded_generator
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import demonstrate, fly_skill

HOVER = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
CIRCLE = lfd.Reference.from_flight(maneuver("circle", "quadrotor"))


def test_a_reference_that_starts_at_speed_is_run_up_to_and_recorded_from_its_time_zero():
    lap = lfd.Reference(CIRCLE.states[100:150], CIRCLE.inputs[100:150], CIRCLE.corrections[100:150])
    trial = fly_skill(replace(HOVER, reference=lap), "quadrotor")
    assert (trial.crashed, trial.recovered, trial.reason) == (False, False, None)
    assert trial.flight.times[[0, -1]] == pytest.approx([0, lap.duration])
    assert trial.flight.velocities[0] == pytest.approx(lap.states[0, 7:10], abs=0.5)
    assert tracking_error(trial.flight, lap) < 0.25


def test_a_payload_takes_that_much_more_thrust_and_is_learned_before_time_zero():
    empty, laden = (fly_skill(HOVER, "quadrotor", payload=payload).flight for payload in (0.0, 0.3))
    assert laden.inputs[:, 0].mean() / empty.inputs[:, 0].mean() == pytest.approx(1.3, abs=0.01)
    assert tracking_error(laden, HOVER.reference) < 0.01
    take = demonstrate("quadrotor", "hover", payload=0.3).flight
    assert take.inputs[:, 0].mean() == pytest.approx(laden.inputs[:, 0].mean(), rel=0.03)


@pytest.mark.parametrize("direction", [0.0, 2.0])
def test_a_hover_leans_into_a_wind_of_the_given_direction(direction):
    flight = fly_skill(HOVER, "quadrotor", wind=5.0, wind_direction=direction).flight
    east, north, _ = np.mean([to_world(orientation, (0, 0, 1)) for orientation in flight.orientations], axis=0)
    assert np.arctan2(-north, -east) == pytest.approx(direction, abs=0.5)


def test_giving_the_direction_that_the_seed_draws_changes_nothing():
    states = []
    for direction in (None, seeded_generator(3, "wind").uniform(0, 2 * np.pi)):
        with Simulator("quadrotor", seed=3, wind=5.0, wind_direction=direction, start=at_rest((0, 0, 5))) as simulator:
            states.append([simulator.step([GRAVITY_M_S2, 0, 0, 0]) for _ in range(20)])
    assert np.array_equal(*states)


@pytest.mark.parametrize(("option", "value"), [("payload", -0.1), ("payload", np.nan), ("wind_direction", np.inf)])
def test_a_bad_payload_or_direction_is_named(option, value):
    with pytest.raises(lfd.LfdError, match=option.split("_")[-1]):
        Simulator("quadrotor", **{option: value})


def test_a_reference_under_the_ground_is_named_with_its_depth(caplog):
    states = CIRCLE.states.copy()
    states[:, 2] = np.linspace(2.5, -0.75, len(states))
    states[:, 9] = -3.25 / CIRCLE.duration
    trial = fly_skill(replace(HOVER, reference=replace(CIRCLE, states=states)), "quadrotor")
    assert "0.75 m under z = 0" in caplog.text
    assert trial.crashed or trial.recovered


@pytest.mark.parametrize(
    ("options", "crashed", "recovered"),
    [
        ("", False, False),
        ("--payload 4", True, True),
        ("--vehicle fenced.yaml", False, False),
        ("--vehicle strict.yaml", False, True),
    ],
)
def test_lfd_fly_exits_with_1_after_a_crash_or_a_recovery(options, crashed, recovered, tmp_path, monkeypatch, capsys):
    from lfd_ros.cli.main import main

    monkeypatch.chdir(tmp_path)
    limits = "limits: {thrust: [1, 28], rates: [12, 12, 4]}"
    (tmp_path / "fenced.yaml").write_text(f"name: fenced\n{limits}\nfence: {{min: [-9, -9, 0], max: [9, 4, 9]}}")
    errors = "{max_tracking_error_m: 0.03, max_margin_error_m: 0.02, max_rehearsal_error_m: 0.01}"
    (tmp_path / "strict.yaml").write_text(f"name: strict\n{limits}\nsafety: {errors}")
    monkeypatch.setattr("sys.argv", f"lfd fly --maneuver circle --out a.csv --json {options}".split())
    with pytest.raises(SystemExit) as end:
        main()
    figures = json.loads(capsys.readouterr().out)
    assert (end.value.code, figures["crashed"], figures["recovered"]) == (int(recovered), crashed, recovered)
    assert len(lfd.read_flight("a.csv")) > 10
