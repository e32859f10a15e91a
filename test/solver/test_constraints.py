"""Constraints, costs of one's own, free time and periodic problems, against closed forms and IPOPT."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize

import lfd_ros as lfd
from benchmarks import minimum_time
from benchmarks.control.problem import Case
from benchmarks.control.race import faults
from benchmarks.control.random_problems import ipopt_optimum, random_constrained_problem
from benchmarks.solver import CONSTRAINED, PROBLEM, solver_for

x, v, a, wall = sympy.symbols("x v a wall")
CART = lfd.System([x, v], [a], [v, a])
STEPS, DT = 30, 0.1
AT_REST = [0.0, 0.0]


def towards_a_wall(penalty=np.inf, at=0.6):
    """The target lies at 1, behind the wall."""
    terms, target = [lfd.Constraint("wall", x <= wall, penalty=penalty)], np.tile([1.0, 0.0], (STEPS + 1, 1))
    return lfd.ILQR(CART, lfd.Weights([10, 0.1], [0.1]), target, DT, limits=[[-2], [2]], terms=terms, data={wall: at})


def roll_out(inputs):
    speeds = np.r_[0, np.cumsum(inputs) * DT]
    return np.r_[0, np.cumsum(speeds[:-1] + speeds[1:]) * DT / 2], speeds


def test_a_wall_that_moves_from_node_to_node_gives_the_optimum_of_another_solver():
    walls, solver = np.linspace(0.2, 0.9, STEPS + 1), towards_a_wall()
    solver.data[wall][:] = walls
    ours = solver.solve(AT_REST)

    def cost(inputs):
        places, speeds = roll_out(inputs)
        return (10 * np.sum((places - 1) ** 2) + 0.1 * speeds @ speeds + 0.1 * inputs @ inputs) / 2

    room = {"type": "ineq", "fun": lambda inputs: walls - roll_out(inputs)[0]}
    oracle = minimize(cost, np.zeros(STEPS), bounds=[(-2, 2)] * STEPS, constraints=room, tol=1e-10)
    assert ours.converged
    assert ours.violation is None
    assert ours.cost == pytest.approx(oracle.fun, rel=1e-5)
    assert ours.inputs[:, 0] == pytest.approx(oracle.x, abs=0.02)


def test_a_soft_constraint_holds_exactly_until_breaking_it_is_cheaper():
    dear, cheap = (towards_a_wall(penalty).solve(AT_REST) for penalty in (100.0, 1.0))
    assert dear.converged
    assert dear.states == pytest.approx(towards_a_wall().solve(AT_REST).states, abs=1e-3)
    assert cheap.converged
    assert cheap.violation.name == "wall"
    # At rest, the cost's slope 10 · (1 − x) equals the penalty.
    assert cheap.states[-3, 0] == pytest.approx(0.9, abs=0.005)


def test_an_infeasible_problem_names_the_constraint_and_the_node():
    solver = towards_a_wall()
    solver.data[wall][5] = -1.0
    solution = solver.solve(AT_REST)
    assert solution.stop is lfd.Stop.INFEASIBLE
    # Half a second at 2 m/s² covers 0.25 m.
    assert solution.violation == ("wall", 5, pytest.approx(0.75, abs=0.01))
    assert "'wall' is broken by 0.75 at node 5" in str(solution.violation)


def test_a_solve_that_runs_out_of_iterations_does_not_call_its_problem_infeasible():
    terms, target = [lfd.Constraint("wall", wall * (x - 0.6) <= 0)], np.tile([100.0, 0.0], (STEPS + 1, 1))
    solver = lfd.ILQR(CART, lfd.Weights([10, 0.1], [0.1]), target, DT, terms=terms, data={wall: 1e-2})
    stops = {solver.solve(AT_REST, budget=lfd.Budget(count)).stop for count in range(1, 500, 7)}
    assert stops == {lfd.Stop.ITERATIONS, lfd.Stop.CONVERGED}


@pytest.mark.parametrize("unit", [1e-2, 1, 1e3])
def test_a_hard_constraint_holds_in_small_and_large_units(unit):
    terms, target = [lfd.Constraint("wall", wall * (x - 0.6) <= 0)], np.tile([100.0, 0.0], (STEPS + 1, 1))
    solver = lfd.ILQR(CART, lfd.Weights([10, 0.1], [0.1]), target, DT, terms=terms, data={wall: unit})
    solution = solver.solve(AT_REST)
    assert solution.converged
    assert unit * (solution.states[:, 0].max() - 0.6) == pytest.approx(0, abs=1e-4 * max(unit, 0.02))


def test_residuals_and_linear_costs_match_least_squares():
    weights, pull = np.linspace(1, 5, STEPS + 1), 0.3
    terms = [lfd.Residual(x + 2 * v - wall, weights), lfd.Residual(a - v, 0.2), lfd.LinearCost(v, pull)]
    solver = lfd.ILQR(CART, lfd.Weights([0, 0], [0.1]), np.zeros((STEPS + 1, 2)), DT, terms=terms, data={wall: 1.5})

    def cost(inputs):
        places, speeds = roll_out(inputs)
        squares = weights @ (places + 2 * speeds - 1.5) ** 2 + 0.2 * np.sum((inputs - speeds[:-1]) ** 2)
        return (squares + 0.1 * inputs @ inputs) / 2 + pull * speeds.sum()

    oracle, ours = minimize(cost, np.zeros(STEPS), tol=1e-10), solver.solve(AT_REST)
    assert ours.converged
    assert ours.cost == pytest.approx(oracle.fun, rel=1e-5)


def test_the_least_time_from_rest_to_rest_is_bang_bang():
    ends = [lfd.Constraint("end", sympy.Eq(error, 0), -1) for error in (x - 8, v)]
    guess, free = np.linspace([0, 0], [8, 0], STEPS + 1), lfd.FreeTime(0.01, 0.5)
    solver = lfd.ILQR(CART, lfd.Weights([0, 1e-6], [1e-6]), guess, 0.3, limits=[[-2], [2]], terms=ends, free_time=free)
    solution = solver.solve(AT_REST)
    assert solution.converged
    assert solution.times[-1] == pytest.approx(2 * np.sqrt(8 / 2), rel=1e-3)
    assert solution.inputs[[2, -3], 0] == pytest.approx([2, -2], abs=0.01)
    assert solution.states[-1] == pytest.approx([8, 0], abs=1e-5)


def test_a_periodic_problem_finds_the_steady_response_wherever_it_starts():
    phases, weight = np.linspace(0, 2 * np.pi, STEPS + 1), 30.0
    target, frequency = np.c_[np.sin(phases), 0 * phases], 2 * np.pi / (STEPS * DT)
    solver = lfd.ILQR(CART, lfd.Weights([weight, 0], [1], final=[0, 0]), target, DT, periodic=True)
    solution = solver.solve([5.0, -3.0])
    assert solution.converged
    assert solution.states[0] == pytest.approx(solution.states[-1], abs=1e-5)
    assert solution.states[:, 0] == pytest.approx(weight / (weight + frequency**4) * np.sin(phases), abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"terms": [lfd.Constraint("wall", x <= wall)]}, "constraint 'wall' uses wall"),
        ({"terms": [lfd.Constraint("wall", x - 1)]}, "must be written with"),
        ({"terms": [lfd.Constraint("wall", x == 1)]}, "sympy.Eq"),
        ({"terms": [lfd.Constraint("wall", x <= 1, nodes=99)]}, "31 nodes"),
        ({"terms": [lfd.Constraint("wall", x <= 1, penalty=0)]}, "must be positive"),
        ({"terms": [lfd.Residual(x, -1)]}, "must not be negative"),
        ({"terms": [lfd.Constraint("idle", sympy.Eq(a, 0), -1)]}, "'idle' holds nowhere"),
        ({"terms": [x <= 1]}, "a term must be"),
        ({"data": {wall: [1, 2]}}, "the data for wall must have shape"),
        ({"data": {x: 1}}, "no state or input"),
        ({"free_time": lfd.FreeTime(0.2, 0.1)}, "shortest < longest"),
    ],
)
def test_a_wrong_term_is_named(arguments, message):
    with pytest.raises(lfd.LfdError, match=message):
        lfd.ILQR(CART, lfd.Weights([1, 1], [1]), np.zeros((STEPS + 1, 2)), DT, **arguments)


@pytest.mark.parametrize("spec", CONSTRAINED["cases"], ids=lambda spec: spec["name"])
def test_the_constrained_benchmark_is_solved_by_the_solvers_own_test(spec):
    # Far constraints of the other kinds let all cases share one compiled solver with the random problems.
    far = {"columns": [[50, 50, 1]] * 4, "box": {"min": [-50] * 3, "max": [50] * 3}, "speed_max": 50, "tilt_max": 3}
    solution = solver_for(CONSTRAINED, spec | {"constraints": far | spec["constraints"]}).solve(spec["x0"])
    assert solution.converged
    assert Case(CONSTRAINED, spec).is_solved_by(solution.states, solution.inputs)


@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_random_constrained_problems_are_solved_as_well_as_by_ipopt(seed):
    problem, spec = random_constrained_problem(PROBLEM, seed)
    spec["constraints"].setdefault("tilt_max", np.pi)
    solution, (cost, _) = solver_for(problem, spec).solve(spec["x0"]), ipopt_optimum(problem, spec)
    assert Case(problem, spec | {"optimum_cost": min(cost, solution.cost)}).is_solved_by(
        solution.states, solution.inputs
    )


def test_the_split_s_track_is_flown_within_a_hundredth_of_the_least_time():
    plan = minimum_time.prepare(minimum_time.RACE)()
    assert faults(minimum_time.RACE, *plan) == []
    assert plan[0][-1] <= 17.73


def test_the_example_passes_the_pillar_on_its_nearer_side(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/own_constraints.py")
    left, head_on, right = capsys.readouterr().out.splitlines()
    assert "converged" in left
    assert "converged" in head_on
    assert float(left.split()[-2]) == pytest.approx(1.5, abs=0.11)
    assert "converged" in right
    assert float(right.split()[-2]) == pytest.approx(-0.5, abs=0.11)
