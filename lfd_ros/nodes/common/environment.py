"""What a process sets up before it starts ROS."""

import os
import signal
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from lfd_ros.errors import LfdError

LOOPBACK_PROFILE = Path(__file__).parents[2] / "config" / "loopback.xml"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
PARENT = "LFD_PARENT"
"""The variable in which a launcher gives its process id, so that its nodes end when it does."""
CAUSE_PIPE = "LFD_CAUSE_PIPE"
"""The variable that names the file descriptor on which a node tells its launcher why it has stopped."""

_RANGE, _LOCALHOST_ONLY = "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"
_CHOICES = (
    "LFD_NETWORK",
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def require_ros() -> None:
    """Raise, with what to do, unless rclpy can be imported."""
    if find_spec("rclpy") is None:
        raise LfdError("this needs ROS 2, and rclpy is missing: source a ROS 2 set-up, or run: pip install '.[ros]'")


def use_one_thread() -> None:
    """Keep BLAS from spinning on the cores that other nodes need. Call it before NumPy is imported."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def network_was_chosen(environment: Mapping[str, str]) -> bool:
    """Whether the user has said how DDS reaches other hosts."""
    # Sourcing ROS sets the range to SUBNET and ROS_LOCALHOST_ONLY to 0, so there these values are nobody's choice.
    sourced = "ROS_DISTRO" in environment
    return (
        any(environment.get(name) not in (None, "", "0") for name in _CHOICES)
        or environment.get(_RANGE, "") not in ("", "LOCALHOST", "SUBNET" if sourced else "")
        or (environment.get(_LOCALHOST_ONLY) == "0" and not sourced)
    )


def keep_to_loopback(*, always: bool = False) -> None:
    """Confine discovery and transport to this host, unless the user chose otherwise."""
    from rclpy.utilities import get_rmw_implementation_identifier

    if network_was_chosen(os.environ) and not always:
        return
    for name in (*_CHOICES, _LOCALHOST_ONLY):
        os.environ.pop(name, None)
    if "fastrtps" in get_rmw_implementation_identifier():
        # LOCALHOST would add a second transport, on every interface. The profile alone is stricter.
        os.environ.update({_RANGE: "SYSTEM_DEFAULT", "FASTRTPS_DEFAULT_PROFILES_FILE": str(LOOPBACK_PROFILE)})
    else:
        os.environ.update({_RANGE: "LOCALHOST", _LOCALHOST_ONLY: "1"})
