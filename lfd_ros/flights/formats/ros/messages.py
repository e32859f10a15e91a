"""ROS messages to arrays and back, for live nodes and recordings alike.

Only field names are used. So a message may come from rclpy or rosbags, or be a NumPy record array of N messages,
and then each state or command has a leading axis of N.
"""

from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import to_body, to_world

NANOSECONDS = 1_000_000_000


def stamp_seconds(stamp: Any) -> float:
    """The double nearest to a `builtin_interfaces/Time`."""
    return (int(stamp.sec) * NANOSECONDS + int(stamp.nanosec)) / NANOSECONDS


def state_from_odometry(message: Any) -> Array:
    """The state, (13,), in a `nav_msgs/Odometry`, whose twists are both in the body frame."""
    pose, twist = message.pose.pose, message.twist.twist
    orientation = (*_xyz(pose.orientation), pose.orientation.w)
    velocity = to_world(known_orientation(orientation), _xyz(twist.linear))
    return np.array([*_xyz(pose.position), *orientation, *velocity, *_xyz(twist.angular)], dtype=float).T


def fill_odometry(message: Any, state: Array) -> None:
    """Put `state` into a `nav_msgs/Odometry`. The header is left as it is."""
    pose, twist, values = message.pose.pose, message.twist.twist, _components(state)
    pose.position.x, pose.position.y, pose.position.z = values[0:3]
    pose.orientation.x, pose.orientation.y, pose.orientation.z, pose.orientation.w = values[3:7]
    twist.linear.x, twist.linear.y, twist.linear.z = to_body(known_orientation(values[3:7]), values[7:10])
    twist.angular.x, twist.angular.y, twist.angular.z = values[10:13]


def pose_from_message(pose_stamped: Any) -> Array:
    """The position and the orientation, (7,), in a `geometry_msgs/PoseStamped`."""
    pose = pose_stamped.pose
    return np.array([*_xyz(pose.position), *_xyz(pose.orientation), pose.orientation.w], dtype=float).T


def command_from_twist(twist_stamped: Any) -> Array:
    """The command, (4,), in a `geometry_msgs/TwistStamped`: thrust per mass, then the body rates."""
    twist = twist_stamped.twist
    return np.array([twist.linear.z, *_xyz(twist.angular)], dtype=float).T


def fill_twist(twist_stamped: Any, command: Array) -> None:
    """Put `command` into a `geometry_msgs/TwistStamped`. The header is left as it is."""
    twist = twist_stamped.twist
    twist.linear.z, twist.angular.x, twist.angular.y, twist.angular.z = _components(command)


def _xyz(vector: Any) -> tuple[Any, Any, Any]:
    return vector.x, vector.y, vector.z


def _components(values: Array) -> Any:
    array = np.asarray(values, dtype=float)
    return array.tolist() if array.ndim == 1 else array.T


def known_orientation(orientation: Any) -> Any:
    """In a recording, an unknown orientation turns nothing, so that a velocity logged without one survives."""
    if np.isscalar(orientation[3]):
        return orientation
    return np.where(np.isnan(orientation).any(axis=0), 0.0, orientation)
