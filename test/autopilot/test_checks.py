"""What blocks an engagement, against the peer in simulated time."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.safety.autopilot.setups import DEFAULTS, ENGAGE, KILL, MOCAP, RELEASES, SAFE
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.health import Health, HealthLevel
from lfd_ros.vehicle.thrust_curve import ThrustCurve


@pytest.mark.parametrize(
    ("firmware", "named"),
    [
        ("copter", ["GUID_OPTIONS is 0: set it to 8", "GUID_TIMEOUT is 3", "ATC_ANGLE_BOOST", "FS_THR_ENABLE", "kill"]),
        ("px4", ["COM_OF_LOSS_T is 1: set it to 0.2", "COM_RC_OVERRIDE is 1: set it to 3", "NAV_RCL_ACT", "kill"]),
    ],
)
def test_default_settings_block_and_say_what_to_change(make_rig, firmware, named):
    rig = make_rig(firmware, settings={}).run(2.5)
    assert rig.health.level == HealthLevel.BLOCKED
    assert [text for text in named if text not in rig.health.message] == []
    assert rig.engage().peer.mode == "hold"


@pytest.mark.parametrize(
    ("firmware", "changes", "named"),
    [
        ("copter", {"FS_GCS_ENABLE": 1, "BATT_FS_LOW_ACT": 2}, ["FS_GCS_ENABLE", "BATT_FS_LOW_ACT"]),
        ("copter", {"FENCE_ENABLE": 1, "FS_THR_ENABLE": 0}, ["FENCE_ACTION", "FS_THR_ENABLE"]),
        ("copter", {"FLTMODE_GCSBLOCK": 33, "ATC_RATE_R_MAX": 90.0}, ["GCSBLOCK is 33: set it to 1,", "ATC_RATE_R"]),
        ("copter", {f"RC{KILL}_OPTION": 0, "RC14_OPTION": 31}, ["does not send channel 14, which is the kill"]),
        ("copter", {f"RC{ENGAGE}_OPTION": 31}, ["engage_channel 9 is also the kill switch"]),
        ("px4", {"CBRK_FLIGHTTERM": 0, "COM_OBL_RC_ACT": 3}, ["FD_FAIL_R", "FD_FAIL_P", "COM_OBL_RC_ACT"]),
        ("px4", {"GF_ACTION": 4, "COM_LOW_BAT_ACT": 3, "COM_RCL_EXCEPT": 4}, ["GF_ACT", "LOW_BAT", "RCL_EXCEPT"]),
        ("px4", {"COM_FLTT_LOW_ACT": 3, "COM_RC_IN_MODE": 3}, ["COM_FLTT_LOW_ACT is 3", "COM_RC_IN_MODE is 3"]),
        ("px4", {"COM_OF_LOSS_T": 0.12}, ["COM_OF_LOSS_T is 0.12: set it to 0.2"]),
        ("px4", {"COM_RC_IN_MODE": 2}, ["COM_RC_IN_MODE is 2: set it to 0"]),
        ("copter", {"RC7_OPTION": 11}, ["FENCE_ACTION"]),
        ("copter", {"FENCE_AUTOENABLE": 3}, ["FENCE_ACTION"]),
    ],
)
def test_a_setting_that_is_changed_later_blocks(make_rig, firmware, changes, named):
    rig = make_rig(firmware).ready()
    rig.peer.settings |= changes
    assert rig.run(4).health.level == HealthLevel.BLOCKED
    assert [text for text in named if text not in rig.health.message] == []


@pytest.mark.parametrize(("height", "level"), [(13, HealthLevel.OK), (15, HealthLevel.BLOCKED)])
def test_a_return_is_allowed_only_under_the_ceiling(make_rig, firmware, height, level):
    returns = {"FS_THR_ENABLE": 1, "RTL_ALT": 100 * height, "NAV_RCL_ACT": 2, "RTL_RETURN_ALT": float(height)}
    assert make_rig(firmware, SAFE[firmware] | returns).run(2.5).health.level == level


def test_a_setting_that_the_firmware_lacks_blocks(make_rig):
    rig = make_rig("copter")
    del rig.peer.settings["GUID_TIMEOUT"]
    message = "this build of ArduCopter 4.6 lacks GUID_TIMEOUT: install a full build"
    assert rig.run(2.5).health == Health(HealthLevel.BLOCKED, message)


def on_release(make_rig, release, **changes):
    rig = make_rig("px4" if release[0] == 1 else "copter")
    settings = rig.peer.settings | RELEASES.get(release, {}) | changes
    rig.peer.release, rig.peer.settings = (
        release,
        {name: value for name, value in settings.items() if value is not None},
    )
    return rig.run(2.5)


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_every_known_release_engages(make_rig, release):
    rig = on_release(make_rig, release)
    assert rig.health == Health(HealthLevel.OK, "ready")
    assert rig.engage().peer.mode == "offboard"


@pytest.mark.parametrize(
    ("release", "changes", "named"),
    [
        ((4, 7), {"FS_THR_ENABLE": 1, "RTL_ALT_M": 13.0}, "ready"),
        ((4, 7), {"FS_THR_ENABLE": 1, "RTL_ALT_M": 15.0}, "FS_THR_ENABLE is 1"),
        ((4, 8), {"FS_THR_ENABLE": 1, "RTL_ALT_M": 5.0, "RTL_CLIMB_MIN_M": 2.0}, "FS_THR_ENABLE is 1"),
        ((4, 5), {"FLTMODE_GCSBLOCK": None}, "lacks FLTMODE_GCSBLOCK"),
        ((1, 18), {"MAN_OVERRIDE_SPD": -1.0}, "MAN_OVERRIDE_SPD is -1: set it to 1"),
        ((4, 9), {}, "ArduCopter 4.9 is an unknown release"),
        ((1, 13), {}, "install 1.14 to 1.18"),
    ],
)
def test_a_release_is_judged_by_its_own_names_and_units(make_rig, release, changes, named):
    assert named in on_release(make_rig, release, **changes).health.message


def test_a_gimbal_that_is_heard_first_is_ignored(make_rig, firmware):
    rig, gimbal = make_rig(firmware), mavlink.MAVLink(None, 1, mavlink.MAV_COMP_ID_GIMBAL)
    beat = gimbal.heartbeat_encode(mavlink.MAV_TYPE_GIMBAL, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0)
    rig.bridge.step(rig.now, beat.pack(gimbal))
    assert rig.run(2.5).health.level == HealthLevel.OK


def test_signing_is_named_as_the_cause_of_silence(make_rig, firmware):
    rig = make_rig(firmware)
    rig.peer.sign()
    assert "turn signing off" in "; ".join(rig.run(2.5).bridge.monitor.problems(rig.now))


def test_a_collective_clamp_above_the_thrust_limit_blocks(make_rig):
    assert DEFAULTS["helicopter"]["H_COL_LAND_MIN"] == -2
    rig = make_rig("helicopter", inverted=True).run(2.5)
    assert "set it to -9.3, but only if" in rig.health.message
    assert "raise the least of limits.thrust to -4.3" in rig.health.message
    rig.peer.settings["H_COL_LAND_MIN"] = -9.3
    assert rig.run(4).health.level == HealthLevel.OK


@pytest.mark.parametrize(
    ("hover", "level"), [(0.33, HealthLevel.BLOCKED), (0.41, HealthLevel.OK), (0.48, HealthLevel.BLOCKED)]
)
def test_a_thrust_curve_that_misses_the_real_hover_blocks_and_names_the_throttle(make_rig, firmware, hover, level):
    rig = make_rig(firmware)
    rig.peer.curve = ThrustCurve(throttle=(0, hover, 1), thrust=(0, 10.2, 30))
    assert rig.run(4).health.level == level
    assert (
        level == HealthLevel.OK or f"hovers at a throttle of {hover:.2f}, and its file says 0.40" in rig.health.message
    )


@pytest.mark.parametrize("volts", [14.4, 22.5])
def test_a_low_voltage_limit_that_the_pack_can_never_reach_blocks(make_rig, volts):
    rig = make_rig("copter").ready()
    rig.peer.volts = volts
    assert f"BATT_LOW_VOLT is 10.5: set it to what this pack of {volts} V" in rig.run(0.5).health.message


def test_mocap_that_the_estimator_ignores_blocks(rig):
    rig.tracker = lambda: rig.state[:7].copy()
    assert "so that the estimate follows the mocap" in rig.run(0.5).health.message


@pytest.mark.parametrize(
    ("firmware", "changes"),
    [
        ("copter", {"EK3_SRC1_YAW": 1}),
        ("copter", {"EK3_SRC1_POSZ": 1}),
        ("copter", {"EK3_SRC1_VELXY": 3}),
        ("px4", {"EKF2_HGT_REF": 1}),
        ("px4", {"EKF2_EV_CTRL": 3}),
        ("px4", {"EKF2_EV_CTRL": 9}),
        ("px4", {"EKF2_NOAID_TOUT": 5_000_000}),
    ],
)
def test_mocap_needs_its_heading_its_height_and_a_short_time_out(make_rig, firmware, changes):
    rig = make_rig(firmware, SAFE[firmware] | MOCAP[firmware] | changes)
    rig.tracker = lambda: rig.state[:7].copy()
    assert rig.run(2.5).health.message.startswith(*changes)


@pytest.mark.parametrize(("height", "turn", "named"), [(0.0, 90, "90° from the mocap"), (1.0, 0, "is 1.0 m and 0°")])
def test_an_estimate_that_is_not_in_the_mocaps_frame_blocks(make_rig, firmware, height, turn, named):
    rig, room = make_rig(firmware, SAFE[firmware] | MOCAP[firmware]), Rotation.from_euler("z", turn, degrees=True)
    rig.tracker = lambda: np.r_[
        np.add(rig.state[:3], [0, 0, height]), (room * Rotation.from_quat(rig.state[3:7])).as_quat()
    ]
    assert named in rig.run(2.5).health.message


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"fastest_rate": 20}, "LOCAL_POSITION_NED arrives at 20 Hz of 100"),
        ({"armed": False}, "not armed"),
        ({"mode": "level"}, "the flight mode is ALT"),
        ({"battery": -1}, "battery monitor"),
        ({"pulses": dict.fromkeys(range(1, 13), 1500) | {3: 1390}}, "not centred"),
    ],
)
def test_an_unready_vehicle_blocks(rig, change, named):
    vars(rig.peer).update(change)
    assert rig.run(2.2).health.level == HealthLevel.BLOCKED
    assert named in rig.health.message


def test_a_vehicle_on_the_ground_blocks(make_rig, firmware):
    rig = make_rig(firmware, start=at_rest((0, 0, 0.1)))
    rig.peer.mode, rig.peer.acro_command = "acro", np.array([2.0, 0, 0, 0])
    assert rig.run(2.5).health == Health(HealthLevel.BLOCKED, "the vehicle is not in the air: take off")


def test_a_slow_link_blocks_and_is_measured(make_rig, firmware):
    assert "delays the loop by 160 ms" in make_rig(firmware, delay=0.08).run(3).health.message


def test_after_a_reboot_the_streams_and_the_stamps_come_back(rig):
    rig.peer.reboot()
    assert rig.run(1).health.level == HealthLevel.FAILED
    assert rig.run(9).health == Health(HealthLevel.BLOCKED, "the vehicle is not armed")
    assert np.diff([sample.stamp for sample in rig.samples]).min() > 0
    assert rig.samples[-1].stamp == pytest.approx(rig.now, abs=0.005)


def test_mocap_that_arducopter_forwards_leaves_a_radio_most_of_its_room(make_rig):
    rig = make_rig("copter", SAFE["copter"] | MOCAP["copter"])
    rig.tracker = lambda: rig.state[:7].copy()
    poses = rig.run(3).peer.sent("VISION_POSITION_ESTIMATE", 1.0)
    assert len(poses) / 2 > 20
    assert sum(len(pose.get_msgbuf()) for pose in poses) / 2 < 57600 / 10 / 3


def test_a_hover_somewhere_else_does_not_count(rig):
    rig.peer.pulses[2] = 2000
    rig.run(4).peer.pulses[2] = 1500
    assert "hover for a moment" in rig.run(0.1).health.message
