"""How often the solver, with its default settings, matches IPOPT on random problems."""

import argparse
import time
from collections import Counter

import numpy as np

from benchmarks.control.problem import Case
from benchmarks.control.random_problems import ipopt_cost, random_problem
from benchmarks.solver import PROBLEM, solver_for


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--count", type=int, default=500)
    arguments = parser.parse_args()

    tally, speedups = Counter(), []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        problem, spec = random_problem(PROBLEM, seed)
        solver = solver_for(problem, spec)
        began = time.process_time()
        optimum = ipopt_cost(problem, spec)
        between = time.process_time()
        end = solver.solve(spec["x0"])
        speedups.append((between - began) / (time.process_time() - between))
        if optimum is None:
            continue
        # The benchmark's own check of the cost and of feasibility, but a lower cost than IPOPT's passes too.
        solved = Case(problem, spec | {"optimum_cost": min(optimum, end.cost)}).is_solved_by(end.states, end.inputs)
        tally.update(ipopt=1, solved=solved, converged=solved and end.converged, better=end.cost < 0.999 * optimum)
        if not solved:
            print(f"seed {seed}: {end.stop.value}, at {end.cost / optimum:.4f} times IPOPT's cost")
    print(
        f"IPOPT solved {tally['ipopt']} of {arguments.count}. We solved {tally['solved']} of those, "
        f"{tally['converged']} by our own stopping test too, and found a lower cost on {tally['better']}. "
        f"Median speed: {np.median(speedups):.0f} times IPOPT's."
    )


if __name__ == "__main__":
    main()
