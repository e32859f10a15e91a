"""The whole loop, in a ROS graph that no other can see."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path

from lfd_ros.nodes.common.confinement import keep_to_loopback
from lfd_ros.nodes.launching.graphs import GRAPHS
from lfd_ros.nodes.launching.processes import run_processes

TAKES = 5
# Domains whose ports lie below Linux's ephemeral range, without the default one.
DOMAINS = range(1, 102)


def run_demo(
    vehicle: str, maneuver: str, seed: int, out: Path, announce: Callable[[str], None], show: Callable[[str], None]
) -> None:
    """Write `demonstrations/`, `skill/` and `flight.mcap` in `out`. `show` is given what the nodes print."""
    keep_to_loopback(always=True)
    # The domain spares other graphs our traffic. Should it be taken after all, the namespace keeps the two apart.
    others = [str(domain) for domain in DOMAINS if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = secrets.choice(others)
    namespace = f"/demo_{secrets.token_hex(6)}"
    arguments = {"vehicle": vehicle, "maneuver": maneuver, "seed": str(seed), "out": str(out), "namespace": namespace}
    processes = GRAPHS["learn"].processes(arguments | {"lockstep": "true", "clock": "false", "repeat": "false"})
    # This process leads the lesson itself, to show the progress.
    nodes = [process for process in processes if process.executable != "lesson"]
    with run_processes(nodes, show, need_all=True) as check:
        from lfd_ros.nodes.common.blocking_client import BlockingClient, ros_context
        from lfd_ros.nodes.lesson import Lesson

        with ros_context():
            lesson = Lesson(BlockingClient(namespace, watch=check), lockstep=True, announce=announce)
            lesson.teach(TAKES)
            lesson.record_flight(out).rename(out / "flight.mcap")
