"""A model as plain data. Every number is stored under its name, so the feature libraries can grow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import Section, require_known
from lfd_ros.dynamics.features import feature_names
from lfd_ros.dynamics.model import NOISE_NAMES, Model
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES

AXES = ("x", "y", "z")


class ModelFile(Section):
    """The contents of model.yaml. Lags and the delay are in s."""

    inputs: tuple[str, ...] = COMMAND_NAMES
    thrust_lag: float
    rate_lag: float
    delay: float
    noise: dict[str, float] = dict.fromkeys(NOISE_NAMES, 0.0)
    """Format 1 has none."""
    force: dict[str, dict[str, float]]
    torque: dict[str, dict[str, float]]


def model_to_document(model: Model) -> dict[str, Any]:
    """What a `ModelFile` holds."""
    force_names, torque_names = feature_names(model.input_names)
    return {
        "inputs": list(model.input_names),
        "thrust_lag": model.thrust_lag,
        "rate_lag": model.rate_lag,
        "delay": model.delay,
        "noise": dict(zip(NOISE_NAMES, model.noise.tolist(), strict=True)),
        "force": _by_name(model.force, force_names),
        "torque": _by_name(model.torque, torque_names),
    }


def model_from_document(stored: ModelFile) -> Model:
    """The inverse of `model_to_document`."""
    force_names, torque_names = feature_names(stored.inputs)
    force = _from_names("force", stored.force, force_names)
    torque = _from_names("torque", stored.torque, torque_names)
    noise = np.array(order_by_name("noise", stored.noise, NOISE_NAMES))
    return Model(force, torque, stored.thrust_lag, stored.rate_lag, stored.delay, stored.inputs, noise)


def _by_name(coefficients: Array, names: Sequence[str]) -> dict[str, dict[str, float]]:
    return {
        axis: {name: value for name, value in zip(names, row, strict=True) if value}
        for axis, row in zip(AXES, coefficients.tolist(), strict=True)
    }


def _from_names(key: str, stored: Mapping[str, Mapping[str, float]], names: Sequence[str]) -> Array:
    rows = order_by_name(key, stored, AXES)
    return np.array([order_by_name(f"{key}.{axis}", row, names, 0.0) for axis, row in zip(AXES, rows, strict=True)])


def order_by_name(key: str, stored: Mapping[str, Any], names: Sequence[str], default: float | None = None) -> list[Any]:
    """The values of `names`, whose letter case does not matter. With no `default`, each must be there."""
    values = {name.lower(): value for name, value in stored.items()}
    if len(values) < len(stored):
        raise LfdError(f"{key} has a name twice, in different letter case")
    require_known(f"name in {key}:", values, [name.lower() for name in names])
    if default is None and (missing := [name for name in names if name not in values]):
        raise LfdError(f"{key}.{missing[0]} is missing")
    return [values.get(name.lower(), default) for name in names]
