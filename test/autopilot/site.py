"""A flying site with real firmware: the steps from demonstrations to a learned flight, and how well it tracked."""

import gc
import json
import math
import os
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from autopilot.sitl import CONNECTIONS, simulated
from autopilot.transmitter import Transmitter
from stalls import STALL_S, measuring_stalls

import lfd_ros as lfd
from benchmarks.safety.autopilot.setups import ENGAGE, RECORD
from lfd_ros.control.mission import Mission
from lfd_ros.flights.formats.ros.messages import stamp_seconds, state_from_odometry
from lfd_ros.vehicle.file import Vehicle

TAKES = 3
# The curves run through the throttle at which each simulated vehicle hovers.
VEHICLES = {
    "copter": "thrust_curve: {throttle: [0, 0.364, 1], thrust: [0, 9.81, 27]}",
    "helicopter": "thrust_curve: {throttle: [0, 0.143, 0.55, 1], thrust: [-3.4, 0, 9.81, 20.7]}",
    "px4": "thrust_curve: {throttle: [0, 0.5, 1], thrust: [0, 9.81, 19.6]}",
}
COMMON = """
name: simulated
nominal: {rate_gains: [10, 10, 6], delay: 0.02}
"""
GENTLE = """
limits: {thrust: [2, 18], rates: [3, 3, 1.5]}
fence: {min: [-25, -25, 2], max: [25, 25, 20]}
"""
HOLDS = ("hold", "brake")
ATTEMPTS = 5


class Site:
    """The firmware, the scripted pilot, and the nodes of `lfd launch vehicle`."""

    def __init__(self, bench, firmware, cleanup, settings=None, bounds=GENTLE):
        self.bench, self.firmware, self.folder = bench, firmware, bench.folder
        # A full collection would hold up the threads that play the radio and the tracker.
        gc.disable()
        cleanup.callback(gc.enable)
        self.vehicle, self.skill = self.folder / "vehicle.yaml", self.folder / "skill"
        self.vehicle.write_text(COMMON + bounds + VEHICLES[firmware])
        self.connection, radio = CONNECTIONS[firmware]
        cleanup.enter_context(simulated(firmware, self.folder / "firmware", settings or {}))
        self.pilot = Transmitter(firmware, radio, Vehicle.load(self.vehicle))
        cleanup.callback(self.pilot.stop)
        self.job, self.interruptions = None, []

    def lfd(self, *arguments):
        job = self.bench.lfd(*arguments)
        assert job.finish() == 0, job.output
        return job.output

    def launch(self, *arguments, connection=None):
        self.stop()
        connection = connection or self.connection
        switches = f"engage_channel:={ENGAGE}", f"record_channel:={RECORD}"
        self.job = self.bench.lfd(
            "launch", "vehicle", f"connection:={connection}", f"vehicle:={self.vehicle}", *switches, *arguments
        )

    def stop(self):
        if self.job:
            self.job.awaited = True
            self.job.kill()

    def signal(self, node, number):
        os.kill(next(process for process, words in self.job.members().items() if node in words), number)

    @contextmanager
    def hearing(self, message_type, topic):
        node, messages = self.bench.caller.node, []
        subscription = node.create_subscription(message_type, topic, messages.append, 1000)
        yield messages
        node.destroy_subscription(subscription)

    def until_ready(self):
        from diagnostic_msgs.msg import DiagnosticStatus as Status

        with self.hearing(Status, "vehicle/health") as vehicle, self.hearing(Status, "controller/health") as controller:
            self.bench.until(lambda: all(heard and heard[-1].level == Status.OK for heard in (vehicle, controller)))

    def wait(self, seconds):
        self.bench.caller.wait(lambda: False, seconds)

    def fly_until(self, condition):
        """Engage, and fly until `condition`. Only a flight in which this computer stalled is flown again."""
        pilot, wait = self.pilot, self.bench.caller.wait
        for _ in range(ATTEMPTS):
            pilot.pulses[ENGAGE] = 1000
            pilot.go_to_start()
            self.until_ready()
            said = len(self.job.output)
            with measuring_stalls() as stalls:
                pilot.pulses[ENGAGE] = 2000
                if wait(lambda: pilot.mode == "offboard", 2):
                    wait(lambda: condition() or pilot.mode != "offboard", 60)
                    if condition():
                        return
            self.wait(1)
            assert stalls.longest_s > STALL_S, self.job.output
            self.interruptions.append({"stall_s": stalls.longest_s, "output": self.job.output[said:]})
        pytest.fail(f"this computer is too busy:\n{self.job.output}")


def demonstrate(site, source, mode):
    pilot = site.pilot
    if source == "recorder":
        site.launch("out:=takes")
    pilot.take_off()
    if source == "recorder":
        site.until_ready()
    spans = [pilot.demonstrate(mode) for _ in range(TAKES)]
    pilot.go_to_start()
    site.stop()
    if source == "recorder":
        return sorted((site.folder / "takes").glob("*.mcap"))
    (log,) = (site.folder / "firmware").glob("log/*/*.ulg")
    whole = lfd.read_flight(log, vehicle=site.vehicle)
    takes = [site.folder / f"take-{number}.mcap" for number in range(TAKES)]
    for span, path in zip(spans, takes, strict=True):
        lfd.write_flight(whole[slice(*np.searchsorted(whole.times, span))], path)
    return takes


def fly_to_the_end(site):
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry

    with site.hearing(Odometry, "odom") as odometry, site.hearing(TwistStamped, "controller/command") as commands:
        site.fly_until(lambda: site.bench.statuses["/controller"]["phase"] == "hover")
        assert site.bench.caller.wait(lambda: site.pilot.mode in HOLDS, 10), site.job.output
    # Only the last flight counts, and each begins after seconds without a command.
    stamps = np.array([0.0, *(stamp_seconds(command.header.stamp) for command in commands)])
    return odometry, stamps[np.flatnonzero(np.diff(stamps) > 1)[-1] + 1]


def tracking(site, odometry, began):
    """Compare `odom` with the reference, placed where the controller took over."""
    flown = [(stamp_seconds(message.header.stamp), state_from_odometry(message)) for message in odometry]
    flown = [(t, state) for t, state in flown if t >= began]
    skill = replace(lfd.Skill.load(site.skill), vehicle=Vehicle.load(site.vehicle))
    mission = Mission(skill, anchor="here")
    mission.engage(*flown[0])
    route, (start, end) = mission.controller.skill.reference, mission._tracked
    times, states = (np.array(column) for column in zip(*flown, strict=True))
    tracked = (times - began >= start) & (times - began <= end)
    knots = np.linspace(0, route.duration, len(route.states))
    aims = np.transpose([np.interp(times[tracked] - began, knots, column) for column in route.states[:, :3].T])
    speeds = np.linalg.norm(states[tracked, 7:10], axis=1)
    return {
        "rms_m": math.sqrt(np.mean(np.sum((states[tracked, :3] - aims) ** 2, axis=1))),
        "fastest_m_s": speeds.max(),
        "median_m_s": np.median(speeds),
        "tilt_deg": tilts_deg(states[tracked]).max(),
        "pitched_deg": np.degrees(np.diff(times[tracked]) @ states[tracked, 11][1:]),
    }


def tilts_deg(states):
    return np.degrees(2 * np.arcsin(np.hypot(states[:, 3], states[:, 4]).clip(max=1)))


def show(name, figures):
    print(f"\n{name}:", json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))))
