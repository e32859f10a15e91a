"""lfd push"""

from pathlib import Path
from typing import Annotated

import typer


def push(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The skill.")],
    node: Annotated[str, typer.Option(metavar="NAME", help="The controller, with its namespace.")] = "controller",
) -> None:
    """Send a skill to a running controller, which takes all of it or none.

    Example: lfd push out/demo-001/skill --node /left/controller
    """
    from lfd_ros.nodes.common.confinement import keep_to_loopback
    from lfd_ros.nodes.common.environment import require_ros

    require_ros()
    keep_to_loopback()
    from lfd_ros.nodes.common import push as pushing
    from lfd_ros.nodes.common.blocking_client import BlockingClient, ros_context
    from lfd_ros.skills.parameters import on_vehicle
    from lfd_ros.skills.skill import Skill

    skill = Skill.load(folder)
    with ros_context():
        skill = pushing.push(BlockingClient(), node, lambda in_use: on_vehicle(skill, in_use.vehicle))
    print(*skill.verdict.notes if skill.verdict else (), sep="\n")
    print(f"{node} has taken {folder}.")
    print("A new reference starts from the next hover; on hardware, all of it waits for the next engagement.")
