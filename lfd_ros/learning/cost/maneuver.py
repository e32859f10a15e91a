"""The cost along a manoeuvre: the pilot's trade-offs from the flights, and the overall stiffness from the model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES
from lfd_ros.learning.cost.likelihood import Prior, most_likely
from lfd_ros.learning.cost.linearised import MEASURED, evidence_along
from lfd_ros.learning.cost.matching import max_margin
from lfd_ros.learning.cost.stiffness import DELAY_MARGIN, stiffest
from lfd_ros.learning.departures import LONGEST_REACTION, aligned_stretches
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

METHODS = {"default": "likelihood", "paper": "max_margin"}
NAMES = (*(f"q.{name}" for name in ERROR_NAMES), *(f"r.{name}" for name in COMMAND_NAMES))
# Takes log weights to their proportions within q and within r, whatever the scale of either.
PROPORTIONS = block_diag(*(np.eye(len(names)) - 1 / len(names) for names in (ERROR_NAMES, COMMAND_NAMES)))
# No weight's proportion is further than this factor from the default's.
TRUST = 10.0


def learn_cost(flights: Sequence[Flight], skill: Skill, method: str = "default") -> tuple[Cost, dict[str, Any]]:
    """The weights behind `flights`, along the skill's reference and on its model, with findings."""
    if method not in METHODS:
        raise LfdError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = evidence_along(aligned_stretches(flights, skill, "learning a cost"), skill)
    default = np.r_[Cost.default().q, Cost.default().r]
    if method == "paper":
        estimate = max_margin(evidence)
    else:
        vague = Prior.vague(default)
        prior = Prior(vague.centre, vague.precision + PROPORTIONS / (np.log(TRUST) / 2) ** 2)
        estimate = most_likely(evidence, prior, LONGEST_REACTION)

    ratios = np.exp(PROPORTIONS @ np.log(estimate.weights / default))
    weights = default * np.clip(ratios, 1 / TRUST, TRUST)
    factor = stiffest(Cost(weights[:MEASURED], weights[MEASURED:]), skill.model)
    cost = Cost(factor * weights[:MEASURED], weights[MEASURED:])
    findings = {
        "method": METHODS[method],
        "pilot_weights": dict(zip(NAMES, estimate.weights.tolist(), strict=True)),
        "pilot_delay_s": estimate.reaction.delay * KNOT_PERIOD,
        "anticipates": estimate.reaction.anticipates,
        "margins": estimate.margins.tolist(),
        "unidentified": list(compress(NAMES, estimate.uncertain(PROPORTIONS))),
        "limited": list(compress(NAMES, (ratios > TRUST) | (ratios < 1 / TRUST))),
        "delay_margin_s": DELAY_MARGIN,
        "notes": [],
    }
    return cost, findings
