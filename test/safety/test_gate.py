import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from benchmarks.flying.lessons import draw_lesson, log_take, measure_shaking, run_lesson
from lfd_ros.learning.certification import approve, certify
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.safety.rehearsal import Rehearsal, Scenario
from lfd_ros.simulation.trials import fly_skill
from lfd_ros.trajectory.flatness import flight_through

NOMINAL = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
STIFF = lfd.Cost(np.repeat([1e6, 1e3, 1e4, 0.0], 3), np.full(4, 0.01))


def examine(skill):
    return certify(skill, soften=False).verdict


def stamped_early(flight, seconds):
    rows = np.clip(np.arange(len(flight)) + round(100 * seconds), 0, len(flight) - 1)
    return replace(flight, inputs=flight.inputs[rows])


def learn_files(lfd_command, folder, flights, *options):
    files = [folder / f"take-{number}.csv" for number in range(len(flights))]
    for flight, file in zip(flights, files, strict=True):
        lfd.write_flight(flight, file, force=True)
    return lfd_command("learn", *files, "--out", folder / "skill", "--only", "dynamics,trajectory", *options)


def test_the_learned_skill_passes_and_flies_as_expected(eight_skill):
    verdict = approve(eight_skill, NOMINAL, winds=True).findings["gate"]
    assert verdict == eight_skill.findings["gate"]
    assert verdict["max_wind_m_s"] >= 8
    for wind, expected in zip(verdict["winds_m_s"][:3], verdict["expected_rms_m"], strict=False):
        flown = tracking_error(fly_skill(eight_skill, "quadrotor", wind=wind).flight, eight_skill.reference)
        assert flown / 2 < expected < 2 * flown


def test_weights_that_shake_the_simulated_vehicle_are_refused():
    stiff = replace(NOMINAL, cost=STIFF)
    assert fly_skill(stiff, "quadrotor").recovered
    with pytest.raises(lfd.LfdError, match="unstable in rehearsal"):
        approve(stiff)


def test_a_softer_cost_is_used_and_named_where_it_passes(eight_skill):
    stiff = replace(eight_skill, cost=lfd.Cost(20 * eight_skill.cost.q, eight_skill.cost.r))
    assert not examine(stiff).passed
    softened = certify(stiff, winds=False)
    assert "times softer" in softened.findings["gate"]["notes"][0]
    assert tracking_error(fly_skill(softened, "quadrotor").flight, softened.reference) < 0.01


def test_a_reference_that_needs_the_limits_is_refused(eight_skill):
    rates = 0.7 * np.abs(eight_skill.reference.inputs[:, 1]).max()
    limits = eight_skill.vehicle.limits.model_copy(update={"rates": (rates, 12.0, 4.0)})
    tight = replace(eight_skill, vehicle=eight_skill.vehicle.model_copy(update={"limits": limits}))
    assert "wx is at its limit" in examine(tight).problems[0]


@pytest.mark.parametrize(("degrees", "every"), [(30, 1), (-45, 1), (45, 20)])
def test_a_yaw_offset_is_named_and_the_skill_refused(degrees, every, eight_takes, lfd_command, tmp_path):
    def turned(flight):
        states = flight.states.copy()
        states[:, 3:7] = (Rotation.from_euler("z", degrees, True) * Rotation.from_quat(flight.orientations)).as_quat()
        return replace(flight, states=states)[::every]

    code, printed = learn_files(lfd_command, tmp_path, list(map(turned, eight_takes[:2])))
    assert code == 1
    assert any(f"turned {abs(degrees) + error}°" in printed for error in range(-2, 3))


@pytest.mark.parametrize("early", [0.08, 0.15, 0.3])
def test_commands_stamped_early_are_refused_with_their_delay(early, eight_takes, lfd_command, tmp_path):
    takes = [stamped_early(take, early) for take in eight_takes[:2]]
    code, printed = learn_files(lfd_command, tmp_path, takes, "--json")
    findings = json.loads(printed)
    assert (code, findings["gate"]["passed"]) == (1, False)
    assert findings["dynamics"]["delay_s"] == pytest.approx(early + 0.024, abs=0.01)
    assert f"nominal.delay: {findings['dynamics']['delay_s']:.3f}" in findings["gate"]["notes"][0]
    code, printed = lfd_command("improve", tmp_path / "skill")
    assert code == 1
    assert "must not be flown" in printed
    assert len(lfd.Skill.load(tmp_path / "skill").flights) == 2


def test_a_delay_that_the_vehicle_file_confirms_passes(eight_takes):
    vehicle = lfd.Vehicle.model_validate(NOMINAL.vehicle.model_dump() | {"nominal": {"delay": 0.1}})
    skill = lfd.learn([stamped_early(take, 0.08) for take in eight_takes[:2]], vehicle, only="dynamics,trajectory")
    assert skill.findings["gate"]["passed"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda take: stamped_early(take, -0.2), "stamped late"),
        (lambda take: stamped_early(take, 1.0), "stamped early"),
        (lambda take: replace(take, inputs=take.inputs * [1, -1, 1, 1]), "against its commands in roll"),
        (lambda take: replace(take, inputs=take.inputs * [1, 1, -1, -1]), "against its commands in pitch and yaw"),
    ],
    ids=["late", "a second early", "roll reversed", "pitch and yaw reversed"],
)
def test_one_take_with_bad_commands_is_named(spoil, cause, eight_skill):
    flights = (*eight_skill.flights[:2], replace(spoil(eight_skill.flights[2]), name="odd"))
    problem = examine(replace(eight_skill, flights=flights)).problems[-1]
    assert cause in problem
    assert "odd" in problem


def test_a_log_that_is_too_slow_to_fit_does_not_hide_the_faults_of_others(eight_skill):
    flights = stamped_early(eight_skill.flights[0], 0.3), eight_skill.flights[1][::30]
    assert "stamped early" in examine(replace(eight_skill, flights=flights)).problems[-1]


def test_a_skill_that_fails_does_not_replace_one_that_passes(eight_skill, eight_takes, lfd_command, tmp_path):
    eight_skill.save(tmp_path / "skill")
    code, printed = learn_files(lfd_command, tmp_path, [stamped_early(eight_takes[0], 0.3)], "--force")
    assert code == 1
    assert "Not saved" in printed
    assert lfd.Skill.load(tmp_path / "skill").model.delay == eight_skill.model.delay


def test_weights_far_softer_than_those_in_use_are_refused(eight_skill):
    soft = replace(eight_skill, cost=lfd.Cost(np.repeat([0.05, 10, 0.05, 1], 3), np.full(4, 30.0)))
    with pytest.raises(lfd.LfdError, match=r"clearly worse|unstable"):
        approve(soft, eight_skill)


def test_a_model_that_the_flights_contradict_is_refused_though_it_flies_well_on_itself(eight_skill):
    wrong = replace(eight_skill, model=replace(eight_skill.model, force=1.7 * eight_skill.model.force))
    assert Rehearsal(wrong).fly(Scenario("itself", wrong.model)).error < 0.3
    with pytest.raises(lfd.LfdError, match=r"clearly worse|unstable"):
        approve(wrong, eight_skill)


def test_a_reference_beyond_the_limits_is_refused_where_the_supervisor_would_abort():
    times = np.arange(400) / 100
    dash = flight_through(times, np.c_[25 * times**2, 0 * times, 2 + 0 * times])
    with pytest.raises(lfd.LfdError, match=r"1\.5 m from the reference"):
        approve(replace(NOMINAL, reference=lfd.Reference.from_flight(dash)))


def test_a_reference_that_leaves_too_little_thrust_for_its_wind_is_slowed_and_then_flies():
    lesson = draw_lesson(3133)
    assert (lesson.maneuver, round(lesson.rig.payload, 2)) == ("hurricane", 0.17)
    takes = [
        lesson.rig.demonstrate("hurricane", 31330 + index, wind, lesson.direction).flight
        for index, wind in enumerate(lesson.winds)
    ]
    skill = lfd.learn([log_take(take, lesson) for take in takes], "helicopter", only="dynamics,trajectory")
    assert "slowed" in " ".join(skill.findings["gate"]["notes"])
    assert skill.findings["trajectory"]["duration_s"] == pytest.approx(skill.reference.duration, abs=0.01)
    trial, truth = lesson.rig.fly_skill(skill, 0, lesson.flying_wind)
    assert not trial.recovered
    assert measure_shaking(truth, skill)[1] < 0.02


def test_a_compass_error_that_the_flights_only_suggest_is_rehearsed():
    result = run_lesson(5029)
    assert round(result["yaw_offset_deg"]) == -18
    assert not result["passed"]
    assert "compass error of 18°" in result["notes"][0]
