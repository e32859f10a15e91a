"""Yaw offsets of the logged attitude, measured from flights alone.

A compass error turns the attitude about the world's vertical, and a skewed mocap body turns it about body z.
Each check states what holds once the attitude is turned back by the angle ψ, as a residual on two axes:

    residual = (1, cos ψ, sin ψ) · terms · (1, nuisance coefficients)

`terms` is (bins, 2, 3, 1 + nuisances), on an even clock, and NaN where the log does not say.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.flights.cleaning import channel_increments
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import average_held, usual_step
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import GRAVITY_M_S2

Frame = Literal["world", "body"]
Complex = NDArray[np.complex128]

MIN_OFFSET_RAD = math.radians(10)  # A smaller one does not matter.
MIN_SIGMAS = 5.0  # An offset is real if it is this many standard errors from zero.
SUSPECT_SIGMAS = 2.5  # From this many, it is too likely to ignore.
BRIEF_S = 4.0  # Briefer evidence counts for less: one knock or one lift-off can look like any turn.
AGREEMENT_SIGMAS = 3.0  # Flights whose angles are closer than this are pooled.
OUTLIER_SIGMAS = 3.0  # A residual of this size has half the weight.
# What a check may be wrong by, however long the flights.
GYRO_ERROR_RAD = math.radians(1)  # A gyro is not mounted quite straight.
DRAG_ERROR_RAD = math.radians(2)  # Drag is not quite linear.
COUPLING_ERROR_RAD = math.radians(4)  # A rotor answers a roll command with some pitch.
BIN_S = 0.1  # Signals are averaged over this long.
BLOCK_S = 1.0  # Whitened residuals of different blocks are taken to be independent.
MIN_FLIGHT_S = 2.0
MAX_SAMPLE_STEP_S = 0.25  # A slower log does not show how the vehicle accelerates.
MAX_GAP_S = 2.0
MAX_SIGNAL_LAG_S = 0.6  # Between two signals' clocks, with the vehicle's response.
CHANGE_S = 0.3  # The lag is found from changes over this long: shorter ones are mostly noise.
MISFIT_TOLERANCE = 0.01  # Two lags fit alike if they differ by less than this share of the signal's power.
WHITENING_ORDER = 4
FIT_ROUNDS = 3
RIDGE = 1e-9
ANGLE_STEP_RAD = math.radians(5)
ANGLES_RAD = np.arange(-math.pi, math.pi - ANGLE_STEP_RAD / 2, ANGLE_STEP_RAD)


class YawOffset(NamedTuple):
    """A turn of the logged attitude from the true one."""

    flight: str
    """The flight's name, or the names of all that share the offset, with commas between."""
    frame: Frame
    """Whose z axis the turn is about."""
    angle_rad: float
    """From -π to π, anticlockwise seen from above."""
    standard_error_rad: float


class _Fit(NamedTuple):
    """The angle that one check finds in one flight."""

    flight: str
    angle_rad: float
    standard_error_rad: float
    support_s: float


def find_yaw_offsets(flights: Sequence[Flight]) -> list[YawOffset]:
    """The offsets that are both real and large enough to matter. Flights that agree on an angle share one."""
    world = _pool(_measure_each(flights, _force_terms), "world", DRAG_ERROR_RAD)
    # The gyro is the better witness, but the commands still show a skew that the logged rates share.
    body = _pool(_measure_each(flights, _gyro_terms), "body", GYRO_ERROR_RAD)
    return world + (body or _pool(_measure_each(flights, _command_terms), "body", COUPLING_ERROR_RAD))


def suspect_compass_error(flights: Sequence[Flight]) -> float:
    """The turn about the vertical, in rad, that the flights suggest but may not prove. Zero if there is none."""
    offsets = _pool(_measure_each(flights, _force_terms), "world", DRAG_ERROR_RAD, SUSPECT_SIGMAS)
    return offsets[0].angle_rad if offsets else 0.0


def describe_yaw_offset(offset: YawOffset) -> str:
    """One sentence for users: the angle, the flights, the likely cause and what to do."""
    direction = "anticlockwise" if offset.angle_rad > 0 else "clockwise"
    turned = f"The attitude in {offset.flight} is turned {abs(math.degrees(offset.angle_rad)):.0f}° {direction} in yaw"
    if offset.frame == "world":
        return (
            f"{turned} against the position, probably by a compass error or a heading that is not in the position's "
            "frame: calibrate the compass, or take the heading from the position's source, and record again."
        )
    return (
        f"{turned} against the vehicle's own axes, probably by a skewed mocap body: "
        "define the body with its x axis along the autopilot's, and record again."
    )


def _measure_each(flights: Sequence[Flight], terms: Callable[[Flight], Array]) -> list[_Fit | None]:
    short = [_shorten_gaps(flight) for flight in flights if 0 < usual_step(flight.times) <= MAX_SAMPLE_STEP_S]
    return [_measure(flight.name, terms(flight)) for flight in short if flight.duration > MIN_FLIGHT_S]


def _shorten_gaps(flight: Flight) -> Flight:
    """So that a clock that jumps by years does not fill the memory with empty bins."""
    return replace(flight, times=np.r_[0.0, np.minimum(np.diff(flight.times), MAX_GAP_S).cumsum()])


def _force_terms(flight: Flight) -> Array:
    """Thrust is along body z, so the force along body x and y is only drag, wind and a constant trim."""
    velocities = _average(flight, flight.velocities)
    forces = np.diff(velocities, axis=0) / BIN_S + (0.0, 0.0, GRAVITY_M_S2)
    velocities = _midpoints(velocities)
    # The world's axes in the body frame, (bins, body x and y, world axes).
    axes = np.column_stack([part for axis in np.eye(3) for part in to_body(flight.orientations.T, axis)[:2]])
    axes = _midpoints(_average(flight, axes)).reshape(-1, 3, 2).transpose(0, 2, 1)

    terms = np.zeros((len(forces), 2, 3, 7))
    terms[..., 0] = axes @ _turn_terms(forces)
    terms[..., 1:3] = (axes @ _turn_terms(velocities))[..., None] * np.eye(2)[:, None]
    terms[:, :, 0, 3:5] = axes[..., :2]
    terms[:, :, 0, 5:] = np.eye(2)
    return terms


def _gyro_terms(flight: Flight) -> Array:
    return _rate_terms(flight, flight.rates[:, :2])


def _command_terms(flight: Flight) -> Array:
    inputs = dict(zip(flight.input_names, flight.inputs.T, strict=True))
    commands = np.column_stack([inputs.get(name, np.full(len(flight), np.nan)) for name in ("wx", "wy")])
    return _rate_terms(flight, commands)


def _rate_terms(flight: Flight, witness: Array) -> Array:
    """The roll and pitch rates that the attitude implies follow `witness`, (N, 2), but for a lag and a bias."""
    implied = _average(flight, _implied_rates(flight))
    witness = _align(_average(flight, witness), implied[:, :2])
    terms = np.zeros((len(implied), 2, 3, 4))
    terms[..., 0] = _turn_terms(implied)[:, :2]
    terms[:, :, 0, 0] = -witness
    # What is left of the lag, within a bin.
    terms[:, :, 0, 1] = np.gradient(witness, axis=0)
    terms[:, :, 0, 2:] = np.eye(2)
    return terms


def _turn_terms(vectors: Array) -> Array:
    """(N, 3, 3), whose product with (1, cos ψ, sin ψ) is `vectors`, (N, 3), turned by ψ about z."""
    x, y, z = vectors.T
    zero = np.zeros_like(x)
    return np.array([[zero, x, -y], [zero, y, x], [z, zero, zero]]).transpose(2, 0, 1)


def _implied_rates(flight: Flight) -> Array:
    """The body rates, (N, 3), that turn each known attitude into the next."""
    rows = np.flatnonzero(np.isfinite(flight.orientations).all(axis=1))
    rates = np.full((len(flight), 3), np.nan)
    rates[rows[:-1]] = (
        channel_increments("orientation", flight.orientations[rows]) / np.diff(flight.times[rows])[:, None]
    )
    return rates


def _average(flight: Flight, values: Array) -> Array:
    """The mean of `values`, (N, columns), in each bin. NaN where they have a gap."""
    edges = np.arange(flight.times[0], flight.times[-1], BIN_S)
    known = np.isfinite(values).all(axis=1)
    if known.sum() < 2:
        return np.full((len(edges) - 1, values.shape[1]), np.nan)
    return average_held(flight.times[known], values[known], edges)[:-1]


def _midpoints(values: Array) -> Array:
    return np.asarray((values[1:] + values[:-1]) / 2)


def _align(signal: Array, target: Array) -> Array:
    """`signal` shifted in time onto `target`, both (bins, 2), however the one is turned against the other.

    In a steady circle or an oscillation a lag looks like a turn. So of the lags that fit, the least turned is taken.
    """
    reach = round(MAX_SIGNAL_LAG_S / BIN_S)
    shifts = sliding_window_view(np.pad(signal, ((reach, reach), (0, 0)), constant_values=np.nan), len(signal), axis=0)
    first, second = shifts[:, 0] + 1j * shifts[:, 1], target[:, 0] + 1j * target[:, 1]
    span = round(CHANGE_S / BIN_S)
    correlations = _correlate(first[:, span:] - first[:, :-span], second[span:] - second[:-span])
    misfits = 1 - np.abs(correlations) ** 2
    fitting = misfits <= misfits.min() * (1 + MIN_SIGMAS**2 * span / len(signal)) + MISFIT_TOLERANCE
    turns = np.abs(np.angle(_correlate(first, second)))
    return np.asarray(shifts[np.argmin(np.where(fitting, turns, np.inf))].T)


def _correlate(signals: Complex, target: Complex) -> Complex:
    """The correlation coefficient of each of `signals`, (count, bins), with `target`, where both are known."""
    known = np.isfinite(signals * target)
    pair = np.where(known, np.broadcast_arrays(signals, target), 0)
    pair -= known * pair.sum(axis=2, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.sum(pair[0].conj() * pair[1], axis=1) / (np.linalg.norm(pair, axis=2).prod(axis=0) + RIDGE))


def _measure(name: str, terms: Array) -> _Fit | None:
    """Fit the angle by least squares, whitened against gusts and noise and reweighted against impacts."""
    known = sliding_window_view(np.isfinite(terms).all(axis=(1, 2, 3)), WHITENING_ORDER + 1).all(axis=1)
    if known.sum() * BIN_S < MIN_FLIGHT_S:
        return None
    # Each bin after those before it, (order + 1, bins, 2, 3, 1 + nuisances).
    history = terms[np.flatnonzero(known) + np.arange(WHITENING_ORDER + 1)[:, None]]
    whitener = np.r_[np.zeros(WHITENING_ORDER - 1), -1.0, 1.0]
    weights = np.ones(history.shape[1])
    for _ in range(FIT_ROUNDS):
        whitened = np.tensordot(whitener, history, 1) * np.sqrt(weights)[:, None, None, None]
        angle, curvature, coefficients = _minimize(whitened)
        residuals = history.reshape(*history.shape[:3], -1) @ np.outer(_harmonics(angle), coefficients).ravel()
        whitener, weights = _model_noise(residuals, weights)
    if not curvature > 0:
        return None
    error = _score_deviation(whitened, angle, coefficients) / curvature
    return _Fit(name, angle, error, _measure_support(whitened, angle, coefficients))


def _harmonics(angles: Array | float) -> Array:
    return np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=-1)


def _minimize(terms: Array) -> tuple[float, float, Array]:
    """The best angle on the whole circle, the curvature there of half the sum of squares, and (1, coefficients)."""
    width = terms.shape[-1]
    flat = terms.reshape(-1, 3 * width)
    products = (flat.T @ flat).reshape(3, width, 3, width).transpose(0, 2, 1, 3).reshape(9, -1)

    def profile(angles: Array) -> tuple[Array, Array]:
        harmonics = _harmonics(angles)
        normal = ((harmonics[:, :, None] * harmonics[:, None]).reshape(-1, 9) @ products).reshape(-1, width, width)
        nuisances = -np.linalg.solve(normal[:, 1:, 1:] + RIDGE * np.eye(width - 1), normal[:, 1:, :1])[..., 0]
        return (normal[:, 0, 0] + np.sum(normal[:, 0, 1:] * nuisances, axis=1)) / 2, np.asarray(nuisances, dtype=float)

    costs = profile(ANGLES_RAD)[0]
    best = int(costs.argmin())
    before, least, after = costs.take([best - 1, best, best + 1], mode="wrap")
    bend = before - 2 * least + after
    angle = ANGLES_RAD[best] + (ANGLE_STEP_RAD * (before - after) / (2 * bend) if bend > 0 else 0.0)
    return _wrap(angle), float(bend / ANGLE_STEP_RAD**2), np.r_[1.0, profile(np.array([angle]))[1][0]]


def _model_noise(residuals: Array, weights: Array) -> tuple[Array, Array]:
    """The autoregressive filter that whitens `residuals`, (order + 1, bins, 2), and each bin's Cauchy weight."""
    flat = (residuals * np.sqrt(weights)[:, None]).reshape(len(residuals), -1)
    products = flat @ flat.T + RIDGE * np.eye(len(flat))
    whitener = np.r_[-np.linalg.solve(products[:-1, :-1], products[:-1, -1]), 1.0]
    squares = np.sum(np.tensordot(whitener, residuals, 1) ** 2, axis=1)
    outlier = OUTLIER_SIGMAS**2 * np.average(squares, weights=weights) + RIDGE
    return whitener, 1 / (1 + squares / outlier)


def _measure_support(terms: Array, angle: float, coefficients: Array) -> float:
    """For how many seconds, in effect, the angle fits better than none: (Σ gain)² / Σ gain² over the blocks."""
    flat = terms.reshape(-1, *terms.shape[2:])
    unturned = _remove_nuisances((columns := _harmonics(0.0) @ flat)[:, 0], columns[:, 1:])
    gains = _sum_blocks(unturned**2 - (flat @ coefficients @ _harmonics(angle)) ** 2)
    return float(BLOCK_S * gains.sum() ** 2 / (gains @ gains + RIDGE**2))


def _remove_nuisances(values: Array, nuisances: Array) -> Array:
    return np.asarray(values - nuisances @ np.linalg.lstsq(nuisances, values, rcond=None)[0])


def _sum_blocks(values: Array) -> Array:
    """`values` has two entries a bin."""
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), 2 * round(BLOCK_S / BIN_S))))


def _score_deviation(terms: Array, angle: float, coefficients: Array) -> float:
    """The standard deviation of the cost's slope in the angle: from its scatter over blocks, if that is larger."""
    flat = terms.reshape(-1, *terms.shape[2:])
    columns = _harmonics(angle) @ flat
    residuals, nuisances = columns @ coefficients, columns[:, 1:]
    slopes = _remove_nuisances(flat @ coefficients @ (0.0, -math.sin(angle), math.cos(angle)), nuisances)
    blocks = _sum_blocks(slopes * residuals)
    variance = np.max([blocks @ blocks, slopes @ slopes * np.mean(residuals**2), RIDGE])
    return math.sqrt(variance * len(flat) / (len(flat) - len(coefficients) - WHITENING_ORDER))


def _pool(fits: Sequence[_Fit | None], frame: Frame, model_error: float, sigmas: float = MIN_SIGMAS) -> list[YawOffset]:
    """Group the flights that agree with the most precise one, and so on. Keep the groups with an offset."""
    left, offsets = [each for each in fits if each], []
    while left:
        best = min(left, key=lambda each: each.standard_error_rad)
        group = [each for each in left if _agree(each, best, model_error)]
        left = [each for each in left if each not in group]
        weights = np.array([each.standard_error_rad**-2 for each in group])
        departures = [_wrap(each.angle_rad - best.angle_rad) for each in group]
        angle = _wrap(best.angle_rad + np.average(departures, weights=weights))
        turned = [each for each in group if abs(_wrap(each.angle_rad - angle)) < abs(each.angle_rad)]
        support = sum(each.support_s for each in turned) + RIDGE
        error = math.hypot(weights.sum() ** -0.5, model_error) * math.hypot(1.0, BRIEF_S / support)
        # Noise alone points anywhere on the circle, so an angle beyond a radian is no more real for being large.
        if abs(angle) >= MIN_OFFSET_RAD and min(abs(angle), 1.0) >= sigmas * error:
            offsets.append(YawOffset(", ".join(each.flight for each in turned), frame, angle, error))
    return offsets


def _agree(first: _Fit, second: _Fit, model_error: float) -> bool:
    error = math.hypot(first.standard_error_rad, second.standard_error_rad, model_error)
    return abs(_wrap(first.angle_rad - second.angle_rad)) <= AGREEMENT_SIGMAS * error


def _wrap(angle: float) -> float:
    return math.remainder(angle, math.tau)
