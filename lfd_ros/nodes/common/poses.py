"""The `mocap` topic, for a process that is not one of the nodes."""

from collections.abc import Iterator
from contextlib import contextmanager

from geometry_msgs.msg import PoseStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import qos_profile_sensor_data

from lfd_ros.arrays import Array
from lfd_ros.autopilot.preflight import Poses
from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.messages import pose_from_message, stamp_seconds
from lfd_ros.nodes.common.blocking_client import BlockingClient, ros_context


@contextmanager
def poses_on(topic: str) -> Iterator[Poses]:
    """Subscribe to `topic`, and give a function that takes the poses that have come."""
    with ros_context():
        node = BlockingClient().node
        try:
            subscription = node.create_subscription(PoseStamped, topic, lambda _: None, qos_profile_sensor_data)
        except InvalidTopicNameException:
            raise LfdError(f"{topic!r} is not the name of a topic") from None

        def arrived() -> list[tuple[float, Array]]:
            poses = []
            while taken := subscription.handle.take_message(PoseStamped, False):
                poses.append((stamp_seconds(taken[0].header.stamp), pose_from_message(taken[0])))
            return poses

        yield arrived
