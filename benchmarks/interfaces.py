"""Wall time of each feature through the command and through Python, at the usual size and at ten times that."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import lfd_ros as lfd
from lfd_ros.dynamics.prediction import predict
from lfd_ros.report.page import write_report
from lfd_ros.simulation.trials import demonstrate, fly_skill

LFD = Path(sys.executable).with_name("lfd")
PARTS = ("dynamics", "trajectory", "cost", "policy")


def seconds(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.run([LFD, *map(str, words)], check=True, capture_output=True)


def one_log(takes: list[lfd.Flight]) -> lfd.Flight:
    """The takes as one log, a second apart."""
    starts = np.cumsum([0, *(take.duration + 1 for take in takes)])
    times = np.concatenate([take.times + start for take, start in zip(takes, starts, strict=False)])
    return lfd.Flight(times, np.concatenate([t.states for t in takes]), np.concatenate([t.inputs for t in takes]))


def features(takes: list[lfd.Flight]) -> dict[str, tuple[Callable[[], object] | None, Callable[[], object] | None]]:
    from lfd_ros.learning.learn import learn_part

    paths, log = [f"take-{index}.mcap" for index in range(len(takes))], one_log(takes)
    for flight, path in zip([*takes, log], [*paths, "log.csv"], strict=True):
        lfd.write_flight(flight, path)
    skill = lfd.learn(takes)
    skill.save("skill")
    fly_skill(replace(skill, reference=lfd.Reference.hover(skill.reference.states[0])), "quadrotor")
    return {
        "start": (command("--help"), None),
        "convert": (
            command("convert", "log.csv", "a.mcap"),
            lambda: lfd.write_flight(lfd.read_flight("log.csv"), "b.mcap"),
        ),
        "inspect": (command("inspect", "log.csv"), None),
        "learn": (command("learn", *paths, "--out", "learned"), lambda: lfd.learn(takes)),
        **{f"  {part}": (None, lambda part=part: learn_part(part, takes, skill)) for part in PARTS},
        "predict": (
            command("predict", "skill", "log.csv", "--horizon", 0.5, "--out", "predicted.csv"),
            lambda: predict(skill.model, log, 0.5),
        ),
        "fly": (command("fly", "--skill", "skill", "--out", "flown.mcap"), lambda: fly_skill(skill, "quadrotor")),
        "report": (command("report", "skill", "--out", "a.html"), lambda: write_report("b.html", skill)),
    }


def main() -> None:
    takes = [demonstrate("quadrotor", "circle", seed=500 + seed, wind=1.0).flight for seed in range(50)]
    columns = []
    for count in (5, 50):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            runs = features(takes[:count])
            columns.append(
                {name: [f"{seconds(run):.2f}" if run else "" for run in pair] for name, pair in runs.items()}
            )
    print(f"Seconds, for takes of {takes[0].duration:.0f} s")
    print(f"{'':14}{'5, command':>12}{'5, Python':>12}{'50, command':>12}{'50, Python':>12}")
    for name in columns[0]:
        print(f"{name:14}", *(f"{cell:>11}" for column in columns for cell in column[name]))


if __name__ == "__main__":
    main()
