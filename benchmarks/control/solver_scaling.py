"""How the solver's time and memory grow with the horizon, and how long the controller takes to start."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

from benchmarks.solver import PROBLEM, in_turn, prepare

START = "import lfd_ros as lfd; lfd.Controller(lfd.Skill.default(lfd.Vehicle.load('quadrotor')))"


def main() -> None:
    case = next(case for case in PROBLEM["cases"] if case["name"] == "fig8_500")
    prepare(PROBLEM, case)
    print("horizon  µs a node and iteration  kB a node")
    for horizon in (50, 500, 5000):
        tracemalloc.start()
        solve = prepare(PROBLEM, case | {"horizon": horizon}, iterations=3)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{horizon:7}{1e3 * in_turn(solve)[0] / 3 / horizon:25.2f}{peak / 1e3 / horizon:11.2f}")

    with tempfile.TemporaryDirectory() as cache:
        for label in ("with an empty cache", "from the cache"):
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", START], env=os.environ | {"LFD_CACHE": cache}, check=True)
            print(f"A process makes a Controller {label} in {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
