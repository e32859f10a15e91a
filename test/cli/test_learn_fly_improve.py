import json

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.learning.apprenticeship import improve_from, refit
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import demonstrate, fly_skill

WRONG_VEHICLE = """
name: quadrotor
limits: {thrust: [1.0, 28.0], rates: [12.0, 12.0, 4.0]}
nominal: {rate_gains: [9.0, 21.0, 5.0], thrust_gain: 1.4}
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figures(lfd_command, *arguments):
    code, printed = lfd_command(*arguments, "--json")
    assert code == 0, printed
    return json.loads(printed)


def test_the_learned_skill_flies_closer_than_the_pilot_and_the_nominal_model(eight_skill, eight_takes, lfd_command):
    eight_skill.save("skill")
    learned = figures(lfd_command, "fly", "--skill", "skill", "--out", "learned.mcap")
    nominal = figures(lfd_command, "fly", "--maneuver", "figure-eight", "--out", "nominal.csv")
    flown, intended = lfd.read_flight("learned.mcap"), maneuver("figure-eight", "quadrotor")
    assert not learned["crashed"]
    assert learned["rms_reference_m"] == pytest.approx(tracking_error(flown, eight_skill.reference), abs=1e-6)
    assert learned["rms_reference_m"] < min(0.05, nominal["rms_reference_m"] / 2)
    assert path_distance(flown, intended) < 0.7 * np.mean([path_distance(take, intended) for take in eight_takes])


def test_improve_corrects_a_wrong_model_on_a_supplied_path(tmp_path, lfd_command):
    (tmp_path / "wrong.yaml").write_text(WRONG_VEHICLE)
    intended = maneuver("figure-eight", "quadrotor")
    np.savetxt("path.csv", np.c_[intended.times, intended.positions], delimiter=",", header="t,px,py,pz", comments="")
    figures(lfd_command, "fly", "--maneuver", "hover", "--pilot", "--out", "hover.mcap")
    learn = ("learn", "hover.mcap", "--vehicle", "wrong.yaml", "--reference", "path.csv", "--out")
    assert {"dynamics", "trajectory", "cost", "policy"} <= set(figures(lfd_command, *learn, "whole"))
    code, printed = lfd_command(*learn, "skill", "--only", "trajectory")
    assert code == 1
    assert printed.splitlines()[-1] == "The skill must not be flown."
    assert figures(lfd_command, "fly", "--skill", "skill", "--out", "wrong.csv")["rms_reference_m"] > 0.1

    improved = figures(lfd_command, "improve", "skill")
    curve, skill = improved["rms_reference_m"], lfd.Skill.load("skill")

    assert "first refitted" in improved["notes"][0]
    assert curve[-1] < 0.05
    assert len(skill.flights) == 1 + len(curve) <= 5
    assert path_distance(skill.reference.as_flight(), intended) < 0.01


def test_improve_refits_on_recorded_flights_and_refuses_one_twice(eight_takes, lfd_command):
    lfd.learn(eight_takes[:1], only="trajectory").save("skill")
    before = figures(lfd_command, "fly", "--skill", "skill", "--out", "flight.csv")
    figures(lfd_command, "improve", "skill", "flight.csv")
    after = figures(lfd_command, "fly", "--skill", "skill", "--out", "again.csv")
    assert after["rms_reference_m"] < before["rms_reference_m"] / 2
    assert lfd_command("improve", "skill", "flight.csv") == (
        2,
        "lfd: error: the skill has already learned from flight.csv\n",
    )


def test_improve_goes_on_with_a_payload_though_it_beats_the_pilot(eight_skill, lfd_command):
    eight_skill.save("skill")
    before = figures(lfd_command, "fly", "--skill", "skill", "--payload", 0.3, "--out", "before.csv")
    improved = figures(lfd_command, "improve", "skill", "--payload", 0.3)
    after = figures(lfd_command, "fly", "--skill", "skill", "--payload", 0.3, "--out", "after.csv")
    assert improved["rms_reference_m"][0] < improved["pilot_rms_reference_m"]
    assert after["rms_reference_m"] < before["rms_reference_m"] / 2


def test_a_short_flight_with_a_payload_changes_the_weight_and_keeps_what_the_takes_showed(eight_skill):
    hover = demonstrate("quadrotor", "hover", payload=0.2).flight[:400]
    improved = improve_from(eight_skill, [hover])
    np.testing.assert_allclose(improved.model.force, eight_skill.model.force / 1.2, rtol=0.02)
    assert tracking_error(fly_skill(improved, "quadrotor", payload=0.2).flight, improved.reference) < 0.008


def test_a_refit_says_anew_whether_the_reference_can_be_flown(eight_skill):
    stale = eight_skill.with_provenance(takes=eight_skill.provenance.takes.model_copy(update={"flyable": False}))
    assert refit(stale, stale.flights).provenance.takes == eight_skill.provenance.takes


def test_improve_stops_at_once_when_a_refit_would_gain_nothing(eight_skill):
    improved = lfd.improve(eight_skill, lambda skill, _: (fly_skill(skill, "quadrotor").flight, False))
    assert len(improved.findings["improve"]["rms_reference_m"]) == 1
    assert improved.model is eight_skill.model


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fly --out a.csv", "either --maneuver or --skill"),
        ("fly --maneuver spiral --out a.csv", "figure-eight"),
        ("fly --skill nowhere --out a.csv", "no such folder"),
        ("fly --maneuver hover --wind -1 --out a.csv", "wind"),
        ("fly --maneuver hover --out path.csv", "--force"),
        ("learn missing.csv --out skill", "missing.csv"),
        ("learn path.csv --out skill", "--only"),
        ("learn path.csv --out skill --only model", "dynamics, trajectory, cost, policy"),
        ("learn path.csv --out skill --method best", "default or paper"),
    ],
)
def test_bad_input_exits_with_its_cause_and_writes_nothing(arguments, cause, tmp_path, lfd_command):
    (tmp_path / "path.csv").write_text("t,px,py,pz\n0,0,0,1\n1,0,0,1\n2,0,0,1\n")
    code, printed = lfd_command(*arguments.split())
    assert code == 2
    assert cause in printed
    assert printed.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["path.csv"]
