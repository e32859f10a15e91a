"""Our solver on the tracking problems of a file like problem.json. Run it to time us and Fatrop in turn."""

import argparse
import json
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sympy

from lfd_ros import ILQR, Budget, Constraint, System, Weights
from lfd_ros.compiled.simd import LANES

# Lets this file be loaded by its path from any folder.
sys.path.append(str(Path(__file__).resolve().parents[1]))
from benchmarks.control.problem import Case, Json, derivative

PROBLEM, CONSTRAINED = (
    json.loads(Path(__file__).with_name(f"{name}.json").read_text()) for name in ("problem", "constrained")
)
Solve = Callable[[], tuple[np.ndarray, np.ndarray]]


def _symbols(name: str, like: object) -> np.ndarray:
    return np.reshape(sympy.symbols(f"{name}:{np.size(like)}"), np.shape(like))


# The vehicle's figures are parameters, so one compiled model serves every problem.
FIGURES = ("mass", "inertia", "rotor_xy", "rotor_spin", "torque_per_thrust", "drag")
STATE, _thrusts, _gravity = sympy.symbols("x:13"), sympy.symbols("u:4"), sympy.Symbol("gravity")
_vehicle = {name: _symbols(name, PROBLEM["vehicle"][name])[()] for name in FIGURES}
QUADROTOR = System(
    STATE,
    _thrusts,
    derivative(STATE, _thrusts, _vehicle, _gravity),
    parameters=[*(symbol for name in FIGURES for symbol in np.ravel(_vehicle[name])), _gravity],
)


def vehicle_arguments(problem: Json) -> Json:
    """What `ILQR` needs to know of the problem's quadrotor."""
    vehicle = problem["vehicle"]
    return {
        "planned": np.full(4, vehicle["mass"] * problem["gravity"] / 4),
        "limits": np.outer([vehicle["thrust_min"], vehicle["thrust_max"]], np.ones(4)),
        "parameters": np.hstack([*(np.ravel(vehicle[name]) for name in FIGURES), problem["gravity"]]),
    }


def constrain(constraints: Json) -> Json:
    """The `terms` and the `data` of a case's constraints. Their figures are data, so a change compiles nothing."""
    terms, data = [], {}

    def figure(value: float) -> sympy.Symbol:
        data[symbol := sympy.Dummy()] = value
        return symbol

    for number, column in enumerate(constraints.get("columns", ())):
        x, y, radius = map(figure, column)
        terms.append(Constraint(f"column {number}", sympy.sqrt((STATE[0] - x) ** 2 + (STATE[1] - y) ** 2) >= radius))
    if box := constraints.get("box"):
        for axis, name in enumerate("xyz"):
            terms.append(Constraint(f"least {name}", STATE[axis] >= figure(box["min"][axis])))
            terms.append(Constraint(f"most {name}", STATE[axis] <= figure(box["max"][axis])))
    if speed := constraints.get("speed_max"):
        terms.append(Constraint("speed", figure(0.5 / speed) * sum(v**2 for v in STATE[7:10]) <= figure(speed / 2)))
    if tilt := constraints.get("tilt_max"):
        terms.append(Constraint("tilt", 1 - 2 * (STATE[4] ** 2 + STATE[5] ** 2) >= figure(np.cos(tilt))))
    return {"terms": terms, "data": data}


def solver_for(problem: Json, case: Json) -> ILQR:
    weights, tracked = problem["weights"], Case(problem, case)
    return ILQR(
        QUADROTOR,
        Weights(weights["Q"], weights["R"], final=weights["Qf"]),
        tracked.reference,
        problem["dt"],
        **vehicle_arguments(problem),
        **constrain(tracked.constraints),
    )


def prepare(problem: Json, case: Json, iterations: int | None = None) -> Solve:
    """Return a function that solves `case` from the cold start, for `iterations` or until converged."""
    solver, start = solver_for(problem, case), np.array(case["x0"], dtype=float)
    budget = Budget() if iterations is None else Budget(iterations)

    def solve() -> tuple[np.ndarray, np.ndarray]:
        solution = solver.solve(start, budget=budget)
        return solution.states, solution.inputs

    solve()
    return solve


def warm_iterations(problem: Json) -> tuple[Callable[[], object], Callable[[], object]]:
    """Ours and Fatrop's: one iteration from the optimum of the stated case, after its start has moved."""
    from benchmarks.control import fatrop_peer

    case = next(case for case in problem["cases"] if case["name"] == problem["rti"]["case"])
    solver, once = solver_for(problem, case), Budget(1)
    optimum = solver.solve(case["x0"])
    start = np.add(case["x0"], problem["rti"]["x0_offset"])
    peer = fatrop_peer.prepare(Case(problem, case | {"x0": start}), 1, (optimum.states, optimum.inputs))
    return lambda: solver.solve(start, optimum, once), peer


def in_turn(*runs: Callable[[], object], rounds: int = 30) -> np.ndarray:
    """The least time of each, in ms. They take turns, so that a busy spell does not favour one."""
    return 1e3 * np.min([[min(timeit.repeat(run, number=1, repeat=3)) for run in runs] for _ in range(rounds)], axis=0)


def report(problem: Json) -> bool:
    """Print the table of a problem. Return whether every case is solved, and as fast as its target."""
    from benchmarks.control import fatrop_peer

    is_constrained = any("constraints" in spec for spec in problem["cases"])
    met = []

    def row(name: str, iterations: int, ours: float, fatrop: float, acados_speedup: float, own_test: str) -> None:
        ratio = fatrop / ours
        target = (2 if is_constrained and name != "warm" else 3) * (1 if LANES == 8 else 0.75)
        met.append(ratio / acados_speedup >= target and "NOT" not in own_test)
        print(
            f"{name:12}{iterations:>9}{ours:9.3f}{fatrop:10.2f}{ratio:10.1f}{ratio / acados_speedup:10.2f}  {own_test}",
            flush=True,
        )

    print("case       iterations  ours ms Fatrop ms  x Fatrop  x acados  by our own stopping test")
    for spec in problem["cases"]:
        case = Case(problem, spec)
        iterations = next(count for count in range(1, 100) if case.is_solved_by(*prepare(problem, spec, count)()))
        peer = fatrop_peer.prepare(case)
        assert case.is_solved_by(*peer())
        ours, whole, fatrop = in_turn(prepare(problem, spec, iterations), prepare(problem, spec), peer, rounds=10)
        end = solver_for(problem, spec).solve(spec["x0"])
        verdict = "solved" if end.converged and case.is_solved_by(end.states, end.inputs) else "NOT SOLVED"
        own_test = f"{verdict} in {end.iterations} iterations, {whole:.2f} ms"
        row(spec["name"], iterations, ours, fatrop, spec["acados_speedup_over_fatrop"], own_test)
    row("warm", 1, *in_turn(*warm_iterations(problem)), problem["rti"]["acados_speedup_over_fatrop"], "")
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", type=Path)
    path = parser.parse_args().problem
    met = [report(problem) for problem in ([json.loads(path.read_text())] if path else [PROBLEM, CONSTRAINED])]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
