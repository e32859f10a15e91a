"""Real nodes in real processes, each test in a ROS domain of its own, on loopback."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from lfd_ros.nodes.common.confinement import PROFILES, keep_to_loopback

# Long enough for a loaded machine to compile the kernels, in s.
PATIENCE = 120


class Job:
    """A command in a process group of its own, as a shell would start it."""

    def __init__(self, command, log):
        self._log = log
        self.awaited = False
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, cwd=log.parent, start_new_session=True
            )

    @property
    def output(self):
        return self._log.read_text()

    def members(self):
        """The command line of each live process of the group, by its id."""
        members = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, group = (process / "stat").read_text().rpartition(")")[2].split()[:3]
                if int(group) == self.popen.pid and state != "Z":
                    members[int(process.name)] = (process / "cmdline").read_text().split("\0")
        return members

    def finish(self):
        self.awaited = True
        return self.popen.wait(2 * PATIENCE)

    def interrupt(self):
        os.killpg(self.popen.pid, signal.SIGINT)

    def kill(self):
        for process in self.members():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        self.popen.wait()


class Bench:
    """Starts jobs, and talks to them from a node in the test's process."""

    def __init__(self, folder, cleanup):
        from diagnostic_msgs.msg import DiagnosticArray

        from lfd_ros.nodes.common.blocking_client import BlockingClient

        self.folder, self._cleanup, self._jobs = folder, cleanup, []
        self.caller = BlockingClient()
        cleanup.callback(self.caller.node.destroy_node)
        self.statuses = {}
        self.caller.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def start(self, *command):
        self._jobs.append(job := Job(command, self.folder / f"job-{len(self._jobs)}.log"))
        self._cleanup.callback(job.kill)
        return job

    def lfd(self, *arguments):
        return self.start(sys.executable, "-c", "from lfd_ros.cli.main import main; main()", *arguments)

    def node(self, name, **parameters):
        from lfd_ros.nodes.launching.graphs import Process

        return self.start(sys.executable, "-m", "lfd_ros.nodes", name, *Process(name, "/", parameters).arguments)

    def until(self, condition):
        """Wait for `condition`, but not once a job has failed unawaited."""

        def failed():
            return any(job.popen.poll() and not job.awaited for job in self._jobs)

        self.caller.wait(lambda: condition() or failed(), PATIENCE)
        assert condition(), "\n".join(job.output for job in self._jobs)

    def until_status(self, node, **values):
        self.until(lambda: node in self.statuses and values.items() <= self.statuses[node].items())

    def seconds_to_end(self, job):
        job.awaited, began = True, time.monotonic()
        self.until(lambda: not job.members())
        return time.monotonic() - began

    def switch(self, service, on):
        from std_srvs.srv import SetBool

        self.until(self.caller.client(SetBool, service).service_is_ready)
        return self.caller.call(SetBool, service, SetBool.Request(data=on))

    def collect(self, message_type, topic):
        messages = []
        self.caller.node.create_subscription(message_type, topic, messages.append, 1000)
        return messages

    def _on_diagnostics(self, message):
        for status in message.status:
            self.statuses[status.name] = {pair.key: pair.value for pair in status.values} | {"message": status.message}


def claim_domain(cleanup):
    """A domain that no other test has, even in another run: the socket's name is the lock."""
    lock = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    for domain in random.sample(range(1, 102), 101):
        with suppress(OSError):
            lock.bind(f"\0lfd_ros-test-domain-{domain}")
            return str(domain)
    raise RuntimeError("every ROS domain is taken")


@pytest.fixture
def bench(tmp_path):
    pytest.importorskip("rclpy", reason="rclpy is not installed")
    from lfd_ros.nodes.common.blocking_client import ros_context

    with ExitStack() as cleanup:
        own = {"ROS_DOMAIN_ID": claim_domain(cleanup), "ROS_LOG_DIR": str(tmp_path / "ros")}
        cleanup.enter_context(patch.dict(os.environ, own))
        keep_to_loopback(always=True)
        cleanup.enter_context(ros_context())
        # The jobs are left to confine themselves, as they are for a user.
        for name in ("ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY", *PROFILES):
            os.environ.pop(name, None)
        yield Bench(tmp_path, cleanup)
