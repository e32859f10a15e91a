"""Fatrop, through CasADi, set up as favourably as we could: Gauss-Newton, every callback compiled C."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable

import casadi as ca
import numpy as np

from benchmarks.control.problem import Case

NX, NU = 13, 4
NZ = NX + NU


def _interleave(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.r_[np.c_[states[:-1], inputs].ravel(), states[-1]]


def _compiled_nlp(case: Case) -> tuple[dict[str, ca.MX], dict[str, ca.Function]]:
    """Return the program, and its callbacks built from one stage function mapped over the nodes."""
    n, weights = case.spec["horizon"], case.problem["weights"]
    size = NZ * n + NX
    z, target = ca.MX.sym("z", size), ca.MX.sym("p", size)
    stage, costate = ca.SX.sym("stage", NZ), ca.SX.sym("costate", NX)
    successor = ca.cse(case.step(stage[:NX], stage[NX:], lambda entries: ca.vertcat(*entries)))
    jacobian = -ca.jacobian(successor, stage)

    def at_every_node(inputs: list[ca.SX], outputs: list[ca.SX]) -> ca.Function:
        return ca.Function("stage", inputs, outputs, {"cse": True}).map(n)

    stages = ca.reshape(z[: NZ * n], NZ, n)
    next_states = ca.horzcat(stages[:NX, 1:], z[NZ * n :])
    diagonal = np.r_[np.tile(np.r_[weights["Q"], weights["R"]], n), weights["Qf"]]
    gradient = diagonal * (z - target)
    cost = 0.5 * ca.dot(z - target, gradient)
    defects = ca.vec(next_states - at_every_node([stage], [successor])(stages))

    successors, blocks = at_every_node([stage], [successor, jacobian])(stages)
    pattern = ca.diagcat(*[ca.DM(jacobian.sparsity(), 1)] * n).sparsity()
    columns = [NZ * (k + 1) + i for k in range(n) for i in range(NX)]
    identity = ca.DM.triplet(list(range(NX * n)), columns, ca.DM.ones(NX * n), NX * n, size)
    defect_jacobian = ca.horzcat(ca.sparsity_cast(blocks, pattern), ca.MX(NX * n, NX)) + identity

    scale, multipliers = ca.MX.sym("lam_f"), ca.MX.sym("lam_g", NX * n)
    costates = ca.reshape(multipliers, NX, n)
    pulled = at_every_node([stage, costate], [ca.gradient(-ca.dot(costate, successor), stage)])(stages, costates)
    pushed = ca.vertcat(ca.DM.zeros(NZ), ca.vec(ca.vertcat(costates, ca.DM.zeros(NU, n)))[:-NU])
    lagrangian_gradient = scale * gradient + ca.vertcat(ca.vec(pulled), ca.DM.zeros(NX)) + pushed

    callbacks = {
        "nlp_f": {"f": cost},
        "nlp_g": {"g": defects},
        "nlp_grad_f": {"grad_f_x": gradient},
        "nlp_jac_g": {"g": ca.vec(next_states - successors), "jac_g_x": defect_jacobian},
        "nlp_hess_l": {"grad_gamma_x": lagrangian_gradient, "hess_gamma_x_x": scale * ca.diag(ca.DM(diagonal))},
    }
    generator = ca.CodeGenerator("callbacks.c")
    for name, outputs in callbacks.items():
        inputs = {"x": z, "p": target} | ({"lam_f": scale, "lam_g": multipliers} if name == "nlp_hess_l" else {})
        generator.add(ca.Function(name, [*inputs.values()], [*outputs.values()], [*inputs], [*outputs]))
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/callbacks.so"
        source = generator.generate(f"{folder}/")
        subprocess.run(["gcc", "-O2", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        compiled = {name: ca.external(name, library) for name in callbacks}
    return {"x": z, "p": target, "f": cost, "g": defects}, compiled


def prepare(
    case: Case, iterations: int | None = None, warm_start: tuple[np.ndarray, np.ndarray] | None = None
) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Return a function that solves `case`, by default from the cold start, and returns (states, inputs)."""
    n, vehicle, tuned = case.spec["horizon"], case.problem["vehicle"], case.spec["fatrop"]
    nlp, compiled = _compiled_nlp(case)
    options = {
        "cache": compiled,
        "structure_detection": "manual",
        "N": n,
        "nx": [NX] * (n + 1),
        "nu": [NU] * n + [0],
        "ng": [0] * (n + 1),
        "equality": [True] * (NX * n),
        "print_time": False,
        "calc_lam_p": False,
        "fatrop": {"print_level": 0, "max_iter": iterations or tuned["iterations"], "mu_init": tuned["mu_init"]},
    }
    solver = ca.nlpsol("peer", "fatrop", nlp, options)
    target = _interleave(case.reference, case.hover_inputs)
    unbounded = np.full((n + 1, NX), np.inf)
    lower = _interleave(-unbounded, np.full((n, NU), vehicle["thrust_min"]))
    upper = _interleave(unbounded, np.full((n, NU), vehicle["thrust_max"]))
    guess = _interleave(*warm_start) if warm_start else target.copy()
    guess[:NX] = lower[:NX] = upper[:NX] = case.spec["x0"]
    arrays = {"x0": guess, "p": target, "lbx": lower, "ubx": upper, "lbg": np.zeros(NX * n), "ubg": np.zeros(NX * n)}
    arguments = {name: ca.DM(value) for name, value in arrays.items()}

    def solve() -> tuple[np.ndarray, np.ndarray]:
        rows = np.r_[solver(**arguments)["x"].full().ravel(), np.zeros(NU)].reshape(-1, NZ)
        return rows[:, :NX], rows[:-1, NX:]

    return solve
