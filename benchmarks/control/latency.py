"""The time from `odom` to `command` over DDS: our controller and supervisor, against two nodes that only echo.

Each chain runs in its own namespace on loopback, and all are asked in turn, 100 times a second each.
"""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from lfd_ros.flights.formats.ros.messages import command_from_twist, fill_odometry
from lfd_ros.nodes.common.base import stamp_at
from lfd_ros.nodes.common.confinement import keep_to_loopback
from lfd_ros.nodes.common.executor import PromptExecutor
from lfd_ros.nodes.launching.graphs import Process

CHAINS = {"ours": "controller and supervisor", "spin": "echoes under rclpy.spin", "prompt": "echoes under our executor"}
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
TICKS = 2000


def echo(chain: str, source: str, target: str) -> None:
    rclpy.init()
    node, reply = rclpy.create_node(f"echo_{source}", namespace=chain), TwistStamped()
    publisher = node.create_publisher(TwistStamped, target, 1)

    def answer(message: Odometry | TwistStamped) -> None:
        reply.header.stamp = message.header.stamp
        publisher.publish(reply)

    node.create_subscription(Odometry if source == "odom" else TwistStamped, source, answer, LATEST)
    if chain == "spin":
        rclpy.spin(node)
    executor = PromptExecutor(node)
    while True:
        executor.work(1.0)


def commands() -> list[list[str]]:
    ours = [
        Process("controller", "/ours", {"maneuver": "figure-eight"}),
        Process("supervisor", "/ours", {"engage": True}),
    ]
    nodes = [["-m", "lfd_ros.nodes", node.executable, *node.arguments, "-r", "__ns:=/ours"] for node in ours]
    links = [("odom", "half"), ("half", "command")]
    return nodes + [["-m", __spec__.name, chain, *link] for chain in ("spin", "prompt") for link in links]


def measure() -> dict[str, list[float]]:
    from lfd_ros.simulation.simulator import Simulator

    rclpy.init()
    node, simulator, odometry = rclpy.create_node("stopwatch"), Simulator("quadrotor"), Odometry()
    publishers = {chain: node.create_publisher(Odometry, f"{chain}/odom", 1) for chain in CHAINS}
    answers = {}
    for chain in CHAINS:
        node.create_subscription(TwistStamped, f"{chain}/command", lambda m, c=chain: answers.update({c: m}), LATEST)
    executor = PromptExecutor(node)

    def ask(chain: str) -> float | None:
        # The stamps keep to the wall clock, or the supervisor would take the states for stale.
        odometry.header.stamp = stamp_at(time.monotonic_ns())
        began = time.perf_counter()
        publishers[chain].publish(odometry)
        while time.perf_counter() < began + 0.2:
            executor.work(0.2)
            if chain in answers and answers[chain].header.stamp == odometry.header.stamp:
                return time.perf_counter() - began
        return None

    fill_odometry(odometry, simulator.state)
    for chain in reversed(CHAINS):
        assert any(ask(chain) for _ in range(600)), f"the {CHAINS[chain]} do not answer"

    times, began, ticks = {chain: [] for chain in CHAINS}, time.monotonic(), 0
    while ticks < TICKS:
        time.sleep(max(began + (ticks + 1) / 100 - time.monotonic(), 0))
        while ticks + 1 <= (time.monotonic() - began) * 100:
            simulator.step(command_from_twist(answers["ours"]))
            ticks += 1
        fill_odometry(odometry, simulator.state)
        for chain in random.sample(list(CHAINS), len(CHAINS)):
            time.sleep(0.001)
            times[chain].append(1e3 * (ask(chain) or 0.2))
    assert simulator.state[2] > 1
    assert not simulator.crashed
    return times


def main() -> None:
    os.environ["ROS_DOMAIN_ID"] = str(random.randint(1, 101))
    keep_to_loopback(always=True)
    with ExitStack() as stack:
        for command in commands():
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, *command])).kill)
        for chain, times in measure().items():
            median, worst = np.percentile(times, [50, 99])
            print(f"{CHAINS[chain]:28} median {median:.2f} ms, 99th percentile {worst:.2f} ms")


if __name__ == "__main__":
    echo(*sys.argv[1:]) if sys.argv[1:] else main()
