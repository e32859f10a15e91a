"""The least time round a track of the form of race.json. Run it to time us and IPOPT in turn."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sympy

from lfd_ros import ILQR, Budget, Constraint, FreeTime, Weights

# Lets this file be loaded by its path from any folder.
sys.path.append(str(Path(__file__).resolve().parents[1]))
from benchmarks.control.problem import Json
from benchmarks.control.race import Plan, faults, prepare_ipopt, random_race, step_counts, waypoints
from benchmarks.solver import QUADROTOR, STATE, vehicle_arguments

RACE = json.loads(Path(__file__).with_name("race.json").read_text())
SHORTEST_STEP_S = 0.005
# The weights cost next to nothing. They say how far the attitude, the rates and the thrusts may move in one iteration.
STATE_WEIGHTS = np.repeat([0, 3e-4, 0, 1e-6], [3, 4, 3, 3])
THRUST_WEIGHT = 5e-5
BUDGET = Budget(iterations=1500, tolerance=1e-5)


def solver_for(race: Json) -> ILQR:
    """As the peer has it: each gate is tied to a node, and the guess is straight lines."""
    vehicle, points = race["vehicle"], waypoints(race)
    ends = np.r_[0, np.cumsum(step_counts(race) + 1)]
    guess = np.zeros((ends[-1] + 1, 13))
    guess[:, :3] = np.transpose([np.interp(np.arange(len(guess)), ends, column) for column in points.T])
    guess[:, 3] = 1.0

    place, most = sympy.symbols("place:3"), sympy.symbols("most:3")
    radius, floor = sympy.symbols("radius floor")
    away = [STATE[axis] - place[axis] for axis in range(3)]
    terms = [
        Constraint("gate", sum(part**2 for part in away) <= radius**2, ends[1:-1]),
        Constraint("floor", STATE[2] >= floor),
        *(Constraint("rate", sign * STATE[10 + axis] <= most[axis]) for axis in range(3) for sign in (1, -1)),
        # Long steps of a fast turn change the quaternion's length, which the model would turn into thrust.
        *(
            Constraint("unit quaternion", sign * (sum(part**2 for part in STATE[3:7]) - 1) <= 0.006, ends)
            for sign in (1, -1)
        ),
        *(Constraint("end", sympy.Eq(part, 0), -1) for part in (*away, *STATE[7:10])),
    ]
    data = dict(zip((*place, *most), (*guess[:, :3].T, *vehicle["rate_max"]), strict=True))
    return ILQR(
        QUADROTOR,
        Weights(STATE_WEIGHTS, np.full(4, THRUST_WEIGHT / vehicle["thrust_max"] ** 2)),
        guess,
        race["longest_step"],
        **vehicle_arguments(race),
        terms=terms,
        data=data | {radius: race["radius"], floor: race["floor"]},
        free_time=FreeTime(SHORTEST_STEP_S, race["longest_step"]),
    )


def prepare(race: Json) -> Callable[[], Plan]:
    """Return a function that plans from straight lines, and returns the times, the states and the thrusts."""
    solver = solver_for(race)
    start = solver.problem.reference[0]

    def plan() -> Plan:
        solution = solver.solve(start, budget=BUDGET)
        return solution.times, solution.states, solution.inputs

    solver.solve(start, budget=Budget(1))
    return plan


def compare(race: Json) -> bool | None:
    """Whether our plan breaks no rule, is within 1% of the optimum and comes ten times sooner. None if IPOPT fails."""
    results = []
    for plan in (prepare(race), prepare_ipopt(race)):
        began = time.process_time()
        try:
            results.append((plan(), time.process_time() - began))
        except RuntimeError:
            print(f"{race['name']}: IPOPT failed")
            return None
    (ours, took), (peers, peer_took) = results
    broken, flight = faults(race, *ours), ours[0][-1]
    print(
        f"{race['name']:8}{flight:9.3f}{peers[0][-1]:9.3f}{took:10.3f}{peer_took:9.1f}{peer_took / took:9.0f}  "
        + ", ".join(broken),
        flush=True,
    )
    return not broken and flight <= 1.01 * race.get("optimum_s", peers[0][-1]) and peer_took >= 10 * took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    print("track    flight s  IPOPT's  planning s  IPOPT's  x IPOPT  broken rules")
    passed = compare(RACE)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    others = [result for seed in seeds if (result := compare(random_race(RACE, seed))) is not None]
    print(f"{sum(others)} of {len(others)} random tracks meet the target.")
    raise SystemExit(0 if passed and sum(others) >= 0.9 * len(others) else 1)


if __name__ == "__main__":
    main()
