"""Can the gate be trusted? Each lesson is drawn from its seed, taught by the scripted pilot, and flown if it passes.

The skill flies the plant that it was taught on, in a new wind between calm and the strongest of its takes.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt

import lfd_ros as lfd
from benchmarks.flying.campaign import Target, check_targets, make_parser, map_seeds
from benchmarks.flying.rig import GPS, MOCAP, Airframe, Rig
from lfd_ros.arrays import rms
from lfd_ros.geometry.state import COMMAND_PERIOD_S, RATES
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.disturbances import seeded_generator

LEVEL = ("hover", "circle", "figure-eight")
AEROBATIC = ("flip", "roll", "tail-in-funnel", "nose-in-funnel", "loop", "tic-toc", "hurricane")
# The seeds take these in turn. The Crazyflie has too little thrust for a flip.
MANEUVERS = {
    "quadrotor": (*LEVEL, "flip"),
    "helicopter": (*LEVEL, *AEROBATIC),
    "hummingbird": (*LEVEL, "flip"),
    "crazyflie": LEVEL,
}
MAX_TAKES = 5
MAX_WIND_M_S = 6.0
MAX_PAYLOAD = 0.2
THRUST_GAINS = (0.9, 1.1)
THRUST_EXPONENTS = (0.85, 1.15)
LOG_RATES_HZ = (10, 20, 25, 50, 100)
# Of a GPS-grade position in m, and of its velocity in m/s.
GPS_DEVIATIONS = (0.05, 0.1)
# Each offset is in this share of the lessons, with either sign.
OFFSET_SHARE = 0.1
YAW_OFFSETS_DEG = (10.0, 45.0)
CLOCK_OFFSETS_S = (0.03, 0.3)

# A flight shakes if its body rates, less the reference's, have more than this RMS above this frequency.
MAX_SHAKING_RAD_S = 0.5
SHAKING_HZ = 2.0
# Or if a command is at a limit that the reference keeps clear of, for more than this share of the time.
MAX_SATURATION = 0.1
# An input is at a limit within this share of its range.
LIMIT_BAND = 0.01
MAX_ERROR_M = 0.25


@dataclass(frozen=True)
class Lesson:
    """What a seed draws."""

    rig: Rig
    maneuver: str
    winds: tuple[float, ...]
    """The mean wind of each take, in m/s."""
    direction: float | None
    """That of every take's wind, in rad, or None for a new one each take."""
    log_rate: int
    """In Hz."""
    clock_offset: float
    """How early the logs stamp the commands, in s."""
    flying_wind: float


def draw_lesson(seed: int) -> Lesson:
    random = seeded_generator(seed, "lesson")

    def draw_offset(sizes: tuple[float, float]) -> float:
        return float(random.choice([-1, 1]) * random.uniform(*sizes)) if random.random() < OFFSET_SHARE else 0.0

    name = list(MANEUVERS)[seed % len(MANEUVERS)]
    position, velocity = random.uniform(*GPS_DEVIATIONS, 2)
    rig = Rig(
        Airframe(name),
        noise=MOCAP if random.random() < 0.5 else GPS.model_copy(update={"position": position, "velocity": velocity}),
        payload=random.uniform(0, MAX_PAYLOAD),
        thrust_gain=random.uniform(*THRUST_GAINS),
        thrust_exponent=random.uniform(*THRUST_EXPONENTS),
        yaw_offset=math.radians(draw_offset(YAW_OFFSETS_DEG)),
    )
    winds = random.uniform(0, MAX_WIND_M_S) * random.uniform(0.5, 1.0, random.integers(1, MAX_TAKES + 1))
    return Lesson(
        rig,
        maneuver=str(random.choice(MANEUVERS[name])),
        winds=tuple(winds.tolist()),
        direction=random.uniform(0, math.tau) if random.random() < 0.5 else None,
        log_rate=int(random.choice(LOG_RATES_HZ)),
        clock_offset=COMMAND_PERIOD_S * round(draw_offset(CLOCK_OFFSETS_S) / COMMAND_PERIOD_S),
        flying_wind=random.uniform(0, winds.max()),
    )


def log_take(flight: lfd.Flight, lesson: Lesson) -> lfd.Flight:
    """The take with its commands stamped early, sampled at the log's rate."""
    rows = np.clip(np.arange(len(flight)) + round(lesson.clock_offset / COMMAND_PERIOD_S), 0, len(flight) - 1)
    return replace(flight, inputs=flight.inputs[rows])[:: round(1 / (lesson.log_rate * COMMAND_PERIOD_S))]


def measure_shaking(flight: lfd.Flight, skill: lfd.Skill) -> tuple[float, float]:
    """The RMS of the unplanned body rates above `SHAKING_HZ`, in rad/s, and the share of unplanned time at a limit."""
    planned = skill.reference.as_flight().resampled(np.minimum(flight.times, skill.reference.duration))
    high_pass = butter(2, SHAKING_HZ, "highpass", fs=1 / COMMAND_PERIOD_S, output="sos")
    shaking = sosfiltfilt(high_pass, (flight.states - planned.states)[:, RATES], axis=0, padlen=0)
    lower, upper = np.array(skill.vehicle.limits.lower), np.array(skill.vehicle.limits.upper)

    def is_at_limit(inputs: np.ndarray) -> np.ndarray:
        return np.minimum(inputs - lower, upper - inputs) < LIMIT_BAND * (upper - lower)

    saturated = is_at_limit(flight.inputs) & ~is_at_limit(planned.inputs)
    return rms(shaking), float(saturated.any(axis=1).mean())


def run_lesson(seed: int) -> dict:
    """What was drawn and how it went, as plain data."""
    lesson = draw_lesson(seed)
    rig = lesson.rig
    result = {
        "seed": seed,
        "airframe": rig.airframe.name,
        "maneuver": lesson.maneuver,
        "winds_m_s": lesson.winds,
        "one_direction": lesson.direction is not None,
        "position_noise_m": rig.noise.position,
        "log_rate_hz": lesson.log_rate,
        "payload": rig.payload,
        "thrust_gain": rig.thrust_gain,
        "thrust_exponent": rig.thrust_exponent,
        "yaw_offset_deg": math.degrees(rig.yaw_offset),
        "clock_offset_s": lesson.clock_offset,
    }
    try:
        takes = [
            rig.demonstrate(lesson.maneuver, 10 * seed + take, wind, lesson.direction)
            for take, wind in enumerate(lesson.winds)
        ]
        result["crashed_takes"] = sum(take.crashed for take in takes)
        skill = lfd.learn([log_take(take.flight, lesson) for take in takes], rig.airframe.vehicle)
    except lfd.LfdError as error:
        return result | {"passed": False, "notes": [str(error)]}
    gate = skill.findings["gate"]
    result |= {"passed": gate["passed"], "notes": gate["notes"]}
    if not gate["passed"]:
        return result
    trial, truth = rig.fly_skill(skill, 10 * seed + MAX_TAKES, lesson.flying_wind)
    shaking, saturation = measure_shaking(truth, skill)
    return result | {
        "flying_wind_m_s": lesson.flying_wind,
        "max_wind_m_s": gate["max_wind_m_s"],
        "expected_rms_m": float(np.interp(lesson.flying_wind, gate["winds_m_s"], gate["expected_rms_m"])),
        "rms_m": tracking_error(trial.flight, skill.reference),
        "true_rms_m": tracking_error(truth, skill.reference),
        "crashed": trial.crashed,
        "recovery": trial.reason,
        "shaking_rad_s": shaking,
        "saturation": saturation,
    }


def find_failures(result: dict) -> list[str]:
    """What went wrong in the flight of a skill that passed."""
    failures = {
        "crashed": result["crashed"],
        "recovered": result["recovery"],
        "shook": not (result["shaking_rad_s"] <= MAX_SHAKING_RAD_S and result["saturation"] <= MAX_SATURATION),
        "strayed": not result["rms_m"] <= MAX_ERROR_M,
    }
    return [name for name, happened in failures.items() if happened]


def is_as_expected(result: dict) -> bool:
    return result["rms_m"] / 2 <= result["expected_rms_m"] <= 2 * result["rms_m"]


def has_offset(result: dict) -> bool:
    return bool(result["yaw_offset_deg"] or result["clock_offset_s"])


def describe(result: dict) -> str:
    lesson = f"{result['seed']:6} {result['airframe']:12}{result['maneuver']:15}{'offset' * has_offset(result):7}"
    if not result["passed"]:
        return f"{lesson}refused: {' '.join(result['notes'])}"
    flight = f"{result['rms_m']:.3f} m in {result['flying_wind_m_s']:.1f} m/s"
    verdict = f"expected {result['expected_rms_m']:.3f} m, passed up to {result['max_wind_m_s']:.1f} m/s"
    return f"{lesson}{flight}; {verdict} {' '.join(find_failures(result)).upper()}".rstrip()


def judge(results: list[dict]) -> Iterator[Target]:
    passed = [result for result in results if result["passed"]]
    sound = [result["passed"] for result in results if not has_offset(result)]
    failed = sum(bool(find_failures(result)) for result in passed)
    yield Target(f"Of {len(passed)} skills that passed: crashed, recovered, shook or strayed", failed, 0)
    yield Target(f"Of {len(sound)} lessons with neither offset: share that passed", _share(sound), least=0.95)
    as_expected = _share([is_as_expected(result) for result in passed])
    yield Target("Share of flights within a factor of two of the expected error", as_expected, least=0.8)


def _share(flags: list[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan


def main() -> None:
    parser = make_parser(__doc__, seeds=300)
    parser.add_argument("--out", type=Path, help="append each result to this file, as a line of JSON")
    parser.add_argument("--judge", type=Path, metavar="FILE", help="fly nothing, and judge each seed's last line here")
    options = parser.parse_args()
    source = (
        map(json.loads, options.judge.read_text().splitlines()) if options.judge else map_seeds(run_lesson, options)
    )
    results = {}
    for result in source:
        results[result["seed"]] = result
        print(describe(result), flush=True)
        if options.out:
            with options.out.open("a") as file:
                print(json.dumps(result), file=file)
    check_targets(judge(list(results.values())))


if __name__ == "__main__":
    main()
