"""Paths and text over the window's scene."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import Quaternion, to_world
from lfd_ros.simulation.bullet import pybullet

Point = Sequence[float]

TRAIL_COLOUR, REFERENCE_COLOUR = (1.0, 0.45, 0.0), (0.0, 0.6, 0.2)
DOT_SPACING_M = 0.04
MAX_DOTS = 1000

COLOURS = {"status": (0.0, 0.0, 0.0), "alerts": (0.85, 0.0, 0.0), "help": (0.0, 0.1, 0.35)}
MARGIN_PX = 12
LINE_HEIGHT_PX = 22
LETTER_WIDTH_PX = 8.5
TEXT_SIZE = 1.2
TEXT_DEPTH_M = 0.1  # In front of the camera.


class Paths:
    """The trail and the reference as dots, because PyBullet takes as long over one line as over all the dots."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._item = -1
        self._trail = self._reference = np.zeros((0, 3))

    def set_reference(self, points: Sequence[Point]) -> None:
        self._reference = _dotted(np.reshape(points, (-1, 3)))

    def show(self, position: Point, swing: Quaternion) -> None:
        """Extend the trail to `position`, and draw both paths about it, turned by `swing`."""
        fresh = _dotted(np.vstack([self._trail[-1:], position]))
        self._trail = np.vstack([self._trail[:-1], fresh])[-MAX_DOTS:]
        dots = np.vstack([self._trail, self._reference]) - position
        self._item = pybullet.addUserDebugPoints(
            np.transpose(to_world(swing, dots.T)).tolist(),
            [TRAIL_COLOUR] * len(self._trail) + [REFERENCE_COLOUR] * len(self._reference),
            pointSize=4,
            replaceItemUniqueId=self._item,
            physicsClientId=self._client,
        )


class Captions:
    """Status and alerts at the top, and help below. PyBullet places text in the scene, not on the glass."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._shown: dict[int, tuple[Any, ...]] = {}
        self._items: dict[int, int] = {}

    def show(self, text: Mapping[str, Sequence[str]], camera: tuple[Any, ...]) -> None:
        width, height, view, projection = camera[:4]
        if not (width and height and projection[0]):
            return
        letters = max(int((width - 2 * MARGIN_PX) / LETTER_WIDTH_PX), 20)
        rows = {kind: [row for line in text.get(kind, ()) for row in wrap(line, letters)] for kind in COLOURS}
        top = [(row, kind) for kind in ("status", "alerts") for row in rows[kind]]
        # Rows count down from the top, or back from the bottom.
        wanted = dict(enumerate(top)) | {-1 - index: (row, "help") for index, row in enumerate(reversed(rows["help"]))}
        for index in self._shown.keys() - wanted.keys():
            pybullet.removeUserDebugItem(self._items.pop(index), self._client)
            del self._shown[index]
        for index, (row, kind) in wanted.items():
            if self._shown.get(index) != (looks := (row, kind, width, height, view)):
                down = (index + 1) * LINE_HEIGHT_PX + (MARGIN_PX if index >= 0 else height - MARGIN_PX)
                across, up = (2 * MARGIN_PX / width - 1) / projection[0], (1 - 2 * down / height) / projection[5]
                seen = (across * TEXT_DEPTH_M, up * TEXT_DEPTH_M, -TEXT_DEPTH_M, 1.0)
                self._items[index] = pybullet.addUserDebugText(
                    row,
                    np.linalg.solve(np.reshape(view, (4, 4)).T, seen)[:3],
                    COLOURS[kind],
                    TEXT_SIZE,
                    replaceItemUniqueId=self._items.get(index, -1),
                    physicsClientId=self._client,
                )
                self._shown[index] = looks


def _dotted(points: Array) -> Array:
    """Evenly spaced along the path through `points`, from the first."""
    if len(points) < 2:
        return points
    travelled = np.r_[0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    stops = np.arange(0.0, travelled[-1] + 1e-9, max(DOT_SPACING_M, travelled[-1] / MAX_DOTS))
    return np.transpose([np.interp(stops, travelled, axis) for axis in points.T])
