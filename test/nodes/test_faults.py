"""Faults of whole processes, on the real nodes in real time."""

import os
import signal

import numpy as np
import pytest

from lfd_ros.flights.formats.ros.messages import stamp_seconds, state_from_odometry

pytestmark = pytest.mark.real_time
PROMISED_GAP_S = 0.09  # In docs/safety.md.


def process_of(job, node):
    return next(process for process, command in job.members().items() if node in command)


@pytest.mark.parametrize(
    ("vehicle", "number"), [("quadrotor", signal.SIGKILL), ("helicopter", signal.SIGSTOP)], ids=["killed", "frozen"]
)
def test_the_supervisor_rights_a_vehicle_whose_controller_stops_in_mid_flip(bench, vehicle, number):
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry

    states, commands = bench.collect(Odometry, "odom"), bench.collect(TwistStamped, "command")
    job = bench.lfd("launch", "sim", f"vehicle:={vehicle}", "maneuver:=flip")
    bench.until(lambda: states)
    controller = process_of(job, "controller")

    def on_edge():
        # On a busy computer the supervisor may have had to step in already.
        if bench.statuses.get("/supervisor", {}).get("mode") == "recovery":
            bench.statuses.clear()
            bench.switch("supervisor/engage", True)
        return np.sum(state_from_odometry(states[-1])[3:5] ** 2) > 0.5

    bench.until(on_edge)
    os.kill(controller, number)
    struck, before = stamp_seconds(states[-1].header.stamp), len(commands) - 1
    bench.until(lambda: stamp_seconds(states[-1].header.stamp) > struck + 5)
    gaps = np.diff([stamp_seconds(command.header.stamp) for command in commands[before:]])
    assert gaps.max() < PROMISED_GAP_S + 1e-6

    end = state_from_odometry(states[-1])
    assert np.sum(end[3:5] ** 2) < 0.02
    assert np.linalg.norm(end[7:10]) < 1
    assert bench.statuses["/simulator"]["message"] == "ok"
    if number == signal.SIGSTOP:
        os.kill(controller, signal.SIGCONT)
    bench.statuses.clear()
    bench.until_status("/supervisor", mode="recovery", message="the controller has stopped answering")
    assert job.popen.poll() is None


def test_the_flight_goes_on_when_a_learner_and_the_recorder_are_killed(bench):
    job = bench.lfd("launch", "learn", "takes:=0", "out:=lesson")
    for node in ("/controller", "/cost_learner", "/recorder"):
        bench.until_status(node)
    bench.until(lambda: bench.switch("supervisor/engage", True).success)
    assert bench.switch("recorder/record", True).success
    bench.until_status("/controller", phase="track")
    for node in ("cost_learner", "recorder"):
        os.kill(process_of(job, node), signal.SIGKILL)
    bench.until(lambda: job.output.count("The other nodes go on") == 2)
    later = float(bench.statuses["/simulator"]["time_s"]) + 2
    bench.until(lambda: float(bench.statuses["/simulator"]["time_s"]) > later)
    assert bench.statuses["/simulator"]["message"] == "ok"
    assert job.popen.poll() is None
