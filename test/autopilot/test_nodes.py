"""Real processes against the peer on loopback, in real time. A stall may end a flight early, but never unsafely."""

import json
import os
import select
import signal
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.safety.autopilot.peer import Peer
from benchmarks.safety.autopilot.rig import vehicle_file
from benchmarks.safety.autopilot.setups import ENGAGE, MOCAP, RECORD, SAFE
from lfd_ros.errors import LfdError
from lfd_ros.nodes.launching.graphs import GRAPHS
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import SHIPPED_VEHICLES, Vehicle


class LivePeer(threading.Thread):
    def __init__(self, firmware, vehicle, settings):
        super().__init__(daemon=True)
        self._socket, self._client, self.on = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), None, True
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.connection = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self.peer = Peer(firmware, vehicle, self._write, settings)
        self.start()

    def _write(self, data):
        if self._client:
            self._socket.sendto(data, self._client)

    def run(self):
        began = time.monotonic()
        with self._socket, self.peer.simulator:
            while self.on:
                select.select([self._socket], [], [], max(began + self.peer.simulator.time - time.monotonic(), 0))
                if self.peer.simulator.time < time.monotonic() - began:
                    self.peer.step()
                    # A peer that is starved of time slows down, rather than answering late for ever.
                    began = max(began, time.monotonic() - self.peer.simulator.time - 0.5)
                with suppress(BlockingIOError):
                    while True:
                        data, self._client = self._socket.recvfrom(4096)
                        self.peer.receive(data)


@pytest.fixture
def serve(tmp_path):
    """Starts a peer, and gives it with its connection and its vehicle file."""
    live = []

    def start(firmware, settings=None):
        path = vehicle_file(tmp_path, firmware)
        live.append(LivePeer(firmware, path, settings))
        return live[-1].peer, live[-1].connection, path

    yield start
    for each in live:
        each.on = False
        each.join()


def circle_skill(vehicle, folder):
    from lfd_ros.simulation.maneuvers import maneuver

    known = Vehicle.load(vehicle)
    replace(lfd.Skill.default(known), reference=Reference.from_flight(maneuver("circle", known))).save(folder)
    return folder


def publish_mocap(bench, peer):
    from geometry_msgs.msg import PoseStamped

    node = bench.caller.node
    publisher = node.create_publisher(PoseStamped, "mocap", 1)

    def publish():
        message = PoseStamped()
        message.header.stamp = node.get_clock().now().to_msg()
        place, turn = message.pose.position, message.pose.orientation
        place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = peer.simulator.state[:7].tolist()
        publisher.publish(message)

    node.create_timer(0.03, publish)


@pytest.mark.real_time
def test_the_launch_records_and_flies_by_the_switches_without_the_heavy_libraries(bench, serve, monkeypatch):
    peer, connection, vehicle = serve("copter")
    (absent := bench.folder / "absent").mkdir()
    for name in ("pybullet", "cvxpy", "plotly"):
        (absent / f"{name}.py").write_text("raise ImportError(__name__)")
    monkeypatch.setenv("PYTHONPATH", str(absent), prepend=os.pathsep)
    arguments = {"connection": connection, "vehicle": vehicle, "skill": circle_skill(vehicle, bench.folder / "skill")}
    arguments |= {"engage_channel": ENGAGE, "record_channel": RECORD}
    job = bench.lfd("launch", "vehicle", *(f"{name}:={value}" for name, value in arguments.items()))
    bench.until_status("/mavlink_bridge", flight_mode="LOITER", message="ok")
    bench.until_status("/recorder", recording="")
    os.killpg(job.popen.pid, signal.SIGHUP)

    def flip_until(channel, condition):
        def flipping():
            peer.pulses[channel] = 2000 if condition() or time.monotonic() % 1.5 > 0.3 else 1000
            return condition()

        bench.until(flipping)

    flip_until(RECORD, lambda: bench.statuses["/recorder"]["recording"])
    recording = bench.folder / bench.statuses["/recorder"]["recording"]
    assert not peer.requests()
    flip_until(ENGAGE, lambda: peer.mode == "offboard" and len(peer.sent("SET_ATTITUDE_TARGET")) > 20)
    os.kill(next(process for process, words in job.members().items() if "supervisor" in words), signal.SIGKILL)
    bench.until(lambda: peer.mode in ("hold", "brake"))
    peer.pulses[RECORD] = 1000
    bench.until_status("/recorder", recording="")

    assert job.popen.poll() is None
    flight = lfd.read_flight(recording)
    assert flight.thrust_curve == Vehicle.load(vehicle).thrust_curve
    assert np.nanmedian(flight.inputs[:, 0]) == pytest.approx(10.2, abs=1)
    assert np.abs(flight.positions[:, 2] - 10).max() < 1
    assert flight.times[-1] == pytest.approx(time.time(), abs=30)


@pytest.mark.real_time
def test_a_bridge_outlives_a_freeze_and_hands_back_when_it_is_stopped(bench, serve):
    from diagnostic_msgs.msg import DiagnosticStatus
    from geometry_msgs.msg import TwistStamped
    from std_msgs.msg import String

    from lfd_ros.nodes.common.base import LATCHED

    peer, connection, vehicle = serve("copter")
    node, healths, hover = bench.caller.node, bench.collect(DiagnosticStatus, "vehicle/health"), TwistStamped()
    modes = node.create_publisher(String, "supervisor/mode", LATCHED)
    commands, hover.twist.linear.z = node.create_publisher(TwistStamped, "command", 1), 10.2
    node.create_timer(0.01, lambda: commands.publish(hover))
    job = bench.node("mavlink_bridge", vehicle=str(vehicle), connection=connection)
    bench.until(lambda: healths)
    job.popen.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    job.popen.send_signal(signal.SIGCONT)
    assert not bench.caller.wait(lambda: job.popen.poll() is not None, 1)
    modes.publish(String(data="pilot"))
    healths.clear()
    bench.until(lambda: len(healths) > 2 and healths[-1].level == DiagnosticStatus.OK)
    modes.publish(String(data="controller"))
    assert bench.caller.wait(lambda: peer.mode == "offboard", 1), job.output
    job.popen.terminate()
    bench.seconds_to_end(job)
    bench.until(lambda: peer.mode == "hold")
    assert "offboard" in peer.requests()
    assert job.popen.wait() == 0


@pytest.mark.real_time
def test_preflight_says_what_to_change_and_then_passes(bench, serve):
    peer, connection, vehicle = serve("px4", MOCAP["px4"])
    publish_mocap(bench, peer)
    command = "preflight", circle_skill(vehicle, bench.folder / "skill"), "--vehicle", vehicle, "--connection"

    def run(*options):
        job = bench.lfd(*command, connection, *options)
        bench.seconds_to_end(job)
        return job.popen.wait(), job.output

    code, printed = run("--at", 18, 0, 5, 0, "--policy")
    assert code == 1
    assert "COM_OF_LOSS_T is 1: set it to 0.2" in printed
    assert "past the fence" in printed
    assert "no policy" in printed

    peer.settings |= SAFE["px4"]
    # A busy computer is rightly reported as too slow, which has a test of its own.
    vehicle.write_text(vehicle.read_text() + "safety: {max_solve_time_s: 0.06}\n")
    code, printed = run("--mocap", "mocap", "--json")
    found = json.loads(printed.splitlines()[-1])
    assert (code, found["ready"], found["problems"]) == (0, True, [])
    assert found["at"][:3] == pytest.approx([0, 0, 10], abs=1)
    assert abs(found["at"][3]) < 10
    assert peer.sent("VISION_POSITION_ESTIMATE")
    assert not peer.requests() + peer.sent("PARAM_SET") + peer.sent("SET_ATTITUDE_TARGET")


@pytest.mark.parametrize(
    ("arguments", "without", "cause"),
    [
        ({"connection": ""}, None, "connection:="),
        ({"vehicle": ""}, None, "needs your own vehicle file"),
        ({"vehicle": "quadrotor"}, None, "is a simulated vehicle"),
        ({"vehicle": str(SHIPPED_VEHICLES / "helicopter.yaml")}, None, "is a simulated vehicle"),
        ({}, "fence", "has no fence"),
        ({}, "thrust_curve", "has no thrust_curve"),
    ],
)
def test_the_graph_refuses_to_guess(tmp_path, arguments, without, cause):
    path = vehicle_file(tmp_path, "px4")
    path.write_text(path.read_text().replace(f"\n{without}:", "\n#"))
    with pytest.raises(LfdError, match=cause):
        GRAPHS["vehicle"].processes({"connection": "udpin:127.0.0.1:1", "vehicle": str(path)} | arguments)
