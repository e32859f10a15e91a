"""States, commands and poses across the link. Known values, since two wrong frames cancel in a round trip."""

import gzip
import math
import os
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.safety.autopilot.rig import vehicle_file
from lfd_ros.autopilot.bridge import Bridge
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.errors import LfdError
from lfd_ros.safety.health import HealthLevel
from lfd_ros.vehicle.file import Vehicle


def test_samples_are_the_simulators_states_stamped_when_they_were_measured(make_rig, firmware):
    rig = make_rig(firmware, delay=0.02).ready().engage((2, 1, 0.5))
    now, state = rig.now, rig.state.copy()
    sample = rig.run(0.02).samples[-1]
    assert sample.stamp == pytest.approx(now, abs=0.002)
    sample.state[3:7] *= np.sign(sample.state[3:7] @ state[3:7])
    np.testing.assert_allclose(np.delete(sample.state - state, [7, 8, 9]), 0, atol=1e-5)
    np.testing.assert_allclose(sample.state[7:10], state[7:10], atol=0.05)
    np.testing.assert_allclose(np.diff([sample.stamp for sample in rig.samples[-100:]]), 0.01, atol=1e-4)


def test_the_velocity_includes_the_creep_of_the_position_but_not_its_jumps(make_rig):
    rig = make_rig("px4").ready()
    for _ in range(150):
        rig.run(0.01).peer.shift[0] += 0.005
    np.testing.assert_allclose(rig.samples[-1].state[7:10] - rig.state[7:10], (0.5, 0, 0), atol=0.05)
    rig.peer.shift[1] += 2
    assert abs(rig.run(0.02).samples[-1].state[8] - rig.state[8]) < 0.1


def test_stamps_follow_a_drifting_clock_without_a_jump(make_rig):
    rig = make_rig("copter").ready()
    for _ in range(200):
        rig.peer.booted_at += 2e-5
        rig.run(0.1)
    assert rig.samples[-1].stamp == pytest.approx(rig.now, abs=0.0015)
    np.testing.assert_allclose(np.diff([sample.stamp for sample in rig.samples[-2000:]]), 0.01, atol=0.0011)


def test_a_command_goes_out_forward_right_down_through_the_curve_and_the_limits(rig):
    rig.engage().flier = lambda _: np.array([9.81, 0.1, 0.2, 30.0])
    sent = rig.run(0.02).peer.sent("SET_ATTITUDE_TARGET")[-1]
    assert sent.type_mask == 128
    numbers = sent.thrust, sent.body_roll_rate, sent.body_pitch_rate, sent.body_yaw_rate
    np.testing.assert_allclose(numbers, (0.4, 0.1, -0.2, -3.0), atol=1e-6)
    np.testing.assert_allclose(rig.samples[-1].applied, (9.81, 0.1, 0.2, 3.0))


@pytest.mark.parametrize("mode", ["hold", "acro"])
def test_the_applied_command_is_the_real_setpoint_not_a_stale_one_nor_a_climb_stick(rig, mode):
    rig.peer.acro_command, rig.peer.pulses[3] = np.array([16.0, 0.3, -0.2, 0.1]), 1900
    rig.peer.switch(mode)
    rig.run(0.6)
    np.testing.assert_allclose(rig.samples[-1].applied, rig.peer.command, atol=0.3)
    assert abs(rig.peer.command[0] - rig.vehicle.thrust_curve.thrust_at(0.9)) > 5


def test_an_applied_command_that_has_stopped_coming_is_not_repeated(rig):
    del rig.peer._rates["ATTITUDE_TARGET"]
    assert rig.run(0.1).samples[-1].applied is None


@pytest.mark.parametrize(
    ("turn", "angles"),
    [
        (("z", 90), (0, 0, 0)),
        (("z", 0), (0, 0, 90)),
        (("ZY", (90, 20)), (0, -20, 0)),
        (("ZX", (90, 170)), (170, 0, 0)),
    ],
    ids=["north", "east", "nose down", "rolled right"],
)
def test_a_mocap_pose_goes_out_north_east_down(make_rig, turn, angles):
    rig = make_rig("px4").run(0.1)
    rig.bridge.on_mocap(rig.now, rig.now - 0.01, np.r_[1, 2, 3, Rotation.from_euler(*turn, degrees=True).as_quat()])
    (sent,) = rig.run(0.01).peer.sent("VISION_POSITION_ESTIMATE")
    assert (sent.x, sent.y, sent.z) == (2, 1, -3)
    np.testing.assert_allclose(np.degrees([sent.roll, sent.pitch, sent.yaw]), angles, atol=1e-3)
    assert sent.usec / 1e6 == pytest.approx(rig.now - 0.02, abs=1e-4)


@pytest.mark.parametrize(("age", "x", "named"), [(3.0, 1.0, "synchronise"), (0.0, math.nan, "not finite")])
def test_an_old_or_broken_mocap_pose_is_withheld(rig, age, x, named):
    rig.bridge.on_mocap(rig.now, rig.now - age, np.array([x, 0, 0, 0, 0, 0, 1]))
    assert named in rig.run(0.1).health.message
    assert not rig.peer.sent("VISION_POSITION_ESTIMATE")


def test_noise_and_other_vehicles_on_the_line_are_ignored(rig):
    other = mavlink.MAVLink(None, 2, 1)
    strangers = [other.heartbeat_encode(2, 3, 1, 1, 4), other.local_position_ned_encode(10**6, 50, 50, 50, 0, 0, 0)]
    rig.engage()
    for _ in range(50):
        rig.bridge.step(rig.now, b"\x01noise\x02" + b"".join(message.pack(other) for message in strangers))
        rig.run(0.01)
    assert rig.health.level == HealthLevel.OK
    assert max(np.abs(sample.state[:2]).max() for sample in rig.samples) < 1


def test_an_aeroplane_is_refused(tmp_path):
    plane = mavlink.MAVLink(None, 1, 1)
    bridge = Bridge(Vehicle.load(vehicle_file(tmp_path, "copter")), lambda _: None, BridgeOptions())
    with pytest.raises(LfdError, match="only multirotors and helicopters"):
        bridge.step(0.0, plane.heartbeat_encode(mavlink.MAV_TYPE_FIXED_WING, 3, 1, 0, 4).pack(plane))


def packets(name):
    """The arrival time and the bytes of each packet in a recorded MAVLink 2 telemetry log."""
    data, start = gzip.decompress((Path(os.environ["LFD_FLIGHT_DATA"]) / "autopilot_sim" / name).read_bytes()), 0
    while start + 10 < len(data):
        end = start + 8 + data[start + 9] + (12 if data[start + 8] == 0xFD else 8)
        yield int.from_bytes(data[start : start + 8], "big") / 1e6, data[start + 8 : end]
        start = end


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
@pytest.mark.parametrize("name", ["ardu_quad.tlog.gz", "ardu_heli_inverted.tlog.gz"])
def test_recorded_firmware_traffic_gives_consistent_states_and_commands(tmp_path, name):
    vehicle = Vehicle.load(vehicle_file(tmp_path, "copter"))
    parser, autopilot, asked = mavlink.MAVLink(None), mavlink.MAVLink(None, 1, 1), []
    bridge = Bridge(vehicle, lambda data: asked.extend(parser.parse_buffer(data)), BridgeOptions())
    bridge.on_supervisor_mode(0.0, "pilot")
    samples, modes, kinds, answered = [], set(), set(), False
    for arrival, packet in packets(name):
        # A recording cannot answer TIMESYNC, so the first question after it has shown its clock is answered for it.
        for question in asked:
            kinds.add(question.command if question.get_type() == "COMMAND_LONG" else question.get_type())
            if question.get_type() == "TIMESYNC" and not question.tc1 and bridge.link.decoder.time and not answered:
                packet += autopilot.timesync_encode(round(1e9 * bridge.link.decoder.time), question.ts1).pack(autopilot)
                answered = True
        asked.clear()
        samples += bridge.step(arrival, packet)
        modes.add(bridge.link.decoder.mode)
        assert bridge.health.level != HealthLevel.OK

    assert kinds == {"HEARTBEAT", "TIMESYNC", mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL}
    assert "GUIDED" in modes
    stamps, states = np.array([sample.stamp for sample in samples]), np.array([sample.state for sample in samples])
    assert np.median(np.diff(stamps)) == pytest.approx(0.01, abs=0.001)
    turns = Rotation.from_quat(states[:, 3:7])
    assert turns.apply([0, 0, 1])[:, 2].min() < -0.9
    spans = (stamps[10:] - stamps[:-10])[:, None]
    assert np.percentile(np.abs((states[10:, :3] - states[:-10, :3]) / spans - states[5:-5, 7:10]), 95) < 0.3
    assert np.percentile(np.abs((turns[:-10].inv() * turns[10:]).as_rotvec() / spans - states[5:-5, 10:]), 95) < 0.1
    applied = np.array([np.full(4, np.nan) if sample.applied is None else sample.applied for sample in samples])
    rolling = np.abs(applied[:-10, 1]) > 0.4
    assert rolling.sum() > 50
    assert np.median(states[10:, 10][rolling] / applied[:-10, 1][rolling]) == pytest.approx(1, abs=0.25)
