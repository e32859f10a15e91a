import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymavlink.dialects.v20 import common as mavlink
from scipy.spatial.transform import Rotation

from lfd_ros.flights.formats.mavlink import Decoder, attitude_target
from lfd_ros.vehicle.thrust_curve import ThrustCurve

CURVE = ThrustCurve(throttle=(0, 1), thrust=(0, 20))
POSITION_MODE, ACRO, OFFBOARD = 3 << 16, 5 << 16, 6 << 16
LEVEL = [1, 0, 0, 0]


class Px4(Decoder):
    def hear(self, name, *fields, system=1, **named):
        link = mavlink.MAVLink(None, system, 1)
        return self.feed(link.decode(bytearray(getattr(link, f"{name}_encode")(*fields, **named).pack(link))))

    def switch(self, mode):
        self.hear("heartbeat", 2, mavlink.MAV_AUTOPILOT_PX4, 129, mode, 4)

    def target(self, stamp):
        self.hear("attitude_target", stamp, 0, LEVEL, 0.1, 0.2, 0.3, 0.49)
        return self.command(CURVE)


@pytest.fixture
def px4():
    decoder = Px4()
    decoder.hear("heartbeat", mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0, system=255)
    decoder.switch(POSITION_MODE)
    decoder.hear("local_position_ned", 5000, 1, 2, -3, 4, 5, -6)
    return decoder


@pytest.mark.parametrize(
    ("degrees", "nose", "left"),
    [
        ((0, 0, 0), (0, 1, 0), (-1, 0, 0)),
        ((0, 0, 90), (1, 0, 0), (0, 1, 0)),
        ((90, 0, 0), (0, 1, 0), (0, 0, 1)),
        ((0, 30, 90), (0.75**0.5, 0, 0.5), (0, 1, 0)),
    ],
    ids=["north", "east", "right wing down", "east and nose up"],
)
def test_known_poses(px4, degrees, nose, left):
    assert px4.state is None
    px4.hear("attitude", 5000, *np.radians(degrees), 0.1, 0.2, 0.3)
    assert_allclose(np.delete(px4.state, np.s_[3:7]), [2, 1, 3, 5, 4, 6, 0.1, -0.2, -0.3], atol=1e-6)
    assert_allclose(Rotation.from_quat(px4.state[3:7]).as_matrix().T[:2], [nose, left], atol=1e-6)


def test_other_vehicles_late_packets_and_lesser_sources_are_ignored(px4):
    assert not px4.hear("local_position_ned", 5010, *[0] * 6, system=2)
    assert not px4.hear("local_position_ned", 4990, *[0] * 6)
    assert px4.hear("attitude_quaternion", 5000, *LEVEL, 0, 0, 0)
    assert not px4.hear("attitude", 5010, *[0] * 6)
    assert px4.hear("attitude", 7000, *[0] * 6)


@pytest.mark.parametrize(("frame", "velocity"), [(mavlink.MAV_FRAME_BODY_FRD, (2, 0, 0)), (1, (0, 2, 0))])
def test_odometry_heeds_its_child_frame_and_counts_resets(px4, frame, velocity):
    east, unknown = [0.5**0.5, 0, 0, 0.5**0.5], [0] * 21
    for stamp, counter in ((7_000_000, 4), (7_010_000, 4), (7_020_000, 5)):
        px4.hear("odometry", stamp, 1, frame, 0, 0, 0, east, 2, 0, 0, 0, 0, 0, unknown, unknown, counter)
    assert_allclose(px4.state[7:10], velocity, atol=1e-6)
    assert px4.resets == 1


def test_px4s_stale_thrust_is_never_used_and_a_stick_only_in_acro(px4):
    px4.hear("manual_control", 1, 0, 0, 600, 0, 0)
    assert_allclose(px4.target(4990), [9.8, 0.1, -0.2, -0.3], atol=1e-6)
    assert px4.target(1000) is None
    for step, (mode, thrust) in enumerate([(ACRO, 16), (OFFBOARD, 5)], start=1):
        px4.switch(mode)
        px4.hear("local_position_ned", 5000 + step, *[0] * 6)
        px4.hear("set_attitude_target", 0, 1, 1, system=255, **attitude_target([5, 0, 0, 0], CURVE))
        assert px4.target(1000)[0] == pytest.approx(thrust)
    px4.hear("local_position_ned", 6000, *[0] * 6)
    assert px4.command(CURVE) is None
    assert px4.target(1000) is None


def test_a_stick_that_runs_from_zero_is_told_by_the_reported_throttle(px4):
    px4.switch(ACRO)
    px4.hear("manual_control", 1, 0, 0, 400, 0, 0)
    px4.hear("vfr_hud", 0, 0, 0, 40, 0, 0)
    assert px4.target(1000)[0] == pytest.approx(8)


def test_a_command_to_pitch_down_and_turn_left_is_negative_for_the_autopilot():
    rates = {"body_roll_rate": 1, "body_pitch_rate": -2, "body_yaw_rate": -3}
    assert attitude_target([5, 1, 2, 3], CURVE) == {"type_mask": 128, "q": LEVEL, "thrust": 0.25, **rates}
