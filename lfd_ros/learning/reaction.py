"""How late the pilot is: the delay whose fit leaves the smallest white errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.learning.whitening import ORDER

# Every delay is tried up to this many steps. Beyond, each is `COARSENESS` times the last, and the best is refined.
EVERY_DELAY = 12
COARSENESS = 1.4
# A delay is believed if it explains the inputs better than none by this many standard errors.
SIGNIFICANCE = 3.0
TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Reaction:
    delay: int = 0
    """The age of what the pilot sees, in steps."""
    anticipates: bool = False
    """Whether the pilot carries that forward through the inputs since, or acts on it as it is."""

    def rows(self, ages: NDArray[np.intp]) -> NDArray[np.intp]:
        """The rows that have enough of their run before them to be explained."""
        return np.flatnonzero(ages >= self.delay + ORDER)


def likeliest_reaction(
    errors: Callable[[Reaction, NDArray[np.intp]], Array],
    ages: NDArray[np.intp],
    least: Array,
    longest: int,
    anticipation: Sequence[bool],
    hints: Sequence[int] = (),
) -> Reaction:
    """Search the delays up to `longest`. `errors(reaction, rows)` fits those rows, and gives their white errors."""

    @cache
    def surprise(reaction: Reaction, first: int) -> Array:
        rows = Reaction(first).rows(ages)
        # Imagining an unstable system far ahead overflows, which only rules that delay out.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            squares = errors(reaction, rows) ** 2
            variances = squares.mean(axis=0) + least
            return np.asarray(np.sum(np.log(variances) + squares / variances, axis=1))
        return np.full(len(rows), np.nan)

    def advantage(challenger: Reaction, holder: Reaction) -> Array:
        """By row. Only rows that both can explain are compared, or the later one would gain by skipping hard ones."""
        first = max(challenger.delay, holder.delay)
        return surprise(holder, first) - surprise(challenger, first)

    def better(holder: Reaction, challenger: Reaction) -> Reaction:
        return challenger if advantage(challenger, holder).sum() > 0 else holder

    def best_of(anticipates: bool) -> Reaction:
        best = reduce(better, (Reaction(delay, anticipates) for delay in sorted({*delays, *hints})), Reaction())
        stride = round(best.delay * (COARSENESS - 1)) if best.delay >= EVERY_DELAY else 0
        while stride > 1:
            stride = (stride + 1) // 2
            for delay in (best.delay - stride, min(best.delay + stride, longest)):
                best = better(best, replace(best, delay=delay))
        # Vuong's test, which holds even if the errors' size varies along a run.
        gained = advantage(best, Reaction())
        return best if gained.sum() > SIGNIFICANCE * gained.std() * np.sqrt(len(gained)) + 1 else Reaction()

    delays, delay = [], 1
    while delay <= longest:
        delays.append(delay)
        delay = delay + 1 if delay < EVERY_DELAY else round(delay * COARSENESS)
    return reduce(better, map(best_of, anticipation))


def echoes(pushes: Array, errors: Array, longest: int) -> list[int]:
    """The few delays at which the white `errors` best echo the disturbances: peaks too narrow for a coarse search."""
    size = 2 * len(pushes)
    causes, effects = (np.fft.rfft(each / (each.std(axis=0) + TINY), size, axis=0) for each in (pushes, errors))
    strengths = sum(np.sum(np.fft.irfft(causes.conj() * effect[:, None], axis=0) ** 2, axis=1) for effect in effects.T)
    return [1 + int(lag) for lag in np.argsort(-np.asarray(strengths)[1 : longest + 1])[: ORDER + 1]]
