"""How near the learned reference comes to the path that was meant.

python -m benchmarks.learning.reference hidden      # synthetic demonstrations of known paths
python -m benchmarks.learning.reference simulated   # the scripted pilot, then the controller
python -m benchmarks.learning.reference speed
python -m benchmarks.learning.reference aerobatics  # draws aerobatics.png from $LFD_FLIGHT_DATA/f3a_aerobatics
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

import lfd_ros as lfd
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.vehicle.file import Vehicle

TAKES = 5
SKILL = lfd.Skill.default(Vehicle.load("quadrotor"))


def flight_of(times, positions, orientations=None, name="take"):
    states = np.full((len(times), 13), np.nan)
    states[:, :3] = positions
    if orientations is not None:
        states[:, 3:7] = orientations
    return Flight(times, states, np.full((len(times), 4), np.nan), name=name)


def _square(s):
    corners = np.array([[0, 0, 2], [5, 0, 2], [5, 5, 2], [0, 5, 2], [0, 0, 2]])
    return np.column_stack([np.interp(s, np.linspace(0, 1, 5), column) for column in corners.T])


def _trefoil(s):
    a = 2 * np.pi * s
    return np.c_[np.sin(a) + 2 * np.sin(2 * a), np.cos(a) - 2 * np.cos(2 * a), 3 - np.sin(3 * a)]


def _helix(s):
    return np.c_[2 * np.cos(6 * np.pi * s), 2 * np.sin(6 * np.pi * s), 1 + 4 * s]


def _scribble(s):
    return CubicSpline(np.linspace(0, 1, 9), np.random.default_rng(0).uniform([-4, -4, 1], [4, 4, 4], (9, 3)))(s)


SHAPES = {"square": _square, "trefoil": _trefoil, "helix": _helix, "scribble": _scribble}


def hidden_path(shape, duration=16.0, repeats=1):
    """From rest to rest. It is repeated backwards and forwards."""
    times = np.arange(0, duration * repeats + 0.005, 0.01)
    phase = np.clip((np.abs((times / duration + 1) % 2 - 1) - 0.05) / 0.9, 0, 1)
    return flight_of(times, gaussian_filter1d(SHAPES[shape](phase), 25, axis=0, mode="nearest"), name=shape)


def wander(random, count, columns, memory):
    """Smooth noise of unit RMS that lasts about `memory` rows."""
    noise = gaussian_filter1d(random.standard_normal((count + 8 * memory, columns)), memory, axis=0)
    return noise[4 * memory : -4 * memory] * (2 * np.sqrt(np.pi) * memory) ** 0.5


def take_of(hidden, random, rate=50, idle=4.0, drift=0.2):
    """A demonstration, and for each row the hidden time, which runs on through the idle ends.

    Its pace is off by up to 20% and wanders by 10%. It is misplaced, drifts, and has 1 cm of noise.
    """
    count = round((3 * hidden.duration + 3 * idle) * rate)
    pace = random.uniform(0.8, 1.2) * np.exp(0.1 * wander(random, count, 1, rate)[:, 0])
    clock = np.cumsum(pace) / rate - random.uniform(0, idle)
    clock = clock[clock < hidden.duration + random.uniform(0, idle)]
    states = CubicSpline(hidden.times, np.nan_to_num(hidden.states))(np.clip(clock, 0, hidden.duration))
    positions = states[:, :3] + drift * (random.standard_normal(3) + wander(random, len(clock), 3, rate))
    positions += random.normal(0, 0.01, positions.shape)
    orientations = states[:, 3:7] if hidden.has("orientation") else None
    return flight_of(np.arange(len(clock)) / rate, positions, orientations), clock


def hidden_ratios(hidden, seed):
    """Over the mean demonstration's distance: the reference's, and that of a plain average.

    Both baselines are told where each take's idle time ends. The learner is not.
    """
    random = np.random.default_rng(seed)
    takes = [take_of(hidden, random) for _ in range(TAKES)]
    trimmed = [take[(clock >= 0) & (clock <= hidden.duration)] for take, clock in takes]
    stretched = [take.resampled(np.linspace(*take.times[[0, -1]], len(hidden))).positions for take in trimmed]
    results = (
        learn_reference([take for take, _ in takes], SKILL)[0].as_flight(),
        flight_of(hidden.times, np.mean(stretched, 0)),
    )
    usual = np.mean([path_distance(take, hidden) for take in trimmed])
    return [path_distance(result, hidden) / usual for result in results]


def hidden(seeds):
    print("path       reference (worst)  plain average")
    for shape in SHAPES:
        learned, plain = np.transpose([hidden_ratios(hidden_path(shape), seed) for seed in range(seeds)])
        print(f"{shape:10} {np.median(learned):9.2f} ({learned.max():.2f})  {np.median(plain):13.2f}")


def simulated(seeds):
    from lfd_ros.learning.dynamics import learn_dynamics
    from lfd_ros.simulation.maneuvers import maneuver
    from lfd_ros.simulation.trials import demonstrate, fly

    print("manoeuvre     ratio  peak m/s  tracking m")
    for name in ("figure-eight", "circle", "flip", "hover"):
        intended, rows = maneuver(name, "quadrotor"), []
        for seed in range(seeds):
            flights = [demonstrate("quadrotor", name, seed=TAKES * seed + take).flight for take in range(TAKES)]
            skill = replace(SKILL, model=learn_dynamics(flights, SKILL.vehicle)[0])
            reference, findings = learn_reference(flights, skill)
            controller = lfd.Controller(replace(skill, reference=reference))
            flown = fly("quadrotor", controller.step, reference.states[0], reference.duration, seed=seed).flight
            usual = np.mean([path_distance(flight, intended) for flight in flights])
            ratio = path_distance(reference.as_flight(), intended) / usual
            rows.append((ratio, findings["peak_speed_m_s"], tracking_error(flown, reference)))
        print("{:13} {:5.2f} {:9.2f} {:11.4f}".format(name, *np.median(rows, axis=0)), flush=True)


def speed(seeds):
    for repeats in (1, 10):
        path, random = hidden_path("trefoil", 20.0, repeats), np.random.default_rng(0)
        flights = [take_of(path, random, rate=100, idle=0.0)[0] for _ in range(TAKES)]
        seconds = []
        for _ in range(3):
            began = time.process_time()
            reference, _ = learn_reference(flights, SKILL)
            seconds.append(time.process_time() - began)
        distance = path_distance(reference.as_flight(), path)
        print(f"five flights of {path.duration:.0f} s: {min(seconds):.2f} s of CPU, {distance:.2f} m from the path")


def aerobatics(seeds):
    from matplotlib.figure import Figure

    if "LFD_FLIGHT_DATA" not in os.environ:
        raise SystemExit("LFD_FLIGHT_DATA is not set")
    folders = sorted(path for path in Path(os.environ["LFD_FLIGHT_DATA"], "f3a_aerobatics").iterdir() if path.is_dir())
    figure = Figure(figsize=(4 * len(folders), 4), layout="constrained")
    for axes, folder in zip(figure.subplots(1, len(folders)), folders, strict=True):
        flights = [lfd.read_flight(path) for path in sorted(folder.glob("*.csv"))]
        reference, findings = learn_reference(flights, SKILL)
        for flight in flights:
            axes.plot(*flight.positions.T[::2], linewidth=0.7)
        axes.plot(*reference.states.T[:3:2], color="black")
        axes.set(title=folder.name, aspect="equal", xlabel="x, m", ylabel="z, m")
        print(f"{folder.name}: flyable {findings['flyable']}, left out {findings['left_out']}")
    figure.savefig("aerobatics.png")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hidden, simulated, speed, aerobatics)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts, nargs="?", default="hidden")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds)
