"""A window on a flight. It is a PyBullet client of its own, so that watching cannot change the physics."""

import ctypes
import math
import os
import sys
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import multiply, to_world
from lfd_ros.geometry.state import ORIENTATION, POSITION, heading, tilt_cosine
from lfd_ros.simulation.airframes.airframe import Part
from lfd_ros.simulation.bullet import pybullet, silenced
from lfd_ros.simulation.viewer.overlay import Captions, Paths
from lfd_ros.simulation.viewer.scenery import assemble, load_ground, reach

FRAME_PERIOD_S = 1 / 40
OPTIONS = (
    "--width=960 --height=600 --background_color_red=0.72 --background_color_green=0.84 --background_color_blue=0.96"
)
ARROWS = {getattr(pybullet, f"B3G_{name.upper()}_ARROW"): name for name in ("up", "down", "left", "right")}
CHASE_LAG_S = 0.4  # The camera swings behind the vehicle in this time,
MIN_TILT_COSINE = 0.3  # unless that is tilted too far to have a heading.
SHADOW = (0.0, 0.0, 0.0, 0.35)


class Window:
    """The camera stands still and the scenery moves, so that the text is steady and the mouse can still zoom."""

    def __init__(self, parts: list[Part], chase: bool = False) -> None:
        size = reach(parts)
        with _display() if sys.platform == "linux" else nullcontext(), silenced():
            try:
                self._client = client = pybullet.connect(pybullet.GUI, options=OPTIONS)
            except pybullet.error as error:
                raise LfdError(f"cannot open the simulator's window: {error}") from None
            self.close = weakref.finalize(self, _disconnect, client)
            for feature in ("GUI", "KEYBOARD_SHORTCUTS", "MOUSE_PICKING", "SHADOWS"):
                pybullet.configureDebugVisualizer(getattr(pybullet, f"COV_ENABLE_{feature}"), 0, physicsClientId=client)
            self._ground = load_ground(client)
            self._vehicle = assemble(parts, client)
            self._shadow = assemble([Part("cylinder", (1.5 * size, 1.5 * size, 0.01), (0, 0, 0), SHADOW)], client)
            pybullet.resetDebugVisualizerCamera(1 + 3 * size, -90 if chase else -60, -20, (0, 0, size), client)
        self.paths, self._captions = Paths(client), Captions(client)
        self._text: Mapping[str, Sequence[str]] = {}
        self._chase, self._heading = chase, 0.0
        self._drawn_at = 0.0
        self._held: set[int] = set()

    @property
    def is_open(self) -> bool:
        return bool(pybullet.isConnected(self._client))

    def set_text(self, text: Mapping[str, Sequence[str]]) -> None:
        """Lines under "status", "alerts" and "help"."""
        self._text = text

    def show(self, state: Sequence[float]) -> None:
        """Draw, if a frame is due."""
        if time.monotonic() - self._drawn_at >= FRAME_PERIOD_S:
            self.draw(state)

    def draw(self, state: Sequence[float]) -> None:
        position, orientation = state[POSITION], state[ORIENTATION]
        if self._chase and tilt_cosine(state) > MIN_TILT_COSINE:
            behind = math.remainder(float(heading(np.array(state))) - self._heading, math.tau)
            self._heading += behind * -math.expm1((self._drawn_at - time.monotonic()) / CHASE_LAG_S)
        self._drawn_at = time.monotonic()
        swing = (0.0, 0.0, -math.sin(self._heading / 2), math.cos(self._heading / 2))
        # The flight goes on if the user closes the window.
        with suppress(pybullet.error):
            for body, place, turn in (
                (self._ground, to_world(swing, np.negative(position)), swing),
                (self._shadow, (0, 0, -position[2]), swing),
                (self._vehicle, (0, 0, 0), multiply(swing, orientation)),
            ):
                pybullet.resetBasePositionAndOrientation(body, place, turn, self._client)
            self.paths.show(position, swing)
            self._captions.show(self._text, pybullet.getDebugVisualizerCamera(self._client))
            pybullet.configureDebugVisualizer(
                pybullet.COV_ENABLE_SINGLE_STEP_RENDERING, 1, physicsClientId=self._client
            )

    def keys(self) -> set[str]:
        """Those that are down, or have been since the last call: letters, and "up", "down", "left" and "right"."""
        try:
            events = pybullet.getKeyboardEvents(self._client)
        except pybullet.error:
            return set()
        # A tap within one frame shows only as a release.
        tapped = events.keys() - self._held
        self._held = {key for key, flags in events.items() if flags & pybullet.KEY_IS_DOWN}
        return {ARROWS.get(key) or chr(key).lower() for key in self._held | tapped if key > 0}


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


def _disconnect(client: int) -> None:
    with silenced(), suppress(pybullet.error):
        pybullet.disconnect(client)
