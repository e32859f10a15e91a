"""These also run on other ROS releases: install their wheels in place of Jazzy's."""

import os
import subprocess
import sys
from unittest.mock import patch

import psutil
import pytest

from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.confinement import keep_to_loopback

pytest.importorskip("rclpy", reason="rclpy is not installed")

WITH_A_REJECTED_PROFILE = """
from lfd_ros.nodes.common.confinement import PROFILES
from lfd_ros.nodes.__main__ import main

PROFILES.update(dict.fromkeys(PROFILES, "rejected.xml"))
main("recorder")
"""


def test_a_node_with_default_settings_runs_and_listens_only_on_loopback(bench):
    job = bench.node("recorder")
    bench.until_status("/recorder")
    assert {each.laddr.ip for each in psutil.Process(job.popen.pid).net_connections()} == {"127.0.0.1"}
    assert "error" not in job.output.lower()


def test_a_node_whose_profile_is_rejected_refuses_to_run(tmp_path):
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *alone, "true"], capture_output=True).returncode:
        pytest.skip("there is no network namespace in which a node may listen on every interface")
    (tmp_path / "rejected.xml").write_text("<profiles><unknown/></profiles>")
    command = ["timeout", "--signal=KILL", "60", *alone, sys.executable, "-c", WITH_A_REJECTED_PROFILE]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "ROS listens on 0.0.0.0" in ended.stderr


@pytest.mark.parametrize("middleware", ["rmw_cyclonedds_cpp", "rmw_zenoh_cpp"])
def test_another_middleware_is_refused_until_the_user_takes_charge_of_the_network(middleware):
    with patch("rclpy.utilities.get_rmw_implementation_identifier", return_value=middleware):
        with patch.dict(os.environ, clear=True), pytest.raises(LfdError, match=f"{middleware} cannot be kept"):
            keep_to_loopback()
        with patch.dict(os.environ, {"LFD_NETWORK": "1"}, clear=True):
            keep_to_loopback()
            assert dict(os.environ) == {"LFD_NETWORK": "1"}
