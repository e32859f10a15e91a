"""Takes that never left the ground, or that end by hitting it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, tilt_cosine
from lfd_ros.learning.alignment import resample_evenly
from lfd_ros.vehicle.file import Vehicle
from lfd_ros.vehicle.ground import IDLE_THROTTLE, cannot_hover

SAMPLE_PERIOD_S = 0.02
MIN_SAID_SHARE = 0.9  # The autopilot's word counts if it holds for this much of a flight.
MAX_WANDER_M = 0.75  # A vehicle stays in one place if it keeps this near its median position.
MAX_RESTING_WANDER_M = 0.01  # No pilot holds it this near.
# A vehicle this near the floor may be touching it.
CONTACT_HEIGHT_M = 0.3
# To meet the floor faster than this, or more tilted, is to crash.
CRASH_SPEED_M_S = 2.0
CRASH_TILT_RAD = np.pi / 4
# A vehicle lies where it fell if it keeps this still for this long.
MAX_LYING_WANDER_M = 0.1
MIN_REST_S = 0.5
# A tilted vehicle's rotor reaches this far down. One that sinks slower than this is only flying low.
MAX_REACH_M = 0.6
MIN_SINK_M_S = 0.5


def stays_in_place(positions: Array, radius: float = MAX_WANDER_M) -> bool:
    """Whether positions, (N, 3), keep within `radius` of their median. A few strays of the sensor do not count."""
    return bool(np.nanquantile(np.linalg.norm(positions - np.nanmedian(positions, axis=0), axis=1), 0.98) < radius)


def is_grounded(flight: Flight, vehicle: Vehicle) -> bool:
    """By the autopilot's word; or else if it stays in one place on too little thrust or, failing that, at z = 0."""
    landed = flight.find_landed(flight.times)
    if np.mean(landed == 1) > MIN_SAID_SHARE:
        return True
    if np.mean(landed == 0) > MIN_SAID_SHARE or not stays_in_place(flight.positions):
        return False
    at_floor = abs(np.nanmedian(flight.positions[:, 2])) < CONTACT_HEIGHT_M
    if not flight.has("inputs") or flight.input_names not in (COMMAND_NAMES, THROTTLE_NAMES):
        return bool(at_floor)
    push = np.nanquantile(np.abs(flight.inputs[:, 0]), 0.75)
    weak = cannot_hover(push, vehicle.nominal) if flight.input_names == COMMAND_NAMES else push < IDLE_THROTTLE
    return bool(weak or (at_floor and stays_in_place(flight.positions, MAX_RESTING_WANDER_M)))


def find_crash(flight: Flight, vehicle: Vehicle) -> float | None:
    """When the flight hit the floor for good, in seconds after its first row. None if it landed, or is still flying."""
    even = resample_evenly(flight, SAMPLE_PERIOD_S)
    heights, times = even.positions[:, 2], even.times - flight.times[0]
    velocities = gaussian_filter1d(np.gradient(even.positions, SAMPLE_PERIOD_S, axis=0), 2.0, axis=0, mode="nearest")
    above = np.flatnonzero(heights > heights[-1] + CONTACT_HEIGHT_M)
    if not len(above) or heights[above[0] :].min() < heights[-1] - CONTACT_HEIGHT_M:
        return None
    upward = tilt_cosine(even.states[-1])
    tilted = (abs(upward) if vehicle.limits.thrust[0] < -GRAVITY_M_S2 else upward) < np.cos(CRASH_TILT_RAD)

    # Where it comes to lie is the floor, if it lies tilted or stopped harder than its thrust can stop it.
    if stays_in_place(even.positions[-round(MIN_REST_S / SAMPLE_PERIOD_S) :], MAX_LYING_WANDER_M):
        stoppable = np.sqrt(2 * vehicle.limits.thrust[1] * np.ptp(heights[above[-1] :]))
        hard = -velocities[above[-1], 2] > stoppable
        return float(times[above[-1]]) if tilted or hard else None
    # A log may also end at the impact, on the floor at z = 0.
    striking = abs(heights[-1]) < MAX_REACH_M and -velocities[-1, 2] > MIN_SINK_M_S
    return float(times[-1]) if striking and (tilted or np.linalg.norm(velocities[-1]) > CRASH_SPEED_M_S) else None
