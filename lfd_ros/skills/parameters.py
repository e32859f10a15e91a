"""A skill as flat, named values: the controller node's parameters. Each is called `part.field`, as on `Skill`."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfd_ros.arrays import check_array
from lfd_ros.errors import LfdError
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.skill import Skill
from lfd_ros.vehicle.file import Vehicle

log = logging.getLogger(__name__)

EMPTY_POLICY = Policy((), np.zeros((4, 0)))
VEHICLE, PROVENANCE = "vehicle_json", "provenance_json"
REPLACES, MODE = "replaces", "mode"
OUTDATED_UPDATE = "the skill in use has changed since this update was made"


@dataclass(frozen=True)
class SkillField:
    """One parameter of a skill."""

    shape: tuple[int, ...] | None
    """What the flat numbers are folded into, row by row, with -1 for any length. None for a list of names."""
    description: str


FIELDS = {
    "cost.q": SkillField((12,), "Weights on the errors in position, attitude, velocity and rates, three each."),
    "cost.r": SkillField((4,), "Weights on the departures from the planned thrust and three rates."),
    "model.force": SkillField((3, -1), "Coefficients of the force features: one row each for body x, y and z."),
    "model.torque": SkillField((3, -1), "Coefficients of the torque features: one row each for body x, y and z."),
    "model.thrust_lag": SkillField((), "Time constant of the thrust, in s."),
    "model.rate_lag": SkillField((), "Time constant of the angular acceleration, in s."),
    "model.delay": SkillField((), "Time from a state to the effect of the command that answers it, in s."),
    "model.noise": SkillField((4,), "Standard deviations of the measured position, attitude, velocity and rates."),
    "reference.states": SkillField((-1, 13), "The state at each knot."),
    "reference.inputs": SkillField((-1, 4), "The planned command at each knot."),
    "reference.corrections": SkillField(
        (-1, 6), "Force per mass and angular acceleration added to the model at each knot."
    ),
    "policy.features": SkillField(None, "Names of the policy's features. Empty when there is no policy."),
    "policy.weights": SkillField((4, -1), "Weights of those features: one row each for thrust and the three rates."),
}


def to_parameters(skill: Skill) -> dict[str, Any]:
    """Every field of `skill`, as a number, a list of numbers or a list of names."""
    parameters: dict[str, Any] = {}
    for name, field in FIELDS.items():
        part, attribute = name.split(".")
        value = getattr(getattr(skill, part) or EMPTY_POLICY, attribute)
        if field.shape is None:
            parameters[name] = list(value)
        else:
            parameters[name] = np.ravel(value).tolist() if field.shape else float(value)
    return parameters


def with_parameters(skill: Skill, parameters: Mapping[str, Any]) -> Skill:
    """`skill` with some or all of its fields replaced, and checked. Parts that are not named stay the same objects."""
    changes: dict[str, dict[str, Any]] = {}
    for name, value in parameters.items():
        part, attribute = name.split(".")
        changes.setdefault(part, {})[attribute] = _reshape_value(name, value)
    parts: dict[str, Any] = {
        part: replace(getattr(skill, part) or EMPTY_POLICY, **fields) for part, fields in changes.items()
    }
    skill = replace(skill, **parts)
    return skill if skill.policy and skill.policy.features else replace(skill, policy=None)


def digest_parameters(parameters: Mapping[str, Any]) -> str:
    """A short name for a full set of valid parameters, which changes when any of them does."""
    hashed = hashlib.sha256()
    for name, field in FIELDS.items():
        value = parameters[name]
        hashed.update(name.encode())
        hashed.update(" ".join(value).encode() if field.shape is None else np.asarray(value, dtype=float).tobytes())
    return hashed.hexdigest()[:12]


def _reshape_value(name: str, value: Any) -> Any:
    shape = FIELDS[name].shape
    if shape is None:
        if isinstance(value, str) or not isinstance(value, Sequence) or not all(isinstance(v, str) for v in value):
            raise LfdError(f"{name} must be a list of names")
        return tuple(value)
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "if" or numbers.ndim != bool(shape):
        raise LfdError(f"{name} must be {'a list of numbers' if shape else 'a number'}")
    if not shape:
        return float(check_array(name, numbers))
    try:
        return numbers.reshape(shape if numbers.size else [max(length, 0) for length in shape])
    except ValueError:
        multiple = "a multiple of " if -1 in shape else ""
        raise LfdError(f"{name} must hold {multiple}{max(shape)} numbers, not {numbers.size}") from None


def on_vehicle(skill: Skill, vehicle: Vehicle) -> Skill:
    """`skill` with the limits of the vehicle that is to fly it."""
    if skill.vehicle.name != vehicle.name:
        log.warning("This skill was learned for %s, but the vehicle is %s.", skill.vehicle.name, vehicle.name)
    return replace(skill, vehicle=vehicle)
