"""Whether a log's commands and states are on one clock, from how long the body rates take to answer the commands."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.learn import Identification
from lfd_ros.learning.record import STEP, pooled
from lfd_ros.skills.vehicle import Vehicle

LONGEST_OFFSET_S = 3.0
SMOOTHING_S = 0.03
# Rates and commands must be this alike to show a response time. An autopilot that answers gusts makes them less so.
LEAST_CORRELATION = 0.9
# A link and a rate loop may be this much later than the vehicle file says. More is not taken on trust.
DELAY_TOLERANCE_S = 0.06
SAME_CLOCK = "Log commands and states on one clock."
# One take's response may differ by this much from that of the fitted model.
TAKE_TOLERANCE_S = 0.08


def measure_response(flight: Flight, vehicle: Vehicle) -> tuple[float, float]:
    """The time, in s, by which roll and pitch rates follow their commands, and the correlation there, from −1 to 1."""
    try:
        flown = pooled([flight], vehicle).flight
    except LfdError:
        return 0.0, 0.0
    commands, rates = flown.inputs[:, 1:3], flown.rates[:, :2]
    lags = STEP * np.arange(1 - len(flown), len(flown))
    # Slopes leave out the manoeuvre's slow, repeating part, which would match at many times.
    best = np.abs(_correlate(commands, rates, order=1) * (np.abs(lags) <= LONGEST_OFFSET_S)).argmax()
    return float(lags[best]), float(_correlate(commands, rates, order=0)[best])


def _correlate(commands: Array, rates: Array, order: int) -> Array:
    """At every lag, of the smoothed signals or of their derivatives, over the rows that both hold at that lag."""
    smooth = [gaussian_filter1d(values, SMOOTHING_S / STEP, axis=0, order=order) for values in (rates, commands)]
    known = np.isfinite(smooth[0] + smooth[1]).all(axis=1)
    later, earlier = (np.where(known[:, None], values, 0.0) for values in smooth)
    products = sum(correlate(*pair) for pair in zip(later.T, earlier.T, strict=True))
    energies = correlate(np.sum(later**2, axis=1), 1.0 * known) * correlate(1.0 * known, np.sum(earlier**2, axis=1))
    # A short overlap would match by chance.
    return np.asarray(products / np.sqrt(np.maximum(energies, energies.max() / 4) + 1e-24))


def find_clock_faults(evidence: Identification, vehicle: Vehicle) -> Iterator[str]:
    """Why the timing that the flights show cannot be trusted. Each is a sentence for users."""
    model = evidence.model
    allowed = vehicle.nominal.delay + DELAY_TOLERANCE_S
    expected = model.response_time + model.rate_lag
    backwards, early, late = [], [], []
    for flight in evidence.flights:
        response, correlation = measure_response(flight, vehicle)
        if correlation < -LEAST_CORRELATION:
            backwards.append(flight.name)
        elif correlation > LEAST_CORRELATION and response < 0:
            late.append((flight.name, response))
        elif correlation > LEAST_CORRELATION and response > expected + TAKE_TOLERANCE_S:
            early.append((flight.name, response))
    if backwards:
        yield f"In {', '.join(backwards)} the vehicle turns against its commands. Check their signs and frames."
    if late:
        yield f"The vehicle turns before it is told to, by {_list(late)}: the commands are stamped late. {SAME_CLOCK}"
    if model.delay > allowed:
        yield (
            f"The commands act {1000 * model.delay:.0f} ms after their stamps, where the vehicle file says "
            f"{1000 * vehicle.nominal.delay:.0f} ms. If that delay is real, confirm it with nominal.delay: "
            f"{model.delay:.3f} in the vehicle file. If not, they are stamped early. {SAME_CLOCK}"
        )
    elif early:
        yield (
            f"The vehicle answers its commands only after {_list(early)}. If that is real, set nominal.delay in the "
            f"vehicle file. If not, they are stamped early. {SAME_CLOCK}"
        )


def _list(responses: list[tuple[str, float]]) -> str:
    return ", ".join(f"{1000 * abs(seconds):.0f} ms in {name}" for name, seconds in responses)
