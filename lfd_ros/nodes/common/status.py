"""What the nodes tell each other on `STATUS_TOPIC`. /diagnostics is only for people."""

from collections.abc import Callable

from pydantic import BaseModel
from rclpy.node import Node
from std_msgs.msg import String

STATUS_TOPIC = "lfd_ros/status"


class NodeStatus(BaseModel):
    """It travels as JSON, since a package of pure Python cannot define a message type."""

    node: str
    stamp_ns: int
    """Of the latest state that the node has dealt with."""
    fault: str | None
    phase: str = "idle"
    """Of the pilot or the controller."""
    skill_digest: str = ""
    """Of the controller's skill."""
    is_recording: bool = False
    takes: int = 0
    last_input_ns: int = -1
    """The recorder's: the stamp of the latest `applied_command`."""


def follow_statuses(node: Node, callback: Callable[[NodeStatus], None]) -> None:
    """Call back with each status in the node's namespace."""

    def decode(text: String) -> None:
        callback(NodeStatus.model_validate_json(text.data))

    node.create_subscription(String, STATUS_TOPIC, decode, 100)
