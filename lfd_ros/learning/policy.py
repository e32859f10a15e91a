"""The pilot's feedback law, recovered by L1 from a library of features of which few matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, round_figure
from lfd_ros.control.hover_stability import MIN_DECAY_1_S, HoverStability
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.compressed.regression import sparse_regressions
from lfd_ros.learning.compressed.sparsity import Groups
from lfd_ros.learning.feedback.delay import NO_DELAY, DelaySelection, Reaction
from lfd_ros.learning.feedback.departures import MAX_REACTION_KNOTS, Stretches, aligned_stretches
from lfd_ros.learning.feedback.whitening import WhitenedFit, least_variances, regress, stack_history
from lfd_ros.skills.policy import FEATURES, LINEAR, Policy, body_errors, evaluate_features
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

RIDGE = 1e-9
MIN_SAMPLES = 30
# Products of errors extrapolate badly, so they must add this much log evidence for each sample.
MIN_PRODUCT_EVIDENCE = 0.05
# By error, px to wz: those that one command undoes together share a label.
AXES, AXES_WITHOUT_RATES = Groups(12, list("xyzyxhxyzyxh")), Groups(9, list("xyzyxhxyz"))
SINGLY, LIBRARY = Groups(12), Groups(len(FEATURES) - 1)
# The decay that each command's law should give in a hover, in 1/s. If no fit does, the next will do.
WANTED_DECAYS_1_S = (0.2, 0.1, MIN_DECAY_1_S)


def learn_policy(flights: Sequence[Flight], skill: Skill, samples: int | None = None) -> tuple[Policy, dict[str, Any]]:
    """What the pilot adds to the planned command for each error from the skill's reference, with findings.

    It uses every sample of the flights, or that many `samples`, evenly spread.
    """
    pairs = _Pairs(aligned_stretches(flights, skill, "learning a policy"), samples)
    reaction, hover = pairs.reaction(), HoverStability(skill.model)
    chosen = [_choose_stable_fit(pairs, reaction, command, hover) for command in range(len(COMMAND_NAMES))]
    likeliest, steadiest = map(np.array, zip(*chosen, strict=True))
    # Only a law that hovers is worth the loss of probability.
    weights = steadiest if hover.decay(steadiest[:, LINEAR]) >= MIN_DECAY_1_S else likeliest
    kept = np.asarray(weights.any(axis=0))
    policy = Policy(tuple(compress(FEATURES, kept)), weights[:, kept])

    decay = hover.decay(policy.law)
    notes = [f"The policy keeps {kept.sum()} of {len(FEATURES)} features."]
    if overruled := list(compress(COMMAND_NAMES, (weights != likeliest).any(axis=1))):
        notes.append(f"For {', '.join(overruled)} a less probable fit was taken, because it hovers the model better.")
    if decay < MIN_DECAY_1_S:
        missing = ", ".join(policy.uncorrected)
        cause = f"The flights show no correction of {missing}" if missing else "It is unstable on the model"
        notes.append(f"{cause}, so the policy alone cannot hover.")
    return policy, {
        "pilot_delay_s": round(reaction.delay * KNOT_PERIOD_S, 3),
        "samples": len(reaction.rows(pairs.ages)),
        "reacts_to": {name: list(compress(FEATURES, row)) for name, row in zip(COMMAND_NAMES, likeliest, strict=True)},
        "pilot_weights": {
            name: list(map(round_figure, column))
            for name, column in zip(FEATURES, likeliest.T, strict=True)
            if column.any()
        },
        "uncorrected": policy.uncorrected,
        "overruled": overruled,
        "hover_decay_per_s": round(decay, 3),
        "notes": notes,
    }


def _choose_stable_fit(pairs: _Pairs, reaction: Reaction, command: int, hover: HoverStability) -> tuple[Array, Array]:
    """The first of one command's fits, and the first that hovers well."""
    law, tried, decays = hover.sound_law(), [], []
    for part in pairs.parts:
        for weights in pairs.fits(command, reaction, part):
            law[command] = weights[LINEAR]
            tried.append(weights)
            decays.append(hover.decay(law))
            if decays[-1] >= WANTED_DECAYS_1_S[0]:
                break
        if max(decays) >= WANTED_DECAYS_1_S[1]:
            break
    index = next((index for least in WANTED_DECAYS_1_S for index, decay in enumerate(decays) if decay >= least), 0)
    return tried[0], tried[index]


class _Pairs:
    """Each sample is a departure from the plan, beside the errors that the pilot may have been answering."""

    def __init__(self, stretches: Stretches, samples: int | None) -> None:
        self._errors, self._departures = body_errors(stretches.states, stretches.targets), stretches.departures
        self._least, self.ages = least_variances(self._departures), stretches.ages
        self._scattered = samples is not None
        self.parts = [slice(None)]
        if samples is not None:
            # Chance decides the weak gains of so few samples, so each half may propose fits too.
            self.parts += [slice(0, None, 2), slice(1, None, 2), slice(samples // 2), slice(samples // 2, None)]
            rows = Reaction(MAX_REACTION_KNOTS).rows(self.ages)
            if not MIN_SAMPLES <= samples <= len(rows):
                raise LfdError(f"samples must be from {MIN_SAMPLES} to the flights' {len(rows)}, not {samples}")
            chosen = rows[np.linspace(0, len(rows) - 1, samples).round().astype(int)]
            self.ages = np.where(np.isin(np.arange(len(self.ages)), chosen), self.ages, -1)

    def reaction(self) -> Reaction:
        def white_errors(reaction: Reaction, rows: NDArray[np.intp]) -> Array:
            # With no neighbours to whiten by, the rates' echo of the command would pass for a prompt reaction.
            errors = 9 if self._scattered else 12
            laws = (self._linear_law(command, reaction, rows, errors) for command in range(len(COMMAND_NAMES)))
            return np.hstack([law.errors(history) for law, history in laws])

        selection = DelaySelection(white_errors, self.ages, self._least)
        best = selection.best(map(Reaction, range(MAX_REACTION_KNOTS + 1)))
        return best if selection.convinces(best) else NO_DELAY

    def fits(self, command: int, reaction: Reaction, part: slice) -> Iterator[Array]:
        """Sparse weights over `FEATURES`: at the pilot's delay, the most probable first, then at ever further ones."""
        for delay in sorted(range(MAX_REACTION_KNOTS + 1), key=lambda delay: abs(delay - reaction.delay)):
            rows = Reaction(delay).rows(self.ages)[part]
            seen = np.roll(self._errors, delay, axis=0)
            library = evaluate_features(seen)[:, 1:] if delay == reaction.delay else seen
            whitening = self._linear_law(command, Reaction(delay), rows)[0].filters[0]
            table = whitening @ self._history(np.c_[library, self._departures[:, command]], rows)[0]
            fits = sparse_regressions(table[:, :12], table[:, -1], SINGLY)
            fits += sparse_regressions(table[:, :12], table[:, -1], AXES)
            # The rates mostly echo the command itself, and can hide the rest of the law.
            fits += sparse_regressions(table[:, :9], table[:, -1], AXES_WITHOUT_RATES)
            fits.sort(key=lambda fit: -fit.evidence)
            if delay == reaction.delay:
                curved = sparse_regressions(table[:, :-1], table[:, -1], LIBRARY)[0]
                if curved.evidence > fits[0].evidence + MIN_PRODUCT_EVIDENCE * len(rows):
                    fits.insert(0, curved)
            # A fit's offset is left out, since the plan already holds the pilot's trim.
            yield from (np.pad(fit.weights, (1, len(FEATURES) - 1 - len(fit.weights))) for fit in fits)

    def _linear_law(
        self, command: int, reaction: Reaction, rows: NDArray[np.intp], errors: int = 12
    ) -> tuple[WhitenedFit, Array]:
        seen = np.roll(self._errors[:, :errors], reaction.delay, axis=0)
        history = self._history(np.c_[self._departures[:, command], seen], rows)
        return regress(history, self._least[command, None], RIDGE * np.eye(errors), np.zeros(errors)), history

    def _history(self, columns: Array, rows: NDArray[np.intp]) -> Array:
        history = stack_history(columns[:, None], rows)
        if self._scattered:
            # Their neighbours would be further samples, and errors so far apart need no whitening.
            history[:, :, 1:] = 0.0
        return history
