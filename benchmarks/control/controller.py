"""`Controller.step`, called from Python over whole flights, against one warm iteration of Fatrop."""

import time
from dataclasses import replace

import numpy as np

import lfd_ros as lfd
from benchmarks.control.keep_out import draw
from benchmarks.solver import PROBLEM, in_turn, warm_iterations
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.trials import fly
from lfd_ros.trajectory.transform import concatenate


def step_times(skill: lfd.Skill, course: lfd.Course | None = None) -> np.ndarray:
    controller, reference = lfd.Controller(skill, course=course), skill.reference
    times = []

    def step(t: float, state: np.ndarray) -> np.ndarray:
        began = time.perf_counter()
        command = controller.step(t, state)
        times.append(time.perf_counter() - began)
        return command

    fly("quadrotor", step, reference.states[0], reference.duration, wind=5.0)
    return 1e3 * np.array(times)


def main() -> None:
    (fatrop,) = in_turn(warm_iterations(PROBLEM)[1])
    print(f"Fatrop's warm iteration: {fatrop:.2f} ms")
    default = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
    flights = {
        name: (replace(default, reference=lfd.Reference.from_flight(maneuver(name, "quadrotor"))),)
        for name in ("figure-eight", "flip")
    }
    blocked, course = draw(2, obstacles=8)
    # A detour needs time before the obstacle and after it.
    before, after = (lfd.Reference.hover(blocked.reference.states[end], 3.0) for end in (0, -1))
    blocked = replace(blocked, reference=concatenate(before, blocked.reference, after))
    flights["figure-eight through the fence and eight obstacles"] = blocked, course
    for name, flight in flights.items():
        # The flights are the same, so the least of each step's times leaves out the computer's other work.
        median, worst = np.percentile(np.min([step_times(*flight) for _ in range(3)], axis=0), [50, 99])
        print(
            f"{name}: median {median:.3f} ms ({median / fatrop:.2f} of Fatrop's), "
            f"99th percentile {worst:.3f} ms ({worst / fatrop:.2f})"
        )


if __name__ == "__main__":
    main()
