"""A window on a flight. It is a PyBullet client of its own, so that watching cannot change the physics."""

import ctypes
import math
import os
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pybullet_data

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import ORIENTATION, POSITION
from lfd_ros.simulation.airframe import Part
from lfd_ros.simulation.bullet import pybullet, silenced

FRAME_PERIOD = 1 / 60
SKY = "--background_color_red=0.72 --background_color_green=0.84 --background_color_blue=0.96"


class Window:
    def __init__(self, parts: list[Part], state: tuple[float, ...]) -> None:
        with _display() if sys.platform == "linux" else nullcontext(), silenced():
            try:
                self._client = client = pybullet.connect(pybullet.GUI, options=SKY)
            except pybullet.error as error:
                raise LfdError(f"cannot open the simulator's window: {error}") from None
            self.close = weakref.finalize(self, _disconnect, client)
            for feature in (pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_KEYBOARD_SHORTCUTS):
                pybullet.configureDebugVisualizer(feature, False, physicsClientId=client)
            pybullet.loadURDF(str(Path(pybullet_data.getDataPath()) / "plane.urdf"), physicsClientId=client)
            self._vehicle = _assemble(parts, client)
        size = max(math.hypot(*part.position) + max(part.size) / 2 for part in parts)
        self._view = (4 * size, -60.0, -28.0)
        self._target: tuple[float, ...] = (math.inf,) * 3
        self._next_frame = 0.0
        self.show(state)

    def show(self, state: tuple[float, ...]) -> None:
        """Draw the vehicle at `state`. The camera follows, at whatever angle and distance the mouse has set."""
        if time.monotonic() < self._next_frame:
            return
        # The flight goes on if the user closes the window.
        with suppress(pybullet.error):
            *_, yaw, pitch, distance, target = pybullet.getDebugVisualizerCamera(self._client)
            # Until PyBullet has drawn our first view, the camera that it reports is not ours.
            if math.dist(target, self._target) < 1e-3:
                self._view = (distance, yaw, pitch)
            self._target = state[POSITION]
            pybullet.resetBasePositionAndOrientation(self._vehicle, state[POSITION], state[ORIENTATION], self._client)
            pybullet.resetDebugVisualizerCamera(*self._view, self._target, self._client)
        self._next_frame = time.monotonic() + FRAME_PERIOD


@contextmanager
def _display() -> Iterator[None]:
    """PyBullet ends the process if it cannot reach the X server, so try first. Hold on, or an idle server resets."""
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError:
        raise LfdError("the simulator's window needs libX11, which is not installed") from None
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if not (display := x11.XOpenDisplay(None)):
        raise LfdError(f"there is no display for the simulator: DISPLAY is {os.environ.get('DISPLAY', 'not set')}")
    try:
        yield
    finally:
        x11.XCloseDisplay(ctypes.c_void_p(display))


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
