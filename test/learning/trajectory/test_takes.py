"""Takes that must not simply be averaged."""

import json
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from benchmarks.learning.reference import SKILL, flight_of, hidden_path, take_of
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.laps import laps
from lfd_ros.geometry.state import at_rest
from lfd_ros.learning.alignment import align
from lfd_ros.learning.drafting import draft_vehicle
from lfd_ros.learning.feedback.departures import aligned_stretches
from lfd_ros.learning.scoring import path_distance
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.learning.trajectory.learner import learn_trajectory
from lfd_ros.learning.trajectory.screening import screen_flights
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.maneuvers.timing import sweep_laps
from lfd_ros.simulation.trials import demonstrate, fly
from lfd_ros.trajectory.flatness import flight_through


@cache
def scripted(name, seed, wind=0.0, vehicle="quadrotor"):
    return demonstrate(vehicle, name, seed=seed, wind=wind).flight


def takes_of(hidden_paths, drift=0.05, idle=1.0, seed=0):
    random = np.random.default_rng(seed)
    takes = [take_of(hidden, random, idle=idle, drift=drift)[0] for hidden in hidden_paths]
    return [replace(take, name=f"take-{index}") for index, take in enumerate(takes)]


def past_a_pole(side, axis=1, length=10.0, width=4.0):
    """East at about 1.5 m/s, with a detour of 0.8 m that is `width` long, round a pole at (0, 0, 2)."""
    times = np.arange(0, length / 1.5 + 2, 0.01)
    east = -length / 2 * np.cos(np.pi * times / times[-1])
    positions = np.c_[east, 0 * times, 2 + 0 * times]
    positions[:, axis] += 0.4 * side * (1 + np.cos(np.pi * np.clip(2 * east / width, -1, 1)))
    return flight_of(times, positions)


def clearance(reference):
    return np.linalg.norm(reference.states[:, :3] - [0, 0, 2], axis=1).min()


def with_detours(name, sides, duration, wind=0.0, aimed=False):
    """Scripted takes that each swerve 0.8 m to one side for `duration` s, and the place that they swerve round.

    Their drift adds to that, and can close the gap. `aimed` moves each take so that it has no drift at that place.
    """
    intended = maneuver(name, "quadrotor")
    row = round(0.4 * len(intended))
    left = np.cross([0, 0, 1], intended.velocities[row])
    flights = []
    for seed, side in enumerate(sides):
        flight = scripted(name, seed, wind)
        since = flight.times - np.interp(intended.times[row], align(flight, intended), flight.times)
        bump = 0.4 * side * (1 + np.cos(np.pi * np.clip(2 * since / duration, -1, 1)))
        states = flight.states.copy()
        states[:, :3] += np.outer(bump, left / np.linalg.norm(left))
        if aimed:
            states[:, :3] += intended.positions[row] - flight.positions[np.abs(since).argmin()]
        flights.append(replace(flight, states=states))
    return flights, intended.positions[row]


def lapping(count, shape="circle"):
    times, angle = sweep_laps(count, rate=1.0, ramp=2.0)
    north = 3 - 3 * np.cos(angle) if shape == "circle" else 1.5 * np.sin(2 * angle)
    return flight_through(times, np.c_[3 * np.sin(angle), north, 2 + 0 * times], angle * (shape == "circle"))


def turned(flight, degrees, shift=(0, 0, 0)):
    turn, states = Rotation.from_euler("z", degrees, degrees=True), flight.states.copy()
    states[:, :3], states[:, 7:10] = turn.apply(flight.positions) + shift, turn.apply(flight.velocities)
    if flight.has("orientation"):
        states[:, 3:7] = (turn * Rotation.from_quat(flight.orientations)).as_quat()
    return replace(flight, states=states)


def without(flight, start, length):
    return flight[(flight.times <= start) | (flight.times >= start + length)]


def resting(height, thrust):
    states = np.tile(at_rest([0, 0, height]), (500, 1))
    states[:, :3] += np.random.default_rng(0).normal(0, 0.001, (500, 3))
    return Flight(np.arange(500) / 100, states, np.tile([thrust, 0.0, 0.0, 0.0], (500, 1)), name="resting")


def crashing(name, at):
    """A scripted take, until its thrust fails and it meets the floor."""
    take = scripted(name, 1)[: round(at * 100)]
    fall = fly("quadrotor", lambda *_: np.array([2.0, 3.0, 0.0, 0.0]), scripted(name, 1).states[len(take)], 3.0)
    assert fall.crashed
    states, inputs = np.r_[take.states, fall.flight.states], np.r_[take.inputs, fall.flight.inputs]
    return Flight(np.arange(len(states)) / 100, states, inputs, name="crashed")


def notes_of(findings):
    return " ".join(findings["notes"])


@pytest.mark.parametrize(
    ("sides", "shape", "drift"),
    [
        ([-1, 1, 1, -1, 1], {}, 0.05),
        ([-1, 1, 1, -1, 1], {}, 0.15),
        ([1, -1], {}, 0.05),
        ([1, -1], {"width": 10.0}, 0.02),
        ([1, -1, -1, 1], {}, 0.1),
        ([-1, 1, 1, 1], {}, 0.1),
        ([1, -1, 1], {"axis": 2}, 0.1),
        ([1, -1, 1, -1, 1], {"length": 60.0}, 0.1),
    ],
)
def test_the_reference_passes_a_pole_on_the_side_that_most_takes_did(sides, shape, drift):
    reference, findings = learn_reference(takes_of([past_a_pole(side, **shape) for side in sides], drift), SKILL)
    assert findings["left_out"] == [index for index, side in enumerate(sides) if side < 0]
    assert all(f"take-{index} is left out" in notes_of(findings) for index in findings["left_out"])
    assert clearance(reference) > 0.55


@pytest.mark.parametrize("duration", [1.0, 2.0, 3.5])
@pytest.mark.parametrize(("name", "wind"), [("circle", 0.0), ("circle", 5.0), ("figure-eight", 0.0)])
def test_a_detour_is_told_from_the_drift_of_scripted_takes(name, wind, duration):
    flights, _ = with_detours(name, [-1, 1, 1, -1, 1], duration, wind)
    assert screen_flights(flights, SKILL.vehicle).left_out == [0, 3]


@pytest.mark.parametrize("sides", [[1, -1], [1, -1, 1], [1, -1, -1, 1], [1, 1, -1, 1]])
@pytest.mark.parametrize("name", ["circle", "figure-eight"])
def test_few_scripted_takes_round_a_pole_are_never_averaged_in_silence(name, sides):
    flights, pole = with_detours(name, sides, 2.0, aimed=True)
    screening = screen_flights(flights, SKILL.vehicle)
    others = [index for index, side in enumerate(sides) if side < 0]
    if screening.left_out != others:
        note = screening.notes[0]
        assert f"and {', '.join(flights[index].name for index in others)} on the other" in note
        assert np.linalg.norm(np.array(re.search(r"\((.*?)\)", note)[1].split(","), dtype=float) - pole) < 1.0


def test_a_wide_gap_that_opens_slowly_is_noted_with_its_time_place_and_takes():
    times = np.arange(0, 40, 0.02)
    north = 1.5 * np.sin(np.pi * times / 40) ** 2
    paths = [np.c_[times - 20, side * north, 2 + 0 * times] for side in (1, -1)]
    flights = [flight_of(times, path, name=name) for path, name in zip(paths, ("north", "south"), strict=True)]
    findings = learn_reference(flights, SKILL)[1]
    assert findings["left_out"] == []
    (note,) = [note for note in findings["notes"] if "takes part" in note]
    assert "with north on one side and south on the other" in note
    assert [float(number) for number in re.findall(r"-?\d+\.\d", note)] == pytest.approx([3, 0, 0, 2, 20], abs=0.3)


@pytest.mark.parametrize(("scale", "length", "width"), [(1, 30.0, 2.0), (2, 45.0, 15.0), (2, 45.0, 30.0)])
def test_a_quick_swerve_or_a_long_way_round_is_another_route(scale, length, width):
    hidden = [past_a_pole(scale * side, length=length, width=width) for side in (1, -1, 1, -1, 1)]
    assert screen_flights(takes_of(hidden, 0.1), SKILL.vehicle).left_out == [1, 3]


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
def test_real_laps_that_scatter_with_no_gap_are_one_route():
    flights = laps(lfd.read_flight(next(Path(os.environ["LFD_FLIGHT_DATA"]).rglob("cub_*.mcap"))))
    # The first lap joins the circuit from outside, and cuts 3 m inside it.
    assert set(screen_flights(flights, SKILL.vehicle).left_out) <= {0}


def test_takes_on_parallel_lines_are_moved_onto_the_line_that_most_flew():
    lines = [turned(past_a_pole(0), 0, (0, north, 0)) for north in (-0.8, 0.8, 0.8, -0.8, 0.8)]
    reference, findings = learn_reference(takes_of(lines, 0.03), SKILL)
    assert reference.states[:, 1] == pytest.approx(0.8, abs=0.15)
    assert "take-3 was flown in another place" in notes_of(findings)


@pytest.mark.parametrize("wind", [0.0, 5.0])
@pytest.mark.parametrize("name", ["hover", "circle", "figure-eight", "flip"])
def test_ordinary_takes_are_all_used_as_they_lie(name, wind):
    for count in (2, 4):
        findings = learn_reference([scripted(name, seed, wind) for seed in range(count)], SKILL)[1]
        assert (findings["left_out"], findings["placed"]) == ([], [])
        assert ("is a hover" in notes_of(findings)) == (name == "hover")
        assert "z = 0" not in notes_of(findings)


@pytest.mark.parametrize("others", [[], [(4.5, 3.0)]])
def test_a_dropout_that_no_take_covers_is_refused(others):
    flights = [without(scripted("circle", seed), *gap) for seed, gap in enumerate([(5.0, 3.0), *others])]
    with pytest.raises(LfdError, match=r"circle-0 has a gap in its positions from 5\.0 to 8\.0 s"):
        learn_reference(flights, SKILL)


@pytest.mark.parametrize("starts", [(5.0, 99.0), (3.0, 8.0), (2.0, 5.5, 9.0)])
@pytest.mark.parametrize("shape", ["circle", "eight"])
def test_other_takes_stand_in_for_a_dropout(shape, starts):
    hidden = lapping(2, shape)
    takes = takes_of([hidden] * len(starts), idle=0.0)
    reference, findings = learn_reference([without(*each, 3.0) for each in zip(takes, starts, strict=True)], SKILL)
    assert findings["left_out"] == []
    assert f"take-0 has a gap in its positions from {starts[0]:.1f}" in notes_of(findings)
    assert path_distance(reference.as_flight(), learn_reference(takes, SKILL)[0].as_flight()) < 0.07


def test_short_gaps_are_bridged_along_the_curve():
    whole = lapping(2, "eight")
    reference, findings = learn_reference([without(without(whole, 4.0, 0.7), 8.0, 0.15)], SKILL)
    assert findings["notes"] == []
    assert np.linalg.norm(reference.states[:, None, :3] - whole.positions, axis=2).min(axis=1).max() < 0.04


def test_a_short_gap_that_hides_most_of_a_flip_is_refused():
    flip = scripted("flip", 0)
    with pytest.raises(LfdError, match="flip-0 has a gap"):
        learn_reference([without(flip, flip.times[flip.positions[:, 2].argmax()] - 0.35, 0.7)], SKILL)


def test_a_dropout_long_before_the_manoeuvre_does_no_harm():
    take = lapping(1)
    waiting = replace(take[np.zeros(200, dtype=int)], times=np.arange(200) / 100 - 9)
    early = replace(take[np.zeros(300, dtype=int)], times=np.arange(300) / 100 - 3)
    parts = [(part.times, part.states, part.inputs) for part in (waiting, early, take)]
    reference, _ = learn_reference([Flight(*map(np.concatenate, zip(*parts, strict=True)))], SKILL)
    assert path_distance(reference.as_flight(), take) < 0.03


@pytest.mark.parametrize("counts", [(2, 3, 4), (4, 2, 3), (3, 4), (4, 3, 3, 2), (8, 9, 9)])
@pytest.mark.parametrize("shape", ["circle", "eight"])
def test_takes_with_other_laps_are_named_and_the_reference_ends_in_hovers(shape, counts):
    reference, findings = learn_reference(takes_of([lapping(count, shape) for count in counts], 0.15), SKILL)
    assert np.abs(reference.states[[0, -1], 7:]).max() < 0.01
    (kept,) = {count for index, count in enumerate(counts) if index not in findings["left_out"]}
    assert counts.count(kept) == max(map(counts.count, counts)) == len(counts) - len(findings["left_out"])


@pytest.mark.parametrize("name", ["circle", "figure-eight", "flip"])
def test_takes_on_other_headings_are_turned_for_every_learner(name):
    straight = [scripted(name, seed) for seed in range(4)]
    flights = [turned(straight[0], 90, (5, 0, 0)), straight[1], straight[2], turned(straight[3], -150)]
    (meant, usual), (reference, findings) = (learn_reference(each, SKILL) for each in (straight, flights))
    assert findings["left_out"] == []
    assert np.degrees([entry["turn_rad"] for entry in findings["placed"]]) == pytest.approx([-90, 150], abs=8)
    assert f"{name}-0 was flown on another heading" in notes_of(findings)
    assert yaml.safe_load(yaml.safe_dump(findings)) == findings
    # Nothing tells where a turned take was meant to be, so only the shapes are compared.
    shift = meant.states[:, :3].mean(axis=0) - reference.states[:, :3].mean(axis=0)
    assert path_distance(turned(reference.as_flight(), 0, shift), meant.as_flight()) < 0.3
    assert max(findings["distances_m"]) < 1.5 * max(usual["distances_m"])
    learned = replace(SKILL, reference=reference).with_provenance(takes=learn_trajectory(flights, SKILL)[1])
    stretches = aligned_stretches(flights, learned, "it")
    assert np.linalg.norm(stretches.states[:, :3] - stretches.targets[:, :3], axis=1).mean() < 0.6


def test_takes_on_other_headings_still_correct_a_supplied_path():
    straight, supplied = [scripted("figure-eight", seed) for seed in range(2)], maneuver("figure-eight", "quadrotor")
    usual = learn_reference(straight, SKILL, supplied)[1]
    findings = learn_reference([straight[0], turned(straight[1], 120, (4, 0, 0))], SKILL, supplied)[1]
    assert findings["force_correction_m_s2"] == pytest.approx(usual["force_correction_m_s2"], rel=0.1)
    assert findings["distances_m"][1] < 1.2 * usual["distances_m"][1]


def test_positions_alone_show_the_heading():
    hidden = hidden_path("scribble")
    takes = [turned(take, degrees) for take, degrees in zip(takes_of([hidden] * 3, 0.2), (0, 40, 180), strict=True)]
    reference, findings = learn_reference(takes, SKILL)
    assert (findings["left_out"], len(findings["placed"])) == ([], 2)
    assert path_distance(reference.as_flight(), hidden) < 0.5


@pytest.mark.parametrize(("height", "thrust"), [(0.05, 0.0), (7.0, 2.0), (0.05, np.nan), (0.05, 9.81)])
def test_takes_on_the_ground_are_refused_or_left_out(height, thrust):
    with pytest.raises(LfdError, match="in resting, the vehicle stays on the ground"):
        lfd.learn([resting(height, thrust)], only="trajectory")
    assert learn_reference([resting(height, thrust), scripted("hover", 0)], SKILL)[1]["left_out"] == [0]


@pytest.mark.parametrize("thrust", [9.81, np.nan])
def test_a_take_in_the_air_in_which_nothing_moves_is_a_hover(thrust):
    assert "is a hover" in notes_of(learn_reference([resting(2.0, thrust)], SKILL)[1])


@pytest.mark.parametrize(("name", "at"), [("circle", 4.0), ("circle", 11.0), ("flip", 2.0), ("hover", 5.0)])
@pytest.mark.parametrize("lying_s", [0, 3])
def test_a_take_that_crashes_is_named(name, at, lying_s):
    crash = crashing(name, at)
    rows = np.minimum(np.arange(len(crash) + 100 * lying_s), len(crash) - 1)
    crash = replace(crash[rows], times=np.arange(len(rows)) / 100)
    findings = learn_reference([crash, scripted(name, 0)], SKILL)[1]
    assert (findings["left_out"], findings["flyable"]) == ([0], True)
    assert "crashed is left out of the reference: the vehicle crashes at" in notes_of(findings)
    with pytest.raises(LfdError, match="in crashed, the vehicle crashes at"):
        learn_reference([crash], SKILL)


def test_a_landing_is_no_crash():
    times = np.arange(0, 8, 0.01)
    heights = np.maximum(2 - 0.7 * np.maximum(times - 3, 0), 0.05)
    assert learn_reference([flight_of(times, np.c_[0 * times, 0 * times, heights])], SKILL)[1]["left_out"] == []


@pytest.mark.parametrize(
    "names", [("circle", "figure-eight"), ("flip", "circle"), ("hover", "flip"), ("flip", "hover")]
)
def test_of_two_manoeuvres_one_is_named(names):
    findings = learn_reference([scripted(name, 0) for name in names], SKILL)[1]
    (odd,) = findings["left_out"]
    assert findings["notes"][0].startswith(f"{names[odd]}-0 is left out")
    assert findings["flyable"]


def test_two_small_manoeuvres_are_not_averaged():
    times = np.arange(0, 8, 0.01)
    shapes = [np.c_[np.cos(2 * times), np.sin(2 * times)], np.c_[np.sin(2 * times), np.sin(4 * times)]]
    flights = [flight_of(times, np.c_[0.6 * shape, 1 + 0 * times]) for shape in shapes]
    assert learn_reference(flights, SKILL)[1]["left_out"] == [1]


def test_one_stray_among_many_takes_is_no_route():
    takes = takes_of([past_a_pole(0)] * 11 + [past_a_pole(2)], 0.12)
    assert learn_reference(takes, SKILL)[1]["left_out"] == []


def test_a_path_under_the_floor_says_how_deep_it_goes():
    times = np.arange(0, 8, 0.01)
    flight = flight_of(times, np.c_[np.cos(1.5 * times), np.sin(1.5 * times), 0.4 + 0.7 * np.cos(0.8 * times)])
    for findings in (learn_reference([flight], SKILL)[1], learn_reference([], SKILL, flight)[1]):
        assert "goes 0.30 m under z = 0" in notes_of(findings)
        assert findings["flyable"]


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
@pytest.mark.parametrize("part", [{"mode": "manual"}, {"end": 66.0}])
def test_the_px4_log_becomes_a_skill_that_passes_and_flies(part, tmp_path, lfd_command):
    log = next(Path(os.environ["LFD_FLIGHT_DATA"]).rglob("ekf_failure.ulg"))
    vehicle = draft_vehicle([lfd.read_flight(log, **part)], "quad").vehicle
    skill = lfd.learn([lfd.read_flight(log, vehicle=vehicle, **part)], vehicle, only="dynamics,trajectory,cost")
    assert skill.findings["gate"]["passed"]
    skill.save(tmp_path / "skill")
    flown = json.loads(lfd_command("fly", "--skill", tmp_path / "skill", "--out", tmp_path / "a.csv", "--json")[1])
    assert (flown["crashed"], flown["recovered"]) == (False, False)
    assert flown["rms_reference_m"] < 0.25
    assert vehicle.thrust_curve.thrust[0] <= vehicle.limits.thrust[0] < vehicle.limits.thrust[1] < 30
