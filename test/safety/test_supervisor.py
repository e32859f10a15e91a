import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.safety.faults import FAULTS, fly, scene
from lfd_ros.control.mission import Mission
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.health import Health, HealthLevel
from lfd_ros.safety.preflight import PreflightCheck
from lfd_ros.safety.skill_checks import find_lift_problems, find_limit_problems
from lfd_ros.safety.states import State
from lfd_ros.safety.supervisor import Supervisor
from lfd_ros.safety.swept_volume import SweptVolume
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import fly_skill
from lfd_ros.trajectory.transform import time_scale
from lfd_ros.vehicle.file import Fence

VEHICLE = lfd.Vehicle.load("quadrotor").model_copy(update={"fence": Fence(min=(-8, -8, 0.3), max=(8, 8, 6))})
HOVER, STILL = np.array([9.81, 0.0, 0.0, 0.0]), at_rest([0, 0, 2])


def skill_of(name):
    return replace(lfd.Skill.default(VEHICLE), reference=lfd.Reference.from_flight(maneuver(name, "quadrotor")))


def skill_problems(skill, state, speed=1.0, anchor="here"):
    skill = replace(skill, reference=time_scale(skill.reference, speed))
    return find_limit_problems(skill) + SweptVolume(skill, None).problems(state, anchor)


@pytest.fixture(scope="module", params=["helicopter", "room"])
def place(request):
    chosen = scene(request.param)
    return chosen, Mission(chosen.skill)


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_crashes_the_vehicle_or_takes_it_out_of_the_fence(place, fault):
    outcome = fly(place[0], fault, 1, place[1])
    assert not outcome.crashed
    assert outcome.clearance > 0
    if fault in ("none", "state reordered", "push"):
        assert math.isnan(outcome.reaction)
    elif fault not in ("bad skill", "gamepad stuck"):
        promised = {"controller": 0.09, "state": 0.11, "gamepad": 0.17}[fault.split()[0]]
        assert outcome.reaction < promised + 1e-6


def flying(supervisor, source, start=0, ticks=50, state=STILL, command=HOVER):
    """Feed a steady state and command, and return what is sent for the last."""
    for tick in range(start, start + ticks):
        supervisor.report(tick / 100, "vehicle", Health())
        # A state that moves and never changes would count as frozen.
        own = supervisor.observe(tick / 100, tick / 100, state * (1 + 1e-12 * tick * state[7:].any()))
        sent = supervisor.review(tick / 100, source, command, tick / 100)
        supervisor.tick(tick / 100)
    return own if sent is None else sent


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_command_that_is_not_finite_is_replaced_and_the_fault_stays_until_someone_engages(bad):
    supervisor = Supervisor(VEHICLE, State.CONTROLLER)
    flying(supervisor, "controller")
    assert supervisor.review(0.5, "controller", np.array([9.0, 0.0, bad, 0.0])) == pytest.approx(HOVER)
    assert flying(supervisor, "controller", 51, 300, command=HOVER + 1)[1] == 0
    assert (supervisor.mode, supervisor.fault) == ("recovery", "the controller's command is not finite")
    assert supervisor.engage(3.51, True) is None
    assert flying(supervisor, "controller", 351, 100, command=HOVER + 1) == pytest.approx(HOVER + 1)
    assert supervisor.fault is None


@pytest.mark.parametrize(("delay", "missed"), [(-0.001, 0), (0.009, 0), (0.011, 9)])
def test_a_deadline_is_missed_by_a_late_command_and_not_by_one_that_overtakes_its_state(delay, missed):
    supervisor = Supervisor(VEHICLE, State.CONTROLLER)
    for t in np.arange(10) / 50:
        events = [(t, partial(supervisor.observe, t, t, STILL))]
        events += [(t + delay, partial(supervisor.review, t + delay, "controller", HOVER, t))]
        for _, happen in sorted(events):
            happen()
    assert (supervisor.commands, supervisor.missed_deadlines) == (10, missed)


def test_a_handover_begins_from_the_last_command():
    supervisor = Supervisor(VEHICLE)
    flying(supervisor, "pilot")
    supervisor.engage(0.5, True)
    sent = [flying(supervisor, "controller", tick, 1, command=HOVER + 2)[0] for tick in range(50, 90)]
    assert np.abs(np.diff([9.81, *sent])).max() < 0.4
    assert sent[-1] == pytest.approx(11.81, abs=0.01)


@pytest.mark.parametrize(
    ("health", "cause"),
    [(Health(tracking_error=1.6), "1.6 m from the reference"), (Health(HealthLevel.FAILED, "no plan"), "no plan")],
)
def test_the_controllers_own_trouble_starts_a_recovery(health, cause):
    supervisor = Supervisor(VEHICLE, State.CONTROLLER)
    flying(supervisor, "controller")
    assert supervisor.report(0.5, "controller", health) is not None
    assert cause in supervisor.fault


def test_a_pilot_may_take_off_and_land_through_the_floor_and_nothing_restarts_the_motors():
    from lfd_ros.control.geometric import GeometricController

    supervisor, pilot, command = Supervisor(VEHICLE), GeometricController(VEHICLE), None
    with Simulator("quadrotor") as world:
        while (t := world.time) < 8:
            assert supervisor.observe(t, t, world.state) is None
            if t < 7:
                wanted = pilot.step(t, world.state, [0, 0, 0.8 if t < 2 else -0.6]) if t < 6 else np.r_[1.0, 0, 0, 0]
                command = supervisor.review(t, "pilot", wanted)
            assert supervisor.tick(t) is None
            world.step(command)
        assert not world.crashed
    assert supervisor.fault is None


def ready_hardware(state=STILL):
    supervisor = Supervisor(VEHICLE, State.AUTOPILOT)
    assert flying(supervisor, "pilot", state=state) is None
    supervisor.report(0.49, "controller", Health())
    return supervisor


@pytest.mark.parametrize(
    ("state", "now", "report", "cause"),
    [
        (at_rest([0, 0, 0.05]), 0.5, Health(), "above its floor"),
        (STILL + np.eye(13)[7], 0.5, Health(), "hover first"),
        (STILL, 0.7, Health(), "stale"),
        (STILL, 2.0, Health(), "controller/health"),
        (STILL, 0.5, Health(HealthLevel.BLOCKED, "set GUID_TIMEOUT"), "GUID_TIMEOUT"),
    ],
)
def test_on_hardware_it_engages_only_from_a_healthy_hover_in_the_air(state, now, report, cause):
    supervisor = ready_hardware(state)
    supervisor.report(now, "vehicle", report)
    assert cause in supervisor.engage(now, True)
    assert supervisor.mode == "pilot"


@pytest.mark.parametrize("ending", ["finished", "vehicle failed", "state lost", "controller silent", "disengaged"])
def test_on_hardware_every_flight_ends_with_the_autopilot_and_nothing_more_is_sent(ending):
    supervisor = ready_hardware()
    assert supervisor.engage(0.5, True) is None
    assert flying(supervisor, "controller", 50) is not None
    if ending == "finished":
        supervisor.report(1.0, "controller", Health(finished=True))
    elif ending == "vehicle failed":
        supervisor.report(1.0, "vehicle", Health(HealthLevel.FAILED, "the battery is low"))
    elif ending == "state lost":
        assert supervisor.tick(1.11) is None
    elif ending == "disengaged":
        supervisor.engage(1.0, False)
    flying(supervisor, "nobody", 112 if ending == "state lost" else 100, 20)
    assert supervisor.mode == "pilot"
    assert (supervisor.fault is None) == (ending in ("finished", "disengaged"))
    assert flying(supervisor, "controller", 140) is None


def test_on_hardware_a_recovery_that_never_settles_is_handed_back():
    supervisor, moving = ready_hardware(), STILL + np.eye(13)[7]
    supervisor.engage(0.5, True)
    flying(supervisor, "controller", 50, state=moving)
    assert supervisor.report(1.0, "controller", Health(HealthLevel.FAILED, "no plan")) is not None
    supervisor.engage(1.0, False)
    assert flying(supervisor, "nobody", 100, 1, moving) is not None
    assert (supervisor.mode, supervisor.fault) == ("recovery", "no plan")
    assert flying(supervisor, "nobody", 101, 590, moving) is not None
    assert flying(supervisor, "nobody", 691, 20, moving) is None
    assert supervisor.mode == "pilot"


@pytest.mark.parametrize(("name", "finishes"), [(None, False), ("flip", True)])
def test_a_plain_hover_goes_on_until_someone_ends_it(name, finishes):
    mission = Mission(skill_of(name) if name else lfd.Skill.default(VEHICLE), "here")
    mission.engage(0.0, STILL)
    mission.step(60.0, STILL)
    assert mission.is_finished == finishes


@pytest.mark.parametrize(("gain", "refused"), [(0.78, True), (0.96, False), (1.28, True)])
def test_a_skill_learned_through_another_thrust_curve_is_refused(gain, refused):
    model = Model.nominal(VEHICLE.nominal.model_copy(update={"thrust_gain": gain}))
    problems = find_lift_problems(replace(lfd.Skill.default(VEHICLE), model=model))
    assert [f"lifts {gain:.0%} of its weight" in problem for problem in problems] == [True] * refused


def test_a_skill_fits_the_fence_only_with_room_to_stop_and_more_easily_when_slower():
    skill = skill_of("figure-eight")
    assert skill_problems(skill, STILL) == []
    assert "greatest x" in skill_problems(skill, at_rest([3.62, 0, 2]))[0]
    assert skill_problems(skill, at_rest([3.62, 0, 2]), speed=0.3) == []
    assert skill_problems(skill, at_rest([3.62, 0, 2], heading=np.pi / 2)) == []
    weak = VEHICLE.model_copy(update={"limits": VEHICLE.limits.model_copy(update={"thrust": (1.0, 11.0)})})
    assert "thrust" in skill_problems(replace(skill, vehicle=weak), STILL)[0]


def test_a_slowed_skill_flies_the_same_path_and_a_flip_cannot_be_slowed(eight_skill):
    slow = replace(eight_skill, reference=time_scale(eight_skill.reference, 0.5))
    flown = fly_skill(slow, "quadrotor").flight
    knots = len(flown) // 8
    assert np.abs(flown.positions[::8][:knots] - eight_skill.reference.states[:knots, :3]).max() < 0.05
    with pytest.raises(lfd.LfdError, match="cannot be flown slower"):
        time_scale(skill_of("flip").reference, 0.5)


def test_on_hardware_a_pushed_skill_waits_for_the_next_engagement_and_is_checked_first():
    first = lfd.Skill.default(VEHICLE)
    mission = Mission(first, "here", defer=True)
    clearance = PreflightCheck(mission)
    mission.engage(0.0, STILL)
    mission.update(replace(first, cost=lfd.Cost(1e5 * first.cost.q, first.cost.r)))
    assert mission.controller.skill.cost is first.cost
    assert "being checked" in clearance.run(STILL, None, thorough=False).problems[0]
    assert "unstable" in clearance.run(STILL, None).problems[0]
