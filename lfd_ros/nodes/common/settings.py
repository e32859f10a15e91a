"""Every node's class and parameters. The launch arguments and the tables in docs/ros.md come from here."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from lfd_ros.errors import LfdError


@dataclass(frozen=True)
class Setting:
    """A node's parameter, or a launch's argument."""

    default: bool | int | float | str
    description: str
    pattern: str = ".*"
    """What a string must match."""
    is_fixed: bool = True
    """Whether it stays as it is while the node runs."""

    @property
    def default_text(self) -> str:
        return str(self.default).lower() if isinstance(self.default, bool) else str(self.default)

    def parse(self, name: str, text: str) -> Any:
        if isinstance(self.default, str):
            if not re.fullmatch(self.pattern, text):
                raise LfdError(f"{name} cannot be {text!r}. {self.description}")
            return text
        if isinstance(self.default, bool):
            if text.lower() not in ("true", "false", "1", "0"):
                raise LfdError(f"{name} must be true or false, not {text!r}")
            return text.lower() in ("true", "1")
        try:
            number = type(self.default)(text)
        except ValueError:
            number = math.nan
        if not 0 <= number < 2**31:
            kind = "whole number" if isinstance(self.default, int) else "number"
            raise LfdError(f"{name} must be a {kind} from 0 to {2**31 - 1}, not {text!r}")
        return number


class NodeKind(NamedTuple):
    """What an executable runs."""

    factory: str
    """The class, as `module:name`. Only the one that runs is imported."""
    settings: dict[str, Setting]


SHARED = {
    "vehicle": Setting("quadrotor", "A shipped vehicle, or a vehicle file."),
    "maneuver": Setting("figure-eight", "The manoeuvre to fly."),
    "skill": Setting("", "The folder of a skill for the controller to start with."),
    "anchor": Setting("stored", "Fly the reference where it is 'stored', or from 'here'.", "stored|here"),
    "repeat": Setting(False, "Fly the reference again and again."),
    "speed": Setting(1.0, "Fly the reference at this share of its speed."),
    "mode": Setting("ilqr", "After the approach, fly by 'ilqr' or the skill's 'policy'.", "ilqr|policy", False),
    "excite": Setting(False, "Add small test signals to the commands, for lfd improve."),
    "wind": Setting(0.0, "The mean wind speed, in m/s."),
    "seed": Setting(0, "The seed of the gusts, the sensor noise and the scripted pilot."),
    "clock": Setting(True, "Publish the simulated time on /clock."),
    "lockstep": Setting(False, "Run as fast as the nodes answer, and repeatably, instead of in real time."),
    "pause_in": Setting("", "In lockstep, withhold the command in this phase, which pauses the world.", is_fixed=False),
    "hardware": Setting(False, "The vehicle is real: check all before engaging, and end by handing back."),
    "takes": Setting(5, "How many takes to record and learn from."),
    "method": Setting("default", "The learning method: 'default' or 'paper'.", "default|paper"),
    "gamepad": Setting("xbox", "A gamepad profile: xbox, playstation, rc, or a file."),
    "connection": Setting("", "Required. The autopilot, as /dev/ttyAMA0:921600 or udpin:127.0.0.1:14540."),
    "shadow": Setting(False, "Compute and record the commands, and send none."),
    "engage_channel": Setting(0, "The RC channel of a switch that engages the controller. 0 is none."),
    "record_channel": Setting(0, "The RC channel of a switch that records. 0 is none."),
}
REAL_VEHICLE = Setting("", "Required. Your own vehicle file, with a fence and a thrust curve.")
_FLIGHTS_FOLDER = "out/demonstrations"


def pick_settings(names: str, **own: Setting) -> dict[str, Setting]:
    """Those of `SHARED` that `names` lists with spaces between, and then some of one's own."""
    return {name: SHARED[name] for name in names.split()} | own


def _kind(factory: str, names: str = "", **own: Setting) -> NodeKind:
    return NodeKind(f"lfd_ros.nodes.{factory}", pick_settings(f"{names} lockstep", **own))


_LEARNER = _kind(
    "learner:LearnerNode",
    "method",
    flights=Setting(_FLIGHTS_FOLDER, "The folder of flights to learn from."),
    skill=Setting("", "The folder in which the skill is kept up to date, if any."),
    controller=Setting("controller", "The node to push to."),
)
LEARNERS = ("dynamics_learner", "trajectory_learner", "cost_learner", "policy_learner")
NODES = dict.fromkeys(LEARNERS, _LEARNER) | {
    "simulator": _kind(
        "simulator:SimulatorNode",
        "vehicle seed wind clock",
        wait_for=Setting("", "In lockstep, the nodes that must hear the first state."),
    ),
    "pilot": _kind("pilot:PilotNode", "vehicle maneuver seed pause_in"),
    "teleop": _kind("teleop:TeleopNode", "vehicle gamepad pause_in"),
    "gamepad": _kind("gamepad:GamepadNode", "gamepad"),
    "window": _kind("window:WindowNode", "vehicle", chase=Setting(False, "Turn the camera with the vehicle.")),
    "paths": _kind("paths:PathsNode"),
    "controller": _kind(
        "controller:ControllerNode",
        "vehicle skill anchor repeat speed mode excite hardware pause_in",
        maneuver=Setting("", "Without a skill, a manoeuvre to fly on the nominal model. Or else it hovers."),
    ),
    "supervisor": _kind(
        "supervisor:SupervisorNode",
        "vehicle hardware",
        engage=Setting(False, "Start with the controller flying. Not on hardware."),
    ),
    "recorder": _kind(
        "recorder:RecorderNode",
        folder=Setting(_FLIGHTS_FOLDER, "Where the next recording goes.", is_fixed=False),
        record=Setting(False, "Record from the start."),
        origin=Setting("unknown", "What its flights say they are: 'simulated' or 'real'.", "simulated|real|unknown"),
        vehicle=Setting("", "A real vehicle's file. Its thrust curve and the topic command are recorded too."),
    ),
    "lesson": _kind("lesson:LessonNode", "takes"),
    "mavlink_bridge": _kind(
        "mavlink_bridge:MavlinkBridgeNode", "connection shadow engage_channel record_channel", vehicle=REAL_VEHICLE
    ),
}
