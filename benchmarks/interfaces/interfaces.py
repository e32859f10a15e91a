"""Wall seconds of each feature through the command, Python and ROS, on a manoeuvre that nothing was tuned to."""

import argparse
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from std_srvs.srv import Trigger

import lfd_ros as lfd
from benchmarks.interfaces.readers import LIBRARIES, write_log
from lfd_ros.dynamics.prediction import predict
from lfd_ros.learning.apprenticeship import improve_from
from lfd_ros.learning.learn import learn_part
from lfd_ros.nodes.common.blocking_client import BlockingClient, ros_context
from lfd_ros.nodes.common.confinement import keep_to_loopback
from lfd_ros.nodes.common.push import fetch, push
from lfd_ros.nodes.common.settings import LEARNERS
from lfd_ros.nodes.launching.graphs import Process
from lfd_ros.nodes.launching.processes import run_processes
from lfd_ros.report.page import write_report
from lfd_ros.simulation import maneuvers
from lfd_ros.simulation.maneuvers import timing
from lfd_ros.simulation.trials import demonstrate, fly_skill
from lfd_ros.skills.skill import PARTS
from lfd_ros.trajectory.flatness import flight_through

LFD = Path(sys.executable).with_name("lfd")
# The takes, the laps in each, and the seconds of a log.
SIZES = {"small": (2, 1, 10), "usual": (5, 2, 120), "10 × takes": (50, 2, 1200), "10 × laps": (5, 20, 0)}

Jobs = Iterator[tuple[str, Callable[[], object]]]


def clover(laps: int) -> lfd.Flight:
    times, angle = timing.sweep_laps(laps, rate=1.1, ramp=2.0)
    path = 1.5 * (np.exp(1j * angle) + 0.5 * np.exp(-2j * angle) - 1.5)
    return flight_through(times, np.c_[path.real, path.imag, 3 + 0.5 * np.sin(angle)])


def command(*words: object) -> Callable[[], object]:
    return partial(subprocess.run, [LFD, *map(str, words)], check=True, capture_output=True)


def reading(seconds: float) -> Jobs:
    Path("ned.yaml").write_text("frame: ned\nstate: /uav/odom\n")
    for suffix in LIBRARIES if seconds else ():
        Path(suffix).mkdir()
        log, map_ = write_log(Path(suffix, f"log.{suffix}"), seconds), "ned.yaml" if suffix in ("db3", "bag") else None
        yield f"read .{suffix}, Python", partial(lfd.read_flight, log, map_)
        yield f"convert .{suffix}, command", command("convert", log, f"{suffix}.mcap", *["--map", map_] * bool(map_))
    if seconds:
        yield "inspect, command", command("inspect", "ulg/log.ulg")


def learning(takes: list[lfd.Flight], skill: lfd.Skill) -> Jobs:
    flown = fly_skill(skill, "quadrotor", excite=True).flight
    lfd.write_flight(flown, "flown.csv")
    yield "learn, Python", partial(lfd.learn, takes)
    yield "learn, command", command("learn", *sorted(Path("takes").iterdir()), "--out", "learned")
    for part in PARTS:
        yield f"{part}, Python", partial(learn_part, part, takes, skill)
    yield "improve, Python", partial(improve_from, skill, [flown])
    yield "improve, command", command("improve", "learned", "flown.csv")
    yield "predict, Python", partial(predict, skill.model, flown, 0.5)
    yield "predict, command", command("predict", "skill", "flown.csv", "--horizon", 0.5, "--out", "predicted.csv")
    yield "fly, Python", partial(fly_skill, skill, "quadrotor")
    yield "fly, command", command("fly", "--skill", "skill", "--out", "flown.mcap")
    yield "report, Python", partial(write_report, "python.html", skill, skill.flights, flown)
    yield "report, command", command("report", "skill", "flown.csv", "--out", "command.html")


def over_ros(skill: lfd.Skill) -> Jobs:
    """A learner's time includes reading the takes, the gate and the push."""
    nodes = [Process("controller", "/", {}), *(Process(name, "/", {"flights": "takes"}) for name in LEARNERS)]
    with run_processes(nodes, print, need_all=True) as check:
        caller = BlockingClient(watch=check)
        clients = [caller.client(Trigger, f"{name}/learn") for name in LEARNERS]

        def learn(name: str) -> None:
            response = caller.call(Trigger, f"{name}/learn", Trigger.Request(), math.inf, repeat=False)
            if not response.success:
                sys.exit(response.message)

        def started() -> None:
            caller.wait(lambda: all(client.service_is_ready() for client in clients))
            fetch(caller, "controller")

        yield "start five nodes, ROS", started
        for part, name in zip(PARTS, LEARNERS, strict=True):
            yield f"{part}, ROS", partial(learn, name)
        yield "push, command", command("push", "skill")
        yield "push, Python", partial(push, caller, "controller", lambda _: replace(skill, cost=lfd.Cost.default()))
        caller.node.destroy_node()


def jobs(count: int, laps: int, seconds: float) -> Jobs:
    maneuvers.MANEUVERS["clover"] = lambda _: clover(laps)
    takes = [demonstrate("quadrotor", "clover", seed=500 + seed, wind=1.0).flight for seed in range(count)]
    Path("takes").mkdir()
    for index, take in enumerate(takes):
        lfd.write_flight(take, f"takes/{index:02}.mcap")
    (skill := lfd.learn(takes)).save("skill")
    yield "--help, command", command("--help")
    yield "import, Python", partial(subprocess.run, [sys.executable, "-c", "import lfd_ros"], check=True)
    yield from reading(seconds)
    yield from learning(takes, skill)
    yield from over_ros(skill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), help=f"among {', '.join(SIZES)}")
    sizes, table = parser.parse_args().sizes, defaultdict(dict)
    os.environ["ROS_DOMAIN_ID"] = str(random.randint(1, 101))
    keep_to_loopback(always=True)
    with ros_context():
        for size in sizes:
            print(f"Timing {size}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                for name, job in jobs(*SIZES[size]):
                    began = time.perf_counter()
                    job()
                    table[name][size] = f"{time.perf_counter() - began:.2f}"
    print(f"{'':24}", *(f"{size:>11}" for size in sizes))
    for name, cells in table.items():
        print(f"{name:24}", *(f"{cells.get(size, ''):>11}" for size in sizes))


if __name__ == "__main__":
    main()
