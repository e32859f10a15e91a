"""The pilot's radio: whether it is live, its sticks, and the switches that engage and record."""

import math
from collections.abc import Iterable, Mapping

from lfd_ros.autopilot.firmware import Firmware
from lfd_ros.autopilot.link import Message
from lfd_ros.autopilot.settings import Settings

CHANNELS = 18
# Pulse widths, in µs. Between OFF and ON a switch keeps its position.
OFF, CENTRE, ON = 1300, 1500, 1700
VALID = range(800, 2201)
CENTRED, MOVED = 100, 120
SILENCE = 0.5


class Radio:
    def __init__(self, firmware: Firmware, settings: Settings, switches: Mapping[str, int]) -> None:
        self._firmware, self._settings = firmware, settings
        self._switches = {name: channel for name, channel in switches.items() if channel}
        self._pulses: list[int] = []
        self._positions: dict[str, bool] = {}
        self._sticks_at_rest: list[int] = []
        self.sticks_moved = False
        """At any time since `mark_sticks`."""
        self._heard_at = -math.inf
        self.receiving = False
        """By the autopilot's own judgement. ArduCopter repeats the last pulses for ever."""
        self.mode_switch_moved_at = -math.inf

    def on_channels(self, now: float, message: Message) -> list[tuple[str, bool]]:
        """The switches that were flipped. The position in which a switch is first seen is no flip."""
        was_live = self.live(now)
        mode_switch = self._settings[self._firmware.mode_switch]
        before = self._pulse(mode_switch)
        self._pulses = [getattr(message, f"chan{index + 1}_raw") for index in range(CHANNELS)]
        self._heard_at = now
        moves = zip(self._sticks(), self._sticks_at_rest, strict=False)
        self.sticks_moved |= any(abs(pulse - at_rest) > MOVED for pulse, at_rest in moves)
        if abs(self._pulse(mode_switch) - before) > MOVED / 2:
            self.mode_switch_moved_at = now
        if not was_live:
            self._positions.clear()
            return []
        flips = []
        for name, channel in self._switches.items():
            if (pulse := self._pulse(channel)) in VALID and not OFF <= pulse <= ON:
                if self._positions.get(name, pulse > ON) != (pulse > ON):
                    flips.append((name, pulse > ON))
                self._positions[name] = pulse > ON
        return flips

    def live(self, now: float) -> bool:
        return self.receiving and now - self._heard_at < SILENCE

    def mark_sticks(self) -> None:
        self._sticks_at_rest, self.sticks_moved = self._sticks(), False

    def sticks_centred(self) -> bool:
        return all(abs(pulse - CENTRE) <= CENTRED for pulse in self._sticks())

    def problems(self, kill_channels: Iterable[int]) -> list[str]:
        firmware = self._firmware
        taken = {self._settings[name]: name for name in (*firmware.sticks, firmware.mode_switch)}
        taken |= dict.fromkeys(kill_channels, "the kill switch")
        problems = []
        for name, channel in self._switches.items():
            if channel in taken:
                problems.append(f"{name}_channel {channel} is also {taken[channel]}: choose a free channel")
            taken[channel] = f"{name}_channel"
        return problems + [
            f"the radio does not send channel {channel:.0f}, which is {use}: assign it on the transmitter"
            for channel, use in taken.items()
            if self._pulses and channel > 0 and self._pulse(channel) not in VALID
        ]

    def _sticks(self) -> list[int]:
        return [self._pulse(self._settings[name]) for name in self._firmware.sticks]

    def _pulse(self, channel: float) -> int:
        return self._pulses[int(channel) - 1] if 1 <= channel <= len(self._pulses) else 0
