"""Faults of a log's commands: the wrong sign, or another clock than the state's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from lfd_ros.arrays import Array
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, build_dataset
from lfd_ros.learning.logs.steering import find_reversed_axes
from lfd_ros.vehicle.file import Vehicle

MAX_OFFSET_S = 3.0
SMOOTHING_S = 0.03
# Rates and commands must be this alike to show a response time. An autopilot that answers gusts makes them less so.
MIN_CORRELATION = 0.9
# A link and a rate loop may be this much later than the vehicle file says. More is not taken on trust.
DELAY_TOLERANCE_S = 0.06
# One take's response may differ by this much from that of the fitted model.
TAKE_TOLERANCE_S = 0.08
SAME_CLOCK = "Log commands and states on one clock."


def find_sign_faults(flights: Sequence[Flight], vehicle: Vehicle) -> Iterator[str]:
    """A sentence for each flight in which a rate follows the opposite of its command."""
    for flown in _free_flights(flights, vehicle):
        if axes := " and ".join(compress(("roll", "pitch", "yaw"), find_reversed_axes(flown))):
            yield f"In {flown.name} the vehicle turns against its commands in {axes}. Check their signs and frames."


def find_clock_faults(flights: Sequence[Flight], model: Model, vehicle: Vehicle) -> Iterator[str]:
    """Why the timing of `flights`, and of the `model` fitted to them, cannot be trusted. Each is a sentence."""
    early: list[str] = []
    late: list[str] = []
    for flown in _free_flights(flights, vehicle):
        response, correlation = measure_response(flown)
        if (
            correlation > MIN_CORRELATION
            and not 0 <= response <= model.response_time + model.rate_lag + TAKE_TOLERANCE_S
        ):
            (late if response < 0 else early).append(f"{1000 * abs(response):.0f} ms in {flown.name}")
    if late:
        leads = ", ".join(late)
        yield f"The vehicle turns before it is told to, by {leads}: the commands are stamped late. {SAME_CLOCK}"
    if model.delay > vehicle.nominal.delay + DELAY_TOLERANCE_S:
        yield (
            f"The commands act {1000 * model.delay:.0f} ms after their stamps, where the vehicle file says "
            f"{1000 * vehicle.nominal.delay:.0f} ms. If that delay is real, confirm it with nominal.delay: "
            f"{model.delay:.3f} in the vehicle file. If not, they are stamped early. {SAME_CLOCK}"
        )
    elif early:
        yield (
            f"The vehicle answers its commands only after {', '.join(early)}. If that is real, set nominal.delay in "
            f"the vehicle file. If not, they are stamped early. {SAME_CLOCK}"
        )


def measure_response(flown: Flight) -> tuple[float, float]:
    """The time, in s, by which roll and pitch rates follow their commands, and the correlation there.

    The flight's rows are `DATASET_STEP_S` apart.
    """
    commands, rates = flown.inputs[:, 1:3], flown.rates[:, :2]
    lags = DATASET_STEP_S * np.arange(1 - len(flown), len(flown))
    # Slopes leave out the manoeuvre's slow, repeating part, which would match at many times.
    best = (_correlate(commands, rates, order=1) * (np.abs(lags) <= MAX_OFFSET_S)).argmax()
    return float(lags[best]), float(_correlate(commands, rates, order=0)[best])


def _free_flights(flights: Sequence[Flight], vehicle: Vehicle) -> Iterator[Flight]:
    """Those that have commanded rates and enough flying, each on an even clock."""
    for flight in flights:
        if flight.input_names in (COMMAND_NAMES, THROTTLE_NAMES):
            try:
                yield replace(build_dataset([flight], vehicle).flight, name=flight.name, input_names=COMMAND_NAMES)
            except LfdError:
                continue


def _correlate(commands: Array, rates: Array, order: int) -> Array:
    """At every lag, of the smoothed signals or of their derivatives, over the rows that both hold at that lag."""
    smooth = [
        gaussian_filter1d(values, SMOOTHING_S / DATASET_STEP_S, axis=0, order=order) for values in (rates, commands)
    ]
    known = np.isfinite(smooth[0] + smooth[1]).all(axis=1)
    later, earlier = (np.where(known[:, None], values, 0.0) for values in smooth)
    products = sum(correlate(*pair) for pair in zip(later.T, earlier.T, strict=True))
    energies = correlate(np.sum(later**2, axis=1), 1.0 * known) * correlate(1.0 * known, np.sum(earlier**2, axis=1))
    # A short overlap would match by chance.
    return np.asarray(products / np.sqrt(np.maximum(energies, energies.max() / 4) + 1e-24))
