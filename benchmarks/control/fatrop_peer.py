"""Fatrop, through CasADi, set up as favourably as we could: the fastest Hessian, every callback compiled C."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable

import casadi as ca
import numpy as np

from benchmarks.control.problem import Case, constraint_values

NX, NU = 13, 4
NZ = NX + NU


def _interleave(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.append(np.c_[states[:-1], inputs], states[-1])


def _compiled_nlp(case: Case) -> tuple[dict[str, ca.MX], dict[str, ca.Function]]:
    """Return the program, and its callbacks built from one stage function mapped over the nodes.

    Each node has rows for its defect and then for g(x); the last has g(x) alone. The box is left to the bounds.
    """
    n, weights = case.spec["horizon"], case.problem["weights"]
    size = NZ * n + NX
    z, target = ca.MX.sym("z", size), ca.MX.sym("p", size)
    stage = ca.SX.sym("stage", NZ)
    state = stage[:NX]
    successor = ca.cse(case.step(state, stage[NX:], lambda entries: ca.vertcat(*entries)))
    curved = {name: value for name, value in case.constraints.items() if name != "box"}
    g = ca.vertcat(ca.SX(0, 1), *constraint_values(state, curved))
    rows = ca.vertcat(-successor, g)
    ng, height = g.numel(), rows.numel()
    dual, scale, multipliers = ca.SX.sym("dual", height), ca.MX.sym("lam_f"), ca.MX.sym("lam_g", height * n + ng)
    stages, duals = ca.reshape(z[: NZ * n], NZ, n), ca.reshape(multipliers[: height * n], height, n)
    pull, push = ca.dot(dual, rows), ca.dot(dual[NX:, 0], g)

    def at_every_node(outputs: list[ca.SX], last: list[ca.SX], weighted: bool = False) -> list[ca.MX]:
        """Stack the vectors, and set the matrices on a diagonal: `outputs` at nodes 0..N-1, `last` at node N."""
        count = 2 if weighted else 1
        mapped = ca.Function("stage", [stage, dual][:count], outputs, {"cse": True}).map(n)
        final = ca.Function("last", [state, dual[NX:, 0]][:count], last)
        ends = final.call([z[NZ * n :], multipliers[height * n :, 0]][:count])
        return [
            ca.vertcat(ca.vec(body), end)
            if output.is_column()
            else ca.diagcat(ca.sparsity_cast(body, ca.diagcat(*[output.sparsity()] * n)), end)
            for output, body, end in zip(outputs, mapped.call([stages, duals][:count]), ends, strict=True)
        ]

    diagonal = np.r_[np.tile(np.r_[weights["Q"], weights["R"]], n), weights["Qf"]]
    gradient = diagonal * (z - target)
    cost = 0.5 * ca.dot(z - target, gradient)

    # The next state's share of each defect.
    down = [height * k + i for k in range(n) for i in range(NX)]
    across = [NZ * (k + 1) + i for k in range(n) for i in range(NX)]
    shift = ca.DM.triplet(down, across, ca.DM.ones(NX * n), height * n + ng, size)
    following = ca.horzcat(stages[:NX, 1:], z[NZ * n :])
    following = ca.vertcat(ca.vec(ca.vertcat(following, ca.DM.zeros(ng, n))), ca.DM.zeros(ng))
    pushed = ca.vertcat(ca.DM.zeros(NZ), ca.vec(ca.vertcat(duals[:NX, :], ca.DM.zeros(NU, n)))[:-NU])

    residuals = following + at_every_node([rows], [g])[0]
    values, jacobian = at_every_node([rows, ca.jacobian(rows, stage)], [g, ca.jacobian(g, state)])
    choices = {"gauss_newton": (ca.SX(0), ca.SX(0)), "constraints": (push, push), "exact": (pull, push)}
    bent, bent_last = choices[case.spec["fatrop"].get("hessian", "gauss_newton")]
    pulled, curvature = at_every_node(
        [ca.densify(ca.gradient(pull, stage)), ca.hessian(bent, stage)[0]],
        [ca.densify(ca.gradient(push, state)), ca.hessian(bent_last, state)[0]],
        weighted=True,
    )

    callbacks = {
        "nlp_f": {"f": cost},
        "nlp_g": {"g": residuals},
        "nlp_grad_f": {"grad_f_x": gradient},
        "nlp_jac_g": {"g": following + values, "jac_g_x": jacobian + shift},
        "nlp_hess_l": {
            "grad_gamma_x": scale * gradient + pulled + pushed,
            "hess_gamma_x_x": scale * ca.diag(ca.DM(diagonal)) + curvature,
        },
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
    return {"x": z, "p": target, "f": cost, "g": residuals}, compiled


def prepare(
    case: Case, iterations: int | None = None, warm_start: tuple[np.ndarray, np.ndarray] | None = None
) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Return a function that solves `case`, by default from the cold start, and returns (states, inputs)."""
    n, vehicle, tuned = case.spec["horizon"], case.problem["vehicle"], case.spec["fatrop"]
    nlp, compiled = _compiled_nlp(case)
    ng = (nlp["g"].numel() - NX * n) // (n + 1)
    is_defect = np.r_[np.tile(np.arange(NX + ng) < NX, n), np.zeros(ng, bool)]
    settings = {name: value for name, value in tuned.items() if name not in ("iterations", "hessian")}
    options = {
        "cache": compiled,
        "structure_detection": "manual",
        "N": n,
        "nx": [NX] * (n + 1),
        "nu": [NU] * n + [0],
        "ng": [ng] * (n + 1),
        "equality": is_defect.tolist(),
        "print_time": False,
        "calc_lam_p": False,
        "fatrop": {"print_level": 0, "max_iter": iterations or tuned["iterations"], **settings},
    }
    solver = ca.nlpsol("peer", "fatrop", nlp, options)
    target = _interleave(case.reference, case.hover_inputs)
    least, most = np.full((n + 1, NX), -np.inf), np.full((n + 1, NX), np.inf)
    if box := case.constraints.get("box"):
        least[:, :3], most[:, :3] = box["min"], box["max"]
    lower = _interleave(least, np.full((n, NU), vehicle["thrust_min"]))
    upper = _interleave(most, np.full((n, NU), vehicle["thrust_max"]))
    floor, ceiling = np.where(is_defect, 0.0, -np.inf), np.zeros(len(is_defect))
    ceiling[NX : NX + ng] = np.inf  # Node 0 is given, so it is not constrained.
    guess = _interleave(*warm_start) if warm_start else target.copy()
    guess[:NX] = lower[:NX] = upper[:NX] = case.spec["x0"]
    arrays = {"x0": guess, "p": target, "lbx": lower, "ubx": upper, "lbg": floor, "ubg": ceiling}
    arguments = {name: ca.DM(value) for name, value in arrays.items()}

    def solve() -> tuple[np.ndarray, np.ndarray]:
        rows = np.r_[solver(**arguments)["x"].full().ravel(), np.zeros(NU)].reshape(-1, NZ)
        return rows[:, :NX], rows[:-1, NX:]

    return solve
