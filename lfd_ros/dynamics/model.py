"""A model of a vehicle: the coefficients of one member of the family in `lfd_ros.dynamics.rotorcraft`."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lfd_ros.arrays import Array, check_array
from lfd_ros.dynamics.features import feature_names, force_features
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.vehicle.file import MAX_DELAY_S, MAX_LAG_S, MIN_LAG_S, Nominal

NOISE_NAMES = ("position", "attitude", "velocity", "rates")


@dataclass(frozen=True, eq=False)
class Model:
    """With u the inputs of `delay` seconds ago, f their lagged values, α the angular acceleration and w the wind:

    dv/dt = R · force @ force_features(Rᵀ(v − w), ω, α, f) − g        df/dt = (u − f) / thrust_lag
    dω/dt = α           dα/dt = (torque @ torque_features(Rᵀ(v − w), ω, u, f) − α) / rate_lag
    """

    force: Array
    """(3, force features): body x, y and z, in m/s²."""
    torque: Array
    """(3, torque features): about body x, y and z, in rad/s²."""
    thrust_lag: float
    rate_lag: float
    delay: float = 0.0
    input_names: tuple[str, ...] = COMMAND_NAMES
    noise: Array = field(default_factory=lambda: np.zeros(len(NOISE_NAMES)))
    """(4,): the standard deviation, on one axis, of the measured `NOISE_NAMES`, in SI units. Zero if unknown."""

    def __post_init__(self) -> None:
        if clash := {f"{name}-lagged" for name in self.input_names}.intersection(self.input_names):
            raise LfdError(f"the input {min(clash)} has the name of another input's feature. Rename it.")
        for name, features in zip(("force", "torque"), feature_names(self.input_names), strict=True):
            object.__setattr__(self, name, check_array(f"model.{name}", getattr(self, name), 3, len(features)))
        object.__setattr__(self, "noise", check_array("model.noise", self.noise, len(NOISE_NAMES)))
        if (self.noise < 0).any():
            raise LfdError(f"model.noise must not be negative, but holds {self.noise.min():g}")
        for name, low, high in (
            ("thrust_lag", MIN_LAG_S, MAX_LAG_S),
            ("rate_lag", MIN_LAG_S, MAX_LAG_S),
            ("delay", 0.0, MAX_DELAY_S),
        ):
            if not low <= getattr(self, name) <= high:
                raise LfdError(f"model.{name} must be from {low:g} to {high:g} s, not {getattr(self, name):g}")
            object.__setattr__(self, name, float(getattr(self, name)))

    @classmethod
    def nominal(cls, nominal: Nominal) -> Model:
        """A vehicle with no drag, whose rate loop asks for rate_gains · (command − rate), in 1/s."""
        force_names, torque_names = feature_names(COMMAND_NAMES)
        force = np.zeros((3, len(force_names)))
        force[2, force_names.index("u_thrust")] = nominal.thrust_gain
        torque = np.zeros((3, len(torque_names)))
        for axis, rate in enumerate(("wx", "wy", "wz")):
            torque[axis, torque_names.index(f"u_{rate}")] = nominal.rate_gains[axis]
            torque[axis, torque_names.index(rate)] = -nominal.rate_gains[axis]
        return cls(force, torque, nominal.thrust_lag, nominal.rate_lag, nominal.delay)

    @property
    def flyable(self) -> bool:
        """Whether the inputs are the standard command. Other models predict, but cannot be flown."""
        return self.input_names == COMMAND_NAMES

    def lift(self, thrust: float) -> float:
        """Of a flyable model: the upward force per mass at rest, under that command."""
        still = (0.0, 0.0, 0.0)
        features = force_features(still, still, still, COMMAND_NAMES, {"thrust": thrust})
        return float(self.force[2] @ list(features.values()))

    @property
    def thrust_gain(self) -> float:
        """Of a flyable model: the upward force per unit of thrust commanded, near hover."""
        row = dict(zip(feature_names(COMMAND_NAMES)[0], self.force[2], strict=True))
        return float(row["u_thrust"] + 2 * GRAVITY_M_S2 * row["u_thrust^2"])

    @property
    def rate_gains(self) -> Array:
        """Of a flyable model: the angular acceleration asked for per unit of each rate commanded, (3, 3), in hover."""
        columns = dict(zip(feature_names(COMMAND_NAMES)[1], self.torque.T, strict=True))
        rates = COMMAND_NAMES[1:]
        return np.array(
            [columns[f"u_{rate}"] + GRAVITY_M_S2 * columns.get(f"u_thrust*u_{rate}", 0.0) for rate in rates]
        ).T

    @property
    def response_time(self) -> float:
        """Of a flyable model: how far the slower of the roll and pitch rates follows behind its command, in s."""
        return float(self.delay + 1 / self.rate_gains.diagonal()[:2].min())

    @property
    def parameters(self) -> Array:
        """The coefficients and lags, in the order that the compiled family takes them."""
        return np.concatenate([self.force.ravel(), self.torque.ravel(), [self.thrust_lag, self.rate_lag]])
