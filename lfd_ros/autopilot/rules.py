"""The kinds of rule for an autopilot's parameter. Each gives what to set it to, or None if its value will do."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lfd_ros.autopilot.mavlink.firmware import Release
from lfd_ros.autopilot.real_vehicle import flyable_curve
from lfd_ros.vehicle.file import Vehicle

MIN_TIMEOUT_SHARE = 0.75
FULL_CELL_V = 4.4  # A lithium cell is never above this.
FLAT_CELL_V = 3.0  # It is of no use below this.


class Situation(NamedTuple):
    """What the rules depend on."""

    vehicle: Vehicle
    values: Mapping[str, float]
    """The parameters that have been reported."""
    helicopter: bool
    mocap: bool
    may_return: bool
    """Whether a return to home stays inside the fence."""
    fence_is_on: bool
    """The autopilot's own, as it reports now."""
    volts: float
    timeout_s: float


Rule = Callable[[float, Situation], str | None]


class Requirement(NamedTuple):
    """What must be ensured, and the rule for each name that a release has for it. Whichever is reported is judged."""

    purpose: str
    """It completes "so that ..."."""
    rules: Mapping[str, Rule]
    applies: Callable[[Situation], object] = lambda situation: True
    since: Release | None = (0, 0)
    """Every build has one of the names from this release on. None if a build may lack the feature, which is safe."""


def one_of(*allowed: float) -> Rule:
    """The first is the one to set."""
    return lambda value, _: None if value in allowed else f"{allowed[0]:g}"


def within(least: float, most: float, advised: str) -> Rule:
    """Any value from `least` to `most`."""
    return lambda value, _: None if least <= value <= most else advised


def bits(on: int = 0, off: int = 0) -> Rule:
    """The other bits stay as they are."""
    return lambda value, _: None if (wanted := int(value) & ~off | on) == value else str(wanted)


def timeout(seconds: float, situation: Situation) -> str | None:
    """Of our last command. A much shorter one would end a sound flight, and leave no time to right a vehicle."""
    return (
        None
        if MIN_TIMEOUT_SHARE * situation.timeout_s - 1e-9 <= seconds <= situation.timeout_s
        else str(situation.timeout_s)
    )


def rate_limit(axis: int) -> Rule:
    """In degrees a second, where 0 is none."""

    def rule(most: float, situation: Situation) -> str | None:
        needed = math.ceil(math.degrees(situation.vehicle.limits.rates[axis]))
        return None if most == 0 or most >= needed else f"0 or {needed}, or lower limits.rates"

    return rule


def failsafe(staying: Mapping[int, str], returning: int) -> Rule:
    """`staying` names the actions that keep the vehicle where it is."""
    choices = " or ".join(f"{value} ({meaning})" for value, meaning in staying.items())
    return lambda action, situation: (
        None if action in staying or (action == returning and situation.may_return) else choices
    )


def low_voltage(volts: float, situation: Situation) -> str | None:
    """It must be one that the pack can reach."""
    flat = FLAT_CELL_V * math.ceil(situation.volts / FULL_CELL_V)
    return None if volts >= flat else f"what this pack of {situation.volts:.1f} V reads when low"


def collective_clamp(clamp: float, situation: Situation) -> str | None:
    """In degrees. It must be under the pitch of the least thrust."""
    low, high = (situation.values.get(f"H_COL_ANG_{end}", math.nan) for end in ("MIN", "MAX"))
    curve = flyable_curve(situation.vehicle)
    if not clamp > (angle := low + (high - low) * float(curve.throttle_for(situation.vehicle.limits.thrust[0]))):
        return None
    least = float(curve.thrust_at((clamp - low) / (high - low))) if high > low else math.nan
    return (
        f"{angle - 0.05:.1f}, but only if the helicopter can stand that pitch on the ground, since every automatic "
        f"landing ends in it. Or else raise the least of limits.thrust to {least + 0.05:.1f}"
    )
