"""How late the pilot is: the delay whose fit leaves the smallest white errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.learning.cost.whitening import ORDER

# Each delay of the first, coarse search is this many times the last.
COARSENESS = 1.4
# A delay is believed if it explains the inputs better than none by this many standard errors.
SIGNIFICANCE = 3.0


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
) -> Reaction:
    """Search the delays up to `longest`. `errors(reaction, rows)` fits those rows, and gives their white errors."""

    @cache
    def surprise(reaction: Reaction, first: int) -> Array:
        squares = errors(reaction, Reaction(first).rows(ages)) ** 2
        variances = squares.mean(axis=0) + least
        return np.asarray(np.sum(np.log(variances) + squares / variances, axis=1))

    def advantage(challenger: Reaction, holder: Reaction) -> Array:
        """By row. Only rows that both can explain are compared, or the later one would gain by skipping hard ones."""
        first = max(challenger.delay, holder.delay)
        return surprise(holder, first) - surprise(challenger, first)

    def better(holder: Reaction, challenger: Reaction) -> Reaction:
        return challenger if advantage(challenger, holder).sum() > 0 else holder

    def best_of(anticipates: bool) -> Reaction:
        best, delay = Reaction(), 1
        while delay <= longest:
            best = better(best, Reaction(delay, anticipates))
            delay = max(delay + 1, round(delay * COARSENESS))
        stride = round(best.delay * (COARSENESS - 1))
        while stride > 1:
            stride = (stride + 1) // 2
            for delay in (best.delay - stride, min(best.delay + stride, longest)):
                best = better(best, replace(best, delay=delay))
        # Vuong's test, which holds even if the errors' size varies along a run.
        gained = advantage(best, Reaction())
        return best if gained.sum() > SIGNIFICANCE * gained.std() * np.sqrt(len(gained)) + 1 else Reaction()

    found = Reaction()
    for anticipates in anticipation:
        found = better(found, best_of(anticipates))
    return found
