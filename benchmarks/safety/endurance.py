"""A long real-time flight over DDS, while recording: each node's memory, and the deadlines that were missed."""

import argparse
import os
import random
import re
import tempfile
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import SetBool

from lfd_ros.nodes.common.blocking_client import BlockingClient, ros_context
from lfd_ros.nodes.common.confinement import keep_to_loopback
from lfd_ros.nodes.launching.graphs import GRAPHS
from lfd_ros.nodes.launching.processes import run_processes


def memory() -> dict[str, float]:
    """The resident megabytes of each node that this process has started."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return {
        (folder / "cmdline").read_text().split("\0")[3]: int(
            re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[0]
        )
        / 1024
        for folder in (Path("/proc", child) for child in children)
    }


def figures_in(message: DiagnosticArray) -> dict[str, dict[str, str]]:
    """By node, what it shows on /diagnostics."""
    return {
        status.name.lstrip("/"): {pair.key: pair.value for pair in status.values} | {"message": status.message}
        for status in message.status
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1.0)
    minutes = parser.parse_args().minutes
    os.environ["ROS_DOMAIN_ID"] = str(random.randint(1, 101))
    keep_to_loopback(always=True)

    with (
        tempfile.TemporaryDirectory() as folder,
        run_processes(GRAPHS["sim"].processes({"record": folder}), print, need_all=True) as check,
        ros_context(),
    ):
        caller, statuses, recoveries = BlockingClient(watch=check), {}, 0
        caller.node.create_subscription(DiagnosticArray, "/diagnostics", lambda m: statuses.update(figures_in(m)), 10)
        caller.wait(lambda: statuses.get("controller", {}).get("phase") == "track")
        began = time.monotonic()
        for sixth in range(7):
            while caller.wait(
                lambda: statuses["supervisor"]["mode"] == "recovery",
                began + 10 * minutes * sixth - time.monotonic(),
            ):
                recoveries += 1
                caller.call(SetBool, "supervisor/engage", SetBool.Request(data=True))
                caller.wait(lambda: False, 1.0)
            sizes = ", ".join(f"{node} {size:.1f}" for node, size in memory().items())
            print(f"after {minutes * sixth / 6:4.1f} min, MB: {sizes}", flush=True)
    supervisor = statuses["supervisor"]
    print(f"{supervisor['missed_deadlines']} of {supervisor['commands']} commands were over 10 ms late.")
    print(f"{recoveries} recoveries; the simulator says: {statuses['simulator']['message']}.")


if __name__ == "__main__":
    main()
