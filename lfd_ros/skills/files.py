"""A skill as plain YAML and CSV. Every number is stored under its name, so the feature libraries can grow."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import Checked, Section, read_yaml, require_known, validated, write_yaml
from lfd_ros.dynamics.library import feature_names
from lfd_ros.dynamics.model import NOISE_NAMES, Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight_csv import flight_columns, flight_from_table
from lfd_ros.flights.formats import read_flight, write_flight
from lfd_ros.flights.sampling import SAME_TIME, interpolated, snapped
from lfd_ros.flights.table import read_table, write_table
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES, ORIENTATION
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.folder import FORMAT, INDEX, new_skill_folder, read_index
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.reference import KNOT_PERIOD, LONGEST_REFERENCE, Reference
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.vehicle import Vehicle

AXES = ("x", "y", "z")
CORRECTIONS = tuple(f"{kind}_correction_{axis}" for kind in ("force", "torque") for axis in AXES)


class ModelFile(Section):
    inputs: tuple[str, ...] = COMMAND_NAMES
    thrust_lag: float
    rate_lag: float
    delay: float = 0.0
    noise: dict[str, float] = dict.fromkeys(NOISE_NAMES, 0.0)
    """Format 1 has none."""
    force: dict[str, dict[str, float]]
    torque: dict[str, dict[str, float]]


class CostFile(Section):
    q: dict[str, float]
    r: dict[str, float]


class PolicyFile(Section):
    weights: dict[str, tuple[float, float, float, float]]
    """By feature, its weight in each of the four commands."""


def write_skill(skill: Skill, folder: Path, force: bool) -> None:
    model, cost, policy = skill.model, skill.cost, skill.policy
    force_names, torque_names = feature_names(model.input_names)
    files = [f"flights/{number:02d}-{_file_stem(flight.name)}.csv" for number, flight in enumerate(skill.flights, 1)]
    documents: dict[str, Mapping[str, Any]] = {
        INDEX: {
            "format": FORMAT,
            "flights": [{"file": file, "name": flight.name} for file, flight in zip(files, skill.flights, strict=True)],
            "findings": skill.findings,
        },
        "vehicle.yaml": skill.vehicle.model_dump(exclude_none=True),
        "model.yaml": {
            "inputs": model.input_names,
            "thrust_lag": model.thrust_lag,
            "rate_lag": model.rate_lag,
            "delay": model.delay,
            "noise": dict(zip(NOISE_NAMES, model.noise, strict=True)),
            "force": _by_name(model.force, force_names),
            "torque": _by_name(model.torque, torque_names),
        },
        "cost.yaml": {
            "q": dict(zip(ERROR_NAMES, cost.q, strict=True)),
            "r": dict(zip(COMMAND_NAMES, cost.r, strict=True)),
        },
    }
    if policy:
        if len(set(policy.features)) < len(policy.features):
            raise LfdError(f"the policy's features need distinct names, not {', '.join(policy.features)}")
        documents["policy.yaml"] = {"weights": dict(zip(policy.features, policy.weights.T, strict=True))}
    corrections = dict(zip(CORRECTIONS, skill.reference.corrections.T, strict=True))
    knots = skill.reference.as_flight()
    with new_skill_folder(folder, force) as draft:
        for name, document in documents.items():
            write_yaml(_plain(document), draft / name)
        write_table(flight_columns(replace(knots, times=knots.times.round(9))) | corrections, draft / "reference.csv")
        for file, flight in zip(files, skill.flights, strict=True):
            write_flight(flight, draft / file)


def read_skill(folder: Path) -> Skill:
    index = read_index(folder)
    return Skill(
        _read(Vehicle, folder / "vehicle.yaml"),
        _read_model(folder / "model.yaml"),
        _read_reference(folder / "reference.csv"),
        _read_cost(folder / "cost.yaml"),
        _read_policy(folder / "policy.yaml"),
        tuple(replace(read_flight(folder / flight.file, check=False), name=flight.name) for flight in index.flights),
        index.findings,
    )


def _read(section: type[Checked], path: Path) -> Checked:
    return validated(section, read_yaml(path), path)


def _read_model(path: Path) -> Model:
    stored = _read(ModelFile, path)
    force_names, torque_names = feature_names(stored.inputs)
    with _blaming(path):
        force = _from_names("force", stored.force, force_names)
        torque = _from_names("torque", stored.torque, torque_names)
        noise = np.array(_in_order("noise", stored.noise, NOISE_NAMES))
        return Model(force, torque, stored.thrust_lag, stored.rate_lag, stored.delay, stored.inputs, noise)


def _read_cost(path: Path) -> Cost:
    stored = _read(CostFile, path)
    with _blaming(path):
        return Cost(np.array(_in_order("q", stored.q, ERROR_NAMES)), np.array(_in_order("r", stored.r, COMMAND_NAMES)))


def _read_policy(path: Path) -> Policy | None:
    if not path.exists():
        return None
    weights = _read(PolicyFile, path).weights
    return Policy(tuple(weights), np.reshape(list(weights.values()), (-1, 4)).T)


def _read_reference(path: Path) -> Reference:
    """The knots of a reference file, which may have been edited to any rate and start."""
    table = read_table(path, "t")
    flight = replace(flight_from_table(table, read_elsewhere=CORRECTIONS), name=str(path))
    flight.require("position", "orientation", "inputs", purpose="a skill's reference")
    numbers = table.numbers(["t", *(name for name in CORRECTIONS if name in table.names)])
    rows = np.searchsorted(numbers["t"], flight.times, side="right") - 1
    corrections = np.column_stack([numbers.get(name, np.zeros(len(table.lines))) for name in CORRECTIONS])[rows]
    with _blaming(path):
        if flight.input_names != COMMAND_NAMES:
            raise LfdError(f"the inputs must be {', '.join(COMMAND_NAMES)}, not {', '.join(flight.input_names)}")
        if flight.duration > LONGEST_REFERENCE:
            raise LfdError(
                f"it lasts {flight.duration:g} s, over the limit of {LONGEST_REFERENCE:g} s. Is t in seconds?"
            )
        times = flight.times[0] + KNOT_PERIOD * np.arange(int((flight.duration + SAME_TIME) / KNOT_PERIOD) + 1)
        times = snapped(times, flight.times)
        on_knots = np.array_equal(times, flight.times)
        knots = flight if on_knots else flight.resampled(times)
        if not on_knots:
            corrections = interpolated(flight.times, np.nan_to_num(corrections), times)
        if (unknown := np.isnan(np.c_[knots.states, knots.inputs]).any(axis=1)).any():
            raise LfdError(f"there is a gap or an empty cell at t = {times[unknown.argmax()]:g} s")
        reference = Reference(knots.states, knots.inputs, np.nan_to_num(corrections))
    # They are unit quaternions already, and normalising them again may have changed a last digit.
    reference.states[:, ORIENTATION] = knots.orientations
    return reference


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except LfdError as error:
        raise LfdError(f"{path}: {error}") from None


def _by_name(coefficients: Array, names: Sequence[str]) -> dict[str, dict[str, float]]:
    return {
        axis: {name: value for name, value in zip(names, row, strict=True) if value}
        for axis, row in zip(AXES, coefficients, strict=True)
    }


def _from_names(key: str, stored: Mapping[str, Mapping[str, float]], names: Sequence[str]) -> Array:
    rows = _in_order(key, stored, AXES)
    return np.array([_in_order(f"{key}.{axis}", row, names, 0.0) for axis, row in zip(AXES, rows, strict=True)])


def _in_order(key: str, stored: Mapping[str, Any], names: Sequence[str], default: float | None = None) -> list[Any]:
    """The values of `names`, whose letter case does not matter. With no `default`, each must be there."""
    values = {name.lower(): value for name, value in stored.items()}
    if len(values) < len(stored):
        raise LfdError(f"{key} has a name twice, in different letter case")
    require_known(f"name in {key}:", values, [name.lower() for name in names])
    if default is None and (missing := [name for name in names if name not in values]):
        raise LfdError(f"{key}.{missing[0]} is missing")
    return [values.get(name.lower(), default) for name in names]


def _file_stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", Path(name).stem, flags=re.ASCII).strip("-")[:60] or "flight"


def _plain(value: Any) -> Any:
    """`value` in the types that YAML holds without tags."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise LfdError(f"a skill holds only plain data, not {type(value).__name__} {value!r:.40}")
