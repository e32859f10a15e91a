import pytest
import sdl2

from lfd_ros.teleop.sdl import Reader


@pytest.mark.parametrize("layout", ["controller", "joystick"])
def test_a_virtual_gamepad_is_read_with_ros_signs_each_time_it_is_plugged_in(layout):
    reader = Reader(layout)
    if sdl2.SDL_NumJoysticks():
        pytest.skip("a real gamepad is plugged in")
    for _ in range(2):
        assert reader.read() is None
        index = sdl2.SDL_JoystickAttachVirtual(sdl2.SDL_JOYSTICK_TYPE_GAMECONTROLLER, 6, 15, 0)
        pad = sdl2.SDL_JoystickOpen(index)
        reader.read()
        sdl2.SDL_JoystickSetVirtualAxis(pad, 1, -32768)
        sdl2.SDL_JoystickSetVirtualButton(pad, 3, 1)
        axes, buttons = reader.read()
        assert axes[:4] == [0, 1, 0, 0]
        assert buttons[:4] == [0, 0, 0, 1]
        sdl2.SDL_JoystickClose(pad)
        sdl2.SDL_JoystickDetachVirtual(index)
