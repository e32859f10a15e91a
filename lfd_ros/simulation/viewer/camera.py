"""Pictures of a flight, drawn without a display."""

import weakref

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import ORIENTATION, POSITION
from lfd_ros.simulation.airframes.airframe import Part
from lfd_ros.simulation.bullet import pybullet
from lfd_ros.simulation.viewer.scenery import assemble, load_ground, reach

WIDTH, HEIGHT = 320, 240


class Camera:
    """Renders one vehicle over the ground, in a PyBullet client of its own."""

    def __init__(self, parts: list[Part]) -> None:
        self._client = client = pybullet.connect(pybullet.DIRECT)
        self.close = weakref.finalize(self, pybullet.disconnect, client)
        load_ground(client)
        self._vehicle = assemble(parts, client)
        self._distance = 4 * reach(parts)

    def picture(self, state: Array) -> NDArray[np.uint8]:
        """The vehicle at `state`, as (height, width, red-green-blue)."""
        pybullet.resetBasePositionAndOrientation(self._vehicle, state[POSITION], state[ORIENTATION], self._client)
        view = pybullet.computeViewMatrixFromYawPitchRoll(state[POSITION], self._distance, -60, -25, 0, 2)
        lens = pybullet.computeProjectionMatrixFOV(50, WIDTH / HEIGHT, 0.05, 500)
        pixels = pybullet.getCameraImage(WIDTH, HEIGHT, view, lens, physicsClientId=self._client)[2]
        return np.array(pixels, dtype=np.uint8).reshape(HEIGHT, WIDTH, 4)[..., :3].copy()
