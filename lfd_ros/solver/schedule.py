"""How the barrier, the damping and the merit's penalty start, and how they change from one iteration to the next."""

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.solver.problem import BARRIER, DAMPING, HARD_PRICE, LEAST_PENALTY, MOST_DAMPING, PENALTY

# These are shares of a typical cost of one node. The others below have no unit either.
FIRST_BARRIER = 0.1
FIRST_HARD_PRICE = 3000.0
# A row that is still far from holding keeps the barrier up, by this many times what it would cost to make it hold.
UNMET_WEIGHT = 200.0
BARRIER_DECAY = 0.06
MAX_BARRIER_GROWTH = 5.0
DAMPING_DECAY = 0.75
DAMPING_STEP = 0.7


@jit_inlined
def start(settings: Array, effort: float, tracking: float, linear: float) -> None:
    """Scale all to the costs of one node: of an input across its range, of unit errors, and of the linear terms.

    A linear cost has no curvature, so only the damping bounds a step, and only the penalty keeps the gaps from opening.
    """
    scale = max(effort, tracking, 2 * linear)
    settings[BARRIER], settings[HARD_PRICE] = FIRST_BARRIER * scale, FIRST_HARD_PRICE * scale
    settings[PENALTY] = settings[LEAST_PENALTY] = 2 * linear
    settings[DAMPING] = linear / effort
    settings[MOST_DAMPING] = 1.5 + 100 * settings[DAMPING]


@jit_inlined
def caution(settings: Array) -> float:
    """From 0 while full steps succeed, to 1 on a hard problem."""
    return float(min(0.75 * settings[DAMPING], 1.0))


@jit_inlined
def raise_penalty(settings: Array, uphill: float, gaps: float) -> None:
    """Closing the gaps must be worth more than it costs, or the step would not be downhill in the merit."""
    settings[PENALTY] = max(0.9 * settings[PENALTY], 2 * uphill / gaps, settings[LEAST_PENALTY])


@jit_inlined
def adapt(settings: Array, full_step: bool, products: float, to_gain: float, floor: float, cost: float) -> None:
    """Set the damping and the barrier for the next iteration. The last four are per limit.

    While full steps succeed, the barrier falls quickly. A short step shows a hard problem, on which that would jam
    inputs against the wrong limits, so for a while the barrier keeps in step with what is still to be gained.
    """
    barrier, damping = settings[BARRIER], settings[DAMPING]
    settings[DAMPING] = (
        DAMPING_DECAY * damping if full_step else min(2 * damping + DAMPING_STEP, settings[MOST_DAMPING])
    )
    lowered = BARRIER_DECAY * products if full_step else 0.8 * barrier
    wanted = max(lowered, floor, min(0.5 * caution(settings) * to_gain, MAX_BARRIER_GROWTH * barrier))
    # A barrier that outgrew the cost would drive the states away from every constraint, without end.
    settings[BARRIER] = min(wanted, max(barrier, 3 * cost))
