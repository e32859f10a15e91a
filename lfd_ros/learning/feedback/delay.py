"""How late the pilot is: the reaction whose fit leaves the smallest white errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.learning.feedback.whitening import AR_ORDER

Anticipation: TypeAlias = Literal["applied", "meant"] | None

# Every delay is tried up to this many steps. Beyond, each is `COARSENESS` times the last.
DENSE_DELAY_STEPS = 12
COARSENESS = 1.4
# A delay is believed if it explains the inputs better than none by this many standard errors.
SIGNIFICANCE = 2.0


@dataclass(frozen=True)
class Reaction:
    """How late a pilot is, and how the pilot makes up for it."""

    delay: int = 0
    """The age of what the pilot sees, in steps."""
    anticipates: Anticipation = None
    """The pilot may carry that forward, through the inputs since: as applied, or as meant before the hand's errors."""

    def rows(self, ages: NDArray[np.intp]) -> NDArray[np.intp]:
        """The rows that have enough of their run before them to be explained."""
        return np.flatnonzero(ages >= self.delay + AR_ORDER)


NO_DELAY = Reaction()


class DelaySelection:
    """Compares reactions. `errors(reaction, rows)` fits one to those rows, and gives their white errors."""

    def __init__(
        self, errors: Callable[[Reaction, NDArray[np.intp]], Array], ages: NDArray[np.intp], least: Array
    ) -> None:
        @cache
        def innovation(reaction: Reaction, delay: int) -> Array:
            rows = Reaction(delay).rows(ages)
            # Imagining an unstable system far ahead overflows, which only rules that reaction out.
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                squares = errors(reaction, rows) ** 2
                variances = squares.mean(axis=0) + least
                return np.asarray(np.sum(np.log(variances) + squares / variances, axis=1))
            return np.array([np.nan])

        self._surprise, self._ages = innovation, ages

    def best(self, reactions: Iterable[Reaction]) -> Reaction:
        return reduce(lambda holder, other: other if self._gains(other, holder).sum() > 0 else holder, reactions)

    def refined(self, reaction: Reaction, longest: int) -> Reaction:
        """Climb to the best delay nearby, in ever shorter strides."""
        stride = max(round(reaction.delay * (COARSENESS - 1) / 2), 1)
        visited = {reaction}
        while stride:
            delays = (reaction.delay - stride, reaction.delay + stride)
            best = self.best([reaction, *(replace(reaction, delay=delay) for delay in delays if 0 < delay <= longest)])
            if best in visited:
                stride //= 2
            reaction = best
            visited.add(best)
        return reaction

    def convinces(self, reaction: Reaction) -> bool:
        """Vuong's test against no delay, which holds even if the errors' size varies along a run."""
        gains = self._gains(reaction, NO_DELAY)
        return bool(gains.sum() > SIGNIFICANCE * gains.std() * np.sqrt(len(gains)))

    def _gains(self, challenger: Reaction, holder: Reaction) -> Array:
        """By row. Only rows that both can explain are compared, or the later one would gain by skipping hard ones."""
        delay = max(challenger.delay, holder.delay)
        gains = self._surprise(holder, delay) - self._surprise(challenger, delay)
        # It also pays for each row that it leaves out, so that a tie goes to the reaction that explains more.
        skipped = len(holder.rows(self._ages)) - len(challenger.rows(self._ages))
        return np.asarray(gains - skipped / len(gains))


def coarse_delays(longest: int) -> list[int]:
    """The delays to screen, in steps, up to `longest`."""
    delays, delay = [], 1
    while delay <= longest:
        delays.append(delay)
        delay = delay + 1 if delay < DENSE_DELAY_STEPS else round(delay * COARSENESS)
    return delays


def find_echo_delays(process_noise: Array, errors: Array, longest: int) -> list[int]:
    """The few delays at which the white `errors` best echo the disturbances: peaks too narrow for a coarse search."""
    size, tiny = 2 * len(process_noise), np.finfo(float).tiny
    causes, effects = (np.fft.rfft(each / (each.std(axis=0) + tiny), size, axis=0) for each in (process_noise, errors))
    strengths = sum(np.sum(np.fft.irfft(causes.conj() * effect[:, None], axis=0) ** 2, axis=1) for effect in effects.T)
    return [1 + int(lag) for lag in np.argsort(-np.asarray(strengths)[1 : longest + 1])[: AR_ORDER + 1]]
