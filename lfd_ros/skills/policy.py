"""A sparse imitation of the pilot's feedback."""

from __future__ import annotations

from dataclasses import dataclass

from lfd_ros.arrays import Array, checked


@dataclass(frozen=True, eq=False)
class Policy:
    """command = planned command + weights @ features, over the features that were kept."""

    features: tuple[str, ...]
    weights: Array
    """(4, len(features))."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", checked("policy.weights", self.weights, 4, len(self.features)))
