"""Takes that part ways, as on both sides of a pole. Nobody flew their mean, which goes through the pole."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.learning.trajectory.completion import STEP, derivative
from lfd_ros.learning.trajectory.takes import Take

# Two routes lie this far apart, with room for a vehicle to pass an obstacle on either side.
LEAST_SEPARATION_M = 1.0
# They also lie this many standard errors apart, and up to this many more where few takes show what that error is.
LEAST_SIGNIFICANCE = 5.5
PAIR_SIGNIFICANCE = 2.5
# No more than so many takes count on a side, since any crowd can be halved.
MOST_WITNESSES = 3
# The takes' usual distance is this quantile over all rows and pairs: a low one, so that the detour does not set it.
USUAL_QUANTILE = 0.25
# The scatter within the routes at one row takes its place where it is clearly more. So few samples count only in part.
SCATTER_SHARE = 0.6
# A pilot's errors grow with the speed beyond this, and with the sideways force, g·tan(tilt), beyond 1 g.
FAST_M_S = 6.0
# They stay large for about this long before and after.
UPSET_S = 3.0
# What is quicker than this is noise.
SMOOTHING_S = 0.1
# Well above this speed, to be ahead or behind on the path is a matter of timing.
SLOW_M_S = 0.5
# A detour upsets the alignment by up to this. A take is abreast where it is nearest, with this weight along the path.
MAX_LEAD_S = 0.8
ALONG_WEIGHT = 10.0


def find_other_routes(takes: Mapping[int, Take], path: Flight) -> dict[int, str]:
    """Where the takes part most clearly, those on the route that fewer took, and why. In a tie the first take stays."""
    if len(takes) < 2:
        return {}
    offsets = _lateral_offsets(list(takes.values()), path)
    sides = _split(offsets)
    counts = np.maximum([sides.sum(axis=0), (~sides).sum(axis=0)], 1)
    means = np.array([np.sum(offsets * side[..., None], axis=0) for side in (sides, ~sides)]) / counts[..., None]
    separations = np.linalg.norm(means[0] - means[1], axis=1)
    residuals = offsets - np.where(sides[..., None], *means)
    across = np.sum(residuals * (means[0] - means[1]), axis=2) / (separations + 1e-12)
    scatter = np.sqrt(np.sum(across**2, axis=0) / max(len(takes) - 2, 1))
    usual = _usual_distance(offsets)
    errors = np.maximum(SCATTER_SHARE * scatter, usual * _difficulty(path))
    errors *= np.sqrt(np.mean(1 / np.minimum(counts, MOST_WITNESSES), axis=0))
    significance = LEAST_SIGNIFICANCE + PAIR_SIGNIFICANCE / (len(takes) - 1)
    parted = separations > np.maximum(LEAST_SEPARATION_M, significance * errors)
    # A few strays among many do no harm if they move the mean by less than takes usually differ.
    parted &= separations * counts.min(axis=0) / len(takes) > usual
    if not parted.any():
        return {}

    row = int(np.argmax(separations * parted))
    chosen = max(sides[:, row], key=list(sides[:, row]).count)
    return {
        index: f"it takes another route, {separations[row]:.1f} m away at "
        f"{max(take.times[row] - take.flight.times[0], 0.0):.1f} s, and the mean could hit what lies between the two"
        for (index, take), side in zip(takes.items(), sides[:, row], strict=True)
        if side != chosen
    }


def _lateral_offsets(takes: list[Take], path: Flight) -> Array:
    """Of each take where it comes abreast of each row of the path, (takes, rows, 3), in m in the world frame."""
    velocities = derivative(path.positions)
    ahead = velocities / np.sqrt(np.sum(velocities**2, axis=1, keepdims=True) + SLOW_M_S**2)
    reach = round(MAX_LEAD_S / STEP)
    positions = np.pad([take.positions(path) for take in takes], [(0, 0), (reach, reach), (0, 0)], mode="edge")
    offsets, least = np.zeros((len(takes), len(path), 3)), np.full((len(takes), len(path)), np.inf)
    for first in range(0, 2 * reach + 1, 2):
        shifted = positions[:, first : first + len(path)] - path.positions
        along = np.einsum("tri,ri->tr", shifted, ahead)
        costs = np.einsum("tri,tri->tr", shifted, shifted) + ALONG_WEIGHT * along**2
        np.copyto(offsets, shifted, where=(costs < least)[..., None])
        least = np.minimum(least, costs)
    offsets -= ahead * np.sum(offsets * ahead, axis=2, keepdims=True)
    return np.asarray(gaussian_filter1d(offsets, SMOOTHING_S / STEP, axis=1, mode="nearest"))


def _split(offsets: Array) -> NDArray[np.bool_]:
    """Two groups at each row, (takes, rows): whether a take is nearer to the outermost than to the one opposite."""
    rows = np.arange(offsets.shape[1])
    outermost = offsets[np.linalg.norm(offsets - offsets.mean(axis=0), axis=2).argmax(axis=0), rows]
    distances = np.linalg.norm(offsets - outermost, axis=2)
    return np.asarray(distances < np.linalg.norm(offsets - offsets[distances.argmax(axis=0), rows], axis=2))


def _usual_distance(offsets: Array) -> float:
    """Between two takes, in m. If they meet at both ends they show their precision there, however long the detour."""
    first, second = np.triu_indices(len(offsets), 1)
    distances = np.linalg.norm(offsets[first] - offsets[second], axis=2)
    return float(min(np.quantile(distances, USUAL_QUANTILE), 2 * distances[:, [0, -1]].max()))


def _difficulty(path: Flight) -> Array:
    """At each row, how many times the usual errors to expect."""
    factors = np.maximum(np.linalg.norm(derivative(path.positions), axis=1) / FAST_M_S, 1.0)
    if path.has("orientation"):
        east, north, up = to_world(path.orientations.T, (0.0, 0.0, 1.0))
        factors *= np.maximum(np.hypot(east, north) / np.maximum(up, 1e-3), 1.0)
    return np.asarray(maximum_filter1d(factors, 2 * round(UPSET_S / STEP) + 1))
