"""A two-bladed rotor of variable pitch: blade-element thrust, in either direction, through a dynamic inflow."""

import math
from typing import Any

from pydantic import PositiveFloat

from lfd_ros.compiled.cache import jit_internal
from lfd_ros.documents import Section
from lfd_ros.simulation.airframes.airframe import AIR_DENSITY_KG_M3, PHYSICS_PERIOD_S

WAKE_EFFICIENCY = 0.9
APPARENT_DEPTH = 8 / (3 * math.pi)
"""The depth, in radii, of the air that a disc must accelerate to change its inflow (Pitt and Peters)."""
VORTEX_RING = 0.1
"""Momentum theory fails where a rotor sinks into its own wake. This share of the climb rate squared keeps a flow."""
MIN_SPIN_RAD_S = 10.0


class Rotor(Section):
    """A rotor's blades. The radius and the chord are in m, and the lift slope is per rad."""

    radius: PositiveFloat
    chord: PositiveFloat
    lift_slope: PositiveFloat
    profile_drag: PositiveFloat
    greatest_thrust_coefficient: PositiveFloat


@jit_internal
def _disc(rotor: Any) -> tuple[float, float]:
    """Air density times the area of the disc, and times the area of the blades."""
    return AIR_DENSITY_KG_M3 * math.pi * rotor.radius**2, AIR_DENSITY_KG_M3 * 2 * rotor.chord * rotor.radius


@jit_internal
def _torque(rotor: Any, spin: float, thrust: float, through: float, edgewise: float) -> float:
    tip = spin * rotor.radius
    profile = _disc(rotor)[1] * rotor.profile_drag / 8 * rotor.radius * tip * math.sqrt(tip**2 + 14 / 3 * edgewise**2)
    return float(profile + thrust * through / max(spin, MIN_SPIN_RAD_S))


@jit_internal
def in_hover(rotor: Any, spin: float, thrust: float) -> tuple[float, float]:
    """The pitch that gives `thrust` in still air, and the torque that it takes."""
    disc, blades = _disc(rotor)
    tip = spin * rotor.radius
    inflow = math.copysign(math.sqrt(abs(thrust) / (2 * WAKE_EFFICIENCY * disc)), thrust)
    pitch = 6 * thrust / (blades * rotor.lift_slope * tip**2) + 1.5 * inflow / tip
    return pitch, _torque(rotor, spin, thrust, inflow, 0.0)


@jit_internal
def advance(
    rotor: Any, spin: float, pitch: float, inflow: float, climb: float, edgewise: float
) -> tuple[float, float, float]:
    """The thrust T, the torque, and the induced velocity v one physics step later.

    T = ρ A a σ / 2 · (pitch · (tip² / 3 + edgewise² / 2) − tip · (v + climb) / 2), up to the stall.
    ρ A R · `APPARENT_DEPTH` · dv/dt = T − 2 η ρ A v · (the air's speed at the disc).
    """
    disc, blades = _disc(rotor)
    tip, lift = spin * rotor.radius, blades * rotor.lift_slope / 2
    stall = rotor.greatest_thrust_coefficient * disc * tip**2
    thrust = min(max(lift * (pitch * (tip**2 / 3 + edgewise**2 / 2) - tip * (inflow + climb) / 2), -stall), stall)
    flow = 2 * WAKE_EFFICIENCY * disc * math.sqrt(edgewise**2 + (inflow + climb) ** 2 + VORTEX_RING * climb**2)
    # Implicit, because a tail rotor's inflow settles within a step.
    resistance = APPARENT_DEPTH * disc * rotor.radius / PHYSICS_PERIOD_S + flow + lift * tip / 2
    return (
        thrust,
        _torque(rotor, spin, thrust, inflow + climb, edgewise),
        inflow + (thrust - flow * inflow) / resistance,
    )
