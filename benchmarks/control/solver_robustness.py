"""How often the solver, with its default settings, matches IPOPT on random problems."""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.control.problem import Case, Json
from benchmarks.control.random_problems import ipopt_optimum, random_constrained_problem, random_problem
from benchmarks.solver import PROBLEM, solver_for

COUNTS = {random_problem: 500, random_constrained_problem: 300}
LEAST_SHARE = 0.98


def sides(states: np.ndarray, spec: Json) -> list[float]:
    """The angle that the way sweeps round each column. That of a way on its other side differs by a whole turn."""
    turns = []
    for x, y, _ in spec.get("constraints", {}).get("columns", ()):
        bearings = np.unwrap(np.arctan2(states[:, 1] - y, states[:, 0] - x))
        turns.append(bearings[-1] - bearings[0])
    return turns


def compare(draw: Callable, seeds: Iterator[int], count: int) -> bool:
    tally, speedups = Counter(), []
    while tally["ipopt"] < count:
        problem, spec = draw(PROBLEM, seed := next(seeds))
        solver = solver_for(problem, spec)
        began = time.process_time()
        optimum = ipopt_optimum(problem, spec)
        between = time.process_time()
        tally["drawn"] += 1
        if optimum is None:
            continue
        end = solver.solve(spec["x0"])
        speedups.append((between - began) / (time.process_time() - between))
        is_elsewhere = not np.allclose(sides(end.states, spec), sides(optimum[1], spec), atol=np.pi)
        if is_elsewhere and end.cost > 1.001 * optimum[0]:
            tally["elsewhere"] += 1
            optimum = ipopt_optimum(problem, spec, (end.states, end.inputs)) or optimum
        # The benchmark's own check of the cost and of feasibility, but a lower cost than IPOPT's passes too.
        cost = optimum[0]
        solved = Case(problem, spec | {"optimum_cost": min(cost, end.cost)}).is_solved_by(end.states, end.inputs)
        tally.update(ipopt=1, solved=solved, converged=solved and end.converged, better=end.cost < 0.999 * cost)
        if not solved:
            print(f"seed {seed}: {end.stop.value}, at {end.cost / cost:.4f} times IPOPT's cost", flush=True)
    print(
        f"IPOPT solved {count} of {tally['drawn']}. We solved {tally['solved']} of those, "
        f"{tally['converged']} by our own stopping test too, and found a lower cost on {tally['better']}. "
        f"On {tally['elsewhere']} we passed a column on a dearer side, and IPOPT was started there. "
        f"Median speed: {np.median(speedups):.0f} times IPOPT's.",
        flush=True,
    )
    return tally["solved"] >= LEAST_SHARE * count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--count", type=int)
    parser.add_argument("--only-constrained", action="store_true")
    arguments = parser.parse_args()
    met = [
        compare(draw, itertools.count(arguments.first_seed), arguments.count or count)
        for draw, count in list(COUNTS.items())[arguments.only_constrained :]
    ]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
