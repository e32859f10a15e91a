"""The wind in recorded flights, fitted beside a model: a steady wind for each spell, and a gust for each window.

A pilot answers each gust, so a fit that ignores gusts finds that the inputs do less than they really do. Here each
window's gust and the noise in its first state are random effects, of sizes that the flights show. Errors are whitened
against them, which is generalised least squares.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.priors import GUST_SHAPE
from lfd_ros.learning.dynamics.sparse import robust_weights
from lfd_ros.learning.dynamics.windows import EFFECTS, GUST_EFFECTS, PredictionWindows, mean_squares, typical_errors

# By kind of effect: gust, its change, position, attitude, velocity, rates.
SHAPES = np.array([GUST_SHAPE] * 2 + [np.ones(3)] * 4)
FIRST_SIZES = np.array([1.0, 1.0, 0.01, 0.005, 0.03, 0.03])
MIN_SIZE_SHARE = 1e-4  # The size of an effect stays within these shares of the first.
MAX_SIZE_SHARE = 30.0
RESTART_SHARE = 0.02  # Each estimate of it starts from no less than this share.
# The standard deviation of the steady wind before any flight is seen.
USUAL_WIND_M_S = 4.0
# A step of the steady wind is no longer than this, since drag is not linear in it.
MAX_STEP_M_S = 3.0
SETTLED_M_S = 0.2
# Gusts, and their change in a window, are no more than this share of the steady wind.
MAX_TURBULENCE = 0.7
MAX_ITERATIONS = 8
# How often each step estimates the sizes again.
ROUNDS = 2
# However well the effects explain the errors of an exact log, the model is wrong by this share of them.
MIN_UNEXPLAINED_SHARE = 0.1
NUDGE = 1e-5


class FlightWind(NamedTuple):
    """The wind in one flight, in m/s."""

    flight: str
    mean: tuple[float, float]
    """The air's velocity, east and north."""
    gusts: float
    """The standard deviation of the slow gusts, on a level axis."""

    @property
    def speed(self) -> float:
        return math.hypot(*self.mean)


@dataclass(frozen=True, eq=False)
class Whitener:
    """Takes the errors of W windows, E in each, to independent ones, less what a change of the steady wind explains."""

    windows: PredictionWindows
    typical: Array
    """(checks, channels, 1): the usual error that the effects leave."""
    effect_basis: Array
    """(W, E, effects): a window's errors are multiplied by I − BBᵀ."""
    steady_basis: Array
    """(W, E, 2): orthonormal within each spell, but for the prior."""
    trust: Array
    """(W,): below 1 for a window that no effect explains."""

    def __call__(self, errors: Array) -> Array:
        """`errors` are (W, checks, channels, 3), with or without one more axis."""
        scaled = errors / self.typical.reshape(*self.typical.shape, *[1] * (errors.ndim - 4))
        if not self.effect_basis.size:
            return np.asarray(scaled)
        flat = _without(self.effect_basis, scaled.reshape(*self.effect_basis.shape[:2], -1))
        shares = self.windows.sum_spells(self.trust[:, None, None] * _inner(self.steady_basis, flat))
        return np.asarray((flat - self.steady_basis @ shares[self.windows.spells]).reshape(errors.shape))


@dataclass(frozen=True, eq=False)
class WindFit:
    """The wind along W windows in S spells of steady wind. It is zero if the dataset does not show wind."""

    windows: PredictionWindows
    steady: Array
    """(S, 3): level, in the world frame, in m/s."""
    sizes: Array
    """(S, 6): the standard deviation of each kind of effect. The first is the gusts', on a level axis, in m/s."""
    whiten: Whitener
    noise_slopes: Array
    """(W, E, 12): of the errors by those of the first state. They hardly depend on the model."""

    @classmethod
    def fit(cls, windows: PredictionWindows, model: Model) -> WindFit:
        """The wind in which `model` predicts best."""
        steady, calm = np.zeros((len(windows.spell_starts), 3)), np.zeros((len(windows), 3))
        errors, none = windows.errors(model, calm), np.zeros(0)
        whiten = Whitener(windows, typical_errors(errors), none, none, np.ones(len(windows)))
        if not windows.dataset.shows_wind:
            return cls(windows, steady, np.zeros((len(steady), len(SHAPES))), whiten, none)
        slopes = _slopes(windows, model, calm, errors, range(GUST_EFFECTS, EFFECTS))
        wind = cls(windows, steady, np.tile(FIRST_SIZES, (len(steady), 1)), whiten, slopes)
        for _ in range(MAX_ITERATIONS):
            before, wind = wind, wind.refit(model)
            if np.abs(wind.steady - before.steady).max() < SETTLED_M_S:
                break
        return wind

    def by_flight(self) -> list[FlightWind]:
        """Of each flight that has windows, if the dataset shows wind."""
        windows, found = self.windows, []
        for take in np.unique(windows.takes) if windows.dataset.shows_wind else ():
            spells = windows.spells[windows.takes == take]
            east, north, _ = self.steady[spells].mean(axis=0).tolist()
            gusts = np.mean(self.sizes[spells, 0] ** 2) + self.steady[spells, :2].var(axis=0).mean()
            found.append(FlightWind(windows.dataset.sources[take].name, (east, north), math.sqrt(gusts)))
        return found

    def errors(self, model: Model) -> Array:
        """As `PredictionWindows.errors`, in the steady wind."""
        return self.windows.errors(model, self.steady[self.windows.spells])

    def refit(self, model: Model) -> WindFit:
        """One Gauss-Newton step towards the wind in which `model` predicts best."""
        windows, errors = self.windows, self.errors(model)
        if not windows.dataset.shows_wind:
            return replace(self, whiten=replace(self.whiten, typical=typical_errors(errors)))
        gust_slopes = _slopes(windows, model, self.steady[windows.spells], errors, range(GUST_EFFECTS))
        slopes = np.concatenate([gust_slopes, self.noise_slopes], axis=2)
        sizes, typical, trust = (
            np.maximum(self.sizes, RESTART_SHARE * FIRST_SIZES),
            self.whiten.typical,
            self.whiten.trust,
        )
        least = MIN_UNEXPLAINED_SHARE * typical_errors(errors)
        for _ in range(ROUNDS):
            scales = np.broadcast_to(typical, errors.shape[1:]).reshape(-1, 1)
            deviations = (sizes[:, :, None] * SHAPES).reshape(-1, 1, EFFECTS)[windows.spells]
            design, level = slopes / scales * deviations, slopes[..., :2] / scales
            target = -errors.reshape(len(windows), -1, 1) / scales
            # I − BBᵀ is a square root of the inverse of the covariance I + DDᵀ, where D is the design.
            strengths, axes = np.linalg.eigh(_inner(design, design))
            roots, turned = np.sqrt(1 + np.maximum(strengths, 0.0))[:, None], design @ axes
            effect_basis = turned / np.sqrt(roots * (roots + 1))
            step, steady_basis = self._steady_step(_without(effect_basis, np.dstack([level, target])), trust)
            whiten = Whitener(windows, typical, effect_basis, steady_basis, trust)

            target = target - level @ step[windows.spells]
            effects = (axes / roots**2) @ _inner(turned, target)
            left = ((target - design @ effects) * scales).reshape(errors.shape)
            innovation = mean_squares(left / typical).mean(axis=(1, 2)) + np.mean(effects[..., 0] ** 2, axis=1)
            trust, typical = robust_weights(innovation / 2), np.maximum(typical_errors(left), least)
            # MacKay's update: the sum of the squares, over the number of them that the flights determine.
            squares, counts = (
                windows.sum_spells(trust[:, None] * each.reshape(len(windows), -1, 3).sum(axis=2))
                for each in (effects**2, np.sum(axes**2 * (1 - roots**-2), axis=2))
            )
            sizes = np.clip(
                sizes * np.sqrt(squares / (counts + 1)), MIN_SIZE_SHARE * FIRST_SIZES, MAX_SIZE_SHARE * FIRST_SIZES
            )
            # Without this, a model's errors in calm air would pass for gusts, and count for too little.
            speeds = np.linalg.norm(self.steady[:, :2] + step[..., 0], axis=1, keepdims=True)
            sizes[:, :2] = np.minimum(sizes[:, :2], MAX_TURBULENCE * speeds)
        step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / MAX_STEP_M_S, 1.0)
        return replace(self, steady=self.steady + np.pad(step[..., 0], [(0, 0), (0, 1)]), sizes=sizes, whiten=whiten)

    def _steady_step(self, table: Array, trust: Array) -> tuple[Array, Array]:
        """The step of each spell, (S, 2, 1), and `Whitener.steady_basis`. `table` is two slopes and a target."""
        windows, slopes = self.windows, table[..., :2]
        normal = windows.sum_spells(trust[:, None, None] * _inner(slopes, table))
        prior = windows.repeats / USUAL_WIND_M_S**2
        covariance = np.linalg.inv(normal[..., :2] + prior * np.eye(2))
        step = covariance @ (normal[..., 2:] - prior * self.steady[:, :2, None])
        return step, slopes @ np.linalg.cholesky(covariance)[windows.spells]


def _slopes(windows: PredictionWindows, model: Model, winds: Array, errors: Array, effects: range) -> Array:
    """(W, E, len(effects)): of the `errors` that `model` makes in `winds`."""
    nudged = np.stack([windows.errors(model, winds, NUDGE * np.eye(EFFECTS)[effect]) for effect in effects], axis=-1)
    return np.asarray((nudged - errors[..., None]).reshape(len(windows), -1, len(effects)) / NUDGE)


def _inner(first: Array, second: Array) -> Array:
    return np.asarray(first.transpose(0, 2, 1) @ second)


def _without(basis: Array, columns: Array) -> Array:
    return np.asarray(columns - basis @ _inner(basis, columns))
