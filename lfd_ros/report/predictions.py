"""The model's predictions against real motion, on a flight that it has not seen if there is one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.prediction import predict
from lfd_ros.dynamics.scoring import extrapolate_position
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.logs.dataset import build_dataset
from lfd_ros.report.charts import BLUE, Line, Pen, time_chart
from lfd_ros.report.flying import ERROR_TITLES, RATE_TITLES, column_rms, error_sizes, format_figure
from lfd_ros.report.section import PageSection, PageTable
from lfd_ros.report.subject import ReportSubject, is_among, state_errors
from lfd_ros.vehicle.file import Vehicle

HORIZON_S = 0.5
# Every row starts a prediction of its own, so a long flight is judged by this many seconds from its middle.
MAX_STRETCH_S = 60.0
VELOCITY_TITLES = ("Eastward, m/s", "Northward, m/s", "Upward, m/s")
REAL, PREDICTED = Pen("real", "#c3c9d2", 4.5), Pen("predicted", BLUE, 1.3)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One flight beside the model's predictions of it."""

    real: Flight
    predicted: Flight
    held_out: bool
    errors: dict[str, Array]
    """By predictor, the RMS errors in the units of `ERROR_TITLES`."""

    @property
    def data(self) -> str:
        return "held-out data" if self.held_out else "training data"


def predict_flight(evidence: ReportSubject) -> Prediction | None:
    """On the first flight that the model can follow, held-out ones first."""
    if not (skill := evidence.skill) or "dynamics" not in skill.findings:
        return None
    # Without the flights that it was learned from, nothing is known to be held out.
    unseen = {track: bool(skill.flights) and not is_among(track.flight, skill.flights) for track in evidence.recorded}
    for track in sorted(unseen, key=lambda track: not unseen[track]):
        try:
            flight = _free_flight(track.flight, skill.vehicle)
            learned = predict(skill.model, flight, HORIZON_S)
        except LfdError:
            continue
        real = flight[-len(learned) :]
        states = {"Learned model": learned.states}
        if skill.model.flyable:
            states["Nominal model"] = predict(Model.nominal(skill.vehicle.nominal), flight, HORIZON_S).states
        states["Constant velocity"] = extrapolate_position(
            flight.resampled(learned.times - HORIZON_S).states, HORIZON_S
        )
        sizes = {name: error_sizes(state_errors(each, real.states)) for name, each in states.items()}
        # Every predictor is judged on the same rows.
        sizes = {name: np.where(np.isnan(sizes["Learned model"]), np.nan, each) for name, each in sizes.items()}
        errors = {name: column_rms(each) for name, each in sizes.items()}
        if np.isfinite(errors["Learned model"]).any():
            return Prediction(real, learned, unseen[track], errors)
    return None


def prediction_section(prediction: Prediction | None) -> PageSection | None:
    """The section on the model's predictions."""
    if not prediction:
        return None
    real, guess = prediction.real, prediction.predicted
    panels = {
        title: [Line(REAL, real.times, real.states[:, column]), Line(PREDICTED, guess.times, guess.states[:, column])]
        for column, title in enumerate((*VELOCITY_TITLES, *RATE_TITLES), 7)
        if np.isfinite(guess.states[:, column]).any()
    }
    origin = (
        f"The model was not fitted to {real.name}."
        if prediction.held_out
        else f"The model may have been fitted to {real.name}, so expect larger errors on a new flight."
    )
    rows = [[name, *map(format_figure, errors)] for name, errors in prediction.errors.items()]
    return PageSection(
        f"Prediction on {prediction.data}",
        f"Each point is predicted from the state {HORIZON_S:g} s earlier and the inputs since. {origin} "
        "Time on the ground and faults in the log are left out.",
        time_chart(panels),
        [PageTable([f"RMS error after {HORIZON_S:g} s", *ERROR_TITLES], rows)],
    )


def _free_flight(flight: Flight, vehicle: Vehicle) -> Flight:
    """The middle of `flight`, with NaN where a learner would leave it out: the model knows nothing of the ground."""
    flight = flight[np.abs(flight.times - flight.times[len(flight) // 2]) <= MAX_STRETCH_S / 2]
    times, states, inputs = flight.times - flight.times[0], flight.states.copy(), flight.inputs.copy()
    for omission in build_dataset([flight], vehicle).omissions:
        for start, end in omission.spans:
            rows = (start <= times) & (times <= end)
            states[rows], inputs[rows] = np.nan, np.nan
    return replace(flight, states=states, inputs=inputs)
