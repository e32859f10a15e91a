"""Real firmware with no GPS, in a mocap room that is turned from north. docs/vehicle.md says how to run these."""

import math
import os
import re
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from autopilot.site import TAKES, Site, fly_to_the_end, show, tracking
from autopilot.sitl import TRUTH_CONNECTIONS, require
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.safety.autopilot.peer import FRD, NED
from benchmarks.safety.autopilot.setups import ENGAGE, MOCAP
from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.flights.formats.ros.messages import stamp_seconds, state_from_odometry

ROOM_TURN_DEG = 90
TO_ROOM = Rotation.from_euler("z", ROOM_TURN_DEG, degrees=True).as_matrix()
POSE_PERIOD_S = 0.01
LATITUDE_STEP_M = 0.0111319  # MAVLink counts in 1e-7°.
TRUTHS = {"copter": mavlink.MAVLINK_MSG_ID_SIM_STATE, "px4": mavlink.MAVLINK_MSG_ID_HIL_STATE_QUATERNION}
# There is no GPS. By default PX4 takes the poses to be 0.1 m off, and its estimate then strays by 0.15 m.
INDOORS = {
    "copter": {"GPS1_TYPE": 0},
    "px4": {"SENS_EN_GPSSIM": 0, "EKF2_EVP_NOISE": 0.03},
}
COMPASS = {"copter": {"EK3_SRC1_YAW": 1}, "px4": {"EKF2_EV_CTRL": 3}}


class Tracker(threading.Thread):
    """Publishes the simulator's true pose on `mocap`, in a room whose origin is where the vehicle first stood."""

    def __init__(self, site):
        from geometry_msgs.msg import PoseStamped
        from nav_msgs.msg import Odometry

        super().__init__(daemon=True)
        self._node, self._truth = site.bench.caller.node, TRUTHS[site.firmware]
        self._message, self._publisher = PoseStamped(), self._node.create_publisher(PoseStamped, "mocap", 1)
        self._port = open_port(TRUTH_CONNECTIONS[site.firmware])
        self._origin, self._pose, self._on = None, None, True
        self.pairs = []
        """Each message of `odom` with the true pose as it came. A simulator's clock slips, so stamps would not do."""
        self._node.create_subscription(Odometry, "odom", lambda message: self.pairs.append((message, self._pose)), 1)
        self.start()

    def run(self):
        link = mavlink.MAVLink(SimpleNamespace(write=self._port.write), 254, 190)
        link.robust_parsing, heard_at = True, -math.inf
        while self._on:
            self._port.wait(0.1)
            if truths := [m for m in link.parse_buffer(self._port.read()) or () if m.get_msgId() == self._truth]:
                heard_at = time.monotonic()
                self._publish(truths[-1])
            elif time.monotonic() - heard_at > 1:
                heard_at, interval = time.monotonic(), (self._truth, 1e6 * POSE_PERIOD_S)
                link.command_long_send(1, 1, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *interval, *[0] * 5)

    def stop(self):
        self._on = False
        self.join()
        self._port.close()

    def _publish(self, truth):
        if truth.get_type() == "SIM_STATE":
            place, (w, *xyz) = (truth.lon_int, truth.lat_int, truth.alt), (truth.q1, truth.q2, truth.q3, truth.q4)
        else:
            place, (w, *xyz) = (truth.lon, truth.lat, truth.alt / 1e3), truth.attitude_quaternion
        self._origin = self._origin or place
        scale = LATITUDE_STEP_M * math.cos(math.radians(self._origin[1] / 1e7)), LATITUDE_STEP_M, 1
        position = TO_ROOM @ (np.subtract(place, self._origin) * scale)
        orientation = Rotation.from_matrix(TO_ROOM @ NED @ Rotation.from_quat([*xyz, w]).as_matrix() @ FRD).as_quat()
        header, here, turn = self._message.header, self._message.pose.position, self._message.pose.orientation
        header.stamp = self._node.get_clock().now().to_msg()
        here.x, here.y, here.z, turn.x, turn.y, turn.z, turn.w = pose = (*position.tolist(), *orientation.tolist())
        self._publisher.publish(self._message)
        self._pose = pose


def enter_room(request, firmware, cleanup, settings):
    """The launch runs throughout, since the estimator gets its poses through the bridge."""
    site = Site(request.getfixturevalue("bench"), firmware, cleanup, INDOORS[firmware] | settings)
    site.pilot.until(lambda: "ATTITUDE_QUATERNION" in site.pilot.latest)
    tracker = Tracker(site)
    cleanup.callback(tracker.stop)
    site.launch("out:=takes")
    if firmware == "copter":
        site.pilot.set_origin()
    return site, tracker


def run_aside(site, *arguments):
    """Under `chrt`, a long command would hold up the simulator and the poses while the vehicle hovers."""
    job = site.bench.lfd(*arguments)
    os.sched_setscheduler(job.popen.pid, os.SCHED_OTHER, os.sched_param(0))
    assert job.finish() == 0, job.output


def disagreement(pairs, began):
    """How far `odom` is from the true pose in the room."""
    flown = [(state_from_odometry(odom), pose) for odom, pose in pairs if stamp_seconds(odom.header.stamp) >= began]
    states, poses = (np.array(column) for column in zip(*flown, strict=True))
    turns = Rotation.from_quat(poses[:, 3:]).inv() * Rotation.from_quat(states[:, 3:7])
    return {
        "from_truth_rms_m": math.sqrt(np.mean(np.sum((states[:, :3] - poses[:, :3]) ** 2, axis=1))),
        "from_truth_deg": np.degrees(turns.magnitude().max()),
    }


@pytest.mark.parametrize("firmware", ["copter", "px4"])
def test_a_heading_left_on_the_compass_blocks_engagement_in_a_turned_room(request, firmware):
    require(firmware)
    from diagnostic_msgs.msg import DiagnosticStatus

    with ExitStack() as cleanup:
        # It stays on the ground: with that heading, position hold would fly in circles.
        site, _ = enter_room(request, firmware, cleanup, MOCAP[firmware] | COMPASS[firmware])
        healths = site.bench.collect(DiagnosticStatus, "vehicle/health")
        site.bench.until(lambda: healths and "from the mocap's pose" in healths[-1].message)
        health, site.pilot.pulses[ENGAGE] = healths[-1], 2000
        site.bench.until(lambda: "supervisor/engage was refused" in site.job.output)
        refusal = site.job.output.partition("supervisor/engage was refused")[2]

    show(f"{firmware} on the compass", health.message)
    ((name, value),) = COMPASS[firmware].items()
    assert health.level == DiagnosticStatus.WARN
    assert f"{name} is {value}: set it to" in refusal
    assert int(re.search(r"(\d+)° from the mocap's pose", health.message)[1]) == pytest.approx(ROOM_TURN_DEG, abs=10)


@pytest.mark.parametrize("firmware", ["copter", "px4"])
def test_a_figure_eight_is_learned_and_flown_in_the_frame_of_a_turned_room(request, firmware):
    require(firmware)
    with ExitStack() as cleanup:
        site, tracker = enter_room(request, firmware, cleanup, MOCAP[firmware])
        site.pilot.take_off()
        site.until_ready()
        for _ in range(TAKES):
            site.pilot.demonstrate("hold")
        site.pilot.go_to_start()
        takes = sorted(site.folder.glob("takes/*.mcap"))
        run_aside(site, "learn", *takes, "--vehicle", site.vehicle, "--out", site.skill)
        run_aside(site, "push", site.skill)
        odometry, began = fly_to_the_end(site)

    figures = tracking(site, odometry, began) | disagreement(tracker.pairs, began)
    show(f"{firmware} in a turned room", figures | {"flights ended by a stall": site.interruptions})
    assert figures["median_m_s"] >= 3
    assert figures["rms_m"] <= 0.15
    assert figures["from_truth_rms_m"] <= 0.15
    assert figures["from_truth_deg"] <= 10
