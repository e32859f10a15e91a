"""Seeded random problems of the benchmark's form, and IPOPT's optimum of any such problem."""

import copy
import functools

import casadi as ca
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.control.problem import Case, Json, constraint_values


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


def random_constrained_problem(base: Json, seed: int) -> tuple[Json, Json]:
    """As `random_problem`, with four columns on the way, a box, and limits of speed and tilt. Each is tight in half."""
    problem, case = random_problem(base, seed)
    # IPOPT takes long to give up on a long one, so there are fewer of those.
    case["horizon"] = 500 if seed % 50 == 9 else 50
    rng, start = np.random.default_rng([seed, 1]), np.array(case["x0"])
    reference, kind = Case(problem, case).reference, case["reference"]["kind"]
    while not (tight := rng.random(4) < 0.5).any():
        pass
    if kind == "hover":
        start[:2] += rng.uniform(-4, 4, 2)
    way = reference[:, :3] if kind == "lissajous" else np.linspace(start[:3], reference[0, :3], 50)

    columns = []
    for place in way[rng.integers(len(way) // 4, len(way), 4), :2]:
        radius = rng.uniform(0.1, 0.6)
        centre = place + rng.uniform(-radius, radius, 2)
        # The start must have room to swerve.
        is_met = tight[0] and np.linalg.norm(centre - start[:2]) > radius + 0.3 + 0.25 * np.linalg.norm(start[7:9])
        columns.append([*(centre + 30 * (not is_met)).tolist(), radius])
    middle, reach = reference[0, :3], np.abs(reference[:, :3] - reference[0, :3]).max(axis=0)
    half = np.maximum(rng.uniform(0.6, 1, 3) * reach, np.abs(start[:3] - middle) + rng.uniform(0.2, 0.6, 3))
    half += 20 * (not tight[1])
    tilt = np.arccos(1 - 2 * (start[4] ** 2 + start[5] ** 2))
    case["x0"], case["constraints"] = (
        start.tolist(),
        {
            "columns": columns,
            "box": {"min": (middle - half).tolist(), "max": (middle + half).tolist()},
            "speed_max": np.linalg.norm(start[7:10]) + rng.uniform(0.5, 3) if tight[2] else 50.0,
        },
    )
    if tight[3] and kind != "flip":
        case["constraints"]["tilt_max"] = max(tilt + 0.05, rng.uniform(0.4, 1.2))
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
def _ipopt(horizon: int, constrained: bool) -> ca.Function:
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
    if constrained:
        figures = ca.SX.sym("figures", 13)
        rows = constraint_values(
            x, {"columns": [ca.vertsplit(c) for c in ca.vertsplit(figures[:12], 3)], "speed_max": figures[12]}
        )
        values = ca.Function("values", [x, figures], [ca.vertcat(*rows, 2 * (x[4] ** 2 + x[5] ** 2))]).map(horizon)
        given = ca.MX.sym("given", 13)
        program["p"] = ca.vertcat(program["p"], given)
        program["g"] = ca.vertcat(program["g"], ca.vec(values(states[:, 1:], given)))
    settings = {"print_level": 0, "sb": "yes", "tol": 1e-8, "bound_relax_factor": 0.0, "max_iter": 300}
    return ca.nlpsol("ipopt", "ipopt", program, {"expand": True, "print_time": False, "ipopt": settings})


def ipopt_optimum(problem: Json, spec: Json, guess: tuple | None = None) -> tuple[float, np.ndarray] | None:
    """The cost and the states that IPOPT reaches from the cold start or from `guess`, or None where it fails."""
    case, steps = Case(problem, spec), spec["horizon"]
    solver, rules = _ipopt(steps, bool(case.constraints)), case.constraints
    target = np.r_[case.reference.ravel(), case.hover_inputs.ravel()]
    start = np.concatenate([part.ravel() for part in guess]) if guess else target.copy()
    lower, upper = np.full(len(target), -np.inf), np.full(len(target), np.inf)
    numbers, least, most = np.r_[_numbers(problem), target], np.zeros(13 * steps), np.zeros(13 * steps)
    if rules:
        for bound, side in ((lower, "min"), (upper, "max")):
            bound[: case.reference.size].reshape(-1, 13)[:, :3] = rules["box"][side]
        numbers = np.r_[numbers, np.ravel(rules["columns"]), rules["speed_max"]]
        lean = 1 - np.cos(rules["tilt_max"]) if "tilt_max" in rules else np.inf
        least, most = np.r_[least, np.full(6 * steps, -np.inf)], np.r_[most, np.tile([0, 0, 0, 0, 0, lean], steps)]
    start[:13] = lower[:13] = upper[:13] = spec["x0"]
    lower[case.reference.size :] = problem["vehicle"]["thrust_min"]
    upper[case.reference.size :] = problem["vehicle"]["thrust_max"]
    found = solver(x0=start, p=numbers, lbx=lower, ubx=upper, lbg=least, ubg=most)
    states = found["x"].full().ravel()[: case.reference.size].reshape(-1, 13)
    return (float(found["f"]), states) if solver.stats()["success"] else None
