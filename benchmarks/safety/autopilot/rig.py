"""The bridge and the peer, wired together in simulated time."""

from collections import deque

import numpy as np

from benchmarks.safety.autopilot.peer import Peer
from benchmarks.safety.autopilot.setups import ENGAGE, RECORD
from lfd_ros.autopilot.bridge import Bridge
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.control.geometric import GeometricController
from lfd_ros.safety.health import HealthLevel
from lfd_ros.vehicle.file import Vehicle

# Our clock when the simulator's is zero.
EPOCH = 1.8e9
VEHICLE = """
name: test-{kind}
limits: {{thrust: [{least}, 24.0], rates: [3.4, 3.4, 3.0]}}
thrust_curve: {curve}
fence: {{min: [-20, -20, 1], max: [20, 20, 14]}}
simulation: {{kind: {kind}}}
"""


def vehicle_file(folder, firmware, inverted=False):
    helicopter = firmware == "helicopter"
    curve = "{throttle: [0, 1], thrust: [-26, 26]}" if helicopter else "{throttle: [0, 0.4, 1], thrust: [0, 9.81, 30]}"
    kind, least = "helicopter" if helicopter else "quadrotor", -20.0 if inverted else 2.0
    (path := folder / "vehicle.yaml").write_text(VEHICLE.format(kind=kind, least=least, curve=curve))
    return path


class Rig:
    """While `flier` is set, it answers every state, whatever the bridge says: a supervisor that notices nothing."""

    def __init__(self, path, firmware, settings=None, start=None, delay=0.0, air=None, **options):
        self.vehicle = Vehicle.load(path)
        self._down, self._up = deque(), deque()
        self.delay, self.connected, self.bridge_runs = delay, True, True
        self.hears = True
        """If not, only the line from the autopilot is cut."""
        self.peer = Peer(
            firmware, path, lambda data: self.hears and self._post(self._down, data), settings, start, **air or {}
        )
        options = BridgeOptions(**{"engage_channel": ENGAGE, "record_channel": RECORD} | options)
        self.bridge = Bridge(self.vehicle, lambda data: self._post(self._up, data), options)
        self.samples, self.track, self.flier, self.tracker = [], [], None, None
        self.bridge.on_supervisor_mode(self.now, "pilot")

    @property
    def time(self):
        return self.peer.simulator.time

    @property
    def now(self):
        return EPOCH + self.time

    @property
    def state(self):
        return self.peer.simulator.state

    @property
    def health(self):
        return self.bridge.health

    def run(self, seconds):
        for _ in range(round(100 * seconds)):
            self.peer.step()
            self.track.append(self.state[:3])
            # Twice, so that an answer takes no time unless there is a delay.
            for _ in range(2):
                if self.bridge_runs:
                    self._step_bridge()
                self.peer.receive(self._collect(self._up))
            if self.tracker and (pose := self.tracker()) is not None:
                self.bridge.on_mocap(self.now, self.now, pose)
        return self

    def ready(self):
        self.run(1.9)
        assert self.health.level == HealthLevel.OK, self.health
        return self

    def engage(self, velocity=(0, 0, 0), seconds=0.5):
        controller = GeometricController(self.vehicle)
        self.flier = lambda sample: controller.step(sample.stamp, sample.state, np.array(velocity, dtype=float))
        self.bridge.on_supervisor_mode(self.now, "controller")
        return self.run(seconds)

    def _step_bridge(self):
        for sample in self.bridge.step(self.now, self._collect(self._down)):
            self.samples.append(sample)
            if self.flier:
                self.bridge.on_command(self.now, self.flier(sample))

    def _post(self, line, data):
        if self.connected:
            line.append((self.time + self.delay, data))

    def _collect(self, line):
        chunks = []
        while line and line[0][0] <= self.time + 1e-6:
            chunks.append(line.popleft()[1])
        return b"".join(chunks)
