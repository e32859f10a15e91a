"""The simulator, flown by the controller. List the arguments with --show-args."""

from lfd_ros.nodes.launching.description import launch_description


def generate_launch_description():
    return launch_description("sim")
