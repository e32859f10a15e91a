"""Check a problem as it is stated, and turn it into the solver's arrays and formulas."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, check_array, to_array
from lfd_ros.dynamics.system import System, substitute
from lfd_ros.errors import LfdError
from lfd_ros.solver.problem import Problem
from lfd_ros.solver.structure import Structure
from lfd_ros.solver.terms import Constraint, FreeTime, LinearCost, Residual, Term, Weights

# Free steps that take the same time in all would be equally good. This share of their cost prefers even ones.
EVENNESS = 0.01


def track(
    system: System,
    weights: Weights,
    reference: ArrayLike,
    dt: ArrayLike,
    planned: ArrayLike | None,
    limits: ArrayLike | None,
    parameters: ArrayLike,
    nodes: ArrayLike | None,
) -> Problem:
    """The problem of following `reference`, with no further terms."""
    n, m, errors = len(system.states), len(system.inputs), len(system.errors)
    reference = check_array("reference", reference, None, n)
    steps = len(reference) - 1
    if steps < 1:
        raise LfdError(f"the reference needs at least 2 rows, not {len(reference)}")
    q = _weights("q", weights.q, steps, errors)
    final = q[-1:] if weights.final is None else _weights("final", weights.final, 1, errors)
    r = _weights("r", weights.r, steps, m)
    if not r.all():
        raise LfdError("r must be positive, but has a zero")
    return Problem(
        reference,
        _rows("planned", np.zeros(m) if planned is None else planned, steps, m),
        np.concatenate([q, final]),
        r,
        _weights("change", np.zeros(m) if weights.change is None else weights.change, steps, m),
        np.zeros(m),
        _limits(limits, m),
        *system.data((steps,), dt, parameters, nodes),
        np.zeros((steps + 1, 0)),
        np.zeros((steps + 1, 0)),
    )


def formulate(
    system: System,
    problem: Problem,
    charges_changes: bool,
    terms: Sequence[Term],
    data: Mapping[Any, ArrayLike],
    free_time: FreeTime | None,
    periodic: bool,
) -> tuple[Problem, Structure, tuple[str, ...]]:
    """Add the terms to a tracking problem. Also return the name of each constraint."""
    if strays := [symbol for symbol in data if not isinstance(symbol, sympy.Symbol) or symbol in system.variables]:
        raise LfdError(f"data must be given for SymPy symbols that are no state or input, not for {strays}")
    if strays := [term for term in terms if not isinstance(term, Term)]:
        raise LfdError(f"a term must be a Residual, a LinearCost or a Constraint, not {strays[0]!r}")
    if periodic and charges_changes:
        raise LfdError("a periodic problem cannot weigh changes of its inputs: make those inputs states")
    nodes, symbols = len(problem.reference), dict(system.variables)
    columns: dict[Any, Array] = {}

    def new_column(name: str, values: ArrayLike) -> Any:
        symbol = sympy.Symbol(f"d{len(columns)}", real=True)
        columns[symbol] = check_array(name, np.full(nodes, values) if np.ndim(values) == 0 else values, nodes)
        return symbol

    for symbol, values in data.items():
        symbols[symbol] = new_column(f"the data for {symbol}", values)

    terms = list(terms)
    if free_time:
        system, problem = system.with_free_steps, _free_steps(problem, free_time)
        symbols[length := sympy.Dummy()] = system.inputs[-1]
        terms.append(LinearCost(length, free_time.weight))
    first = tuple(sympy.Symbol(f"f{index}", real=True) for index in range(len(system.states) * periodic))

    costs: dict[type, list[tuple[Any, Any]]] = {Residual: [], LinearCost: []}
    constraints = [("the end meets the start", g, True, _prices(nodes, -1)) for g in _closure(system, first)]
    for term in terms:
        if isinstance(term, Constraint):
            (g,) = substitute(f"constraint {term.name!r}", [_excess(term)], symbols)
            if not term.penalty > 0:
                raise LfdError(f"the penalty of {term.name!r} must be positive, not {term.penalty}")
            prices = _prices(nodes, term.nodes, term.penalty)
            is_used = prices.any()
            if g.has(*system.inputs):
                prices[-1] = 0.0
            elif not periodic:
                prices[0] = 0.0
            if is_used and not prices.any():
                raise LfdError(f"{term.name!r} holds nowhere: the first state is given, and the last node has no input")
            constraints.append((term.name, g, term.relation.is_Equality, prices))
        else:
            (expression,) = substitute("cost", [term.expression], symbols)
            weight = new_column(f"the weight of {term.expression}", term.weight)
            if isinstance(term, Residual) and columns[weight].min() < 0:
                raise LfdError(f"the weight of the residual {term.expression} must not be negative")
            columns[weight][-1] *= not expression.has(*system.inputs)
            costs[type(term)].append((weight, expression))

    names, gs, equalities, priced = zip(*constraints, strict=True) if constraints else ((), (), (), ())
    problem = problem._replace(data=_table(list(columns.values()), nodes), prices=_table(priced, nodes))
    residuals, linear = map(tuple, costs.values())
    structure = Structure(system, charges_changes, first, tuple(columns), residuals, linear, gs, equalities)
    return problem, structure, names


def _free_steps(problem: Problem, free_time: FreeTime) -> Problem:
    """The problem of the system that has the step's length as its last input."""
    shortest, longest, weight = free_time.shortest, free_time.longest, free_time.weight
    if not (0 < shortest < longest < math.inf and 0 <= weight < math.inf):
        raise LfdError(
            f"free steps need finite limits with 0 < shortest < longest, and a weight of 0 or more: {free_time}"
        )
    steps = len(problem.planned)
    return problem._replace(
        planned=np.c_[problem.planned, problem.durations],
        input_weights=np.c_[problem.input_weights, np.full(steps, EVENNESS * weight / longest)],
        change_weights=np.c_[problem.change_weights, np.zeros(steps)],
        last_departure=np.r_[problem.last_departure, 0.0],
        limits=np.c_[problem.limits, [shortest, longest]],
        durations=np.ones(steps),
    )


def _closure(system: System, first: tuple[Any, ...]) -> list[Any]:
    """What is zero if the state is the `first`: the system's own errors, and the difference in any other state."""
    if not first:
        return []
    errors = [error.xreplace(dict(zip(system.targets, first, strict=True))) for error in system.errors]
    used = set().union(*(error.free_symbols for error in errors))
    return errors + [state - start for state, start in zip(system.states, first, strict=True) if state not in used]


def _excess(constraint: Constraint) -> Any:
    relation = constraint.relation
    if not isinstance(relation, sympy.Rel) or isinstance(relation, sympy.Ne):
        raise LfdError(f"the constraint {constraint.name!r} must be written with <=, >= or sympy.Eq, but is {relation}")
    return relation.lhs - relation.rhs if relation.is_Equality else relation.lts - relation.gts


def _prices(nodes: int, where: Any, price: float = math.inf) -> Array:
    prices = np.zeros(nodes)
    try:
        prices[slice(None) if where is None else where] = price
    except IndexError as error:
        raise LfdError(f"{where} does not pick from {nodes} nodes: {error}") from error
    return prices


def _table(columns: Sequence[Array], nodes: int) -> Array:
    return np.array(np.reshape(columns, (-1, nodes)).T, order="C")


def _rows(name: str, values: ArrayLike, steps: int, width: int) -> Array:
    if to_array(name, values).ndim == 2:
        return check_array(name, values, steps, width)
    return np.tile(check_array(name, values, width), (steps, 1))


def _weights(name: str, values: ArrayLike, steps: int, width: int) -> Array:
    weights = _rows(name, values, steps, width)
    if weights.min() < 0:
        raise LfdError(f"{name} must not be negative, but holds {weights.min():g}")
    return weights


def _limits(limits: ArrayLike | None, inputs: int) -> Array:
    bounds = np.outer([-np.inf, np.inf], np.ones(inputs)) if limits is None else to_array("limits", limits)
    if bounds.shape != (2, inputs) or not (bounds[0] < bounds[1]).all():
        raise LfdError(f"limits must be {inputs} lower limits and {inputs} greater ones, not {bounds.tolist()}")
    return bounds
