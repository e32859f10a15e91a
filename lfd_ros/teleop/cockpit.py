"""Everything that a pilot has at hand: the devices, what their buttons do, and the lines on the screen."""

from collections.abc import Callable

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.skills.skill import PARTS
from lfd_ros.teleop.device import DELIBERATE_TRAVEL, Device
from lfd_ros.teleop.flying import HandFlying
from lfd_ros.teleop.keyboard import KEYBOARD, STICKS_HELP
from lfd_ros.teleop.profile import Profile
from lfd_ros.vehicle.file import Vehicle

ENGAGE, RECORD, DISCARD = "supervisor/engage", "recorder/record", "recorder/discard"
LEARN = {f"{part}_learner/learn": part for part in PARTS}


class Cockpit:
    """`ask(service, on)` must return at once. Each answer comes back through `answered`. `now` is wall time."""

    def __init__(self, vehicle: Vehicle, profile: Profile, ask: Callable[[str, bool | None], None]) -> None:
        self.keyboard, self.gamepad = Device("keyboard", KEYBOARD), Device("gamepad", profile)
        self._mode = "pilot"
        """The supervisor's mode."""
        self._is_recording, self._takes = False, 0
        self._faults: dict[str, str | None] = {}
        """By node."""
        self._ask = ask
        self._flying = HandFlying(vehicle)
        self._resting = {self.keyboard: np.zeros(4), self.gamepad: np.zeros(4)}
        self._taking_back = False
        self._unanswered: list[str] = []
        self._answers: dict[str, str] = {}

    @property
    def device(self) -> Device:
        """The one that was touched last. Until one is touched, the gamepad if there is one."""
        if self.gamepad.is_known and self.gamepad.touched_at >= self.keyboard.touched_at:
            return self.gamepad
        return self.keyboard

    @property
    def phase(self) -> str:
        return "landed" if self._flying.landed else "assisted" if self._flying.assisted else "rate"

    def read(self, now: float, device: Device, axes: list[float], buttons: list[int]) -> None:
        pressed = device.read(now, axes, buttons)
        # Sticks that may not fly yet can still stop the controller: the vehicle then hovers until they are neutral.
        self._watch_for_takeover(device, device.deflection)
        for button in pressed:
            self._press(button)

    def on_mode(self, mode: str) -> None:
        self._mode = mode

    def on_fault(self, node: str, fault: str | None) -> None:
        self._faults[node] = fault

    def on_recorder(self, is_recording: bool, takes: int) -> None:
        self._is_recording, self._takes = is_recording, takes

    def take_over(self, state: Array) -> None:
        self._flying.take_over(state)

    def step(self, now: float, t: float, state: Array) -> Array:
        device = self.device
        if (sticks := device.sticks(now, self_levelling=self.phase != "rate")) is None:
            self._flying.choose_mode(assisted=True)
            sticks = np.zeros(4)
        return self._flying.step(t, state, sticks, device.profile)

    def answered(self, service: str, success: bool, message: str) -> None:
        if service == ENGAGE:
            self._taking_back = False
        if service in LEARN:
            self._unanswered.remove(service)
            self._answers.pop("button", None)
            self._answers[service] = f"{LEARN[service]}: {'learned' if success else f'not learned: {message}'}"
        elif success and service != DISCARD:
            self._answers.pop("button", None)
        else:
            self._answers["button"] = message

    def screen(self, now: float) -> dict[str, list[str]]:
        """Lines of text under "status", "alerts" and "help"."""
        mode = f"{'ASSISTED' if self._flying.assisted else 'RATE'} mode"
        if self._mode != "pilot":
            mode = f"{self._mode.upper()} flying: move a stick to take over"
        elif self._flying.landed:
            mode += ", on the ground: climb to take off"
        learning = [f"{LEARN[service]}: learning..." for service in self._unanswered[:1]]
        alerts = [self._is_recording and "RECORDING", self.device.trouble(now), *self._faults.values()]
        buttons = [
            f"{control.name} {name.replace('_', ' ')}" for name, control in self.device.profile.buttons if control
        ]
        return {
            "status": [mode, f"takes: {self._takes}", *self._answers.values(), *learning],
            "alerts": [alert for alert in alerts if alert],
            "help": [*([STICKS_HELP] if self.device is self.keyboard else []), "    ".join(buttons)],
        }

    def _watch_for_takeover(self, device: Device, sticks: Array) -> None:
        """Letting go of a stick that was held at the handover is no takeover, nor is a throttle that stays put."""
        resting = sticks if self._mode == "pilot" else self._resting[device]
        resting = self._resting[device] = np.clip(sticks, np.minimum(resting, 0), np.maximum(resting, 0))
        if np.abs(sticks - resting).max() > DELIBERATE_TRAVEL and not self._taking_back:
            self._taking_back = True
            self._ask(ENGAGE, False)

    def _press(self, button: str) -> None:
        if button == "mode":
            self._flying.choose_mode(assisted=not self._flying.assisted)
        elif button == "hand_over":
            self._end_take()
            self._ask(ENGAGE, self._mode != "controller")
        elif self._unanswered:
            self._answers["button"] = "wait: the learners are reading the takes"
        elif button == "discard":
            self._ask(DISCARD, None)
        elif button == "learn":
            self._learn()
        elif self._mode == "pilot" or self._is_recording:
            self._ask(RECORD, not self._is_recording)
        else:
            self._answers["button"] = "take over first: only your own flying is recorded"

    def _learn(self) -> None:
        if not (self._takes or self._is_recording):
            self._answers["button"] = "record a take first"
            return
        self._end_take()
        self._answers, self._unanswered = {}, list(LEARN)
        for service in LEARN:
            self._ask(service, None)

    def _end_take(self) -> None:
        if self._is_recording:
            self._ask(RECORD, False)
