"""A node graph as `ros2 launch` wants it."""

import os
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from lfd_ros.nodes.common.environment import PARENT
from lfd_ros.nodes.launching.graphs import GRAPHS, Process


def _after_exit(process: Process, event: Any, _: Any) -> Shutdown | None:
    return Shutdown(reason=f"{process.executable} has stopped") if process.ends_launch(event.returncode) else None


def launch_description(name: str) -> LaunchDescription:
    """The graph of that name, for a launch file to return."""
    graph = GRAPHS[name]

    def nodes(context: Any) -> list[Node]:
        given = {argument: context.launch_configurations[argument] for argument in graph.arguments}
        return [
            Node(
                package="lfd_ros",
                executable=process.executable,
                namespace=process.namespace if process.namespace != "/" else None,
                arguments=process.arguments,
                additional_env={PARENT: str(os.getpid())},
                output="screen",
                on_exit=partial(_after_exit, process),
            )
            for process in graph.processes(given)
        ]

    declarations = [
        DeclareLaunchArgument(argument, default_value=known.default_text, description=known.description)
        for argument, known in graph.arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
