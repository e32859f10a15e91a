"""Which nodes each launch starts, and with what. `lfd launch` and the launch files both read this."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.numbering import new_folder
from lfd_ros.nodes.common.settings import LEARNERS, REAL_VEHICLE, SHARED, Setting, pick_settings

ESSENTIAL = ("simulator", "mavlink_bridge", "supervisor", "window", "lesson")
BAD_SETTINGS = 2
"""The exit code of a node that could not start."""


@dataclass(frozen=True)
class Process:
    """One node of a graph, with the values of its parameters."""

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
    """One launch: its arguments, and the nodes that follow from them."""

    arguments: Mapping[str, Setting]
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
        nodes["recorder"] = {"folder": values["record"], "record": True, "origin": "simulated"}
    return nodes


def _learning(values: Mapping[str, Any], stem: str) -> Nodes:
    out = Path(values["out"] or new_folder(Path("out"), stem))
    flights, skill = str(out / "demonstrations"), out / "skill"
    if skill.exists() and not values["force"]:
        raise LfdError(f"{skill} exists. Choose another folder, or replace the skill with force:=true")
    nodes = _flying(values) | {"recorder": {"folder": flights, "origin": "simulated"}}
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
    from lfd_ros.autopilot.mavlink.port import FORMS
    from lfd_ros.autopilot.real_vehicle import load_real_vehicle

    if not values["connection"]:
        raise LfdError(f"name the autopilot's port with connection:=, as {FORMS}")
    load_real_vehicle(values["vehicle"])
    on_hardware = _pick(values, "vehicle") | {"hardware": True}
    return {
        "mavlink_bridge": _pick(values, "vehicle", "connection", "shadow", "engage_channel", "record_channel"),
        "supervisor": on_hardware,
        "controller": on_hardware | _pick(values, "skill", "anchor", "speed", "mode", "excite") | {"repeat": False},
        "recorder": _pick(values, "vehicle") | {"folder": values["out"], "record": values["shadow"], "origin": "real"},
    }


_NAMESPACE = Setting("", "A ROS namespace for every node, such as left or lab/left.", r"(?a)/?([A-Za-z_]\w*(/|$))*")
_GUI = Setting(False, "Show the world in a window, which also reads the keyboard.")
_SIMULATED = pick_settings(
    "vehicle skill anchor speed mode wind seed clock",
    repeat=replace(SHARED["repeat"], default=True),
    gui=_GUI,
    namespace=_NAMESPACE,
)
_SCRIPTED = _SIMULATED | pick_settings("maneuver lockstep")
_LEARNING = pick_settings(
    "method",
    out=Setting("", "The folder for demonstrations/ and skill/. By default a new one in out/."),
    force=Setting(False, "Replace a skill in that folder."),
)
_SIM = {
    "pilot": Setting(False, "Have the scripted pilot fly until the controller is engaged."),
    "record": Setting("", "A folder to record the whole flight in."),
}
_TELEOP = pick_settings(
    "gamepad",
    gui=replace(_GUI, default=True),
    driver=Setting(True, "Read the gamepad. With false, something else publishes joy."),
)
_VEHICLE = pick_settings(
    "connection skill speed mode excite shadow engage_channel record_channel",
    vehicle=REAL_VEHICLE,
    anchor=replace(SHARED["anchor"], default="here"),
    out=Setting("out/flights", "The folder for recordings."),
    namespace=_NAMESPACE,
)
GRAPHS = {
    "sim": Graph(_SCRIPTED | _SIM, _sim),
    "learn": Graph(_SCRIPTED | pick_settings("takes") | _LEARNING, _learn),
    "teleop": Graph(_SIMULATED | _TELEOP | _LEARNING, _teleop),
    "vehicle": Graph(_VEHICLE, _vehicle),
}
