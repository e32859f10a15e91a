import pytest

from lfd_ros import LfdError
from lfd_ros.nodes.common.confinement import network_was_chosen
from lfd_ros.nodes.common.environment import require_ros
from lfd_ros.nodes.launching.graphs import GRAPHS


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"manoeuvre": "circle"}, "no argument 'manoeuvre'.*maneuver"),
        ({"gui": "maybe"}, "true or false"),
        ({"seed": "1.5"}, "whole number"),
        ({"wind": "nan"}, "wind must be a number"),
        ({"wind": "-2"}, "wind must be a number"),
        ({"anchor": "there"}, "'stored'.*'here'"),
        ({"namespace": "2nd-drone"}, "namespace cannot be"),
    ],
)
def test_a_bad_argument_is_refused_with_the_cause(given, reason):
    with pytest.raises(LfdError, match=reason):
        GRAPHS["sim"].processes(given)


def test_in_a_lesson_only_the_pilot_is_told_the_manoeuvre(tmp_path):
    processes = GRAPHS["learn"].processes({"maneuver": "circle", "out": str(tmp_path)})
    assert [process.executable for process in processes if "circle" in " ".join(process.arguments)] == ["pilot"]


def test_each_bare_lesson_gets_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        GRAPHS["learn"].processes({})
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["learn-001", "learn-002"]


def test_a_lesson_replaces_a_skill_only_by_force(tmp_path):
    (tmp_path / "skill").mkdir()
    with pytest.raises(LfdError, match="force:=true"):
        GRAPHS["learn"].processes({"out": str(tmp_path)})
    assert GRAPHS["learn"].processes({"out": str(tmp_path), "force": "true"})


@pytest.mark.parametrize(
    ("environment", "chosen"),
    [
        ({}, False),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, False),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, True),
        ({"ROS_DISTRO": "jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, False),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}, False),
        ({"ROS_DISTRO": "jazzy", "LFD_NETWORK": "1"}, True),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}, True),
    ],
)
def test_only_the_user_opens_the_network(environment, chosen):
    assert network_was_chosen(environment) == chosen


def test_without_rclpy_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr("lfd_ros.nodes.common.environment.find_spec", lambda _: None)
    with pytest.raises(LfdError, match=r"pip install '\.\[ros\]'"):
        require_ros()
