"""The one family of models, written symbolically, and prediction with it. `Model` gives the equations.

The full state is the 13 of a state, the angular acceleration (3), then the lagged inputs. Each step also takes 13
additions: body-frame force per mass, angular acceleration asked for, world-frame force per mass, the wind, and a change
of the thrust's gain.
"""

from functools import cache
from typing import Any

import sympy

from lfd_ros.dynamics.features import force_features, lagged_names, torque_features
from lfd_ros.dynamics.system import System
from lfd_ros.geometry.quaternion import attitude_error, multiply, to_body, to_world
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, ORIENTATION, POSITION, RATES, VELOCITY

ANGULAR_ACCELERATION = slice(13, 16)
ALPHA_X, LAGGED_THRUST, FULL_STATE_SIZE = 13, 16, 17  # Of a model with the standard command.
LAGGED = slice(16, None)
DISTURBANCE_SIZE = 13
WIND = slice(9, 12)
THRUST_GAIN = 12


def rotorcraft_system(input_names: tuple[str, ...] = COMMAND_NAMES) -> System:
    """The system whose parameters are `Model.parameters`, for models with these inputs."""
    if input_names != COMMAND_NAMES:
        input_names = tuple(str(index) for index in range(len(input_names)))
    return _build_system(input_names)


@cache
def _build_system(input_names: tuple[str, ...]) -> System:
    state = sympy.symbols(f"x:{16 + len(lagged_names(input_names))}")
    inputs = sympy.symbols(f"u:{len(input_names)}")
    disturbances = sympy.symbols(f"addition:{DISTURBANCE_SIZE}")
    lags = thrust_lag, rate_lag = sympy.symbols("thrust_lag rate_lag")
    orientation, rates, angular_acceleration, lagged = (
        state[ORIENTATION],
        state[RATES],
        state[ANGULAR_ACCELERATION],
        state[LAGGED],
    )
    coefficients: list[Any] = []

    def linear_in(features: dict[str, Any], addition: Any) -> Any:
        row = sympy.symbols(f"c{len(coefficients)}:{len(coefficients) + len(features)}")
        coefficients.extend(row)
        return sympy.Add(addition, *(c * feature for c, feature in zip(row, features.values(), strict=True)))

    airspeed = to_body(
        orientation, [ground - air for ground, air in zip(state[VELOCITY], disturbances[WIND], strict=True)]
    )
    named_lagged = dict(zip(lagged_names(input_names), lagged, strict=True))
    forcing = force_features(airspeed, rates, angular_acceleration, input_names, named_lagged)
    turning = torque_features(airspeed, rates, dict(zip(input_names, inputs, strict=True)), named_lagged)
    process_noise = (*disturbances[:2], disturbances[2] + disturbances[THRUST_GAIN] * lagged[0])
    force = to_world(orientation, [linear_in(forcing, push) for push in process_noise])
    asked = [linear_in(turning, addition) for addition in disturbances[3:6]]
    derivative = [
        *state[VELOCITY],
        *(entry / 2 for entry in multiply(orientation, (*rates, 0))),
        *(force[axis] + disturbances[6 + axis] - (0, 0, GRAVITY_M_S2)[axis] for axis in range(3)),
        *angular_acceleration,
        *((asked[axis] - angular_acceleration[axis]) / rate_lag for axis in range(3)),
        *((inputs[index] - lagged[index]) / thrust_lag for index in range(len(lagged))),
    ]
    return System(state, inputs, derivative, [*coefficients, *lags], disturbances, _difference)


def _difference(state: Any, reference: Any) -> list[Any]:
    """The 12 errors. The attitude's is 2 sin(angle / 2) about the axis, whose square ignores the quaternions' signs."""
    turn = attitude_error(state[ORIENTATION], reference[ORIENTATION])
    plain = [entry - target for entry, target in zip(state, reference, strict=True)]
    return [*plain[POSITION], *(2 * entry for entry in turn[:3]), *plain[VELOCITY], *plain[RATES]]
