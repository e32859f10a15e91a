"""A sparse imitation of the pilot's feedback, and the library of features that it draws on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, check_array
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES, ORIENTATION, state_error

# Every feature is the product of two of these, by index.
_FACTORS = ("1", *ERROR_NAMES)
_PAIRS = np.array(np.triu_indices(len(_FACTORS)))
FEATURES = tuple(f"{_FACTORS[first]}*{_FACTORS[second]}".removeprefix("1*") for first, second in _PAIRS.T)
"""A constant, the 12 errors, and their 78 products."""
LINEAR = slice(1, len(_FACTORS))
NO_POLICY = "the skill has no policy to fly: learn one with lfd learn, or from the policy_learner"

# The command that undoes each error in a hover, and which way.
_CORRECTIONS = {
    "px": ("wy", -1),
    "py": ("wx", 1),
    "pz": ("thrust", -1),
    "roll": ("wx", -1),
    "pitch": ("wy", -1),
    "yaw": ("wz", -1),
}


def body_errors(states: Array, targets: Array) -> Array:
    """The errors, (..., 12), all in the target's body frame, so that one law serves every heading and attitude."""
    errors = state_error(states, targets)
    orientations = targets[..., ORIENTATION].T
    for part in (slice(0, 3), slice(6, 9)):
        errors[..., part] = np.array(to_body(orientations, errors[..., part].T)).T
    return errors


def evaluate_features(errors: Array, pairs: NDArray[np.intp] = _PAIRS) -> Array:
    """The values of `FEATURES` for these body errors, (..., 12)."""
    factors = np.concatenate([np.ones((*errors.shape[:-1], 1)), errors], axis=-1)
    return np.asarray(factors[..., pairs[0]] * factors[..., pairs[1]])


@dataclass(frozen=True, eq=False)
class Policy:
    """command = planned command + weights @ features, over the features that were kept."""

    features: tuple[str, ...]
    weights: Array
    """(4, len(features))."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", check_array("policy.weights", self.weights, 4, len(self.features)))
        if unknown := [name for name in self.features if name not in FEATURES]:
            raise LfdError(
                f"the policy's feature {unknown[0]!r} is unknown: use 1, one of {', '.join(ERROR_NAMES)}, "
                "or a product of two in that order, such as px*vx"
            )

    def departure(self, states: Array, targets: Array) -> Array:
        """What to add to the planned command, (..., 4), in `states` when the reference is at `targets`, (..., 13)."""
        return np.asarray(evaluate_features(body_errors(states, targets), self._pairs) @ self.weights.T)

    @property
    def law(self) -> Array:
        """(4, 12): the change of each command for each small error."""
        return np.asarray(self.weights @ (np.array(self.features, dtype=str)[:, None] == ERROR_NAMES))

    @property
    def uncorrected(self) -> list[str]:
        """The errors of position and attitude that it does not undo in a hover."""
        return [
            error
            for error, (command, sign) in _CORRECTIONS.items()
            if sign * self.law[COMMAND_NAMES.index(command), ERROR_NAMES.index(error)] <= 0
        ]

    @cached_property
    def _pairs(self) -> NDArray[np.intp]:
        return _PAIRS[:, [FEATURES.index(name) for name in self.features]]
