"""Taking control and giving it back, against the peer in simulated time."""

import numpy as np
import pytest

from benchmarks.safety.autopilot.setups import ENGAGE, MOCAP, RECORD, SAFE
from lfd_ros.geometry.state import tilt_cosine
from lfd_ros.safety.health import Health, HealthLevel


def setpoints(rig, since=0.0):
    return rig.peer.sent("SET_ATTITUDE_TARGET", since)


def speed(rig):
    return np.linalg.norm(rig.state[7:10])


@pytest.mark.parametrize("firmware", ["copter", "px4", "helicopter"])
def test_an_engagement_flies_our_commands_and_ends_in_position_hold(rig):
    height = rig.state[2]
    rig.engage((2, -1, 0), seconds=4)
    assert rig.peer.mode == "offboard"
    assert rig.health.level == HealthLevel.OK
    np.testing.assert_allclose(rig.state[7:10], (2, -1, 0), atol=0.3)
    assert min(sample.state[2] for sample in rig.samples[-400:]) > height - 0.2
    rig.bridge.on_supervisor_mode(rig.now, "pilot")
    ended = rig.time
    rig.run(4)
    assert rig.peer.requests() == ["offboard", "hold" if rig.peer.px4 else "brake"]
    assert not setpoints(rig, ended + 0.02)
    assert speed(rig) < 0.3
    assert rig.health.level == HealthLevel.OK


def test_nothing_is_armed_set_or_commanded_before_an_engagement(rig):
    rig.flier = lambda _: np.array([15.0, 1.0, 0.0, 0.0])
    rig.run(1)
    kinds = {message.get_type() for _, message in rig.peer.heard}
    assert kinds == {"HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ", "COMMAND_LONG"}
    assert {order.command for order in rig.peer.sent("COMMAND_LONG")} <= {511, 512}


def test_a_mode_that_was_latched_before_we_started_engages_nothing(make_rig, firmware):
    rig = make_rig(firmware)
    rig.bridge._supervisor_mode = ""
    rig.ready().engage(seconds=1)
    assert not rig.peer.requests()
    assert not setpoints(rig)


def test_an_engagement_while_a_check_fails_is_refused_and_not_made_up_for(rig):
    rig.peer.battery = 25
    rig.run(0.3).engage()
    rig.peer.battery = 90
    rig.run(2)
    assert rig.health == Health(
        HealthLevel.FAILED, "the engagement was refused: the battery is at 25%, under 30%: change it"
    )
    assert not rig.peer.requests()
    assert not setpoints(rig)


def test_shadow_mode_sends_no_setpoint_and_asks_for_no_mode(make_rig, firmware):
    rig = make_rig(firmware, shadow=True).ready().engage((2, 0, 0), seconds=1)
    assert rig.health.level == HealthLevel.OK
    rig.bridge.on_supervisor_mode(rig.now, "pilot")
    rig.run(0.5)
    assert not rig.peer.requests()
    assert not setpoints(rig)


@pytest.mark.parametrize("silence", [None, lambda _: np.full(4, np.nan)], ids=["none", "nan"])
def test_when_commands_stop_we_hand_back_in_100_ms_and_stay_silent(rig, silence):
    flier = rig.engage((3, 0, 0), seconds=2).flier
    rig.flier, cut = silence, rig.time
    rig.run(0.12)
    assert rig.peer.mode in ("hold", "brake")
    rig.flier = flier
    rig.run(4)
    assert rig.health == Health(HealthLevel.FAILED, "the commands have stopped")
    assert not setpoints(rig, cut + 0.02)
    assert len(rig.peer.requests()) == 2
    assert speed(rig) < 0.3


def test_after_a_stall_px4_is_not_drawn_back_into_offboard(make_rig):
    rig = make_rig("px4").ready().engage(seconds=1)
    rig.bridge_runs = False
    rig.run(0.6)
    assert rig.peer.mode == "hold"
    rig.bridge_runs, woke = True, rig.time
    rig.bridge.on_command(rig.now, np.array([9.81, 0, 0, 0]))
    rig.run(1)
    assert rig.peer.mode == "hold"
    assert not setpoints(rig, woke)


def test_a_takeover_during_a_stall_is_not_overridden(rig):
    rig.engage(seconds=1).bridge_runs = False
    rig.run(0.1).peer.switch("level")
    rig.run(0.5).bridge_runs = True
    assert rig.run(1).peer.mode == "level"
    assert rig.peer.requests() == ["offboard"]


@pytest.mark.parametrize("with_sticks", [False, True])
def test_the_mode_switch_takes_over_and_is_never_overridden(rig, with_sticks):
    rig.engage(seconds=1).peer.switch("level")
    rig.peer.pulses[1] += 400 * with_sticks
    flipped = rig.time
    rig.run(0.1)
    assert rig.health.level == HealthLevel.FAILED
    rig.bridge.on_supervisor_mode(rig.now, "pilot")
    assert rig.run(2).peer.mode == "level"
    assert rig.peer.requests() == ["offboard"]
    assert not setpoints(rig, flipped + 0.1)


def test_the_sticks_take_over_in_a_mode_that_obeys_them(rig):
    rig.engage((3, 0, 0), seconds=2).peer.pulses[2] = 1200
    assert rig.run(0.1).peer.mode == "hold"
    assert rig.health == Health(HealthLevel.FAILED, "the pilot has moved the sticks")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda peer: setattr(peer, "battery", 15), "battery is low"),
        (lambda peer: setattr(peer, "estimate", 0b10_0111), "the estimator has no position"),
        (lambda peer: setattr(peer, "resets", 1) if peer.px4 else peer.say("EKF3 lane switch 1"), "was reset"),
        (lambda peer: peer.pulses.update({ENGAGE: 1000}), "the engage switch is off"),
    ],
)
def test_a_fault_ends_the_flight_until_the_next_engagement(rig, fault, cause):
    rig.peer.pulses[ENGAGE] = 2000
    healthy = rig.engage(seconds=1).peer.estimate
    fault(rig.peer)
    assert rig.run(0.15).peer.mode == "hold"
    rig.peer.battery, rig.peer.estimate = 90, healthy
    assert rig.run(2).health.level == HealthLevel.FAILED
    assert cause in rig.health.message
    assert rig.peer.mode == "hold"
    rig.bridge.on_supervisor_mode(rig.now, "pilot")
    assert rig.run(0.2).engage().peer.mode == "offboard"


def invert(rig):
    """Climb, and roll onto its back. The commands go on rolling it, whatever happens."""
    rig.peer.pulses[ENGAGE] = 2000
    rig.engage((0, 0, 4), seconds=3).flier = lambda _: np.array([2.0, 3.4, 0.0, 0.0])
    assert tilt_cosine(rig.run(0.85).state) < 0
    return rig


def freeze_for_half_a_second(rig):
    rig.peer.freeze(slice(0, 13))
    rig.run(0.5).peer.freeze(slice(0))


def run_until_handed_back(rig):
    struck = rig.time
    while rig.peer.mode == "offboard" and rig.time < struck + 10:
        rig.run(0.01)
    return rig.time - struck


@pytest.mark.parametrize(
    "fault",
    [
        lambda rig: setattr(rig.peer, "battery", 15),
        lambda rig: rig.peer.pulses.update({ENGAGE: 1000}),
        freeze_for_half_a_second,
        lambda rig: rig.bridge.hand_back(rig.now, is_urgent=True),
        lambda rig: rig.bridge.on_supervisor_mode(rig.now, "pilot"),
    ],
    ids=["battery", "switch", "frozen", "stopped", "supervisor"],
)
def test_an_inverted_vehicle_is_righted_before_it_is_handed_back(rig, fault):
    fault(invert(rig))
    run_until_handed_back(rig)
    assert tilt_cosine(rig.state) > 0.6
    assert rig.peer.mode in ("hold", "brake")


@pytest.mark.parametrize("stalled", ["supervisor", "computer"])
def test_after_a_stall_an_inverted_vehicle_is_righted_and_stopped_by_the_bridge(rig, stalled):
    invert(rig).flier, rig.bridge_runs = None, stalled == "supervisor"
    rig.run(0.12).bridge_runs = True
    assert run_until_handed_back(rig) > 0.5
    assert tilt_cosine(rig.state) > 0.7
    assert speed(rig) < 0.6
    assert rig.health == Health(HealthLevel.FAILED, "the commands have stopped")


def test_after_a_long_stall_px4_rights_itself_and_is_left_to_it(make_rig):
    rig = invert(make_rig("px4").ready())
    rig.bridge_runs = False
    rig.run(0.25).bridge_runs = True
    woke = rig.time
    assert rig.run(2).peer.mode == "hold"
    assert not setpoints(rig, woke)


def test_a_vehicle_that_cannot_be_righted_is_handed_back_after_two_seconds(make_rig):
    rig = invert(make_rig("copter").ready())
    rig.peer.settings |= {"ATC_ACCEL_R_MAX": 1.0, "ATC_ACCEL_P_MAX": 1.0}
    rig.flier, rig.peer.command = None, np.array([2.0, 3.4, 0.0, 0.0])
    assert 2 < run_until_handed_back(rig) < 2.2


@pytest.mark.parametrize("outage", [0.3, 0.45, 0.7])
def test_righting_does_not_draw_px4_back_after_the_link_was_out(make_rig, outage):
    rig = invert(make_rig("px4").ready())
    rig.connected = False
    rig.run(outage).connected = True
    assert {rig.run(0.01).peer.mode for _ in range(100)} == {"hold"}


def test_a_takeover_that_we_cannot_hear_is_not_overridden(rig):
    rig.engage((3, 0, 0), seconds=2).hears = False
    rig.run(0.05).peer.switch("level")
    rig.run(0.2).hears = True
    assert rig.run(1).peer.mode == "level"
    assert rig.peer.requests() == ["offboard"]


@pytest.mark.parametrize("outage", [0.25, 0.27, 0.6])
def test_sticks_that_moved_while_the_link_was_out_get_a_mode_that_obeys_them(make_rig, outage):
    rig = make_rig("copter").ready().engage((3, 0, 0), seconds=2)
    rig.connected, rig.peer.pulses[1] = False, 1900
    rig.run(outage).connected = True
    assert rig.run(1).peer.requests() == ["offboard", "hold"]


@pytest.mark.parametrize("part", [slice(0, 3), slice(3, 7), slice(0, 13)], ids=["position", "attitude", "all"])
def test_a_frozen_part_of_the_estimate_is_never_passed_on(rig, part):
    rig.engage(seconds=2).peer.freeze(part)
    count = len(rig.samples)
    assert len(rig.run(0.12).samples) <= count + 1
    assert rig.health.level == HealthLevel.FAILED


def test_the_applied_command_is_the_one_that_had_reached_the_autopilot(make_rig, firmware):
    rig = make_rig(firmware, delay=0.02).ready().engage()
    rig.flier, count = lambda sample: np.array([10.0 + (rig.time > 3), 0.0, 0.0, 0.0]), len(rig.samples) + 10
    while rig.peer.command[0] < 10.9 or rig.time < 2.9:
        rig.run(0.01)
    arrived = rig.now - 0.01
    stamp = next(sample.stamp for sample in rig.run(0.2).samples[count:] if sample.applied[0] == 11)
    assert stamp == pytest.approx(arrived, abs=0.011)


def test_a_stick_that_is_released_while_the_vehicle_is_righted_still_ends_in_a_mode_that_obeys_it(make_rig):
    rig = make_rig("copter").ready()
    recovery = rig.engage((0, 0, 4), seconds=3).flier
    rig.flier = lambda _: np.array([2.0, 3.4, 0.0, 0.0])
    rig.run(0.7).peer.pulses[1] = 1900
    rig.run(0.1).peer.pulses[1] = 1500
    assert rig.peer.mode == "offboard"
    rig.flier = recovery
    assert rig.run(2).peer.requests() == ["offboard", "hold"]


def test_delay_that_appears_in_flight_ends_it(rig):
    rig.engage(seconds=1).delay = 0.07
    assert rig.run(1.5).peer.mode in ("hold", "brake")
    assert "delays the loop" in rig.health.message


def test_a_lost_radio_is_left_to_the_failsafe(rig):
    rig.engage(seconds=1).peer.radio = False
    assert rig.run(1).peer.mode == "failsafe"
    assert rig.health.level == HealthLevel.FAILED
    assert rig.peer.requests() == ["offboard"]


def test_after_a_lost_link_the_vehicle_is_not_left_drifting(rig):
    rig.engage((2, 0, 0), seconds=2).connected = False
    assert rig.run(1).health.level == HealthLevel.FAILED
    rig.connected, back = True, rig.time
    rig.run(4)
    assert rig.peer.mode in ("hold", "brake")
    assert speed(rig) < 0.3
    assert not setpoints(rig, back)


def test_a_refused_mode_is_asked_for_only_once(rig):
    rig.peer.refused.add("offboard")
    rig.engage(seconds=2)
    assert rig.health.level == HealthLevel.FAILED
    assert "refused" in rig.health.message
    assert rig.peer.requests() == ["offboard"]
    assert not setpoints(rig, rig.time - 1)


def test_when_position_hold_is_refused_the_height_is_held(make_rig):
    rig = make_rig("copter").ready().engage()
    rig.peer.refused |= {"hold", "brake"}
    rig.flier = None
    assert rig.run(1).peer.mode == "level"


def test_an_engagement_that_ends_while_its_request_is_under_way_is_still_handed_back(make_rig):
    rig = make_rig("copter", delay=0.02).ready().engage(seconds=0.01)
    rig.bridge.on_supervisor_mode(rig.now, "pilot")
    assert rig.run(1).peer.requests() == ["offboard", "hold"]


@pytest.mark.parametrize("fault", ["stale", "frozen"])
def test_stale_or_frozen_mocap_ends_the_flight_and_is_not_passed_on(make_rig, firmware, fault):
    rig = make_rig(firmware, SAFE[firmware] | MOCAP[firmware])
    rig.tracker = lambda: rig.state[:7].copy()
    last = rig.ready().engage().state[:7].copy()
    rig.tracker, failed = lambda: last if fault == "frozen" else None, rig.time
    assert rig.run(0.3).peer.mode == "hold"
    assert f"mocap is {fault}" in rig.health.message
    assert not rig.peer.sent("VISION_POSITION_ESTIMATE", failed + 0.02)


def test_switches_act_on_their_edges_only(make_rig, firmware):
    rig = make_rig(firmware)
    rig.peer.pulses[ENGAGE] = 2000
    rig.ready()
    for channel, pulse in [(RECORD, 2000), (RECORD, 1500), (RECORD, 1900), (ENGAGE, 1000), (RECORD, 1000)]:
        rig.peer.pulses[channel] = pulse
        rig.run(0.2)
    # A transmitter that comes back with the switch on engages nothing.
    rig.peer.radio = False
    rig.run(1).peer.pulses[ENGAGE] = 2000
    rig.peer.radio = True
    assert list(rig.run(1).bridge.flips) == [("record", True), ("engage", False), ("record", False)]


def test_an_estimate_that_leaves_the_mocap_ends_the_flight_but_one_bad_pose_does_not(make_rig, firmware):
    rig, offset = make_rig(firmware, SAFE[firmware] | MOCAP[firmware]), np.zeros(7)
    rig.tracker = lambda: rig.state[:7] + offset
    rig.ready().engage(seconds=0)
    rig.run(0.01)
    offset[2] = 2.0
    rig.run(0.04)
    offset[2] = 0.0
    rig.run(0.5)
    for offset[2], seconds in ((2.0, 0.05), (0.0, 1.5), (0.6, 0.9)):
        assert rig.run(seconds).peer.mode == "offboard"
    assert rig.run(0.2).peer.mode == "hold"
    assert "0.6 m and 0° from the mocap" in rig.health.message
