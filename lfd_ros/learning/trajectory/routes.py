"""Takes that part ways, as on both sides of a pole. Nobody flew their mean, which goes through the pole.

A pilot may drift as far as a detour goes, but slowly. So a matched filter looks for detours: each take's offset from
the mean is fitted with bumps of several durations, by generalised least squares under a Gaussian-process model of
drift. The takes fall into two sides by their bumps, and what is left over says how large a bump chance could give.
"""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, label

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import interpolate_rows
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, smooth_derivative
from lfd_ros.learning.trajectory.takes import Take

# Two routes leave room for a vehicle to pass an obstacle on either side.
MIN_DETOUR_M = 1.0
# Drift may bring them this close.
MIN_SEPARATION_M = 0.8
# A few strays among many do no harm if they move the mean by less than this.
MIN_SHIFT_M = 0.2
# A mean this far from every take is noted, however they came to part.
MAX_UNFLOWN_M = 1.0
# The standard errors at which a gap is noted, and at which one side is left out. They are high because the best of
# many places and durations is taken, and a pilot's errors have heavy tails.
NOTE_SIGNIFICANCE = 6.5
ROUTE_SIGNIFICANCE = 8.0
# A gust can throw one take off, so a take that is alone against several counts for this much of a route.
LONE_WEIGHT = 0.8
# The bumps that takes of one side show nearby come from few samples, so their variance counts only in part.
SCATTER_SHARE = 0.5

DETOUR_DURATIONS_S = (1.0, 1.5, 2.2, 3.3, 5.0)
# The model of a take's errors, each a size and a correlation time in s. Only the ratios of the sizes matter.
DRIFT = (1.0, 1.5)
TRACKING_ERROR = (0.25, 0.5)
TIMING_ERROR = (0.1, 1.0)  # Its size is per m/s of speed.
NOISE = 0.04

SAMPLE_PERIOD_S = 0.2
# Errors vary along a flight, so each stretch is judged within a window round it.
STRETCH_S = 3.0
WINDOW_S = 12.0
# Well above this speed, to be ahead or behind on the path is a matter of timing.
SLOW_M_S = 0.5
# The alignment may slide opposite detours past each other. A lead beyond this is taken out, smoothed over this time.
MAX_LEAD_M = 0.15
RETIMING_S = 0.5

Sides = Mask
# A fork's sample, the side of each take, their separation in m, and its significance in standard errors.
Candidate = tuple[int, Sides, float, float]


class Fork(NamedTuple):
    """A place where the takes lie on two sides of their mean."""

    row: int
    """Of the path."""
    sides: tuple[list[int], list[int]]
    """The takes' keys. The first side has more takes or, in a tie, the first take."""
    separation_m: float
    significance: float

    @property
    def evidence(self) -> float:
        """That the two sides are routes, in standard errors."""
        return self.significance * (LONE_WEIGHT if len(self.sides[0]) > len(self.sides[1]) == 1 else 1.0)


def find_forks(takes: Mapping[int, Take], path: Flight) -> list[Fork]:
    """The forks that a user should hear of, the clearest first."""
    if len(takes) < 2:
        return []
    stride = round(SAMPLE_PERIOD_S / PATH_STEP_S)
    positions = _bring_abreast(np.array([take.positions(path) for take in takes.values()]))
    mean = positions.mean(axis=0)
    offsets = gaussian_filter1d(positions - mean, stride / 2, axis=1, mode="nearest")[:, ::stride]
    velocities = gaussian_filter1d(smooth_derivative(mean), stride, axis=0, mode="nearest")[::stride]

    forks = []
    for sample, side, separation, significance in chain(
        _find_gaps(offsets, velocities), _find_detours(offsets, velocities)
    ):
        first = [index for index, own in zip(takes, side, strict=True) if own == side[0]]
        rest = [index for index in takes if index not in first]
        sides = (first, rest) if len(first) >= len(rest) else (rest, first)
        if separation > MIN_SEPARATION_M and separation * len(sides[1]) / len(takes) > MIN_SHIFT_M:
            forks.append(Fork(sample * stride, sides, separation, significance))

    distinct: list[Fork] = []
    # Takes that swerve a little early or late give forks beside the true one, but narrower.
    forks.sort(
        key=lambda fork: (fork.evidence >= ROUTE_SIGNIFICANCE, fork.evidence * fork.separation_m**2), reverse=True
    )
    for fork in forks:
        if all(abs(fork.row - other.row) * PATH_STEP_S > STRETCH_S for other in distinct):
            distinct.append(fork)
    return distinct


def find_other_routes(forks: list[Fork], takes: Mapping[int, Take]) -> dict[int, str]:
    """If the clearest fork is beyond doubt, the takes on its second side, and why they are left out."""
    if not forks or forks[0].evidence < ROUTE_SIGNIFICANCE:
        return {}
    fork = forks[0]
    return {
        index: f"it takes another route, {fork.separation_m:.1f} m away at {_elapsed(takes[index], fork.row):.1f} s, "
        "and the mean could hit what lies between the two"
        for index in fork.sides[1]
    }


def describe_fork(fork: Fork, takes: Mapping[int, Take], path: Flight) -> str:
    """The note for a fork whose takes all stay in."""
    most, fewest = (", ".join(takes[index].flight.name for index in side) for side in fork.sides)
    east, north, up = np.mean([take.positions(path)[fork.row] for take in takes.values()], axis=0)
    first = takes[fork.sides[0][0]]
    return (
        f"The takes part by {fork.separation_m:.1f} m at ({east:.1f}, {north:.1f}, {up:.1f}) m, "
        f"{_elapsed(first, fork.row):.1f} s into {first.flight.name}, with {most} on one side and {fewest} on the "
        "other. The reference runs between them: if anything stands there, learn from one side only."
    )


def _elapsed(take: Take, row: int) -> float:
    return max(float(take.times[row] - take.flight.times[0]), 0.0)


def _bring_abreast(positions: Array) -> Array:
    """`positions`, (takes, rows, 3), retimed smoothly where a take is far ahead of the mean or behind it."""
    mean = positions.mean(axis=0)
    velocities = gaussian_filter1d(smooth_derivative(mean), RETIMING_S / PATH_STEP_S, axis=0, mode="nearest")
    speeds = np.sqrt(np.sum(velocities**2, axis=1) + SLOW_M_S**2)
    leads = np.sum((positions - mean) * velocities, axis=2) / speeds
    excess = leads - np.clip(leads, -MAX_LEAD_M, MAX_LEAD_M)
    rows = (
        np.arange(len(mean))
        - gaussian_filter1d(excess / speeds, RETIMING_S / PATH_STEP_S, axis=1, mode="nearest") / PATH_STEP_S
    )
    return np.array([interpolate_rows(*each) for each in zip(positions, rows, strict=True)])


def _find_gaps(offsets: Array, velocities: Array) -> Iterator[Candidate]:
    """Where the sides lie plainly apart, however slowly they got there. `offsets` are (takes, samples, 3), in m."""
    takes, count, _ = offsets.shape
    lateral = _across(offsets, velocities)
    directions, sides = _split(lateral)
    separations = np.linalg.norm(_difference(lateral, sides), axis=1)
    significances = np.zeros(count)
    if takes > 2:
        # The scatter within the sides, here or along the whole path, whichever is more.
        here = np.einsum("nti,mti->tnm", lateral, lateral)
        overall = np.einsum("ti,nmij,tj->tnm", directions, np.einsum("nsi,msj->nmij", lateral, lateral), directions)
        variances = np.maximum(_within_sides(here, sides), _within_sides(overall / count, sides)) / (takes - 2)
        significances = separations * np.sqrt(takes * sides.var(axis=0) / np.maximum(variances, 1e-9))
    unflown = np.linalg.norm(lateral, axis=2).min(axis=0) > MAX_UNFLOWN_M
    runs, number = label(unflown | (significances > NOTE_SIGNIFICANCE))
    for run in range(1, number + 1):
        sample = int(np.argmax(separations * (runs == run)))
        yield sample, sides[:, sample], float(separations[sample]), float(significances[sample])


def _find_detours(offsets: Array, velocities: Array) -> Iterator[Candidate]:
    """Where the sides part more sharply than drift would have them."""
    count = len(velocities)
    lateral = _across(offsets, velocities)
    stretch, length = round(STRETCH_S / SAMPLE_PERIOD_S), round(WINDOW_S / SAMPLE_PERIOD_S)
    for start in range(0, count, stretch):
        first = max(min(start - (length - stretch) // 2, count - length), 0)
        window = slice(first, first + length)
        precision = np.asarray(np.linalg.inv(_error_covariance(velocities[window])), dtype=float)
        for duration in DETOUR_DURATIONS_S:
            sides, significances = _fit_detours(offsets[:, window], velocities[window], precision, duration)
            separations = np.linalg.norm(_difference(lateral[:, window], sides), axis=1)
            for sample in np.flatnonzero(significances > NOTE_SIGNIFICANCE).tolist():
                if start <= first + sample < start + stretch:
                    yield first + sample, sides[:, sample], float(separations[sample]), float(significances[sample])


def _fit_detours(offsets: Array, velocities: Array, precision: Array, duration: float) -> tuple[Sides, Array]:
    """For a bump centred on each sample: the sides, (takes, samples), and by how many standard errors they differ.

    With precision Q, a take's offsets r hold a bump b of height bᵀQr / bᵀQb, whose variance is σ² / bᵀQb.
    Subscripts: n and m are takes, c centres, s and t samples, and i and j axes.
    """
    takes, count, _ = offsets.shape
    bumps = (1 + np.cos(np.pi * np.minimum(2 * _lags(count) / duration, 1.0))) / 2
    weighted = (offsets.reshape(takes, -1) @ precision).reshape(offsets.shape)
    responses = bumps @ weighted
    information = np.einsum("citj,ct->cij", (bumps @ precision.reshape(count, -1)).reshape(count, 3, count, 3), bumps)
    heights = _across(np.einsum("cij,ncj->nci", np.linalg.inv(information), responses), velocities)
    directions, sides = _split(heights)

    # Each centre's direction is tried at all the others too, to see what takes of one side do there.
    squares = np.einsum("ci,cj->cij", directions, directions)
    errors = np.sqrt(np.einsum("cij,tij->ct", squares, information))
    scores = np.einsum("ci,nti->nct", directions, responses) / errors
    own = np.einsum("ncc->nc", scores)
    explained = np.sum(own**2, axis=0) - _within_sides(np.einsum("nc,mc->cnm", own, own), sides)
    energies = np.einsum("cij,ij->c", squares, np.einsum("nti,ntj->ij", weighted, offsets))
    scatter = SCATTER_SHARE * _within_sides(np.einsum("nct,mct->cnm", scores, scores), sides)
    variances = np.maximum((energies - explained) / (takes - 1), scatter / max(takes - 2, 1)) / count
    wide = np.linalg.norm(_difference(heights, sides), axis=1) > MIN_DETOUR_M
    # A detour leaves and comes back. Half a bump at an end looks much like drift.
    whole = _lags(count)[[0, -1]].min(axis=0) >= duration / 2
    return sides, (wide & whole) * np.sqrt(np.abs(explained) / np.maximum(variances, 1e-9))


def _error_covariance(velocities: Array) -> Array:
    """Of a take's offsets, (3 samples, 3 samples), up to a factor. Errors in timing lie along the path."""
    lags = _lags(len(velocities))
    drift, tracking, timing = (
        size**2 * np.exp(-((lags / memory) ** 2) / 2) for size, memory in (DRIFT, TRACKING_ERROR, TIMING_ERROR)
    )
    along = np.kron(timing, np.ones((3, 3))) * np.outer(velocities, velocities)
    return np.asarray(np.kron(drift + tracking + NOISE**2 * np.eye(len(lags)), np.eye(3)) + along)


def _lags(count: int) -> Array:
    times = SAMPLE_PERIOD_S * np.arange(count)
    return np.asarray(np.abs(times[:, None] - times))


def _across(vectors: Array, velocities: Array) -> Array:
    """`vectors`, (takes, samples, 3), less their part along the path."""
    ahead = velocities / np.sqrt(np.sum(velocities**2, axis=1, keepdims=True) + SLOW_M_S**2)
    return np.asarray(vectors - ahead * np.sum(vectors * ahead, axis=2, keepdims=True))


def _split(vectors: Array) -> tuple[Array, Sides]:
    """At each sample, the principal axis of vectors whose mean is zero, and the two groups that best fit along it."""
    directions = np.linalg.eigh(np.einsum("nti,ntj->tij", vectors, vectors))[1][..., -1]
    order = np.argsort(places := np.sum(vectors * directions, axis=2), axis=0)
    counts = np.arange(1, len(vectors))[:, None]
    sums = np.cumsum(np.take_along_axis(places, order, axis=0), axis=0)[:-1]
    last = np.argmax(sums**2 / (counts * counts[::-1]), axis=0)
    return directions, np.asarray(np.argsort(order, axis=0) > last)


def _difference(vectors: Array, sides: Sides) -> Array:
    """The mean of one side less that of the other, (samples, 3)."""
    return np.asarray(np.einsum("nt,nti->ti", sides / sides.sum(axis=0) - ~sides / (~sides).sum(axis=0), vectors))


def _within_sides(products: Array, sides: Sides) -> Array:
    """The sum of squares about each side's own mean, from the takes' inner products, (samples, takes, takes)."""
    means = sum(np.einsum("nt,tnm,mt->t", side, products, side) / side.sum(axis=0) for side in (sides, ~sides))
    return np.asarray(np.einsum("tnn->t", products) - means)
