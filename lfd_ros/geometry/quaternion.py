"""Quaternion algebra on components, (x, y, z, w), body to world.

A component may be a number or an array, and kernels call these too. Those without angles also take SymPy expressions.
"""

from typing import Any, TypeAlias

import numpy as np

Vector: TypeAlias = tuple[Any, Any, Any]
Quaternion: TypeAlias = tuple[Any, Any, Any, Any]


def cross(a: Any, b: Any) -> Vector:
    """The cross product of two vectors."""
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def conjugate(q: Any) -> Quaternion:
    """The inverse of a unit quaternion."""
    return (-q[0], -q[1], -q[2], q[3])


def multiply(a: Any, b: Any) -> Quaternion:
    """Hamilton product: the rotation b, then a."""
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] + a[1] * b[3] + a[2] * b[0] - a[0] * b[2],
        a[3] * b[2] + a[2] * b[3] + a[0] * b[1] - a[1] * b[0],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


def to_world(q: Any, body: Any) -> Vector:
    """Express a body-frame vector in the world frame."""
    once = cross(q, body)
    twice = cross(q, once)
    return (
        body[0] + 2 * (q[3] * once[0] + twice[0]),
        body[1] + 2 * (q[3] * once[1] + twice[1]),
        body[2] + 2 * (q[3] * once[2] + twice[2]),
    )


def to_body(q: Any, world: Any) -> Vector:
    """Express a world-frame vector in the body frame."""
    return to_world(conjugate(q), world)


def attitude_error(q: Any, reference: Any) -> Quaternion:
    """The rotation from `reference` to `q`, in the body frame of `reference`."""
    return multiply(conjugate(reference), q)


def rotation_angle(q: Any) -> Any:
    """The angle of a rotation, from 0 to π. The quaternion's sign and length do not matter."""
    return 2 * np.arctan2((q[0] * q[0] + q[1] * q[1] + q[2] * q[2]) ** 0.5, abs(q[3]))


def rotation_vector(q: Any) -> Vector:
    """The logarithm of a rotation: its axis times its angle, in rad, the short way round."""
    scale = np.copysign(rotation_angle(q), q[3]) / ((q[0] * q[0] + q[1] * q[1] + q[2] * q[2]) ** 0.5 + 1e-300)
    return (scale * q[0], scale * q[1], scale * q[2])


def retract_attitude(q: Any, rotation: Any) -> Quaternion:
    """The unit quaternion of `q` turned by a small rotation vector in its body frame, in rad."""
    x, y, z, w = multiply(q, (rotation[0] / 2, rotation[1] / 2, rotation[2] / 2, 1.0))
    length = (x * x + y * y + z * z + w * w) ** 0.5
    return (x / length, y / length, z / length, w / length)
