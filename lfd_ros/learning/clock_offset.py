"""Whether a log's commands and states are on one clock, from how long the body rates take to answer the commands."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.learn import Identification
from lfd_ros.learning.record import STEP, pooled
from lfd_ros.skills.vehicle import Vehicle

LONGEST_OFFSET_S = 3.0
SMOOTHING_S = 0.03
# Changes of the rates and of the commands must be alike by this much to show a response time.
LEAST_CORRELATION = 0.5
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
    # Slopes leave out the manoeuvre's slow, repeating part, which would match at many times.
    commands, rates = (
        np.nan_to_num(gaussian_filter1d(values, SMOOTHING_S / STEP, axis=0, order=1))
        for values in (flown.inputs[:, 1:3], flown.rates[:, :2])
    )
    products = sum(correlate(rate, command, method="fft") for rate, command in zip(rates.T, commands.T, strict=True))
    lags = STEP * np.arange(1 - len(flown), len(flown))
    correlations = (
        products * (np.abs(lags) <= LONGEST_OFFSET_S) / (np.linalg.norm(commands) * np.linalg.norm(rates) + 1e-12)
    )
    best = np.abs(correlations).argmax()
    return float(lags[best]), float(correlations[best])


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
