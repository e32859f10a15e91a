"""A skill as plain YAML and CSV."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lfd_ros.documents import Checked, Section, read_yaml, validated, write_yaml
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.formats import read_stored_flight, write_flight
from lfd_ros.flights.formats.csv_table import write_table
from lfd_ros.flights.formats.flight_csv import flight_columns, flight_from_table, read_flight_table
from lfd_ros.flights.ordering import REPEAT
from lfd_ros.flights.sampling import SAME_TIME_S, interpolate, snap_times
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES, ORIENTATION
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.folder import FORMAT, INDEX, new_skill_folder, read_index
from lfd_ros.skills.model_file import ModelFile, model_from_document, model_to_document, order_by_name
from lfd_ros.skills.parts import SkillParts
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.provenance import Provenance, Takes
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, MAX_REFERENCE_S, Reference
from lfd_ros.vehicle.file import Vehicle

CORRECTIONS = tuple(f"{kind}_correction_{axis}" for kind in ("force", "torque") for axis in "xyz")


class CostFile(Section):
    """The contents of cost.yaml: each weight by name."""

    q: dict[str, float]
    r: dict[str, float]


class PolicyFile(Section):
    """The contents of policy.yaml."""

    weights: dict[str, tuple[float, float, float, float]]
    """By feature, its weight in each of the four commands."""


def write_skill(skill: SkillParts, folder: Path, force: bool) -> None:
    """Write all of the skill's files, or none."""
    model, cost, policy = skill.model, skill.cost, skill.policy
    files = [f"flights/{number:02d}-{_file_stem(flight.name)}.csv" for number, flight in enumerate(skill.flights, 1)]
    documents: dict[str, Mapping[str, Any]] = {
        INDEX: {
            "format": FORMAT,
            "flights": [{"file": file, "name": flight.name} for file, flight in zip(files, skill.flights, strict=True)],
            "findings": skill.findings,
        },
        "vehicle.yaml": skill.vehicle.model_dump(exclude_none=True),
        "model.yaml": model_to_document(model),
        "provenance.yaml": skill.provenance.model_dump(mode="json", exclude_none=True),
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


def read_skill(folder: Path) -> SkillParts:
    """The skill in a folder of any released format."""
    index = read_index(folder)
    return SkillParts(
        _read(Vehicle, folder / "vehicle.yaml"),
        _read_model(folder / "model.yaml"),
        _read_reference(folder / "reference.csv"),
        _read_cost(folder / "cost.yaml"),
        _read_policy(folder / "policy.yaml"),
        tuple(replace(read_stored_flight(folder / flight.file), name=flight.name) for flight in index.flights),
        index.findings,
        _read_provenance(folder / "provenance.yaml", index.findings),
    )


def _read(section: type[Checked], path: Path) -> Checked:
    return validated(section, read_yaml(path), path)


def _read_model(path: Path) -> Model:
    stored = _read(ModelFile, path)
    with _blaming(path):
        return model_from_document(stored)


def _read_provenance(path: Path, findings: Mapping[str, Mapping[str, Any]]) -> Provenance:
    """Format 1 has no such file, and kept some of these facts among its findings."""
    if path.exists():
        return _read(Provenance, path)
    takes = {key: value for key, value in findings.get("trajectory", {}).items() if key in Takes.model_fields}
    return validated(Provenance, {"method": findings.get("dynamics", {}).get("method"), "takes": takes}, path)


def _read_cost(path: Path) -> Cost:
    stored = _read(CostFile, path)
    with _blaming(path):
        q, r = order_by_name("q", stored.q, ERROR_NAMES), order_by_name("r", stored.r, COMMAND_NAMES)
        return Cost(np.array(q), np.array(r))


def _read_policy(path: Path) -> Policy | None:
    if not path.exists():
        return None
    weights = _read(PolicyFile, path).weights
    return Policy(tuple(weights), np.reshape(list(weights.values()), (-1, 4)).T)


def _read_reference(path: Path) -> Reference:
    """The knots of a reference file, which may have been edited to any rate and start."""
    table = read_flight_table(path)
    flight = replace(flight_from_table(table, CORRECTIONS, is_trusted=True), name=str(path))
    flight.require("position", "orientation", "inputs", purpose="a skill's reference")
    numbers = table.numbers(["t", *(name for name in CORRECTIONS if name in table.names)])
    if damage := table.find_damage(numbers["t"]) + tuple(each for each in flight.damage if each.cause != REPEAT):
        raise LfdError(f"{damage[0].place}: a reference must be whole, but {damage[0].cause.partition(',')[0]}")
    rows = np.searchsorted(numbers["t"], flight.times, side="right") - 1
    corrections = np.column_stack([numbers.get(name, np.zeros(len(table.lines))) for name in CORRECTIONS])[rows]
    with _blaming(path):
        if flight.input_names != COMMAND_NAMES:
            raise LfdError(f"the inputs must be {', '.join(COMMAND_NAMES)}, not {', '.join(flight.input_names)}")
        if flight.duration > MAX_REFERENCE_S:
            raise LfdError(f"it lasts {flight.duration:g} s, over the limit of {MAX_REFERENCE_S:g} s. Is t in seconds?")
        times = flight.times[0] + KNOT_PERIOD_S * np.arange(int((flight.duration + SAME_TIME_S) / KNOT_PERIOD_S) + 1)
        times = snap_times(times, flight.times)
        on_knots = np.array_equal(times, flight.times)
        knots = flight if on_knots else flight.resampled(times)
        if not on_knots:
            corrections = interpolate(flight.times, np.nan_to_num(corrections), times)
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
