"""Which nodes each launch starts, and with what. `lfd launch` and the launch files both read this."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lfd_ros.errors import LfdError
from lfd_ros.nodes.numbering import new_folder

LEARNERS = ("dynamics_learner", "trajectory_learner", "cost_learner", "policy_learner")
ESSENTIAL = ("simulator", "mavlink_bridge", "supervisor", "window", "lesson")
BAD_SETTINGS = 2
"""The exit code of a node that could not start."""


@dataclass(frozen=True)
class Argument:
    default: bool | int | float | str
    description: str
    pattern: str = ".*"
    """What a string must match."""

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


@dataclass(frozen=True)
class Process:
    executable: str
    namespace: str
    parameters: Mapping[str, Any]

    def ends_launch(self, exit_code: int) -> bool:
        """Whether the other nodes stop when this one does. A vehicle in the air needs them more than it needs this."""
        # A real vehicle needs the bridge even without a supervisor: its position hold may rest on the mocap poses.
        essential = self.executable in ESSENTIAL and not self.parameters.get("hardware")
        return essential or exit_code == BAD_SETTINGS

    @property
    def arguments(self) -> list[str]:
        """The parameters on a command line. JSON is YAML, and its quotes keep a folder called 1 a string."""
        pairs = (("-p", f"{name}:={json.dumps(value, ensure_ascii=False)}") for name, value in self.parameters.items())
        return ["--ros-args", *(word for pair in pairs for word in pair)]


Nodes = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Graph:
    arguments: Mapping[str, Argument]
    nodes: Callable[[Mapping[str, Any]], Nodes]
    """From the arguments' values to each executable's parameters."""

    def processes(self, given: Mapping[str, str]) -> list[Process]:
        if unknown := [name for name in given if name not in self.arguments]:
            raise LfdError(f"there is no argument {unknown[0]!r}. Choose from: {', '.join(self.arguments)}")
        values = {
            name: known.parse(name, given.get(name, known.default_text)) for name, known in self.arguments.items()
        }
        nodes, lockstep = self.nodes(values), values.get("lockstep", False)
        if lockstep:
            nodes["simulator"]["wait_for"] = " ".join(
                name for name in ("pilot", "controller", "recorder") if name in nodes
            )
        namespace = "/" + values["namespace"].strip("/")
        return [Process(name, namespace, own | {"lockstep": lockstep}) for name, own in nodes.items()]


def _pick(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names}


def _flying(values: Mapping[str, Any]) -> Nodes:
    nodes = {
        "simulator": _pick(values, "vehicle", "seed", "wind", "clock"),
        "supervisor": _pick(values, "vehicle"),
        "controller": _pick(values, "vehicle", "skill", "anchor", "repeat", "speed", "mode"),
    }
    return nodes | ({"window": _pick(values, "vehicle"), "paths": {}} if values["gui"] else {})


def _scripted_pilot(values: Mapping[str, Any]) -> Nodes:
    return {"pilot": _pick(values, "vehicle", "maneuver", "seed")}


def _sim(values: Mapping[str, Any]) -> Nodes:
    nodes = _flying(values)
    nodes["controller"] |= _pick(values, "maneuver")
    if values["pilot"]:
        nodes |= _scripted_pilot(values)
    else:
        nodes["supervisor"]["engage"] = True
    if values["record"]:
        nodes["recorder"] = {"folder": values["record"], "record": True}
    return nodes


def _learning(values: Mapping[str, Any], stem: str) -> Nodes:
    out = Path(values["out"] or new_folder(Path("out"), stem))
    flights, skill = str(out / "demonstrations"), out / "skill"
    if skill.exists() and not values["force"]:
        raise LfdError(f"{skill} exists. Choose another folder, or replace the skill with force:=true")
    nodes = _flying(values) | {"recorder": {"folder": flights}}
    return nodes | {name: {"flights": flights, "skill": str(skill), "method": values["method"]} for name in LEARNERS}


def _teleop(values: Mapping[str, Any]) -> Nodes:
    nodes = _learning(values, "teleop") | {"teleop": _pick(values, "vehicle", "gamepad"), "paths": {}}
    if values["driver"]:
        nodes["gamepad"] = _pick(values, "gamepad")
    if values["gui"]:
        nodes["window"]["chase"] = True
    return nodes


def _learn(values: Mapping[str, Any]) -> Nodes:
    nodes = _learning(values, "learn") | _scripted_pilot(values)
    if values["takes"]:
        nodes["lesson"] = _pick(values, "takes")
        if values["lockstep"]:
            nodes["pilot"]["pause_in"] = "flying"
    return nodes


def _vehicle(values: Mapping[str, Any]) -> Nodes:
    from lfd_ros.autopilot.port import FORMS
    from lfd_ros.autopilot.vehicle import real_vehicle

    if not values["connection"]:
        raise LfdError(f"name the autopilot's port with connection:=, as {FORMS}")
    real_vehicle(values["vehicle"])
    on_hardware = _pick(values, "vehicle") | {"hardware": True}
    return {
        "mavlink_bridge": _pick(values, "vehicle", "connection", "shadow", "engage_channel", "record_channel"),
        "supervisor": on_hardware,
        "controller": on_hardware | _pick(values, "skill", "anchor", "speed", "mode", "excite") | {"repeat": False},
        "recorder": _pick(values, "vehicle") | {"folder": values["out"], "record": values["shadow"]},
    }


_COMMON = {
    "vehicle": Argument("quadrotor", "A shipped vehicle, or a vehicle file."),
    "maneuver": Argument("figure-eight", "The manoeuvre to fly."),
    "skill": Argument("", "The folder of a skill for the controller to start with."),
    "anchor": Argument("stored", "Fly the reference where it is 'stored', or from 'here'.", "stored|here"),
    "repeat": Argument(True, "Have the controller fly its reference again and again."),
    "speed": Argument(1.0, "Have the controller fly its reference at this share of its speed."),
    "mode": Argument("ilqr", "Fly with the 'ilqr' controller, or the skill's 'policy'.", "ilqr|policy"),
    "wind": Argument(0.0, "Mean wind speed, in m/s."),
    "seed": Argument(0, "Seed of the gusts, the sensor noise and the scripted pilot."),
    "gui": Argument(False, "Show the world in a window."),
    "lockstep": Argument(False, "Run as fast as the nodes answer, and repeatably, instead of in real time."),
    "clock": Argument(True, "Publish the simulated time on /clock."),
    "namespace": Argument(
        "", "A ROS namespace for every node, such as left or lab/left.", r"(?a)/?([A-Za-z_]\w*(/|$))*"
    ),
}
_LEARNING = {
    "method": Argument("default", "The learning method: 'default' or 'paper'.", "default|paper"),
    "out": Argument("", "The folder for demonstrations/ and skill/. By default a new one in out/."),
    "force": Argument(False, "Replace a skill in that folder."),
}
GRAPHS = {
    "sim": Graph(
        _COMMON
        | {
            "pilot": Argument(False, "Have the scripted pilot fly until the controller is engaged."),
            "record": Argument("", "A folder to record the whole flight in."),
        },
        _sim,
    ),
    "learn": Graph(
        _COMMON
        | {"takes": Argument(5, "How many takes to record and learn from. With 0, you call the services.")}
        | _LEARNING,
        _learn,
    ),
    "teleop": Graph(
        {name: argument for name, argument in _COMMON.items() if name not in ("maneuver", "lockstep")}
        | {
            "gui": Argument(True, "Show the world in a window, which also reads the keyboard."),
            "gamepad": Argument("xbox", "A gamepad profile: xbox, playstation, rc, or a file."),
            "driver": Argument(True, "Read the gamepad. With false, something else publishes joy."),
        }
        | _LEARNING,
        _teleop,
    ),
    "vehicle": Graph(
        {
            "connection": Argument("", "Required. The autopilot, as /dev/ttyAMA0:921600 or udpin:127.0.0.1:14540."),
            "vehicle": Argument("", "Required. Your own vehicle file, with a fence and a thrust curve."),
            "skill": Argument("", "The folder of the skill to fly. Without one, the controller hovers."),
            "anchor": Argument("here", "Fly the reference from 'here', or where it is 'stored'.", "stored|here"),
            "speed": Argument(1.0, "The share of its speed at which the skill is flown."),
            "mode": _COMMON["mode"],
            "excite": Argument(False, "Add small signals to the commands, to learn a better model from."),
            "shadow": Argument(False, "Compute and record the commands, and send none."),
            "engage_channel": Argument(0, "The RC channel of a switch that engages the controller. 0 is none."),
            "record_channel": Argument(0, "The RC channel of a switch that records. 0 is none."),
            "out": Argument("out/flights", "The folder for recordings."),
            "namespace": _COMMON["namespace"],
        },
        _vehicle,
    ),
}
