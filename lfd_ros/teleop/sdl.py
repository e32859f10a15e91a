"""Reads a gamepad through SDL, with the numbering and signs of ROS's own `joy` package."""

import warnings
from typing import Any

from lfd_ros.errors import LfdError

with warnings.catch_warnings():
    # It announces which build of SDL it has found.
    warnings.simplefilter("ignore")
    import sdl2

FULL_SCALE = 32767


class Reader:
    """Follows the first device that fits `layout`, as devices are plugged in and out."""

    def __init__(self, layout: str) -> None:
        sdl2.SDL_SetHint(sdl2.SDL_HINT_JOYSTICK_ALLOW_BACKGROUND_EVENTS, b"1")
        sdl2.SDL_SetHint(sdl2.SDL_HINT_NO_SIGNAL_HANDLERS, b"1")
        if sdl2.SDL_Init(sdl2.SDL_INIT_GAMECONTROLLER) < 0:
            raise LfdError(f"SDL cannot read gamepads: {sdl2.SDL_GetError().decode()}")
        self._mapped = layout == "controller"
        self._joystick: Any = None
        self._controller: Any = None
        self.state = "no device"

    def read(self) -> tuple[list[float], list[int]] | None:
        """The axes, with left and forward positive, and the buttons. None while there is no device."""
        sdl2.SDL_PumpEvents()
        sdl2.SDL_FlushEvents(sdl2.SDL_FIRSTEVENT, sdl2.SDL_LASTEVENT)
        if self._joystick and not sdl2.SDL_JoystickGetAttached(self._joystick):
            self.close()
        if not self._joystick:
            self._open()
            return None
        if pad := self._controller:
            axes = [sdl2.SDL_GameControllerGetAxis(pad, index) for index in range(sdl2.SDL_CONTROLLER_AXIS_MAX)]
            buttons = [sdl2.SDL_GameControllerGetButton(pad, index) for index in range(sdl2.SDL_CONTROLLER_BUTTON_MAX)]
        else:
            pad = self._joystick
            axes = [sdl2.SDL_JoystickGetAxis(pad, index) for index in range(sdl2.SDL_JoystickNumAxes(pad))]
            buttons = [sdl2.SDL_JoystickGetButton(pad, index) for index in range(sdl2.SDL_JoystickNumButtons(pad))]
        return [min(-axis / FULL_SCALE, 1.0) for axis in axes], buttons

    def close(self) -> None:
        if self._controller:
            sdl2.SDL_GameControllerClose(self._controller)
        if self._joystick:
            sdl2.SDL_JoystickClose(self._joystick)
        self._joystick = self._controller = None

    def _open(self) -> None:
        self.state = "no device"
        for index in range(sdl2.SDL_NumJoysticks()):
            name = (sdl2.SDL_JoystickNameForIndex(index) or b"a device").decode(errors="replace")
            if self._mapped and not sdl2.SDL_IsGameController(index):
                self.state = f"{name} is not a gamepad that SDL knows: try gamepad:=rc"
            elif joystick := sdl2.SDL_JoystickOpen(index):
                self._joystick, self.state = joystick, f"reading {name}"
                self._controller = sdl2.SDL_GameControllerOpen(index) if self._mapped else None
                return
