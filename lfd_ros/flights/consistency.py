"""Whether a flight's channels agree with each other and, if not, which wrong unit or frame would explain it.

Errors are medians over the moving parts of the flight, so that a local fault changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.cleaning import DERIVED_FROM, channel_increments
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import differentiate, running_mean, usual_step
from lfd_ros.geometry.frames import enu_ned, flu_frd, from_wxyz
from lfd_ros.geometry.quaternion import conjugate, multiply, to_body, to_world
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, at_rest

WINDOW_S = 0.1  # Channels are compared over windows this long.
MAX_WINDOWS = 2000
MIN_WINDOWS = 10
MIN_MOTION = 0.15  # A window counts if it moves faster than this, in m/s or rad/s.
SMALL_ERROR = 0.15  # As a share of the signal. A smaller error needs no cause.
LARGE_ERROR = 0.6  # A larger one is worth a warning, even if no cause is found.
MAX_UNEXPLAINED_SHARE = 0.4  # A cause explains an error if it leaves less than this share of it.
THROTTLE_SLACK = 0.05
MAX_SPEED_M_S = 120.0
MAX_TURN_RATE_RAD_S = 25.0
MAX_ASKEW_COSINE = 0.5  # A body whose z is further than this from its force is not the vehicle's.

# By the ratio of a measured rate to the one that the differences give.
VELOCITY_UNITS = {
    1e-3: "position is in mm",
    1e-2: "position is in cm",
    0.3048: "position is in feet",
    1 / 0.3048: "velocity is in ft/s",
    3.6: "velocity is in km/h",
    1e2: "velocity is in cm/s",
    1e3: "time is in ms, or velocity in mm/s",
    1e6: "time is in µs",
    1e9: "time is in ns",
}
RATE_UNITS = {math.degrees(1): "the rates are in degrees per second", 1e3: "time is in ms, or the rates in mrad/s"}
RATE_UNITS |= {ratio: VELOCITY_UNITS[ratio] for ratio in (1e6, 1e9)}
WXYZ = "the quaternion's order is wxyz where xyzw was expected, or the reverse"
INVERSE = "the quaternion turns the world to the body, not the body to the world"
NED = "the log is north-east-down (NED) where east-north-up was expected, or the reverse"
Y_UP = "the log has z up where y was expected, or the reverse"
# No map mends these two, so a log that they may explain is read, and `learning.logs.yaw_offset` measures the angle.
SKEWED = "the attitude is turned in yaw against the gyro, as by a skewed mocap body"
COMPASS = "the attitude is turned in yaw against the position, as by a compass error"
YAW_TURNS = [at_rest((0.0, 0.0, 0.0), math.radians(angle))[ORIENTATION] for angle in range(0, 360, 5)]
AVERAGING_S = 0.2  # Row by row, sensors are compared as means over this long.
MAX_MISMATCH = 1.0  # They may differ by this, in m/s or rad/s, and by half of what they show besides.
NOISE_DEVIATIONS = 6.0  # They may also differ by this many standard deviations of the noise.
MAX_NOISE = 0.3  # More noise than this, in m or rad, is not believed.


class Inconsistency(NamedTuple):
    """A sentence on channels that disagree."""

    text: str
    certain: bool
    """Whether one wrong guess explains it."""


class SampleWindows:
    """Short stretches, spread over a flight."""

    def __init__(self, flight: Flight) -> None:
        step = usual_step(flight.times)
        length = max(round(WINDOW_S / step), 1)
        starts = np.arange(0, len(flight) - length, max(length, len(flight) // MAX_WINDOWS))
        rows = starts[:, None] + np.arange(length + 1)
        spans = flight.times[rows[:, -1]] - flight.times[starts]
        whole = spans < 2 * length * step
        self.rows, self.spans = rows[whole], spans[whole, None]

    def mean(self, values: Array) -> Array:
        """Of values at `rows`."""
        return np.asarray((values[:, 1:] + values[:, :-1]).mean(axis=1) / 2)

    def slope(self, channel: str, values: Array) -> Array:
        """Of values at `rows`."""
        ends = values[:, [0, -1]].reshape(-1, values.shape[2])
        return np.asarray(channel_increments(channel, ends)[::2] / self.spans)


def find_inconsistencies(flight: Flight) -> list[Inconsistency]:
    """What is wrong with the flight as a whole, such as a unit or a frame."""
    if len(flight) <= MIN_WINDOWS or not len((windows := SampleWindows(flight)).rows):
        return []
    checks = (_velocity, _rates, _sizes, _thrust_axis, _throttle)
    found = [doubt for check in checks if (doubt := check(flight, windows))]
    # A wrong unit spoils every later check.
    return [doubt for doubt in found if doubt.certain][:1] or found


def find_inconsistent_rows(flight: Flight, channel: str, noise: float) -> Mask:
    """The rows of an evenly sampled flight where the "velocity" or the "rates" disagree with the slope of the pose.

    `noise` is the standard deviation of the position, in m, or of the attitude, in rad.
    """
    source, measured = DERIVED_FROM[channel], flight.states[:, CHANNELS[channel]]
    implied = differentiate(flight.times, channel_increments(source, flight.states[:, CHANNELS[source]]))
    least = MAX_MISMATCH + NOISE_DEVIATIONS * min(noise, MAX_NOISE) / AVERAGING_S
    allowed = least + np.minimum(measure_mean_size(flight, measured), measure_mean_size(flight, implied)) / 2
    return np.asarray(measure_mean_size(flight, measured - implied) > allowed)


def measure_mean_size(flight: Flight, vectors: Array) -> Array:
    """The length of the running mean of `vectors`, (N, 3), at each row of an evenly sampled flight."""
    return np.asarray(np.linalg.norm([running_mean(flight.times, values, AVERAGING_S) for values in vectors.T], axis=0))


def _velocity(flight: Flight, windows: SampleWindows) -> Inconsistency | None:
    if "velocity" in flight.derived:
        return None
    velocities, turns = flight.velocities[windows.rows], flight.orientations[windows.rows].T
    implied, measured = windows.slope("position", flight.positions[windows.rows]), windows.mean(velocities)
    causes = {cause: (measured, implied * ratio) for ratio, cause in VELOCITY_UNITS.items()}
    for cause, mended in {
        "the velocity is in the body frame, not the world's": to_world(turns, velocities.T),
        "the velocity was in the world frame already, not the body's": to_body(turns, velocities.T),
        "one of them is north-east-down (NED) and the other east-north-up": enu_ned(velocities.T),
        "one of them has z down, as in NED, and the other z up": (*velocities.T[:2], -velocities.T[2]),
    }.items():
        causes[cause] = (windows.mean(np.array(mended).T), implied)
    return _explain_mismatch("the velocity disagrees with the position", measured, implied, causes)


def _rates(flight: Flight, windows: SampleWindows) -> Inconsistency | None:
    if "rates" in flight.derived:
        return None
    rates, turns = flight.rates[windows.rows], flight.orientations[windows.rows]
    implied, measured = windows.slope("orientation", turns), windows.mean(rates)
    if not _error(measured, implied) > SMALL_ERROR:
        return None
    causes = {cause: (measured, implied * ratio) for ratio, cause in RATE_UNITS.items()}
    for cause, mended in {
        "the rates are in the world frame, not the body's": to_body(turns.T, rates.T),
        "one of them is forward-right-down (NED) and the other forward-left-up": flu_frd(rates.T),
    }.items():
        causes[cause] = (windows.mean(np.array(mended).T), implied)
    for cause, other in _list_misreadings(turns):
        slope = windows.slope("orientation", other)
        if cause not in causes or _error(measured, slope) < _error(*causes[cause]):
            causes[cause] = (measured, slope)
    turned = (np.column_stack(to_world(yaw, implied.T)) for yaw in YAW_TURNS)
    causes[SKEWED] = (measured, min(turned, key=lambda rates: _error(measured, rates)))
    return _explain_mismatch("the rates disagree with the orientation", measured, implied, causes)


def _sizes(flight: Flight, windows: SampleWindows) -> Inconsistency | None:
    """What no aircraft does. This is all that shows where velocity and rates are derived."""
    speeds = _lengths(flight.velocities[windows.rows[:, 0]])
    if (speed := _quantile(speeds, 0.9)) > MAX_SPEED_M_S:
        throughout = _quantile(speeds, 0.5) > MAX_SPEED_M_S
        return Inconsistency(f"it flies at {speed:.0f} m/s. Probably its lengths are in mm or cm", throughout)
    if (turn := _quantile(_lengths(flight.rates[windows.rows[:, 0]]), 0.5)) > MAX_TURN_RATE_RAD_S:
        return Inconsistency(f"it turns at {turn:.0f} rad/s. Probably its angles are in degrees", True)
    if (step := usual_step(flight.times)) >= 2 and len(flight) > 10 * MIN_WINDOWS:
        return Inconsistency(f"it has a row every {step:g} s. Perhaps its time is in ms or µs", False)
    heights = flight.positions[:, 2]
    if not flight.has("orientation") and _quantile(heights, 0.5) < -0.5 and _quantile(heights, 1.0) < 0.1:
        return Inconsistency("it stays below z = 0. Perhaps it is north-east-down (NED)", False)
    return None


def _thrust_axis(flight: Flight, windows: SampleWindows) -> Inconsistency | None:
    """A rotor or a wing pushes along the body's z. This shows frames that are wrong in all channels alike."""
    turns = flight.orientations[windows.rows]
    accelerations = windows.slope("velocity", flight.velocities[windows.rows])

    def force(turns: Array, gravity: float, up: int = 2) -> Array:
        """In g, with the axis `up` last."""
        middles = turns[:, turns.shape[1] // 2]
        forces = to_body(middles.T, (accelerations + gravity * np.eye(3)[up]).T / GRAVITY_M_S2)
        return np.roll(np.column_stack(forces), 2 - up, axis=1)

    def sideways(forces: Array) -> float:
        lively = _lengths(accelerations[:, :2]) > 0.05 * GRAVITY_M_S2
        return _quantile(_lengths(forces[lively, :2]), 0.5)

    def misfits(causes: Iterable[tuple[str, Array]]) -> list[tuple[str, float]]:
        """The sideways force that each cause leaves, if it leaves the vehicle upright."""
        return [(cause, sideways(forces)) for cause, forces in causes if _quantile(forces[:, 2], 0.5) > 0.5]

    as_read = force(turns, GRAVITY_M_S2)
    misread = [(cause, other) for cause, other in _list_misreadings(turns) if not _gyro_denies(flight, windows, other)]
    upright = misfits(
        [(NED, -force(turns, -GRAVITY_M_S2)), *((cause, force(other, GRAVITY_M_S2)) for cause, other in misread)]
    )
    # A body that is only mounted askew has a steady force, along whichever axis.
    wander = _quantile(_lengths(as_read - [_quantile(axis, 0.5) for axis in as_read.T]), 0.5)
    on_its_side = misfits((Y_UP, sign * force(turns, sign * GRAVITY_M_S2, up=1)) for sign in (1, -1))
    upright += [(cause, rest) for cause, rest in on_its_side if rest < MAX_UNEXPLAINED_SHARE * wander]
    error = sideways(as_read)
    if left := [(cause, rest) for cause, rest in upright if error > 0.1 and rest < MAX_UNEXPLAINED_SHARE * error]:
        named, least = list(dict(left)), min(rest for _, rest in left)
        turned = misfits((COMPASS, force(np.array(multiply(yaw, turns.T)).T, GRAVITY_M_S2)) for yaw in YAW_TURNS)
        # In level flight NED looks like half a turn in yaw, and only the sign of the height tells them apart.
        below = NED in named and _quantile(flight.positions[:, 2], 0.5) < 0
        if not below and any(_rivals(rest, least) for _, rest in turned):
            named.insert(0, COMPASS)
        return Inconsistency(
            f"it does not accelerate the way it leans. Probably {', or '.join(named)}", COMPASS not in named
        )
    pushes_down = flight.input_names[:1] == ("thrust",) and _quantile(flight.inputs[:, 0], 0.5) < 0
    if _quantile(as_read[:, 2], 0.9) < -0.5 and not pushes_down and WXYZ in dict(upright):
        return Inconsistency(f"it is upside down throughout. Perhaps {WXYZ}", False)
    # An aerobatic flight pushes along its z too, but either way.
    if _quantile(np.abs(as_read[:, 2]) / _lengths(as_read), 0.75) < MAX_ASKEW_COSINE:
        x, y, z = np.nanmedian(as_read, axis=0)
        roll, pitch = np.degrees([np.arctan2(y, z), np.arctan2(-x, np.hypot(y, z))]).round() + 0.0
        advice = f"In an ENU map, give the logged body's mounting: [{roll:g}, {pitch:g}, YAW]; or write frame: y_up"
        return Inconsistency(f"it is not held up along its body's z. {advice}", False)
    return None


def _throttle(flight: Flight, _: SampleWindows) -> Inconsistency | None:
    if "throttle" not in flight.input_names:
        return None
    low, high = (_quantile(flight.inputs[:, flight.input_names.index("throttle")], share) for share in (0.05, 0.95))
    if not (low < -THROTTLE_SLACK or high > 1 + THROTTLE_SLACK):
        return None
    cure = "a scale of -1, as PX4's thrust_body[2] does" if high <= 0 else "a scale and an offset"
    return Inconsistency(f"the throttle runs from {low:.3g} to {high:.3g}, not within 0 to 1. It needs {cure}", True)


def _gyro_denies(flight: Flight, windows: SampleWindows, turns: Array) -> bool:
    """Whether logged rates show that `turns` are not the orientations."""
    measured = windows.mean(flight.rates[windows.rows])
    return "rates" not in flight.derived and _error(measured, windows.slope("orientation", turns)) > LARGE_ERROR


def _list_misreadings(turns: Array) -> list[tuple[str, Array]]:
    """What the quaternions would really be."""
    return [
        (WXYZ, np.array(from_wxyz(turns.T)).T),
        (WXYZ, np.roll(turns, 1, axis=-1)),
        (INVERSE, np.array(conjugate(turns.T)).T),
    ]


def _explain_mismatch(
    what: str, measured: Array, implied: Array, causes: dict[str, tuple[Array, Array]]
) -> Inconsistency | None:
    if not (error := _error(measured, implied)) > SMALL_ERROR:
        return None
    left = {cause: rest for cause, pair in causes.items() if (rest := _error(*pair)) < error}
    if (least := min(left.values(), default=error)) < MAX_UNEXPLAINED_SHARE * error:
        likely = [cause for cause in sorted(left, key=left.__getitem__) if _rivals(left[cause], least)]
        return Inconsistency(f"{what}. Probably {', or '.join(likely)}", SKEWED not in likely)
    ratio = _quantile(_lengths(measured), 0.75) / max(_quantile(_lengths(implied), 0.75), 1e-12)
    if _error(measured, ratio * implied) < MAX_UNEXPLAINED_SHARE * error:
        return Inconsistency(f"{what} by a factor of {ratio:.3g}. Check their units, and the clock", False)
    if error > LARGE_ERROR:
        advice = "Check their units (mm, degrees, ms), their frames (NED, body or world) and the order of the columns"
        return Inconsistency(f"{what} by {error:.0%}. {advice}", False)
    return None


def _rivals(error: float, least: float) -> bool:
    """Whether a cause that leaves `error` is about as likely as the best, which leaves `least`."""
    return error < 1.3 * least + 0.01


def _error(first: Array, second: Array) -> float:
    """As a share of the larger, in the livelier half of the windows. NaN if too few move."""
    sizes = np.maximum(_lengths(first), _lengths(second))
    moving = sizes >= max(MIN_MOTION, _quantile(sizes, 0.5))
    return _quantile(_lengths(first - second)[moving] / sizes[moving], 0.5)


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1))


def _quantile(values: Array, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, share)) if len(known) >= MIN_WINDOWS / 2 else math.nan
