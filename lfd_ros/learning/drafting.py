"""A first vehicle file, from logs: the limits that were flown, the thrust curve and a nominal model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array, round_figure
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.throttle import apply_thrust_curve, undo_thrust_curve
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, body_velocity
from lfd_ros.learning.dynamics import learn_dynamics
from lfd_ros.learning.dynamics.findings import describe_nominal_parts
from lfd_ros.learning.logs.command_faults import DELAY_TOLERANCE_S, find_sign_faults
from lfd_ros.learning.logs.dataset import DATASET_STEP_S, build_dataset
from lfd_ros.vehicle.file import CommandLimits, Nominal, Vehicle
from lfd_ros.vehicle.thrust_curve import ThrustCurve

SMOOTHING_S = 0.15  # Throttle and force are compared after smoothing over this long, which hides the lag between them.
# The slope of the curve is measured if the throttle explains this share of what drag does not.
MIN_EXPLAINED_SHARE = 0.5
OUTLIER_SHARE = 0.002  # The limits leave out this share of the commands at each end.
MIN_THRUST_RANGE_M_S2 = (0.75 * GRAVITY_M_S2, 1.25 * GRAVITY_M_S2)
MIN_RATE_LIMIT_RAD_S = 1.0
# The limits lie this many times as far from hover as the commands. Planning keeps a tenth clear, and feedback in
# wind needs the rest.
HEADROOM = 2.0
# Wide enough that nothing which a vehicle can do counts as a fault of the log.
ANY_VEHICLE = Vehicle(name="any", limits=CommandLimits(thrust=(-30.0, 30.0), rates=(12.0, 12.0, 6.0)))


class Draft(NamedTuple):
    """A drafted vehicle, and sentences on it for its user."""

    vehicle: Vehicle
    notes: list[str]


def draft_vehicle(flights: Sequence[Flight], name: str, helicopter: bool = False) -> Draft:
    """Only free flight counts, as in learning the dynamics. There is no fence: logs do not show where the walls are."""
    flights = [undo_thrust_curve(flight) for flight in flights]
    for flight in flights:
        flight.require("inputs", "orientation", "velocity", purpose="drafting a vehicle")
        if flight.input_names not in (COMMAND_NAMES, THROTTLE_NAMES):
            raise LfdError(
                f"the inputs of {flight.name} are {', '.join(flight.input_names)}. "
                "Drafting a vehicle needs thrust or throttle, and wx, wy and wz."
            )
    dataset = build_dataset(flights, ANY_VEHICLE)
    flown, curve = dataset.flight, None
    notes = [f"Drafted from {dataset.usable.sum() * DATASET_STEP_S:.0f} s of flying."]
    if flown.input_names == THROTTLE_NAMES:
        curve, note = _thrust_curve(flown, helicopter or any(flight.helicopter for flight in flights))
        flights, flown = [apply_thrust_curve(flight, curve) for flight in flights], apply_thrust_curve(flown, curve)
        notes.append(note)
    else:
        notes.append("The logs hold thrust, not an autopilot's throttle, so there is no thrust curve.")

    limits = _limits(flown.inputs[dataset.usable], curve)
    for fault in find_sign_faults(flights, ANY_VEHICLE):
        raise LfdError(f"a command acts the wrong way. {fault}")
    model, findings = learn_dynamics(flights, Vehicle(name=name, limits=limits, thrust_curve=curve))
    notes += describe_nominal_parts(dataset, findings["undetermined"])
    # The nominal thrust is in proportion to its command, so it is made right in a hover, and not in its slope.
    gains, lift = model.rate_gains.diagonal(), model.lift(GRAVITY_M_S2) / GRAVITY_M_S2
    if lift <= 0:
        raise LfdError("in these logs the thrust acts the wrong way. Check their signs and frames.")
    if model.delay > DELAY_TOLERANCE_S:
        notes.append(
            f"The commands act {1000 * model.delay:.0f} ms after their stamps, which may be an offset of their clock. "
            f"If that delay is real, confirm it with nominal.delay: {model.delay:.3f}."
        )
        model = replace(model, delay=0.0)
    timings = {key: round(getattr(model, key), 3) for key in ("thrust_lag", "rate_lag", "delay")}
    nominal = Nominal(rate_gains=gains.round(1).tolist(), thrust_gain=round_figure(lift), **timings)
    notes += [
        f"The limits are {HEADROOM:g} times as far from hover as the commands. Check that the vehicle can do that.",
        "There is no fence. Add your own before a real flight.",
    ]
    return Draft(Vehicle(name=name, limits=limits, thrust_curve=curve, nominal=nominal), notes)


def _thrust_curve(flown: Flight, helicopter: bool) -> tuple[ThrustCurve, str]:
    """From the fit: force along body z = offset + slope · throttle + terms in the body's velocity."""
    accelerations = np.gradient(flown.velocities, DATASET_STEP_S, axis=0) + np.array([0.0, 0.0, GRAVITY_M_S2])
    signals = np.c_[to_body(flown.orientations.T, accelerations.T)[2], flown.inputs[:, 0], body_velocity(flown.states)]
    smooth = gaussian_filter1d(signals, SMOOTHING_S / DATASET_STEP_S, axis=0, truncate=2.5)
    # Only a helicopter pushes downwards. Anything else that seems to is lying on its back.
    force, throttle, forward, left, climb = smooth[
        np.isfinite(smooth).all(axis=1) & (helicopter | (smooth[:, 0] > -GRAVITY_M_S2 / 2))
    ].T
    if not len(force):
        raise LfdError("the logs have no stretch of flying long enough to measure the thrust")
    drag = np.c_[np.ones(len(force)), climb, forward**2 + left**2]
    (offset, *_, slope), unexplained = _fit_linear(np.c_[drag, throttle], force)
    measured = slope > 0 and unexplained < (1 - MIN_EXPLAINED_SHARE) * _fit_linear(drag, force)[1]
    if not measured:
        if helicopter:
            raise LfdError(
                "the collective varies too little to show a helicopter's zero lift. Fly climbs and descents."
            )
        offset, slope = 0.0, float(np.median(force) / max(np.median(throttle), 1e-6))
    if not (slope > 0 and 0.01 < (hover := (GRAVITY_M_S2 - offset) / slope) < 0.99):
        raise LfdError(
            "no throttle from 0 to 1 would hover in these logs. Check its unit, and choose a stretch in the air."
        )

    low, high = np.quantile(throttle, [0.01, 0.99])
    points = {0.0: offset, hover: GRAVITY_M_S2, 1.0: offset + slope}
    note = f"It hovers at a throttle of {hover:.3f}."
    if helicopter:
        note += f" Zero lift is at {-offset / slope:.3f}."
    else:
        # A propeller that stands still gives nothing, wherever the line points.
        points[0.0] = 0.0
        if offset and 0.01 < (knee := max(low, (0.25 * GRAVITY_M_S2 - offset) / slope)) < hover - 0.01:
            points[knee] = offset + slope * knee
    if measured:
        note += f" The curve was measured from {low:.2f} to {high:.2f}, and is extended straight beyond."
    else:
        note += " The slope did not show, so thrust is taken to be in proportion. Fly climbs and descents."
    throttles, thrusts = zip(*sorted(points.items()), strict=True)
    return ThrustCurve(throttle=tuple(map(round_figure, throttles)), thrust=tuple(map(round_figure, thrusts))), note


def _fit_linear(features: Array, target: Array) -> tuple[Array, float]:
    """The least-squares weights, and the variance that they leave."""
    weights = np.linalg.lstsq(features, target, rcond=None)[0]
    return np.asarray(weights, dtype=float), float(np.var(target - features @ weights))


def _limits(commands: Array, curve: ThrustCurve | None) -> CommandLimits:
    """What `commands`, (N, 4), span, with headroom. Thrust reverses only if they do, and stays on the curve."""
    hover = np.array([GRAVITY_M_S2, 0.0, 0.0, 0.0])
    flown = np.quantile(commands, [OUTLIER_SHARE, 1 - OUTLIER_SHARE], axis=0)
    low, high = hover + HEADROOM * (flown - hover)
    # Feedback needs as much room below hover as above, and any vehicle can ease off.
    eased = max(2 * GRAVITY_M_S2 - high[0], 0.0)
    low[0] = min(low[0], eased)
    if flown[0, 0] >= 0:
        low[0] = max(low[0], 0.0)
    thrust = np.round([min(low[0], MIN_THRUST_RANGE_M_S2[0]), max(high[0], MIN_THRUST_RANGE_M_S2[1])], 1)
    if curve:
        thrust = thrust.clip(curve.thrust[0], curve.thrust[-1])
    rates = np.maximum(np.maximum(-low, high)[1:], MIN_RATE_LIMIT_RAD_S).round(1)
    # A rotorcraft rolls and pitches about alike, whichever its pilot used more.
    rates[:2] = rates[:2].max()
    return CommandLimits(thrust=thrust.tolist(), rates=rates.tolist())
