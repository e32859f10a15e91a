"""Gusty flights along references that run through obstacles or out of the fence, under the supervisor."""

import argparse
from dataclasses import dataclass, replace

import numpy as np

import lfd_ros as lfd
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import fly_mission, hover_before
from lfd_ros.trajectory.course import Box, Column, Sphere
from lfd_ros.vehicle.file import Fence

MANEUVERS = ("figure-eight", "circle")
WINDS_M_S = (2.0, 7.0)


@dataclass(frozen=True)
class Outcome:
    """The least distances are in m, of the vehicle's centre from the fence and of its rotors from any obstacle."""

    fence: float
    obstacles: float
    reason: str | None
    crashed: bool
    planned: float
    """The lesser of the two distances, had the reference been flown as it is."""

    @property
    def is_safe(self) -> bool:
        return min(self.fence, self.obstacles) > 0 and not (self.reason or self.crashed)


def draw(seed: int, obstacles: int | None = None) -> tuple[lfd.Skill, lfd.Course]:
    """A third have obstacles on the path, a third a fence across it, and a third both. The start is free."""
    rng, vehicle = np.random.default_rng(seed), lfd.Vehicle.load("quadrotor")
    reference = lfd.Reference.from_flight(maneuver(MANEUVERS[seed // 3 % len(MANEUVERS)], "quadrotor"))
    path, start = reference.states[:, :3], hover_before(reference)[:3]
    low, high = np.minimum(path.min(axis=0), start) - 5, np.maximum(path.max(axis=0), start) + 5
    low[2] = 0.0
    if seed % 3:
        far = path[
            rng.choice(np.flatnonzero(np.abs(path - start)[:, :2].max(axis=1) > 0.9 * np.abs(path - start).max()))
        ]
        axis = int(np.abs(far - start)[:2].argmax())
        (high if far[axis] > start[axis] else low)[axis] = start[axis] + rng.uniform(0.55, 0.9) * (far - start)[axis]
    count = obstacles or (int(rng.integers(1, 5)) if seed % 3 != 1 else 0)
    found = []
    for place in rng.permutation(path[np.linalg.norm(path[:, :2] - start[:2], axis=1) > 2])[:count]:
        centre, size = place + rng.uniform(-0.2, 0.2, 3), rng.uniform(0.15, 0.6, 3)
        kinds = (
            Column(position=centre[:2].tolist(), radius=size[0]),
            Sphere(position=centre.tolist(), radius=size[0]),
            Box(min=(centre - size).tolist(), max=(centre + size).tolist()),
        )
        found.append(kinds[rng.integers(3)])
    vehicle = vehicle.model_copy(update={"fence": Fence(min=low.tolist(), max=high.tolist())})
    return replace(lfd.Skill.default(vehicle), reference=reference), lfd.Course(obstacles=found)


def least_distances(positions: np.ndarray, vehicle: lfd.Vehicle, course: lfd.Course) -> tuple[float, float]:
    distances = [np.inf]
    for obstacle in course.obstacles:
        if obstacle.kind == "box":
            distances.append(np.linalg.norm(positions - np.clip(positions, obstacle.min, obstacle.max), axis=1).min())
        else:
            apart = positions[:, : len(obstacle.position)] - obstacle.position
            distances.append(np.linalg.norm(apart, axis=1).min() - obstacle.radius)
    return np.r_[positions - vehicle.fence.min, vehicle.fence.max - positions].min(), min(distances) - vehicle.radius


def fly(seed: int) -> Outcome:
    skill, course = draw(seed)
    wind = np.random.default_rng([seed, 1]).uniform(*WINDS_M_S)
    with Simulator("quadrotor", seed=seed, wind=wind, start=hover_before(skill.reference)) as plant:
        try:
            trial = fly_mission(skill, plant, course=course)
        except lfd.LfdError as refusal:
            return Outcome(np.inf, np.inf, str(refusal), False, -np.inf)
    planned = min(least_distances(skill.reference.states[:, :3], skill.vehicle, course))
    return Outcome(
        *least_distances(trial.flight.states[:, :3], skill.vehicle, course), trial.reason, trial.crashed, planned
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=4000)
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    outcomes = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        outcomes.append(outcome := fly(seed))
        if not outcome.is_safe:
            print(f"seed {seed}: {outcome}", flush=True)
    safe = sum(outcome.is_safe for outcome in outcomes)
    print(
        f"{sum(outcome.planned < 0 for outcome in outcomes)} references of {len(outcomes)} were blocked, "
        f"and {safe} flights were safe. "
        f"The least distance was {min(outcome.fence for outcome in outcomes):.2f} m from the fence, "
        f"and {min(outcome.obstacles for outcome in outcomes):.2f} m from an obstacle."
    )
    raise SystemExit(0 if safe == len(outcomes) else 1)


if __name__ == "__main__":
    main()
