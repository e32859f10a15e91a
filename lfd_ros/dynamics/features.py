"""The features that a model's accelerations are linear in, by name.

The arguments may be numbers, arrays or symbols, so the regression and the compiled model share one definition.
"""

from collections.abc import Mapping
from typing import Any

from lfd_ros.geometry.state import COMMAND_NAMES

SPEED_FLOOR_M2_S2 = 1e-4  # Keeps the speed differentiable at rest.
# Where the airspeed along the three body axes stands among either set of features.
AIRSPEED = slice(1, 4)


def lagged_names(input_names: tuple[str, ...]) -> tuple[str, ...]:
    """The inputs that produce force, each through a lag: the thrust of a command, or else all of them."""
    return input_names[:1] if input_names == COMMAND_NAMES else input_names


def _motion(velocity: Any, rates: Any) -> dict[str, Any]:
    return dict(zip(("1", "vx", "vy", "vz", "wx", "wy", "wz"), (1, *velocity, *rates), strict=True))


def force_features(
    velocity: Any, rates: Any, angular_acceleration: Any, input_names: tuple[str, ...], lagged: Mapping[str, Any]
) -> dict[str, Any]:
    """Features of the body-frame force per mass, from the airspeed, rates, angular acceleration and lagged inputs."""
    vx, vy, vz = velocity
    speed = (vx**2 + vy**2 + vz**2 + SPEED_FLOOR_M2_S2) ** 0.5
    features = _motion(velocity, rates) | {f"u_{name}": value for name, value in lagged.items()}
    features |= {"|v|*vx": speed * vx, "|v|*vy": speed * vy, "|v|*vz": speed * vz, "vx^2+vy^2": vx**2 + vy**2}
    if input_names == COMMAND_NAMES:
        thrust = lagged["thrust"]
        features |= {"u_thrust*vx": thrust * vx, "u_thrust*vy": thrust * vy, "u_thrust*vz": thrust * vz}
        features["u_thrust^2"] = thrust**2
        # A rotor that tilts to turn the body also pushes it sideways. A sensor above the centre of mass feels the same.
        features |= {"alpha_x": angular_acceleration[0], "alpha_y": angular_acceleration[1]}
        features |= {
            "u_thrust*alpha_x": thrust * angular_acceleration[0],
            "u_thrust*alpha_y": thrust * angular_acceleration[1],
        }
    return features


def torque_features(velocity: Any, rates: Any, inputs: Mapping[str, Any], lagged: Mapping[str, Any]) -> dict[str, Any]:
    """Features of the angular acceleration that the actuators are asked for, from the inputs before any lag.

    Raw inputs act through their lagged values too, so that the response to a quick change may differ from a slow one's.
    """
    wx, wy, wz = rates
    features = _motion(velocity, rates) | {f"u_{name}": value for name, value in inputs.items()}
    features |= {"wy*wz": wy * wz, "wz*wx": wz * wx, "wx*wy": wx * wy}
    if tuple(inputs) == COMMAND_NAMES:
        features |= {f"u_thrust*u_{name}": inputs["thrust"] * inputs[name] for name in ("wx", "wy")}
        features |= {"u_thrust*wx": inputs["thrust"] * wx, "u_thrust*wy": inputs["thrust"] * wy}
    else:
        features |= {f"u_{name}-lagged": inputs[name] - value for name, value in lagged.items()}
    return features


def feature_names(input_names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the force features, and of the torque features."""
    zero = (0.0, 0.0, 0.0)
    inputs, lagged = dict.fromkeys(input_names, 0.0), dict.fromkeys(lagged_names(input_names), 0.0)
    force = force_features(zero, zero, zero, input_names, lagged)
    return tuple(force), tuple(torque_features(zero, zero, inputs, lagged))
