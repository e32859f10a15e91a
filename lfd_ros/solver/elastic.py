"""One constraint at one node, as a primal-dual barrier sees it. Here that is called a row.

g ≤ 0 becomes g + slack − excess = 0, with both positive, and the excess is paid for at a price. So every problem has a
solution, and any guess will do. The multiplier lies between zero and the price. An equality pays for its slack too, and
its multiplier may fall to minus the price. `bounds` is that range.
"""

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import jit_inlined

# A row with no slack has not begun.
VALUE, MULTIPLIER, SLACK, EXCESS = range(ROW_SIZE := 4)
# Along a step that changes g by SLOPE, the multiplier becomes PULL + STIFFNESS · SLOPE. BEND weighs g's curvature.
PULL, STIFFNESS, BEND, SLOPE = range(MODEL_SIZE := 4)
Bounds = tuple[float, float]

FIRST_SLACK = 1.0
# No row is stiffer than a spring that reaches the price at this breach, or rounding would take over.
FINEST_BREACH = 1e-4
# After a step, slack · multiplier is at least this share of the barrier, so that both can still change.
CENTRALITY = 0.4
MAX_KEPT_SLACK = 0.2


@jit_inlined
def begin(row: Array, bounds: Bounds, barrier: float) -> None:
    """Start well inside the bounds."""
    lowest, highest = bounds
    if lowest < 0:
        row[MULTIPLIER] = 0.0
        row[SLACK] = row[EXCESS] = max(barrier / highest, FINEST_BREACH)
    else:
        row[SLACK] = max(abs(row[VALUE]), FIRST_SLACK)
        row[MULTIPLIER] = min(barrier / row[SLACK], 0.5 * highest)
        row[EXCESS] = barrier / (highest - row[MULTIPLIER])


@jit_inlined
def gap(row: Array) -> float:
    return float(row[VALUE] + row[SLACK] - row[EXCESS])


@jit_inlined
def condense(row: Array, bounds: Bounds, barrier: float, model: Array) -> float:
    """Eliminate the slack and the excess. Return the change in cost that they promise if nothing else moves."""
    multiplier, slack, excess = row[MULTIPLIER], row[SLACK], row[EXCESS]
    below, above = multiplier - bounds[0], bounds[1] - multiplier
    scale = 1 / (slack * above + excess * below)
    stiffness = min(below * above * scale, bounds[1] / FINEST_BREACH)
    change = stiffness * (row[VALUE] + barrier * (above - below) / (below * above))
    model[PULL], model[STIFFNESS], model[BEND] = multiplier + change, stiffness, multiplier
    on_slack, on_excess = (below + change) * slack - barrier, (above - change) * excess - barrier
    given = (on_slack**2 * excess * above + on_excess**2 * slack * below) / (slack * below * excess * above)
    return float(model[PULL] * gap(row) - 0.5 * given)


@jit_inlined
def move(row: Array, bounds: Bounds, barrier: float, model: Array, length: float, kept: float, trial: Array) -> float:
    """Set `trial`, whose value is set, `length` along the step. Return the greater multiplier of the step's two ends.

    Each part stops short of its own bound, so that one row does not hold back the rest. The slack and the excess keep
    at least the share `kept` of themselves.
    """
    multiplier, slack, excess = row[MULTIPLIER], row[SLACK], row[EXCESS]
    below, above = multiplier - bounds[0], bounds[1] - multiplier
    change = length * (model[PULL] - multiplier) + model[STIFFNESS] * model[SLOPE]
    new_excess = max((1 - length) * excess + (length * barrier + excess * change) / above, kept * excess)
    least_slack = max(kept * slack, min(2 * CENTRALITY * barrier / max(below + change, below), MAX_KEPT_SLACK * slack))
    new_slack = max((1 - length) * slack + (length * barrier - slack * change) / below, least_slack)
    if bounds[0] == 0:
        new_slack = max(new_slack, new_excess - trial[VALUE])
    trial[SLACK], trial[EXCESS] = new_slack, new_excess
    lowest = bounds[0] + min(CENTRALITY * barrier / new_slack, below + 0.5 * above)
    highest = bounds[1] - max(min(CENTRALITY * barrier / new_excess, above), 1e-14 * bounds[1])
    trial[MULTIPLIER] = min(max(multiplier + change, lowest), highest)
    return float(max(abs(multiplier), abs(multiplier + change / length)))
