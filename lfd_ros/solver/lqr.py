"""Linear-quadratic regulators in discrete time: minimise Σ (xᵀQx + uᵀRu), with x' = A x + B u + c."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_discrete_are

from lfd_ros.arrays import Array, check_array, to_array
from lfd_ros.compiled.cache import kernel
from lfd_ros.compiled.simd import aligned_zeros, pad_to_lanes
from lfd_ros.errors import LfdError
from lfd_ros.solver.riccati import minimise, mirror, pull_back

if TYPE_CHECKING:
    from lfd_ros.dynamics.system import System


@dataclass(frozen=True, eq=False)
class Regulator:
    """The best input is u = −gain @ x + offset. Over a finite horizon, each has a first axis for the step."""

    gain: Array
    value: Array
    """P in the cost-to-go xᵀPx. Over a horizon of T there are T + 1, the last being the final cost."""
    offset: Array
    """Zero unless the dynamics have a constant term."""


def lqr(
    A: ArrayLike,
    B: ArrayLike,
    Q: ArrayLike,
    R: ArrayLike,
    horizon: int | None = None,
    *,
    final: ArrayLike | None = None,
    constant: ArrayLike | None = None,
) -> Regulator:
    """The regulator over `horizon` steps, or for ever if that is None.

    Any of the matrices may be a stack with one a step, which then sets the horizon. Q and R may be given as diagonals.
    `final` weighs the last state, by default as the last Q does. `constant` is c, (T, n).
    """
    a, b = _stack("A", A), _stack("B", B)
    n, m = b.shape[1:]
    if a.shape[1:] != (n, n) or not n * m:
        raise LfdError(f"A must be square, with as many rows as B, but they are {a.shape[1:]} and {b.shape[1:]}")
    q, r = _weights("Q", Q, n, definite=False), _weights("R", R, m, definite=True)
    c = np.zeros((1, n)) if constant is None else check_array("constant", constant, None, n)

    stacks = {"A": A, "B": B, "Q": Q, "R": R}
    lengths = {name: np.shape(given)[0] for name, given in stacks.items() if np.ndim(given) == 3}
    lengths |= {} if constant is None else {"constant": len(c)}
    lengths |= {} if horizon is None else {"horizon": horizon}
    if not lengths:
        if final is not None:
            raise LfdError("a final cost needs a horizon")
        return _infinite(a[0], b[0], q[0], r[0])
    steps = min(lengths.values())
    if steps < 1 or steps != max(lengths.values()) or steps != int(steps):
        raise LfdError(f"there must be one whole, positive number of steps, not {lengths}")
    last = q[-1] if final is None else _weights("final", final, n, definite=False)[-1]
    return lqr_unchecked(a, b, q, r, last, int(steps), c)


def lqr_around(
    system: System,
    states: ArrayLike,
    inputs: ArrayLike,
    dt: ArrayLike,
    Q: ArrayLike,
    R: ArrayLike,
    *,
    final: ArrayLike | None = None,
    parameters: ArrayLike = (),
) -> Regulator:
    """The regulator about T + 1 states and T inputs: u = inputs[k] − gain[k] @ (x − states[k]) + offset[k].

    The offsets make up for a trajectory that the system cannot follow exactly.
    """
    states = check_array("states", states, None, len(system.states))
    successors, a, b = system.linearise(states[:-1], inputs, dt, parameters)
    return lqr(a, b, Q, R, final=final, constant=successors - states[1:])


@kernel
def _sweep(dynamics: Array, costs: Array, gains: Array, values: Array, scratch: Array, s: int, m: int) -> int:
    """Fill `gains` and `values` from the last value. Return the step at which R + BᵀPB was singular, or −1."""
    width = scratch.shape[2]
    hessian = scratch[0]
    for k in range(len(gains) - 1, -1, -1):
        pull_back(values[k + 1], dynamics[k % len(dynamics)], hessian, scratch[1], s, m, width)
        for row in range(s + m):
            for column in range(s + m):
                hessian[row, column] += costs[k % len(costs), row, column]
        if not minimise(hessian, gains[k], values[k], s, m, width):
            return k
        mirror(values[k], s)
    return -1


def lqr_unchecked(a: Array, b: Array, q: Array, r: Array, final: Array, steps: int, c: Array) -> Regulator:
    """`lqr` over a horizon, without the checks, for inner loops. Each stack holds one entry, or one a step."""
    n, m = b.shape[1:]
    s = n + 1
    width = pad_to_lanes(s + m)
    dynamics = aligned_zeros(max(len(a), len(b), len(c)), s, width)
    dynamics[:, :n, :n], dynamics[:, :n, n], dynamics[:, :n, s : s + m], dynamics[:, n, n] = a, c, b, 1.0
    costs = np.zeros((max(len(q), len(r)), s + m, s + m))
    costs[:, :n, :n], costs[:, s:, s:] = q, r
    gains, values = aligned_zeros(steps, m, width), aligned_zeros(steps + 1, s, width)
    values[-1, :n, :n] = final
    failed = _sweep(dynamics, costs, gains, values, aligned_zeros(2, width, width), s, m)
    if failed >= 0 or not np.isfinite(values[0, :n, :n]).all():
        raise LfdError("the cost-to-go grows without bound: the inputs cannot stabilise the system")
    return Regulator(gains[:, :, :n], values[:, :n, :n], -gains[:, :, n])


def spectral_radius(a: Array, b: Array, gain: Array, delay: int) -> float:
    """Of x' = a x − b gain x(`delay` ≥ 1 steps ago), which is stable below 1. Late commands are further states."""
    n, m = b.shape
    loop = np.eye(n + delay * m, k=m)
    loop[:n] = 0.0
    loop[:n, :n], loop[:n, n : n + m], loop[-m:, :n] = a, b, -gain
    return float(np.abs(np.linalg.eigvals(loop)).max())


def _infinite(a: Array, b: Array, q: Array, r: Array) -> Regulator:
    """The stabilising solution of the algebraic Riccati equation."""
    _require_stabilisable(a, b)
    with suppress(np.linalg.LinAlgError, ValueError):
        value = solve_discrete_are(a, b, (q + q.T) / 2, (r + r.T) / 2)
        gain = np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a)
        if np.abs(np.linalg.eigvals(a - b @ gain)).max() < 1:
            return Regulator(gain, value, np.zeros(len(gain)))
    raise LfdError("no gain is both best and stabilising: Q does not weigh a mode that neither grows nor decays")


def _require_stabilisable(a: Array, b: Array) -> None:
    """The Popov-Belevitch-Hautus test: [A − λI, B] has full rank at every eigenvalue that does not decay."""
    directions = b / np.maximum(np.linalg.norm(b, axis=0), np.finfo(float).tiny)
    for mode in np.unique(np.linalg.eigvals(a)):
        if abs(mode) > 1 - 1e-12 and np.linalg.matrix_rank(np.c_[a - mode * np.eye(len(a)), directions]) < len(a):
            raise LfdError(f"the system is not stabilisable: no input reaches its mode with eigenvalue {mode:.4g}")


def _stack(name: str, matrices: ArrayLike) -> Array:
    array = to_array(name, matrices)
    if array.ndim == 3:
        return check_array(name, array, None, None, None)
    return check_array(name, array if array.ndim else array.reshape(1, 1), None, None)[None]


def _weights(name: str, weights: ArrayLike, size: int, definite: bool) -> Array:
    stack = _stack(name, np.diag(check_array(name, weights, size)) if to_array(name, weights).ndim == 1 else weights)
    if stack.shape[1:] != (size, size):
        raise LfdError(f"{name} must be {size} by {size}, not {stack.shape[1]} by {stack.shape[2]}")
    scale = np.abs(stack).max(initial=0.0)
    if np.abs(stack - stack.transpose(0, 2, 1)).max(initial=0.0) > 1e-9 * scale:
        raise LfdError(f"{name} must be symmetric")
    least = np.linalg.eigvalsh(stack).min(initial=np.inf)
    if least <= 0 if definite else least < -1e-12 * scale:
        kind = "definite" if definite else "semidefinite"
        raise LfdError(f"{name} must be positive {kind}, but has the eigenvalue {least:.3g}")
    return stack
