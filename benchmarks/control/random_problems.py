"""Seeded random problems of the benchmark's form, and IPOPT's optimum of any such problem."""

import copy
import functools

import casadi as ca
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.control.problem import Case, Json


def random_problem(base: Json, seed: int) -> tuple[Json, Json]:
    """Return a problem and its one case. Every tenth has the long horizon."""
    rng = np.random.default_rng(seed)
    problem = copy.deepcopy(base)
    vehicle = problem["vehicle"]
    mass = float(np.exp(rng.uniform(np.log(0.03), np.log(5))))
    size = mass ** rng.uniform(0, 1 / 3)  # From the same frame for every mass, to the same density.
    vehicle["mass"] = mass
    vehicle["inertia"] = [inertia * mass * size**2 for inertia in vehicle["inertia"]]
    vehicle["rotor_xy"] = (size * np.array(vehicle["rotor_xy"])).tolist()
    vehicle["torque_per_thrust"] *= size
    vehicle["thrust_max"] = rng.uniform(1.5, 5) * mass * problem["gravity"] / 4
    for name, weights in problem["weights"].items():
        problem["weights"][name] = (weights * 10 ** rng.uniform(-1, 1, len(weights))).tolist()

    def direction() -> np.ndarray:
        vector = rng.normal(size=3)
        return vector / np.linalg.norm(vector)

    case = {"name": f"seed_{seed}", "horizon": 500 if seed % 10 == 9 else 50}
    case["reference"] = base["cases"][2 * (seed % 3)]["reference"]
    start = Case(problem, case).reference[0]
    start[:3] += rng.uniform(0, 2) * direction()
    turn = Rotation.from_rotvec(rng.uniform(0, np.pi / 2) * direction())
    start[3:7] = np.roll((Rotation.from_quat(np.roll(start[3:7], -1)) * turn).as_quat(), 1)
    case["x0"] = start.tolist()
    return problem, case


def _numbers(problem: Json) -> np.ndarray:
    vehicle, weights = problem["vehicle"], problem["weights"]
    physical = [
        vehicle["mass"],
        vehicle["torque_per_thrust"],
        vehicle["inertia"],
        vehicle["drag"],
        *vehicle["rotor_xy"],
    ]
    return np.hstack([*physical, vehicle["rotor_spin"], problem["gravity"], problem["dt"], *weights.values()])


@functools.cache
def _ipopt(horizon: int) -> ca.Function:
    x, u, p = ca.SX.sym("x", 13), ca.SX.sym("u", 4), ca.SX.sym("p", 22)
    vehicle = {"mass": p[0], "torque_per_thrust": p[1], "inertia": ca.vertsplit(p[2:5]), "drag": p[5:8]}
    vehicle |= {"rotor_xy": ca.vertsplit(p[8:16], 2), "rotor_spin": p[16:20]}
    successor = Case({"vehicle": vehicle, "gravity": p[20], "dt": p[21]}, {}).step(x, u, ca.vcat)
    step = ca.Function("step", [x, u, p], [successor], {"cse": True}).map(horizon)

    states, inputs = ca.MX.sym("states", 13, horizon + 1), ca.MX.sym("inputs", 4, horizon)
    variables = ca.veccat(states, inputs)
    numbers, target = ca.MX.sym("numbers", 52), ca.MX.sym("target", variables.numel())
    weights = ca.vertcat(ca.repmat(numbers[22:35], horizon), numbers[39:], ca.repmat(numbers[35:39], horizon))
    program = {
        "x": variables,
        "p": ca.vertcat(numbers, target),
        "f": ca.dot(weights, (variables - target) ** 2) / 2,
        "g": ca.vec(step(states[:, :-1], inputs, numbers[:22]) - states[:, 1:]),
    }
    settings = {"print_level": 0, "sb": "yes", "tol": 1e-8, "bound_relax_factor": 0.0, "max_iter": 300}
    return ca.nlpsol("ipopt", "ipopt", program, {"expand": True, "print_time": False, "ipopt": settings})


def ipopt_cost(problem: Json, spec: Json) -> float | None:
    """The cost that IPOPT reaches from the cold start, or None where it fails."""
    case, solver = Case(problem, spec), _ipopt(spec["horizon"])
    target = np.r_[case.reference.ravel(), case.hover_inputs.ravel()]
    guess, lower, upper = target.copy(), np.full(len(target), -np.inf), np.full(len(target), np.inf)
    guess[:13] = lower[:13] = upper[:13] = spec["x0"]
    lower[case.reference.size :] = problem["vehicle"]["thrust_min"]
    upper[case.reference.size :] = problem["vehicle"]["thrust_max"]
    found = solver(x0=guess, p=np.r_[_numbers(problem), target], lbx=lower, ubx=upper, lbg=0, ubg=0)
    return float(found["f"]) if solver.stats()["success"] else None
