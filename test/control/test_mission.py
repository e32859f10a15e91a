from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.health import HealthLevel, assess_mission
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.simulation.maneuvers import maneuver

VEHICLE = lfd.Vehicle.load("quadrotor")
OTHER_MODEL = Model.nominal(VEHICLE.nominal.model_copy(update={"thrust_gain": 0.9}))
START = at_rest((1, 2, 3), 0.5)


def skill_of(name, correction):
    reference = lfd.Reference.from_flight(maneuver(name, VEHICLE))
    reference = replace(reference, corrections=reference.corrections + correction)
    return replace(lfd.Skill.default(VEHICLE), reference=reference)


def engaged(skill, **options):
    mission = Mission(skill, "here", **options)
    mission.engage(0.0, START)
    mission.step(0.0, START)
    return mission


@pytest.mark.parametrize("field", ["inputs", "corrections"])
@pytest.mark.parametrize("repeat", [False, True])
def test_new_inputs_or_corrections_for_the_same_path_are_flown_at_once_and_in_every_repeat(field, repeat):
    old = skill_of("circle", 0.1)
    new = replace(old, reference=replace(old.reference, **{field: getattr(old.reference, field) + 0.5}))
    updated, fresh = engaged(old, repeat=repeat), engaged(new, repeat=repeat)
    updated.update(new)
    for t in (3.0, 60.0):
        assert updated.step(t, START) == pytest.approx(fresh.step(t, START))
        flown, expected = (getattr(mission.controller.skill.reference, field) for mission in (updated, fresh))
        assert np.array_equal(flown, expected)


@pytest.mark.parametrize(("changes", "correction"), [({}, 0.1), ({"model": OTHER_MODEL}, 0.0)])
def test_a_path_that_is_being_replaced_keeps_its_corrections_only_with_their_model(changes, correction):
    mission = engaged(skill_of("circle", 0.1))
    route = mission.controller.skill.reference
    mission.update(replace(skill_of("figure-eight", 0.2), **changes))
    assert np.allclose(mission.controller.skill.reference.states, route.states)
    assert mission.controller.skill.reference.corrections.max() == correction
    mission.step(route.duration, route.states[-1])
    assert mission.controller.skill.reference.corrections.max() == 0.2


def test_a_second_update_does_not_lend_the_waiting_paths_corrections_to_the_one_in_flight():
    mission = engaged(skill_of("circle", 0.1))
    for correction in (0.2, 0.3):
        mission.update(skill_of("figure-eight", correction))
    assert mission.controller.skill.reference.corrections.max() == 0.1


def test_a_new_model_is_not_flown_with_the_corrections_of_the_old_one():
    skill = skill_of("circle", 0.1)
    mission = engaged(skill)
    mission.update(replace(skill, model=OTHER_MODEL))
    assert not mission.controller.skill.reference.corrections.any()
    mission.update(skill)
    assert mission.controller.skill.reference.corrections.max() == 0.1


@pytest.mark.parametrize(
    ("times", "level"),
    [
        (np.arange(1, 30) / 10, HealthLevel.FAILED),
        (np.arange(1, 30) / 20, HealthLevel.OK),
        (np.r_[0.01, 0.02, 1.0, 1.01], HealthLevel.OK),
    ],
    ids=["10 Hz", "20 Hz", "one gap"],
)
def test_a_state_that_is_usually_too_slow_to_fly_on_is_a_fault(times, level):
    mission = engaged(lfd.Skill.default(VEHICLE))
    for t in times:
        mission.step(t, START)
    assert assess_mission(mission, SafetyLimits()).level == level
