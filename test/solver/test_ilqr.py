import runpy
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy.optimize import lsq_linear

from benchmarks.control.problem import Case
from benchmarks.control.random_problems import ipopt_optimum, random_problem
from benchmarks.solver import PROBLEM, prepare, solver_for
from lfd_ros import ILQR, Budget, LfdError, Stop, System, Weights

x, v, u = sympy.symbols("x v u")
CART = System([x, v], [u], [v, u])
HOVER = PROBLEM["cases"][0]


@pytest.mark.parametrize("case", PROBLEM["cases"], ids=lambda case: case["name"])
def test_benchmark_case_converges_to_ipopts_optimum(case):
    assert solver_for(PROBLEM, case).solve(case["x0"]).converged
    assert Case(PROBLEM, case).is_solved_by(*prepare(PROBLEM, case)())


@pytest.mark.parametrize("seed", [*range(9), 287, 401])
def test_random_problem_is_solved_as_well_as_by_ipopt(seed):
    problem, case = random_problem(PROBLEM, seed)
    solution = solver_for(problem, case).solve(case["x0"])
    assert solution.converged
    optimum = min(ipopt_optimum(problem, case)[0], solution.cost)
    assert Case(problem, case | {"optimum_cost": optimum}).is_solved_by(solution.states, solution.inputs)


@pytest.mark.parametrize("limits", [(-np.inf, np.inf), (-1.0, np.inf), (-1.0, 0.5), (0.2, 3.0)])
def test_charging_for_changes_within_limits_agrees_with_bounded_least_squares(limits):
    steps, dt, start = 30, 0.1, np.array([2.0, 0.5])
    planned = np.sin(np.arange(steps) / 3)
    age = dt * (np.arange(1, steps + 1)[:, None] - np.arange(steps) - 0.5)
    changes = np.eye(steps) - np.eye(steps, k=-1)
    rows = np.r_[2 * dt * age * (age > 0), dt * (age > 0), 0.5 * np.eye(steps), 3 * changes]
    drift = start[0] + start[1] * dt * np.arange(1, steps + 1)
    targets = np.r_[-2 * drift, np.full(steps, -start[1]), 0.5 * planned, 3 * changes @ planned]
    best = lsq_linear(rows, targets, limits, method="bvls").x

    weights = Weights([4, 1], [0.25], change=[9])
    solver = ILQR(CART, weights, np.zeros((steps + 1, 2)), dt, planned=planned[:, None], limits=np.c_[list(limits)])
    solution = solver.solve(start, budget=Budget(tolerance=1e-10))
    assert solution.converged
    assert solution.inputs[:, 0] == pytest.approx(best, abs=1e-4)


def test_a_problem_that_is_already_solved_converges():
    solver = ILQR(CART, Weights([1, 1], [1], change=[0]), np.zeros((11, 2)), 0.1, limits=[[-1], [2]])
    solution = solver.solve([0, 0])
    assert solution.converged
    assert solution.inputs == pytest.approx(0, abs=1e-8)


def test_a_warm_start_needs_fewer_iterations_and_leaves_its_guess_alone():
    solver = solver_for(PROBLEM, HOVER)
    first = solver.solve(HOVER["x0"])
    kept, moved = first.states.copy(), np.add(HOVER["x0"], 0.005)
    warm, cold = solver.solve(moved, first), solver.solve(moved)
    assert warm.cost == pytest.approx(cold.cost, rel=1e-5)
    assert warm.iterations < cold.iterations
    assert np.array_equal(first.states, kept)


@pytest.mark.parametrize(
    ("budget", "stop", "done"), [(Budget(2), Stop.ITERATIONS, 2), (Budget(seconds=1e-9), Stop.TIME, 1)]
)
def test_a_spent_budget_is_reported_and_the_inputs_keep_their_limits(budget, stop, done):
    solution = solver_for(PROBLEM, HOVER).solve(HOVER["x0"], budget=budget)
    assert (solution.stop, solution.iterations) == (stop, done)
    assert 0 <= solution.inputs.min() < solution.inputs.max() <= 6


def test_a_model_that_is_not_finite_is_reported():
    massless = PROBLEM | {"vehicle": PROBLEM["vehicle"] | {"mass": 0.0}}
    solution = solver_for(massless, HOVER).solve(HOVER["x0"])
    assert solution.stop is Stop.NOT_FINITE
    assert np.isfinite(solution.inputs).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": Weights([1, 1], [-1])}, "r must not be negative"),
        ({"weights": Weights([1, 1], [0])}, "r must be positive"),
        ({"weights": Weights([1, 1, 1], [1])}, r"q must have shape \(2,\)"),
        ({"reference": np.full((5, 2), np.nan)}, "reference must be finite"),
        ({"reference": np.zeros((1, 2))}, "at least 2 rows"),
        ({"dt": 0.0}, "dt must be positive"),
        ({"limits": [[1], [1]]}, "greater ones"),
        ({"parameters": [1.0]}, "parameters must have shape"),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(change, cause):
    good = {"weights": Weights([1, 1], [1]), "reference": np.zeros((5, 2)), "dt": 0.1}
    with pytest.raises(LfdError, match=cause):
        ILQR(CART, **good | change)


def test_the_example_swings_its_pole_up():
    swing = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_model.py"))["swing"]
    assert swing.converged
    assert np.abs(swing.states[-1]).max() < 0.05
