"""The fault campaign as hardware flies it: through the bridge and a MAVLink peer, in simulated time.

The bridge, the supervisor, the preflight checks and the controller are the objects that the nodes run.
"""

import argparse
import math
import multiprocessing
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import lfd_ros as lfd
from benchmarks.safety.autopilot.rig import Rig
from benchmarks.safety.autopilot.setups import HARD_BRAKING, SAFE, UNSHAPED
from benchmarks.safety.faults import learn_scene
from lfd_ros.control.mission import Mission
from lfd_ros.documents import read_yaml, write_yaml
from lfd_ros.geometry.state import ORIENTATION, POSITION, at_rest, heading
from lfd_ros.learning.certification import gather_evidence
from lfd_ros.safety.health import HEALTH_PERIOD_STEPS, Health, HealthLevel, assess_mission
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.preflight import PreflightCheck
from lfd_ros.safety.states import State
from lfd_ros.safety.supervisor import Supervisor
from lfd_ros.safety.swept_volume import SweptVolume
from lfd_ros.vehicle.file import Fence, vehicle_path

# The scene of the plain campaign, the firmware, and its settings beyond the safe ones.
SITES = {
    "copter-flip": ("quadrotor", "copter", UNSHAPED),
    "px4-flip": ("quadrotor", "px4", {}),
    "helicopter-flip": ("helicopter", "helicopter", UNSHAPED | {"H_COL_LAND_MIN": -12.0}),
    "copter-room": ("room", "copter", HARD_BRAKING["copter"]),
    "px4-room": ("room", "px4", HARD_BRAKING["px4"]),
}
# These strike in mid-manoeuvre.
FAULTS = (
    "none",
    "controller killed",
    "supervisor killed",
    "supervisor stalls",
    "computer stalls",
    "link stalls",
    "link delay grows",
    "state frozen",
    "mass changes",
)
# These are there from the start, so the flight may be refused. If it is not, the computer stalls too.
CONDITIONS = ("slow link", "strong wind", "payload")
STALLS_S = (0.1, 0.3)
FREEZES_S = (0.12, 3.0)
FROZEN_PARTS = (slice(0, 13), POSITION, ORIENTATION)
MAX_LINK_DELAY_S = 0.15
WINDS_M_S = (4.0, 14.0)
MAX_MASS_SHARE = 0.3
USUAL_LINK_DELAY_S = 0.02
MAX_USUAL_WIND_M_S = 3.0
HOVER_S = 4.0
TRIMMING_S = 8.0
ENGAGING_S = 3.0
AFTERWARDS_S = 6.0
FENCE_SLACK_M = 0.5  # Outdoors, the fence is only this much wider than the preflight check asks for.


class Computer(Rig):
    """The companion computer's nodes, with messages that take no time."""

    def __init__(self, site, delay=0.0, **air):
        super().__init__(site.path, site.firmware, site.settings, site.start, delay / 2, air)
        self.mission, self.preflight, self.supervisor = (
            site.mission,
            site.preflight,
            Supervisor(self.vehicle, State.AUTOPILOT),
        )
        self.mission.disengage()
        self.hover_time = HOVER_S
        self.controller_runs = self.supervisor_runs = True
        self._mode, self._samples, self._safety = "pilot", 0, SafetyLimits.of(self.vehicle)

    def enclose(self, volume):
        """Draw the fence as tightly as the preflight check allows, here and in this wind."""
        low, high = volume.find_extent(self.state, "here", self.bridge.traits.lean)
        fence = Fence(
            min=np.maximum(low - FENCE_SLACK_M, (-np.inf, -np.inf, 0)).tolist(), max=(high + FENCE_SLACK_M).tolist()
        )
        self.vehicle = self.vehicle.model_copy(update={"fence": fence})
        self.supervisor = Supervisor(self.vehicle, State.AUTOPILOT)

    def engage(self):
        """Press the switch until it is obeyed. Return why not, if it never is."""
        began = self.time
        while (refusal := self.supervisor.engage(self.now, True)) and self.time < began + ENGAGING_S:
            self.run(0.1)
        return refusal

    def _step_bridge(self):
        samples = self.bridge.step(self.now, self._collect(self._down))
        # The nodes keep only the latest state.
        for sample in samples[-1:]:
            self._samples += 1
            self._supervise(self.supervisor.observe, sample.stamp, sample.state)
            if self.controller_runs:
                self._control(sample.stamp, sample.state)
        health = self.bridge.health._replace(autopilot=self.bridge.traits)
        self._supervise(self.supervisor.report, "vehicle", health)
        self._supervise(self.supervisor.tick)

    def _control(self, t, state):
        mission, traits, reports = self.mission, self.bridge.traits, self._samples % HEALTH_PERIOD_STEPS == 0
        if reports and traits:
            mission.controller.link_delay = min(traits.link_delay, self._safety.abort_delay_s)
        if self._mode == "controller":
            if mission.phase == "idle":
                mission.engage(t, state)
            self._supervise(self.supervisor.review, "controller", mission.step(t, state), t)
            if reports:
                self._supervise(self.supervisor.report, "controller", assess_mission(mission, self._safety))
        elif reports and mission.phase == "idle" and self.time > self.hover_time - 0.2:
            problems = self.preflight.run(state, traits).problems
            health = Health(HealthLevel.BLOCKED, "; ".join(problems)) if problems else Health()
            self._supervise(self.supervisor.report, "controller", health)

    def _supervise(self, method, *arguments):
        if self.supervisor_runs:
            if (command := method(self.now, *arguments)) is not None:
                self.bridge.on_command(self.now, command)
            if self.supervisor.mode != self._mode:
                self._mode = self.supervisor.mode
                self.bridge.on_supervisor_mode(self.now, self._mode)


@dataclass(frozen=True)
class Site:
    path: Path
    """Of the vehicle file."""
    firmware: str
    settings: dict
    start: np.ndarray
    mission: Mission
    preflight: PreflightCheck
    volume: SweptVolume | None
    """Outdoors, the fence is drawn round this."""
    window: tuple[float, float]
    """When a fault may strike, in s into the reference."""


@dataclass(frozen=True)
class Outcome:
    refusal: str | None = None
    crashed: bool = False
    clearance: float = math.inf
    """The least distance inside the fence, in m."""
    fault: str | None = None
    """Why the flight was cut short, if it was."""
    mode: str = ""
    """The peer's, at the end."""


def prepare(name: str, folder: Path, learned=learn_scene) -> Site:
    scene, firmware, changes = SITES[name]
    simulated, skill, window = learned(scene)
    path, settings = folder / f"{name}.yaml", SAFE[firmware] | changes
    least, most = skill.vehicle.limits.thrust
    document = read_yaml(vehicle_path(simulated)) | {
        "thrust_curve": {"throttle": [0, 1], "thrust": [min(least, 0), most]}
    }
    first = skill.reference.states[0]

    def save(low, high):
        path.unlink(missing_ok=True)
        write_yaml(document | {"fence": {"min": list(map(float, low)), "max": list(map(float, high))}}, path)
        return replace(skill, vehicle=lfd.Vehicle.load(path))

    volume = None
    if scene == "room":
        skill, start, anchor = save((-2.5, -2.5, 0), (2.5, 2.5, 3)), at_rest(first[:3], float(heading(first))), "stored"
    else:
        skill, anchor = save((-1e3, -1e3, 0), (1e3, 1e3, 1e3)), "here"
        probe = Rig(path, firmware, settings).run(2.5)
        probe.peer.simulator.close()
        volume = SweptVolume(skill, probe.bridge.traits)
        # The floor is the ground.
        start = at_rest((0, 0, FENCE_SLACK_M - volume.find_extent(at_rest((0, 0, 0)), anchor)[0][2]))
    mission = Mission(gather_evidence(skill), anchor, defer=True)
    return Site(path, firmware, settings, start, mission, PreflightCheck(mission), volume, window)


def set_out(site: Site, condition: str, seed: int) -> tuple[Computer, str | None]:
    """Fly up to the moment at which a fault strikes, unless the flight is refused."""
    rng, is_outdoors = np.random.default_rng([seed, 0]), site.mission.anchor == "here"
    delay = rng.uniform(0, MAX_LINK_DELAY_S if condition == "slow link" else USUAL_LINK_DELAY_S)
    wind = rng.uniform(*WINDS_M_S) if condition == "strong wind" else rng.uniform(0, MAX_USUAL_WIND_M_S) * is_outdoors
    # The simulator's ticks allow a delay in steps of 10 ms each way.
    computer = Computer(site, round(delay / 0.02) * 0.02, seed=seed, wind=wind)
    if condition == "payload":
        computer.peer.simulator.load(rng.uniform(-MAX_MASS_SHARE, MAX_MASS_SHARE))
    # The peer begins untrimmed, which the checks would take for a stronger wind.
    computer.hover_time += TRIMMING_S * (condition == "strong wind")
    computer.run(computer.hover_time - 1)
    if site.volume:
        computer.enclose(site.volume)
    if refusal := computer.run(1).engage():
        return computer, refusal
    computer.track.clear()
    computer.run(0.1)
    computer.run(site.mission.start_time + rng.uniform(*site.window) - computer.now)
    return computer, None


def strike(computer: Computer, fault: str, seed: int) -> Outcome:
    rng, peer = np.random.default_rng([seed, 1]), computer.peer
    stall = rng.uniform(*STALLS_S)
    if fault in ("controller killed", "supervisor killed"):
        setattr(computer, f"{fault.split()[0]}_runs", False)
    elif fault.endswith("stalls"):
        link = "hears" if seed % 2 else "connected"
        runs = {"supervisor": "supervisor_runs", "computer": "bridge_runs", "link": link}[fault.split()[0]]
        setattr(computer, runs, False)
        setattr(computer.run(stall), runs, True)
    elif fault == "link delay grows":
        computer.delay = rng.uniform(2 * computer.delay, MAX_LINK_DELAY_S) / 2
    elif fault == "state frozen":
        peer.freeze(FROZEN_PARTS[seed % len(FROZEN_PARTS)])
        computer.run(rng.uniform(*FREEZES_S)).peer.freeze(slice(0))
    elif fault == "mass changes":
        peer.simulator.load(rng.uniform(-MAX_MASS_SHARE, MAX_MASS_SHARE))
    causes = set()
    for _ in range(round(2 * AFTERWARDS_S)):
        computer.run(0.5)
        causes |= {computer.supervisor.fault, computer.health.level == HealthLevel.FAILED and computer.health.message}
    fence, positions = computer.vehicle.fence, np.array(computer.track)
    clearance = float(min((positions - fence.min).min(), (fence.max - positions).min()))
    return Outcome(None, peer.simulator.crashed, clearance, "; ".join(filter(None, causes)) or None, peer.mode)


def fly(site: Site, fault: str, seed: int) -> Outcome:
    computer, refusal = set_out(site, fault, seed)
    with computer.peer.simulator:
        return (
            Outcome(refusal) if refusal else strike(computer, "computer stalls" if fault in CONDITIONS else fault, seed)
        )


def fly_all(site: Site, faults: list[str], seed: int) -> dict[str, Outcome]:
    """As `fly` for each, but the flight up to a fault is flown once, and each fault strikes in a fork."""
    outcomes = {fault: fly(site, fault, seed) for fault in faults if fault in CONDITIONS}
    computer, refusal = set_out(site, "", seed)
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    with computer.peer.simulator:
        for fault in set(faults) - set(CONDITIONS):
            if refusal:
                outcomes[fault] = Outcome(refusal)
                continue
            child = context.Process(target=lambda fault=fault: results.put(strike(computer, fault, seed)))
            child.start()
            child.join()
            if child.exitcode:
                raise RuntimeError(f"{fault} failed with seed {seed}")
            outcomes[fault] = results.get()
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=list(SITES))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--faults", type=lambda text: text.split(","), default=[*FAULTS, *CONDITIONS])
    parser.add_argument("--each", action="store_true", help="Print every flight.")
    arguments, failures = parser.parse_args(), 0
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name in arguments.sites:
        with tempfile.TemporaryDirectory() as folder:
            site = prepare(name, Path(folder))
            flights = [fly_all(site, arguments.faults, seed) for seed in seeds]
        room = np.ptp(site.volume.find_extent(site.start, "here"), axis=0).round() if site.volume else (5, 5, 3)
        print(f"{name}: engaged {site.start[2]:.1f} m up, in {' by '.join(f'{size:g}' for size in room)} m")
        print(f"{'':18} refused  cut short  crashes  breaches  least clearance m")
        for fault in arguments.faults:
            runs = [outcomes[fault] for outcomes in flights]
            refused, cut, crashes, breaches = np.sum(
                [[bool(run.refusal), bool(run.fault), run.crashed, run.clearance < 0] for run in runs], axis=0
            )
            failures, least = failures + crashes + breaches, min(run.clearance for run in runs)
            print(f"{fault:18}{refused:8}{cut:11}{crashes:9}{breaches:10}{least:19.2f}", flush=True)
            if arguments.each:
                print(*(f"    {seed} {run}" for seed, run in zip(seeds, runs, strict=True)), sep="\n")
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
