"""A window on a flight. It is a PyBullet client of its own, so that watching cannot change the physics."""

import os
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import ORIENTATION, POSITION
from lfd_ros.simulation.airframe import Part
from lfd_ros.simulation.bullet import pybullet, silenced

FRAME_PERIOD = 1 / 60
SKY = "--background_color_red=0.72 --background_color_green=0.84 --background_color_blue=0.96"


class Window:
    def __init__(self, parts: list[Part], state: tuple[float, ...]) -> None:
        import pybullet_data

        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise LfdError("the simulator's window needs a display, but DISPLAY is not set")
        with silenced():
            try:
                self._client = client = pybullet.connect(pybullet.GUI, options=SKY)
            except pybullet.error as error:
                raise LfdError(f"cannot open the simulator's window: {error}") from None
            self.close = weakref.finalize(self, _disconnect, client)
            for feature in (pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_KEYBOARD_SHORTCUTS):
                pybullet.configureDebugVisualizer(feature, False, physicsClientId=client)
            pybullet.loadURDF(str(Path(pybullet_data.getDataPath()) / "plane.urdf"), physicsClientId=client)
            self._vehicle = _assemble(parts, client)
        size = max(np.linalg.norm(part.position) + max(part.size) / 2 for part in parts)
        pybullet.resetDebugVisualizerCamera(5 * size, -60, -20, state[POSITION], client)
        self._next_frame = 0.0
        self.show(state)

    def show(self, state: tuple[float, ...]) -> None:
        """Draw the vehicle at `state`. The camera follows, at whatever angle and distance the mouse has set."""
        if time.monotonic() < self._next_frame:
            return
        # The flight goes on if the user closes the window.
        with suppress(pybullet.error):
            *_, yaw, pitch, distance, _ = pybullet.getDebugVisualizerCamera(self._client)
            pybullet.resetBasePositionAndOrientation(self._vehicle, state[POSITION], state[ORIENTATION], self._client)
            pybullet.resetDebugVisualizerCamera(distance, yaw, pitch, state[POSITION], self._client)
        self._next_frame = time.monotonic() + FRAME_PERIOD


def _assemble(parts: list[Part], client: int) -> int:
    """One body, with a fixed link for each part."""
    count = len(parts)
    shapes = [
        pybullet.createVisualShape(
            pybullet.GEOM_BOX if part.shape == "box" else pybullet.GEOM_CYLINDER,
            halfExtents=[side / 2 for side in part.size],
            radius=part.size[0] / 2,
            length=part.size[2],
            rgbaColor=part.colour,
            physicsClientId=client,
        )
        for part in parts
    ]
    body: int = pybullet.createMultiBody(
        linkVisualShapeIndices=shapes,
        linkPositions=[part.position for part in parts],
        linkOrientations=[pybullet.getQuaternionFromEuler((0, 0, part.yaw)) for part in parts],
        linkMasses=[0] * count,
        linkCollisionShapeIndices=[-1] * count,
        linkInertialFramePositions=[(0, 0, 0)] * count,
        linkInertialFrameOrientations=[(0, 0, 0, 1)] * count,
        linkParentIndices=[0] * count,
        linkJointTypes=[pybullet.JOINT_FIXED] * count,
        linkJointAxis=[(0, 0, 1)] * count,
        physicsClientId=client,
    )
    return body


def _disconnect(client: int) -> None:
    with silenced(), suppress(pybullet.error):
        pybullet.disconnect(client)
