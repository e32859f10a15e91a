"""The controller keeps inside the fence, clear of obstacles, and within the limits of speed and tilt."""

from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.control import keep_out
from lfd_ros.control.airspace import Airspace
from lfd_ros.control.detours import make_way
from lfd_ros.geometry.state import at_rest, tilt_cosine
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import fly
from lfd_ros.trajectory.generation import transit
from lfd_ros.vehicle.file import Fence

QUADROTOR = lfd.Vehicle.load("quadrotor")
EIGHT = lfd.Reference.from_flight(maneuver("figure-eight", "quadrotor"))


def fly_eight(vehicle, course=None):
    controller = lfd.Controller(replace(lfd.Skill.default(vehicle), reference=EIGHT), course=course)
    trial = fly("quadrotor", controller.step, EIGHT.states[0], EIGHT.duration, wind=3.0)
    assert not trial.crashed
    return trial.flight.states


def limited(**limits):
    return QUADROTOR.model_copy(update={"limits": QUADROTOR.limits.model_copy(update=limits)})


@pytest.mark.parametrize("seed", range(6))
def test_a_blocked_reference_is_flown_in_gusts_with_no_touch_and_no_takeover(seed):
    outcome = keep_out.fly(seed)
    assert outcome.planned < 0
    assert outcome.is_safe, outcome


def test_the_limits_of_speed_and_tilt_hold_on_a_reference_that_passes_them():
    free, slow, level = (fly_eight(vehicle) for vehicle in (QUADROTOR, limited(speed=4.0), limited(tilt=0.5)))
    assert np.linalg.norm(free[:, 7:10], axis=1).max() > 6
    assert np.linalg.norm(slow[:, 7:10], axis=1).max() == pytest.approx(4.0, abs=0.2)
    assert np.arccos(min(map(tilt_cosine, free))) > 0.8
    assert np.arccos(min(map(tilt_cosine, level))) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    "box", [{"min": [2, -50, -50], "max": [2.1, 50, 50]}, {"min": [-0.1, 0.4, 0], "max": [0.1, 0.5, 9]}]
)
def test_a_wall_across_the_way_or_an_obstacle_at_its_start_is_refused(box):
    with pytest.raises(lfd.LfdError, match="the way is blocked at"):
        fly_eight(QUADROTOR, lfd.Course(obstacles=[{"kind": "box", **box}]))


def test_a_flip_is_refused_under_a_limit_of_tilt():
    flip = lfd.Reference.from_flight(maneuver("flip", "quadrotor"))
    with pytest.raises(lfd.LfdError, match="turns over"):
        lfd.Controller(replace(lfd.Skill.default(limited(tilt=2.0)), reference=flip))


def test_a_path_that_is_slowed_still_reaches_its_end():
    way = transit(at_rest((0, 0, 2)), at_rest((10, 0, 2)))
    knots, _ = make_way(way.states, Airspace.of(limited(speed=0.5), None))
    assert knots[-1, :3] == pytest.approx((10, 0, 2), abs=0.02)


def test_a_reference_that_is_wholly_outside_does_not_draw_the_vehicle_out():
    fenced = QUADROTOR.model_copy(update={"fence": Fence(min=(-3, -3, 0), max=(3, 3, 4))})
    outside = lfd.Reference.hover(at_rest((4.0, 0.0, 2.0)), 5.0)
    controller = lfd.Controller(replace(lfd.Skill.default(fenced), reference=outside))
    assert 2.3 < fly("quadrotor", controller.step, at_rest((0.0, 0.0, 2.0)), 8.0).flight.states[:, 0].max() < 2.9


def test_what_the_path_keeps_clear_of_changes_nothing():
    fenced = QUADROTOR.model_copy(update={"fence": Fence(min=(-4.3, -2.3, 2.2), max=(4.3, 2.3, 2.8))})
    course = lfd.Course(obstacles=[{"kind": "column", "position": [0, 2.8], "radius": 0.2}])
    assert np.array_equal(make_way(EIGHT.states, Airspace.of(fenced, course))[0], EIGHT.states)
    assert np.array_equal(fly_eight(fenced, course), fly_eight(QUADROTOR))


def test_a_course_is_read_from_its_file_and_a_wrong_one_is_named(tmp_path):
    path = tmp_path / "course.yaml"
    path.write_text(
        "gates: [{position: [4, 0, 2], radius: 0.3}]\nobstacles:\n  - {kind: box, min: [8, -1, 0], max: [9, 1, 3]}\n"
    )
    assert lfd.Course.load(path).shapes(0.25).tolist() == [[8.5, 0, 1.5, 0.5, 1, 1.5, 0.25]]
    path.write_text("obstacles: [{kind: box, min: [9, -1, 0], max: [8, 1, 3]}]")
    with pytest.raises(lfd.LfdError, match="min must be below max"):
        lfd.Course.load(path)
