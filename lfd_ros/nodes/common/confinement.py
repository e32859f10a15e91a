"""Whoever reaches the graph can command the vehicle, so ROS stays on loopback unless the user chooses otherwise."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil

from lfd_ros.errors import LfdError

_CONFIG = Path(__file__).parents[2] / "config"
# Fast DDS 2 reads the first, and Fast DDS 3 the second. Each rejects the other's spelling.
PROFILES = {
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(_CONFIG / "loopback.xml"),
    "FASTDDS_DEFAULT_PROFILES_FILE": str(_CONFIG / "loopback-3.xml"),
}
_RANGE, _LOCALHOST_ONLY = "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"
_CHOICES = ("LFD_NETWORK", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI", *PROFILES)
_ADVICE = "or secure the network yourself and set LFD_NETWORK=1"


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
    """Confine discovery and transport to this host, in this process and its children."""
    from rclpy.utilities import get_rmw_implementation_identifier

    if network_was_chosen(os.environ) and not always:
        return
    # Cyclone DDS listens on every interface whatever it is told, and Zenoh's router is not ours to check.
    if "fastrtps" not in (middleware := get_rmw_implementation_identifier()):
        raise LfdError(f"{middleware} cannot be kept to loopback: set RMW_IMPLEMENTATION=rmw_fastrtps_cpp, {_ADVICE}")
    for name in (*_CHOICES, _LOCALHOST_ONLY):
        os.environ.pop(name, None)
    # LOCALHOST would add a second transport, on every interface. The profile alone is stricter.
    os.environ[_RANGE] = "SYSTEM_DEFAULT"
    is_version_3 = "/libfastdds" in Path("/proc/self/maps").read_text()
    os.environ.update([list(PROFILES.items())[is_version_3]])


@contextmanager
def only_on_loopback() -> Iterator[None]:
    """In a confined process, raise if the block opens a socket beyond loopback. DDS skips a profile it rejects."""
    before = _list_addresses()
    yield
    exposed = [each for each in _list_addresses() - before if not ip_address(each.ip).is_loopback]
    if exposed and PROFILES.items() & os.environ.items():
        raise LfdError(
            f"ROS listens on {min(exposed).ip}, where other hosts could command the vehicle: "
            f"use a release whose Fast DDS takes the loopback profile in {_CONFIG}, {_ADVICE}"
        )


def _list_addresses() -> set[Any]:
    return {each.laddr for each in psutil.Process().net_connections() if each.laddr}
