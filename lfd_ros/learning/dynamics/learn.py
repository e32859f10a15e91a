"""From flights to a model, and what there is to say about it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import require_known
from lfd_ros.dynamics.features import AIRSPEED
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.recent_wind import CALM_M_S
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.findings import collect_findings, prediction_errors
from lfd_ros.learning.dynamics.refinement import refine_fit
from lfd_ros.learning.dynamics.regression import regress_terms, ridge_one_step
from lfd_ros.learning.dynamics.sparse import split_folds
from lfd_ros.learning.dynamics.terms import Terms
from lfd_ros.learning.dynamics.wind import FlightWind
from lfd_ros.learning.dynamics.windows import WINDOW_STEPS, PredictionWindows
from lfd_ros.learning.logs.dataset import build_dataset
from lfd_ros.vehicle.file import Vehicle

# Lags that are shorter than a model allows look like a negative delay of up to this.
LATE_TOLERANCE_S = 0.015


@dataclass(frozen=True, eq=False)
class Identification:
    """What some flights show of the vehicle that flew them, and of the air."""

    model: Model
    refits: list[Model]
    """Each without some of the takes, and moved from `model` to where the jackknife says that the truth may be."""
    winds: list[FlightWind]
    unfitted: frozenset[str]
    """The names of the terms that kept their first guess."""
    apparent_delay: float
    """Roughly, in s. It is negative if the commands are stamped after their effects."""
    findings: dict[str, Any]


_latest: dict[bytes, Identification] = {}


def learn_dynamics(
    flights: Sequence[Flight], vehicle: Vehicle, method: str = "default"
) -> tuple[Model, dict[str, Any]]:
    """The model of the vehicle that flew `flights`, and the findings as plain data.

    The default starts from the vehicle's nominal model and changes what the flights show to be wrong with it. The
    method "paper" is plain ridge regression of one step's change.
    """
    require_known("method", [method], ("default", "paper"))
    if method == "default":
        found = identify(flights, vehicle)
        return found.model, deepcopy(found.findings)
    dataset = build_dataset(flights, vehicle)
    windows, model = PredictionWindows(dataset), replace(ridge_one_step(dataset), noise=dataset.noise)
    folds = (windows.starts[rows] for rows in split_folds(len(windows)))
    held_out = [
        ridge_one_step(windows.dataset.without(slice(starts[0], starts[-1] + WINDOW_STEPS + 1))) for starts in folds
    ]
    errors = prediction_errors(windows, held_out, Model.nominal(vehicle.nominal), np.zeros((len(windows), 3)))
    return model, collect_findings(dataset, model, [], method=method, held_out=errors, undetermined=[])


def identify(flights: Sequence[Flight], vehicle: Vehicle) -> Identification:
    """The default method. The latest result is kept, since the gate asks for it again after learning."""
    hashed = hashlib.sha256(repr(vehicle).encode())
    for flight in flights:
        hashed.update(repr((flight.name, flight.input_names)).encode())
        hashed.update(np.c_[flight.times, flight.states, flight.inputs].tobytes())
    if (found := _latest.get(hashed.digest())) is None:
        found = _identify(flights, vehicle)
        _latest.clear()
        _latest[hashed.digest()] = found
    return found


def _identify(flights: Sequence[Flight], vehicle: Vehicle) -> Identification:
    dataset = build_dataset(flights, vehicle)
    windows, terms = PredictionWindows(dataset), Terms.of(dataset, vehicle)
    starts, apparent_delay = regress_terms(dataset, terms)
    # A side force that follows the angular acceleration looks like an error in timing, so it needs trusted stamps.
    is_flap = np.array(["alpha" in name for name in terms.names]) & (terms.rows < 2)
    fit = refine_fit(windows, terms, starts, ~is_flap | (apparent_delay >= -LATE_TOLERANCE_S))
    winds, names = fit.wind.by_flight(), np.array(terms.names)
    # The prior's drag is there only to carry the wind.
    is_kept = fit.chosen[(terms.rows >= 0) & (terms.rows < 3)].reshape(3, -1)[:, AIRSPEED]
    is_kept |= any(wind.speed >= CALM_M_S for wind in winds)

    def model_of(values: Array) -> Model:
        model = replace(terms.model(values), noise=dataset.noise)
        model.force[:, AIRSPEED] *= is_kept
        return model

    model, spread = model_of(fit.values), (len(fit.refits) - 1) ** 0.5
    steady = fit.wind.steady[windows.spells]
    errors = prediction_errors(windows, list(map(model_of, fit.held_out)), Model.nominal(vehicle.nominal), steady)
    # The terms that every vehicle has matter most, so they come first.
    undetermined = np.r_[names[fit.undetermined & terms.essential], names[fit.undetermined & ~terms.essential]]
    choices = {"penalty": fit.penalty, "chosen": names[fit.chosen].tolist(), "undetermined": undetermined.tolist()}
    return Identification(
        model,
        [model_of(fit.values + spread * (values - fit.values)) for values in fit.refits],
        winds,
        frozenset(names[~fit.chosen].tolist()),
        apparent_delay,
        collect_findings(dataset, model, winds, method="default", held_out=errors, **choices),
    )
