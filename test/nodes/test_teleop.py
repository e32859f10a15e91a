import time

import numpy as np
import pytest

from lfd_ros import read_flight
from lfd_ros.flights.formats.ros.messages import state_from_odometry
from lfd_ros.teleop.profile import Profile

BUTTONS = Profile.load("xbox").buttons


@pytest.mark.real_time
def test_joy_messages_take_off_record_discard_learn_hand_over_and_take_back(bench):
    from nav_msgs.msg import Odometry, Path
    from sensor_msgs.msg import Joy

    bench.lfd("launch", "teleop", "gui:=false", "driver:=false", "out:=lesson")
    odometry, references = bench.collect(Odometry, "odom"), bench.collect(Path, "reference")
    publisher, random = bench.caller.node.create_publisher(Joy, "joy", 10), np.random.default_rng(0)
    sticks = {"turn": 0.0, "up": 0.0, "left": 0.0, "forward": 0.0}

    def send(button=None):
        axes = np.array(list(sticks.values())) + random.uniform(-0.01, 0.01, 4)
        publisher.publish(Joy(axes=axes.tolist(), buttons=[int(index == button) for index in range(15)]))

    def press(name):
        for button in (None, getattr(BUTTONS, name).button, None):
            send(button)

    def hold(until, **deflections):
        """As a pilot would, it centres the sticks if a stall of this process has disarmed them."""
        while not bench.caller.wait(until, 0.1):
            assert time.monotonic() < deadline, bench.statuses
            armed = bench.statuses["/teleop"]["input"] == "armed"
            sticks.update({name: armed * value for name, value in deflections.items()})
        sticks.update(dict.fromkeys(sticks, 0.0))

    def position():
        return state_from_odometry(odometry[-1])[:3]

    def record():
        press("record")
        bench.until(lambda: bench.statuses["/recorder"]["recording"])

    bench.caller.node.create_timer(0.02, send)
    bench.until_status("/teleop", input="armed", phase="landed")
    bench.until_status("/recorder", takes="0")
    bench.until_status("/controller", phase="idle")
    deadline = time.monotonic() + 120
    hold(lambda: odometry and position()[2] > 1.2, up=1.0)
    record()
    press("discard")
    bench.until_status("/recorder", recording="", takes="0")
    assert (bench.folder / "lesson/demonstrations/discarded/flight-001.mcap").exists()

    record()
    hold(lambda: position()[0] > 3, forward=0.7)
    hold(lambda: position()[1] > 3, left=0.7)
    hold(lambda: abs(state_from_odometry(odometry[-1])[8]) < 0.1)
    press("learn")
    bench.until(lambda: references and references[-1].poses[-1].pose.position.y > 3)
    take = read_flight(bench.folder / "lesson/demonstrations/flight-001.mcap")

    press("hand_over")
    bench.until_status("/controller", phase="track")
    start = len(odometry)
    bench.until(lambda: position()[1] > 2)
    flown = np.array([state_from_odometry(message)[:3] for message in odometry[start:]])
    assert np.linalg.norm(flown[:, None] - take.positions, axis=2).min(axis=1).max() < 0.4
    deadline = time.monotonic() + 120
    hold(lambda: bench.statuses["/supervisor"]["mode"] == "pilot", left=-1.0)
    bench.until(lambda: np.abs(state_from_odometry(odometry[-1])[7:10]).max() < 0.1)
    assert position()[2] > 1
    assert bench.statuses["/simulator"]["message"] == "ok"
