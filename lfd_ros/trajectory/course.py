"""A course: the gates to pass and the obstacles to keep clear of, in the frame of `odom`, in m."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import Section, read_yaml, validated
from lfd_ros.errors import LfdError

Point = tuple[float, float, float]
COLUMN_HALF_HEIGHT_M = 1e6


class Gate(Section):
    position: Point
    radius: PositiveFloat
    """Within which the vehicle's centre must pass."""


class Column(Section):
    kind: Literal["column"] = "column"
    position: tuple[float, float]
    radius: PositiveFloat

    @property
    def shape(self) -> tuple[float, ...]:
        return (*self.position, 0.0, 0.0, 0.0, COLUMN_HALF_HEIGHT_M, self.radius)


class Sphere(Section):
    kind: Literal["sphere"] = "sphere"
    position: Point
    radius: PositiveFloat

    @property
    def shape(self) -> tuple[float, ...]:
        return (*self.position, 0.0, 0.0, 0.0, self.radius)


class Box(Section):
    kind: Literal["box"] = "box"
    min: Point
    max: Point

    @model_validator(mode="after")
    def _has_size(self) -> Box:
        if not np.less(self.min, self.max).all():
            raise LfdError(f"min must be below max along each axis, but they are {list(self.min)} and {list(self.max)}")
        return self

    @property
    def shape(self) -> tuple[float, ...]:
        return (*np.add(self.min, self.max) / 2, *np.subtract(self.max, self.min) / 2, 0.0)


class Course(Section):
    """The contents of a course file. Obstacles have their real size."""

    gates: tuple[Gate, ...] = ()
    obstacles: tuple[Annotated[Column | Sphere | Box, Field(discriminator="kind")], ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> Course:
        return validated(cls, read_yaml(Path(path)), Path(path))

    def shapes(self, padding: float) -> Array:
        """Each obstacle as all that is near a box: its centre, its half sizes, and how near, with `padding` added."""
        shapes = np.array([obstacle.shape for obstacle in self.obstacles], dtype=float).reshape(-1, 7)
        shapes[:, 6] += padding
        return shapes
