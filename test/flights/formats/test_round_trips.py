from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from lfd_ros import read_flight, write_flight
from lfd_ros.flights.flight import CHANNELS, THROTTLE_NAMES
from lfd_ros.geometry.state import COMMAND_NAMES, unwrap_quaternions
from lfd_ros.vehicle.thrust_curve import ThrustCurve

# In µs: jitter, and now and then a gap.
STEPS = st.lists(st.integers(5_000, 20_000) | st.just(300_000), max_size=30)
STARTS = st.sampled_from([0.0, -0.1, 1_760_000_000.123456])
OTHER_NAMES = st.sets(st.text("ab_7é,", min_size=1, max_size=9), min_size=1, max_size=5).map(sorted).map(tuple)
NAMES = st.sampled_from([COMMAND_NAMES, THROTTLE_NAMES]) | OTHER_NAMES
CURVES = st.none() | st.floats(1, 100).map(lambda most: ThrustCurve(throttle=(0, 1), thrust=(-most / 3, most)))


@st.composite
def flights(draw, tumble):
    """A smooth motion, as a reader would put a gap in any other, with any channels and rows unknown."""
    motion = tumble(np.cumsum([0, *draw(STEPS)]) / 1e6, draw(STARTS))
    rows, names = len(motion), draw(NAMES)
    for columns in CHANNELS.values():
        motion.states[draw(st.just(slice(None)) | arrays(bool, rows)), columns] = np.nan
    # The sign of a quaternion is not kept across a gap.
    if (known := np.isfinite(motion.orientations[:, 0])).any():
        motion.orientations[known] = unwrap_quaternions(motion.orientations[known])
    inputs = draw(arrays(float, (rows, len(names)), elements=st.floats(-1e300, 1e300) | st.just(np.nan)))
    inputs[0] = np.nan_to_num(inputs[0])
    curve = draw(CURVES) if names == COMMAND_NAMES and rows > 1 else None
    return replace(motion, times=motion.times.round(9), inputs=inputs, input_names=names, thrust_curve=curve)


@pytest.mark.parametrize(("suffix", "rounding"), [(".csv", 0), (".mcap", 1e-13)])
@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(data=st.data())
def test_all_that_a_flight_holds_comes_back(tumble, tmp_path_factory, suffix, rounding, data):
    flight, path = data.draw(flights(tumble)), tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_flight(flight, path, force=True)
    back = read_flight(path, check=False)
    assert (back.input_names, back.thrust_curve) == (flight.input_names, flight.thrust_curve)
    assert_array_equal(back.times, flight.times)
    assert_array_equal(back.inputs, flight.inputs)
    for channel, columns in CHANNELS.items():
        if flight.has(channel) or channel not in back.derived:
            assert_allclose(back.states[:, columns], flight.states[:, columns], rtol=0, atol=rounding)
