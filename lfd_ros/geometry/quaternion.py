"""Quaternion algebra on components, (x, y, z, w), body to world.

Only arithmetic is used, so a component may be a number, an array or a SymPy expression, and kernels call these too.
"""

from typing import Any, TypeAlias

Vector: TypeAlias = tuple[Any, Any, Any]
Quaternion: TypeAlias = tuple[Any, Any, Any, Any]


def cross(a: Any, b: Any) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def conjugate(q: Any) -> Quaternion:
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
