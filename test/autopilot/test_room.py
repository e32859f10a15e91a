"""The room to stop, the link's delay and the wind: what the autopilot's traits allow."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from benchmarks.safety.autopilot.peer import Peer
from benchmarks.safety.autopilot.rig import vehicle_file
from benchmarks.safety.autopilot.setups import DEFAULTS, HARD_BRAKING, RELEASES, SAFE, UNSHAPED
from benchmarks.safety.faults import learn_scene
from lfd_ros.autopilot.mavlink.firmware import ARDUCOPTER, PX4
from lfd_ros.autopilot.traits import read_traits
from lfd_ros.control.mission import Mission
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.geofence import Geofence
from lfd_ros.safety.hand_back import predict_hand_back
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.preflight import PreflightCheck
from lfd_ros.safety.swept_volume import SweptVolume
from lfd_ros.vehicle.file import Fence

ROOM = Fence(min=(-2.5, -2.5, 0), max=(2.5, 2.5, 3))
FIELD = Fence(min=(-50, -50, 0), max=(50, 50, 60))
HOVER = [9.81, 0.0, 0.0, 0.0]


def traits_of(firmware, changes=None, **measured):
    settings = DEFAULTS[firmware] | SAFE[firmware] | (changes or {})
    values = {name: value for name, value in settings.items() if value is not None}
    return read_traits(PX4 if firmware == "px4" else ARDUCOPTER, values).model_copy(update=measured)


def fenced(skill, fence):
    return replace(skill, vehicle=skill.vehicle.model_copy(update={"fence": fence}))


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_predicted_stop_encloses_the_peers_and_is_not_far_beyond_it(tmp_path, firmware, hard, seed):
    rng, path = np.random.default_rng(seed), vehicle_file(tmp_path, firmware)
    axis = rng.normal(size=2)
    turn = Rotation.from_rotvec([*(0.0, 0.4, 1.2, 3.0)[seed] * axis / np.linalg.norm(axis), 0])
    start = np.r_[0, 0, 100, turn.as_quat(), rng.normal(size=3) * (3, 3, 1), 0, 0, 0]
    changes, vehicle = HARD_BRAKING[firmware] if hard else {}, lfd.Vehicle.load(path)
    peer, flown = Peer(firmware, path, lambda data: None, SAFE[firmware] | changes, start), []
    with peer.simulator:
        # It flies the last command until its time-out, and ArduCopter then drifts until a stalled bridge is back.
        for mode, ticks in (("acro", 20), ("hold" if peer.px4 else "level", 14), ("hold", 500)):
            peer.mode = mode
            for _ in range(ticks):
                peer.step()
                flown.append(peer.simulator.state[:3] - start[:3])
    safety = SafetyLimits.of(vehicle)
    predicted = predict_hand_back(vehicle, safety, traits_of(firmware, changes), start.tolist(), HOVER) - start[:3]
    slack = safety.fence_margin_m + 0.05 * np.abs(predicted).max()
    assert (np.min(flown, axis=0) > predicted.min(axis=0) - slack).all()
    assert (np.max(flown, axis=0) < predicted.max(axis=0) + slack).all()
    assert np.abs(predicted).max() < 3 * np.abs(flown).max()


def test_the_same_settings_stop_alike_under_their_later_names_and_units():
    old, new = (traits_of("copter", RELEASES[release]) for release in ((4, 6), (4, 7)))
    assert [*new.rate_slews, new.level.acceleration] == pytest.approx([*old.rate_slews, old.level.acceleration])
    assert new.stopping_offset(4, 0, -2) == pytest.approx(old.stopping_offset(4, 0, -2))
    assert new.braking_settings == "raise PSC_NE_JERK and PSC_D_JERK"


def test_a_circle_at_2_m_s_fits_a_room_of_5_m_only_if_the_autopilot_brakes_hard(firmware):
    skill = fenced(learn_scene("room")[1], ROOM)
    start, named = at_rest(skill.reference.states[0, :3]), next(iter(HARD_BRAKING[firmware]))
    assert SweptVolume(skill, traits_of(firmware, HARD_BRAKING[firmware])).problems(start, "stored") == []
    assert named in SweptVolume(skill, traits_of(firmware)).problems(start, "stored")[0]
    coasting = fenced(skill, ROOM.model_copy(update={"coasting": 2.3}))
    assert SweptVolume(coasting, traits_of(firmware, HARD_BRAKING[firmware])).problems(start, "stored")


def test_the_way_to_a_stored_skill_needs_room_to_stop_too():
    skill = fenced(lfd.Skill.default(lfd.Vehicle.load("quadrotor")), Fence(min=(-1, -8, 0.3), max=(8, 8, 6)))
    volume = SweptVolume(skill, traits_of("copter"))
    assert volume.problems(at_rest([0.1, 0, 1.5]), "stored") == []
    assert "least x" in volume.problems(at_rest([4, 0, 1.5]), "stored")[0]


@pytest.mark.parametrize(("changes", "face"), [({}, "side at greatest x"), (HARD_BRAKING["copter"], None)])
def test_in_flight_the_fence_leaves_room_for_the_autopilots_stop(changes, face):
    fence = Geofence(lfd.Vehicle.load("quadrotor").model_copy(update={"fence": FIELD}))
    state = (at_rest([44, 0, 10]) + 4 * np.eye(13)[7]).tolist()
    assert fence.predict_breach(state, HOVER, [0.0] * 3) is None
    fence.autopilot = traits_of("copter", changes)
    assert fence.predict_breach(state, HOVER, [0.0] * 3) == face


@pytest.mark.parametrize(("east", "face"), [(49.0, None), (-49.0, "side at least x")])
def test_a_hover_that_leans_into_the_wind_needs_room_downwind(east, face):
    fence = Geofence(lfd.Vehicle.load("quadrotor").model_copy(update={"fence": FIELD}))
    fence.autopilot = traits_of("px4", lean=(0.3, 0.0))
    state = [east, 0, 10, *Rotation.from_euler("y", 0.3).as_quat(), *[0.0] * 6]
    assert fence.predict_breach(state, HOVER, [0.0] * 3) == face


def test_a_flip_is_refused_where_the_autopilot_limits_its_turn_too_much():
    check = PreflightCheck(Mission(fenced(learn_scene("quadrotor")[1], FIELD), "here"))
    start = at_rest([0, 0, 30])
    assert check.run(start, traits_of("copter", UNSHAPED)).problems == []
    (problem,) = check.run(start, traits_of("copter", dict.fromkeys(UNSHAPED, 30_000.0))).problems
    assert "Raise ATC_ACCEL_R_MAX" in problem


@pytest.mark.parametrize(("wind", "blocked"), [(0, False), (5, False), (15, True)])
def test_the_hover_shows_the_wind_and_too_much_of_it_blocks(make_rig, eight_skill, wind, blocked):
    rig = make_rig("px4", air={"wind": wind, "wind_direction": 0.0}).run(12)
    east, north = rig.bridge.traits.lean
    assert east < -0.03 * wind + 0.02
    assert abs(north) < 0.1
    problems = PreflightCheck(Mission(fenced(eight_skill, FIELD), "here")).run(at_rest([0, 0, 30]), rig.bridge.traits)[
        0
    ]
    assert ["Wait for less wind" in problem for problem in problems] == [True] * blocked


def test_a_measured_link_delay_is_compensated(make_rig, eight_skill):
    def shaking(compensates):
        rig = make_rig("copter", SAFE["copter"] | UNSHAPED, delay=0.02).ready()
        mission = Mission(replace(eight_skill, reference=lfd.Reference.hover(rig.state)), "here")
        mission.engage(rig.now, rig.state)
        rig.engage(seconds=0).flier = lambda sample: mission.step(sample.stamp, sample.state)
        rig.run(1).delay = 0.03
        for _ in range(50):
            mission.controller.link_delay = compensates * rig.run(0.1).bridge.traits.link_delay
        assert rig.bridge.traits.link_delay == pytest.approx(0.06, abs=0.003)
        return np.std([sample.state[10:12] for sample in rig.samples[-200:]])

    assert shaking(compensates=True) < shaking(compensates=False) / 10
