"""What a flight holds, what is wrong with it and what can be learned from it, as plain data."""

from __future__ import annotations

from typing import Any

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.consistency import find_inconsistencies
from lfd_ros.flights.faults import list_faults
from lfd_ros.flights.flight import CHANNELS, THROTTLE_NAMES, Flight
from lfd_ros.flights.jumps import stitch_path
from lfd_ros.flights.origin import list_fliers, measure_tracking
from lfd_ros.flights.sampling import find_gap_steps, usual_step
from lfd_ros.flights.stretches import mode_spans
from lfd_ros.flights.throttle import NO_CURVE
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.logs.bad_rows import GAP
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, TOO_SHORT, build_dataset
from lfd_ros.learning.logs.noise import denoise
from lfd_ros.learning.trajectory.screening import check_flights, has_path
from lfd_ros.vehicle.file import Vehicle


def survey(flight: Flight) -> dict[str, Any]:
    """Times count from the first row. docs/logs.md lists the keys."""
    elapsed = (flight.times - flight.times[0]).round(3)
    values = np.c_[flight.states, flight.inputs]
    known = elapsed[np.isfinite(values[:, np.isfinite(values).any(axis=0)]).all(axis=1)]
    # With the ends, so that a signal which starts late or stops early shows too.
    known = np.unique(np.r_[elapsed[0], known, elapsed[-1]])
    holes = np.flatnonzero(find_gap_steps(known))
    faults: list[dict[str, Any]] = [{"cause": doubt.text, "spans_s": []} for doubt in find_inconsistencies(flight)]
    faults += [{"cause": fault.cause, "count": fault.number, "spans_s": fault.spans} for fault in list_faults(flight)]
    vehicle = Vehicle.load("quadrotor")
    try:
        dataset = build_dataset([flight], vehicle)
    except LfdError as error:
        dynamics = _verdict(False, f"{error}.")
    else:
        for each in dataset.omissions:
            if each.reason not in (GAP, TOO_SHORT):
                faults.append({"cause": each.reason, "spans_s": each.spans})
        dynamics = _verdict(
            True, f"From {dataset.usable.sum() * DATASET_STEP_S:.0f} s of flying. {_model(flight, dataset.channels)}"
        )
    feedback = _feedback(flight)
    inputs = list(flight.input_names) if flight.has("inputs") else []
    return {
        "name": flight.name,
        "origin": flight.origin,
        "flown_by": list_fliers(flight),
        **({} if (distance := measure_tracking(flight)) is None else {"rms_reference_m": round(distance, 4)}),
        "rows": len(flight),
        "start_s": float(flight.times[0]),
        "duration_s": round(flight.duration, 3),
        "rate_hz": _hertz(flight),
        "channels": {
            name: {"derived": name in flight.derived, "rate_hz": _hertz(flight, name)}
            for name in CHANNELS
            if flight.has(name)
        },
        "inputs": inputs,
        "input_rate_hz": _hertz(flight, *(name for name in flight.logged_hz if name not in CHANNELS))
        if inputs
        else None,
        "thrust_curve": flight.thrust_curve.model_dump() if flight.thrust_curve else None,
        **_extent(flight),
        "modes": [{"mode": mode, "start_s": round(a, 2), "end_s": round(b, 2)} for mode, a, b in mode_spans(flight)],
        "gaps_s": np.c_[known[holes], known[holes + 1]].tolist(),
        "faults": faults,
        "learnable": {
            "dynamics": dynamics,
            "trajectory": _trajectory(flight, vehicle),
            "cost": feedback,
            "policy": feedback,
        },
    }


def _verdict(possible: bool, note: str) -> dict[str, Any]:
    return {"possible": possible, "note": note[:1].upper() + note[1:]}


def _trajectory(flight: Flight, vehicle: Vehicle) -> dict[str, Any]:
    try:
        check_flights([denoise(stitch_path(flight))], vehicle)
    except LfdError as error:
        return _verdict(False, f"{error}.".replace("?.", "?"))
    return _verdict(True, "")


def _feedback(flight: Flight) -> dict[str, Any]:
    commanded = flight.has("inputs") and flight.input_names in (COMMAND_NAMES, THROTTLE_NAMES)
    if not (has_path(flight) and flight.has("orientation") and commanded):
        return _verdict(False, "It needs position, orientation and the standard command.")
    return _verdict(True, "It needs the vehicle's thrust curve." * (flight.input_names == THROTTLE_NAMES))


def _model(flight: Flight, channels: list[str]) -> str:
    if "velocity" not in channels:
        return "Only the response of the rates."
    if flight.input_names == THROTTLE_NAMES:
        return NO_CURVE
    return "The model can be flown." if flight.input_names == COMMAND_NAMES else "It predicts, but cannot be flown."


def _hertz(flight: Flight, *signals: str) -> float:
    """Of the slowest of `signals`, or else of the rows."""
    rows = 1 / (usual_step(flight.times) or np.inf)
    return float(f"{min((flight.logged_hz.get(name, rows) for name in signals), default=rows):.3g}")


def _extent(flight: Flight) -> dict[str, Any]:
    extent: dict[str, Any] = {}
    if flight.has("position"):
        extent["height_m"] = np.nanquantile(flight.positions[:, 2], [0, 1]).round(3).tolist()
    speeds = np.linalg.norm(flight.velocities, axis=1)
    if np.isfinite(speeds).any():
        extent["max_speed_m_s"] = round(float(np.nanmax(speeds)), 3)
    return extent
