"""A known flight, spoilt at random, gives the right path and speeds or a cause in one line."""

import time
import tracemalloc

import numpy as np
import pytest
from flights.formats.bags import NED_TO_ENU, mavros_topics, px4_topics, write_sqlite
from scipy.interpolate import CubicSpline

from benchmarks.interfaces import log_writers as writers
from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.flights.faults import list_faults

SECONDS, HERTZ, SEEDS = 8, 100, range(12)
MAX_CPU_S, MAX_MEMORY_BYTES = 20, 100e6
TRUTH = writers.circling(SECONDS, HERTZ)
PATH = CubicSpline(TRUTH.times, TRUTH.position @ NED_TO_ENU)
NOISE_M = 3e-4


def stall(stamps, rng):
    """The samples of a stall arrive together at its end, and a full queue has lost the oldest or the newest."""
    for start in rng.choice(np.arange(0, len(stamps) - 60, 60), rng.integers(1, 8), replace=False):
        rows = np.arange(start, start + rng.integers(4, 45))
        stamps[rows] = TRUTH.times[rows[-1]] + rng.choice([0, 2e-5, 2e-4]) * np.arange(len(rows)) / 5
        stamps[[rows[:0], rows[:-10], rows[10:]][rng.integers(3)]] = np.nan


def batch(stamps, rng):
    size = rng.integers(2, 11)
    stamps += (size - 1 - np.arange(len(stamps)) % size) * (1 / HERTZ - 1e-4)


def jitter(stamps, rng):
    stamps[:] = np.where(
        np.isnan(stamps), np.nan, np.fmax.accumulate(stamps + rng.exponential(rng.uniform(1e-3, 8e-3), len(stamps)))
    )


def coarsen(stamps, rng):
    tick = rng.choice([1 / 64, 0.05, 0.1])
    stamps[:] = np.floor(stamps / tick + 1e-6) * tick


def disorder(stamps, rng):
    stamps[rng.integers(1, len(stamps), 3)] -= rng.uniform(0.011, 0.05, 3)


def lose(stamps, rng):
    stamps[rng.random(len(stamps)) < rng.uniform(0, 0.1)] = np.nan


def spoil_stamps(rng):
    stamps = TRUTH.times.copy()
    rng.choice([stall, stall, batch, jitter, coarsen, disorder])(stamps, rng)
    for more in (lose, jitter):
        if rng.random() < 0.3:
            more(stamps, rng)
    return stamps


def write_table(path, stamps=TRUTH.times, rng=None):
    noise = rng.normal(0, NOISE_M, (len(stamps), 3)) if rng else 0
    table = np.c_[stamps, TRUTH.position + noise, TRUTH.turn.as_quat()][np.isfinite(stamps)]
    np.savetxt(path, table, "%.6f", " " if path.suffix == ".txt" else ",", header="t,x,y,z,a,b,c,d")
    return path


def write_our(path):
    write_flight(read_flight(writers.write_tlog(path.with_suffix(".tlog"), SECONDS, HERTZ)), path)
    return path


TABLE_MAP = "frame: ned\nposition: {columns: [x, y, z]}\norientation: {columns: [a, b, c, d], order: xyzw}\n"
BAG_MAP = "frame: ned\nstate: /uav/pose"
# By the file's name: how to write it, and its map.
FORMATS = {
    "a.csv": (write_table, TABLE_MAP),
    "a.txt": (write_table, TABLE_MAP + "header: [t, x, y, z, a, b, c, d]"),
    "a.bag": (
        lambda path, stamps=None, _=None: writers.write_bag(path, SECONDS, HERTZ, "SQLITE3", ["pose"], stamps),
        BAG_MAP,
    ),
    "sqlite": (
        lambda path, stamps=None, _=None: writers.write_bag(path, SECONDS, HERTZ, "SQLITE3", ["pose"], stamps),
        BAG_MAP,
    ),
    "mcap": (
        lambda path, stamps=None, _=None: writers.write_bag(path, SECONDS, HERTZ, "MCAP", ["pose"], stamps),
        BAG_MAP,
    ),
    "our.csv": (write_our, None),
    "our.mcap": (write_our, None),
    "px4.db3": (lambda path: write_sqlite(path, px4_topics(SECONDS)), None),
    "mavros.db3": (lambda path: write_sqlite(path, mavros_topics(SECONDS)), None),
    "a.ulg": (lambda path: writers.write_ulog(path, SECONDS), None),
    "a.bin": (lambda path: writers.write_dataflash(path, SECONDS), None),
    "a.tlog": (lambda path: writers.write_tlog(path, SECONDS), None),
}


def read(path, name):
    """The flight, or None after a refusal."""
    if text := FORMATS[name][1]:
        (path.parent / "map.yaml").write_text(text)
    began = time.process_time()
    try:
        return read_flight(path, text and path.parent / "map.yaml")
    except LfdError as error:
        cause = str(error)
    finally:
        assert time.process_time() - began < MAX_CPU_S
    assert "\n" not in cause
    assert path.name in cause or "/uav" in cause
    return None


def check_is_the_flight(flight):
    """But for a constant offset of its clock, which stamps that were taken on arrival cannot show."""
    known = flight[np.isfinite(flight.positions).all(axis=1)]
    if len(known):
        velocities = PATH(known.times, 1)
        offset = np.median(
            np.sum((known.positions - PATH(known.times)) * velocities, axis=1) / np.sum(velocities**2, axis=1)
        )
        assert abs(offset) < 0.12
        assert np.linalg.norm(known.positions - PATH(known.times + offset), axis=1).max() < 0.1
        errors = np.linalg.norm(known.velocities - PATH(known.times + offset, 1), axis=1)
        assert np.nanmax(errors, initial=0) < 1.0
        assert not np.nanmedian(errors) > 0.1


@pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name in list(FORMATS)[:5] for seed in SEEDS[: 12 if "." in name else 3]]
)
def test_stamps_taken_on_arrival_are_put_back(tmp_path, name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    stamps = spoil_stamps(rng)
    flight = read(FORMATS[name][0](tmp_path / name, stamps, rng), name)
    check_is_the_flight(flight)
    assert np.isfinite(flight.velocities[:, 0]).sum() > 0.95 * np.isfinite(stamps).sum()
    assert not flight.jumps
    assert list_faults(flight)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMATS)
def test_flipped_bytes_and_a_cut_cost_only_what_they_touch(tmp_path, capfd, name):
    path = FORMATS[name][0](tmp_path / name)
    file = max(path.iterdir(), key=lambda each: each.stat().st_size) if path.is_dir() else path
    whole, clean, kept = file.read_bytes(), read(path, name), []
    assert not list_faults(clean)
    for seed in SEEDS:
        rng, data = np.random.default_rng([seed, *name.encode()]), np.frombuffer(whole, np.uint8).copy()
        if is_cut := seed % 4 == 3:
            data = data[: rng.integers(1, len(data))]
        else:
            count = rng.integers(1, 6)
            data[rng.integers(0, len(data), count)] ^= rng.integers(1, 256, count, np.uint8)
        file.write_bytes(data.tobytes())
        if seed == 0:
            tracemalloc.start()
        flight = read(path, name)
        assert tracemalloc.get_traced_memory()[1] < MAX_MEMORY_BYTES
        tracemalloc.stop()
        if flight is not None:
            check_is_the_flight(flight)
            # A cut between two rows leaves a whole log.
            assert flight.duration > SECONDS - 0.25 or list_faults(flight) or is_cut
            kept += [len(flight) / len(clean)] * (not is_cut)
    assert capfd.readouterr().out == ""
    # Compressed chunks are lost whole, and these files have only one.
    assert name.endswith("mcap") or np.median([*kept, *[0] * (9 - len(kept))]) > 0.95
