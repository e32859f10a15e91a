"""A scripted pilot teaches, the learners learn, and the controller flies. List the arguments with --show-args."""

from lfd_ros.nodes.launching.description import launch_description


def generate_launch_description():
    return launch_description("learn")
