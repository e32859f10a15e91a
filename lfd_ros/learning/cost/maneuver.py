"""The cost along a manoeuvre: the pilot's trade-offs from the flights, and the overall stiffness from the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES, tilt_cosine
from lfd_ros.learning.cost.feature_matching import max_margin
from lfd_ros.learning.cost.likelihood import Prior, most_likely
from lfd_ros.learning.cost.linearised import MEASURED_ERRORS, linearise_runs
from lfd_ros.learning.cost.stiffness import scale_for_delay_margin
from lfd_ros.learning.feedback.departures import MAX_REACTION_KNOTS, aligned_stretches
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.skills.cost import WEIGHT_NAMES, Cost
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

METHODS = {"default": "likelihood", "paper": "max_margin"}
# Takes log weights to their proportions within q and within r, whatever the scale of either.
PROPORTIONS = block_diag(*(np.eye(len(names)) - 1 / len(names) for names in (ERROR_NAMES, COMMAND_NAMES)))
# No weight's proportion is further than this factor from the default's.
MAX_PROPORTION_RATIO = 10.0
# A pilot's aim drifts unseen, which flights can mistake for indifference to position, but never for care. At this
# proportion, position's error dies away about as fast as velocity's, which rejects gusts well for a given delay margin.
MIN_PROPORTION_RATIOS = np.r_[np.full(3, 2.5), np.full(len(WEIGHT_NAMES) - 3, 1 / MAX_PROPORTION_RATIO)]


def learn_cost(flights: Sequence[Flight], skill: Skill, method: str = "default") -> tuple[Cost, dict[str, Any]]:
    """The weights behind `flights`, along the skill's reference and on its model, with findings."""
    if method not in METHODS:
        raise LfdError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = linearise_runs(aligned_stretches(flights, skill, "learning a cost"), skill)
    default = np.r_[Cost.default().q, Cost.default().r]
    if method == "paper":
        estimate = max_margin(evidence)
    else:
        vague = Prior.vague(default)
        prior = Prior(vague.centre, vague.precision + PROPORTIONS / (np.log(MAX_PROPORTION_RATIO) / 2) ** 2)
        estimate = most_likely(evidence, prior, MAX_REACTION_KNOTS)

    ratios = np.exp(PROPORTIONS @ np.log(estimate.weights / default))
    trusted = np.clip(ratios, MIN_PROPORTION_RATIOS, MAX_PROPORTION_RATIO)
    q, r = np.split(default * trusted, [MEASURED_ERRORS])
    tilt = np.arccos(np.clip(tilt_cosine(skill.reference.states.T).min(), 0.0, 1.0))
    margin = SafetyLimits.of(skill.vehicle).abort_delay_s
    cost = scale_for_delay_margin(Cost(q, r), skill.model, margin, tilt)
    findings: dict[str, Any] = {
        "method": METHODS[method],
        "pilot_weights": dict(
            zip(WEIGHT_NAMES, (estimate.weights / estimate.weights[MEASURED_ERRORS:].max()).tolist(), strict=True)
        ),
        "pilot_delay_s": round(estimate.reaction.delay * KNOT_PERIOD_S, 3),
        "anticipates": estimate.reaction.anticipates,
        "margins": estimate.margins.tolist(),
        "unidentified": list(compress(WEIGHT_NAMES, estimate.uncertain(PROPORTIONS) | evidence.idle)),
        "limited": list(compress(WEIGHT_NAMES, trusted != ratios)),
        "delay_margin_s": margin,
    }
    return cost, findings | {"notes": list(_notes(findings))}


def _notes(findings: dict[str, Any]) -> Iterator[str]:
    yield (
        "The proportions of the weights come from the flights. A pilot is late and so must be gentle: the overall "
        f"stiffness is instead the most at which the model hovers with {1000 * findings['delay_margin_s']:.0f} ms "
        "more delay."
    )
    if delay := findings["pilot_delay_s"]:
        manner = "and anticipates" if findings["anticipates"] else "without anticipating"
        yield f"The pilot reacts about {1000 * delay:.0f} ms late, {manner}."
    if names := findings["unidentified"]:
        yield f"The flights do not settle {', '.join(names)} to within a factor of two, so these lean on the defaults."
    if names := findings["limited"]:
        yield (
            f"The estimates of {', '.join(names)} were limited. "
            f"Proportions stay within {MAX_PROPORTION_RATIO:g} times the default's, "
            "and position's at least 2.5 times it, since a pilot whose aim drifts seems not to care about it."
        )
    if findings["margins"] and findings["margins"][-1] < 0:
        yield "Max-margin stopped early: under every cost, a policy that it had tried already beat the pilot."
