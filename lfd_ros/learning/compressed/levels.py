"""The three levels of Lou and Zhao's "Compressed imitation learning". Each finds w in Q = features(states) @ w."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd_ros.arrays import Array, check_array, to_array
from lfd_ros.errors import LfdError
from lfd_ros.learning.compressed import programs

Self = TypeVar("Self", bound="Level")

PENALTY = 0.001
METHODS = ("nuclear", "l1", "near")


class Level:
    """Keeps the demonstrations, given all at once or as they arrive. Each solve uses all of them.

    `features` maps states, (pairs, d), to (pairs, n). It is called at each solve, so it may change in between.
    """

    def __init__(self, features: Callable[[Array], ArrayLike], actions: int) -> None:
        if actions < 2:
            raise LfdError(f"a choice needs at least 2 actions, not {actions}")
        self._features, self._count = features, actions
        self._states: list[Array] = []
        self._shown: list[Array] = []

    def add(self: Self, states: ArrayLike, shown: ArrayLike) -> Self:
        """Take in more `states`, (pairs, d), and what the expert showed in each."""
        states = check_array("states", states, None, len(self._states[0]) if self._states else None)
        self._shown.extend(self._checked(shown, len(states)))
        self._states.extend(states)
        return self

    def _checked(self, shown: ArrayLike, pairs: int) -> Array:
        actions = check_array("actions", shown, pairs)
        if (strangers := np.setdiff1d(actions, range(self._count))).size:
            raise LfdError(f"actions must be whole numbers from 0 to {self._count - 1}, not {strangers[0]:g}")
        return actions.astype(np.intp)

    def _pairs(self) -> tuple[Array, NDArray[Any]]:
        if not self._states:
            raise LfdError("there are no demonstrations yet: add some")
        features = self._features(np.array(self._states))
        return check_array("features", features, len(self._shown), None), np.array(self._shown)


class Level1(Level):
    """The expert shows Q, (pairs, actions)."""

    def solve(self, differences: bool = True, tolerance: float = 0.0) -> Array:
        """The weights, (n, actions), of least L1 norm that match each action's Q less the first's, within `tolerance`.

        Without `differences` it is equation 3, which matches only the Q of the action that was taken.
        """
        if not 0 <= tolerance < math.inf:
            raise LfdError(f"the tolerance must be 0 or more, not {tolerance}")
        features, values = self._pairs()
        weights = np.zeros((features.shape[1], self._count))
        for action in range(int(differences), self._count):
            rows = np.full(len(values), True) if differences else values.argmax(axis=1) == action
            if rows.any():
                wanted = values[rows, action] - differences * values[rows, 0]
                weights[:, action] = programs.match_values(features[rows], wanted, tolerance)
        return _deciding(weights, "the expert's Q favours no action by more than the tolerance")

    def _checked(self, shown: ArrayLike, pairs: int) -> Array:
        return check_array("Q", shown, pairs, self._count)


class Level2(Level):
    """The expert shows the action, (pairs,), counted from 0."""

    def solve(self, penalty: float = PENALTY) -> Array:
        """The margin form: min penalty · ‖w‖₁ + mean slack, with the expert's action ahead by 1 − slack."""
        features, actions = self._pairs()
        l1_weights = np.full(features.shape[1], _positive("penalty", penalty))
        return _deciding(programs.least_l1_norm(features, actions, self._count, l1_weights), _NOT_WORTH_IT)

    def solve_near(self, target: ArrayLike, pull: float, epsilon: float = 0.0) -> Array:
        """Equation 6 as printed, with λ = `pull` and `target` (n, actions)."""
        features, actions = self._pairs()
        target = check_array("target", target, features.shape[1], self._count)
        if not target.any():
            raise LfdError("the target is all zeros, and then so is the solution of equation 6")
        epsilon = float(check_array("epsilon", epsilon))
        weights = programs.near_target(features, actions, target, _positive("pull", pull), epsilon)
        return _deciding(weights, f"raise the pull, which must at least exceed {least_pull(target):.3g}")


class Level3(Level2):
    """The expert shows the action, and `features` is a student network up to its last layer."""

    def rebuild(
        self, layer: ArrayLike, method: str = "nuclear", penalty: float = PENALTY, pull: float | None = None
    ) -> Array:
        """A last layer, (n, actions), that follows the expert, in place of the trained `layer`.

        `method` is "nuclear" (equation 8 with a margin), "l1", or "near" (equation 6 around `layer`). The layer's mean
        over actions and the size of its advantages are kept, so that training can go on from the result.
        """
        features, actions = self._pairs()
        layer = check_array("layer", layer, features.shape[1], self._count)
        value = layer.mean(axis=1, keepdims=True)
        if method == "nuclear":
            weights = programs.least_nuclear_norm(features, actions, self._count, _positive("penalty", penalty))
        elif method == "l1":
            weights = self.solve(penalty)
        elif method == "near":
            # A tie would satisfy equation 6, so the lead must be of the size that the layer's own have.
            if not (lead := np.ptp(features @ layer, axis=1).mean()):
                raise LfdError("the layer favours no action, so there is nothing to stay near: use another method")
            weights = self.solve_near(layer, pull or 2 * math.sqrt(layer.size), -lead)
        else:
            raise LfdError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
        advantages = _deciding(weights - weights.mean(axis=1, keepdims=True), _NOT_WORTH_IT)
        size = np.linalg.norm(features @ (layer - value)) / np.linalg.norm(features @ advantages)
        return np.asarray(value + (size or 1.0) * advantages)


def least_pull(target: ArrayLike) -> float:
    """Up to this λ, ‖target‖₂ / ‖target‖∞, the solution of equation 6 is zero."""
    sizes = np.abs(to_array("target", target))
    return float(np.linalg.norm(sizes) / sizes.max())


_NOT_WORTH_IT = "the pairs contradict each other, or the penalty is too high for features of this size"


def _deciding(weights: Array, cause: str) -> Array:
    if not np.ptp(weights, axis=1).any():
        raise LfdError(f"the weights came out as zero, which chooses no action: {cause}")
    return weights


def _positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise LfdError(f"the {name} must be positive, not {value}")
    return value
