"""What there is to say about a learned model: plain data, and sentences for users."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lfd_ros.arrays import Array, round_figure
from lfd_ros.dynamics.channels import blank_channels
from lfd_ros.dynamics.model import NOISE_NAMES, Model
from lfd_ros.dynamics.priors import NOTABLE_WIND_M_S
from lfd_ros.dynamics.scoring import extrapolate_position, mean_errors
from lfd_ros.flights.flight import THROTTLE_NAMES
from lfd_ros.flights.throttle import NO_CURVE
from lfd_ros.geometry.state import ORIENTATION
from lfd_ros.learning.dynamics.sparse import split_folds
from lfd_ros.learning.dynamics.terms import MAX_TIMING_STEP_S, TIMINGS, shows_timing
from lfd_ros.learning.dynamics.wind import FlightWind
from lfd_ros.learning.dynamics.windows import WINDOW_S, PredictionWindows
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, Dataset

MAX_SPANS_NAMED = 3
RATE_GAIN_TERMS = {"roll": "torque.x.u_wx", "pitch": "torque.y.u_wy", "yaw": "torque.z.u_wz"}
MAX_WINDS_NAMED = 5


def prediction_errors(
    windows: PredictionWindows, held_out: Sequence[Model], nominal: Model, winds: Array
) -> dict[str, Any]:
    """Mean errors at the end of the windows. Each fold of them is predicted by its own model, fitted without it."""
    folds = zip(held_out, split_folds(len(windows)), strict=True)
    predictions = {
        "model": np.concatenate([windows.predicted(model, winds)[1][rows] for model, rows in folds]),
        "constant_velocity": extrapolate_position(windows.first_states, WINDOW_S),
    }
    if nominal.input_names == windows.dataset.flight.input_names:
        predictions["nominal"] = windows.predicted(nominal, winds)[1]
    actual = blank_channels(windows.last_states, windows.dataset.channels)
    errors: dict[str, Any] = {"horizon_s": WINDOW_S}
    for name, states in predictions.items():
        states[:, ORIENTATION] /= np.linalg.norm(states[:, ORIENTATION], axis=1, keepdims=True)
        errors[name] = {channel: round_figure(error) for channel, error in mean_errors(states, actual).items()}
    return errors


def collect_findings(dataset: Dataset, model: Model, winds: Sequence[FlightWind], **figures: Any) -> dict[str, Any]:
    """The findings that docs/dynamics.md lists, with `figures` among them."""
    found = {
        "flying_s": round(float(dataset.usable.sum() * DATASET_STEP_S), 2),
        **{f"{timing}_s": round_figure(getattr(model, timing)) for timing in TIMINGS},
        "noise": dict(zip(NOISE_NAMES, map(round_figure, model.noise), strict=True)),
        "winds": [
            {"flight": wind.flight, "mean_m_s": np.round(wind.mean, 2).tolist(), "gusts_m_s": round(wind.gusts, 2)}
            for wind in winds
        ],
        **figures,
        "left_out": [
            {"flight": each.flight, "reason": each.reason, "seconds": round(each.seconds, 2), "spans_s": each.spans}
            for each in dataset.omissions
        ],
    }
    notes = [*_summary(found), *_on_the_wind(winds, found), *_warnings(dataset, model, found), *_omissions(dataset)]
    return found | {"notes": notes}


def _summary(found: dict[str, Any]) -> Iterator[str]:
    errors = found["held_out"]
    if channel := next(iter(errors["model"]), None):
        name, unit = channel.split("_", 1)
        unit = unit.replace("_", "/")
        yield (
            f"From {found['flying_s']:.0f} s of flying, the model predicts held-out {name} {WINDOW_S:g} s ahead within "
            f"{errors['model'][channel]:.2g} {unit} on average, against {errors['constant_velocity'][channel]:.2g} "
            f"{unit} at constant velocity."
        )
    if undetermined := found["undetermined"]:
        yield (
            f"The flights did not determine {len(undetermined)} of the model's terms, which keep their first guess: "
            f"{', '.join(undetermined[:4])}{' and others' * (len(undetermined) > 4)}. Livelier flying would help."
        )


def _on_the_wind(winds: Sequence[FlightWind], found: dict[str, Any]) -> Iterator[str]:
    if not (windy := [wind for wind in winds if wind.speed >= NOTABLE_WIND_M_S]):
        return
    # A wind is named by where it comes from, clockwise from north.
    listed = ", ".join(
        f"{wind.speed:.1f} m/s from {np.degrees(np.arctan2(-wind.mean[0], -wind.mean[1])).round() % 360:.0f}° "
        f"with gusts of {wind.gusts:.1f} in {wind.flight}"
        for wind in sorted(windy, key=lambda wind: -wind.speed)[:MAX_WINDS_NAMED]
    )
    more = f", and less in {len(windy) - MAX_WINDS_NAMED} more" * (len(windy) > MAX_WINDS_NAMED)
    yield f"The wind was {listed}{more}. It is kept out of the skill."
    if {"force.x.vx", "force.y.vy"} & set(found["undetermined"]):
        yield "The flights are too slow to show the drag, so the wind is rough: it assumes a usual drag."


def _warnings(dataset: Dataset, model: Model, found: dict[str, Any]) -> Iterator[str]:
    if "velocity" not in dataset.channels:
        yield "The logs have no orientation or no velocity, so only the response of the rates was learned."
    if model.input_names == THROTTLE_NAMES:
        yield NO_CURVE
    elif not model.flyable:
        inputs = ", ".join(model.input_names)
        yield f"The inputs are {inputs}, not the standard command: the model predicts, but cannot be flown."
    elif model.thrust_gain <= 0 or (model.rate_gains.diagonal() <= 0).any():
        yield "In this model an input acts the wrong way. Check the signs and the frame of the logs."
    else:
        yield from describe_nominal_parts(dataset, found["undetermined"])
    errors = found["held_out"]
    if all(errors["model"].get(channel, np.inf) >= error for channel, error in errors["constant_velocity"].items()):
        yield "The model predicts no better than constant velocity. Check the logs' frames, units and clocks."


def describe_nominal_parts(dataset: Dataset, undetermined: Sequence[str]) -> Iterator[str]:
    """Sentences on the parts of a rate loop that the dataset cannot show."""
    if unclear := [axis for axis, gain in RATE_GAIN_TERMS.items() if gain in undetermined]:
        yield (
            f"The logs cannot show the rate gain in {' and '.join(unclear)}, which stays nominal. "
            "Fly sharper turns, in calmer air."
        )
    if not shows_timing(dataset):
        yield (
            f"The commands are logged at under {1 / MAX_TIMING_STEP_S:.0f} Hz, too slowly to show the lags and the "
            "delay, which stay nominal. Log them faster."
        )


def _omissions(dataset: Dataset) -> Iterator[str]:
    for each in dataset.omissions:
        spans = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in each.spans[:MAX_SPANS_NAMED])
        more = f" and {len(each.spans) - MAX_SPANS_NAMED} more" * (len(each.spans) > MAX_SPANS_NAMED)
        yield f"Left out {each.seconds:.1f} s of {each.flight}, where {each.reason}: {spans}{more}."
