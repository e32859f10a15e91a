"""Sparse policies on the linear quadrotor and in a simulated hover, and how long a large fit takes.

Run `linear`, `hover`, `speed` or `solvers` alone by naming it.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lfd_ros as lfd
from benchmarks.learning.linear_quadrotor import START_SPREAD, A, B, gain_for, prompt_expert
from lfd_ros.control.hover_stability import HoverStability
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.geometry.state import ERROR_NAMES
from lfd_ros.learning.compressed import programs
from lfd_ros.learning.compressed.levels import Level2
from lfd_ros.learning.feedback.departures import MAX_REACTION_KNOTS, aligned_stretches
from lfd_ros.learning.policy import learn_policy
from lfd_ros.safety.gate import gate_policy
from lfd_ros.simulation.trials import demonstrate, fly
from lfd_ros.skills.policy import Policy, body_errors, evaluate_features
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

SEEDS = range(50)
PAIRS = (16, 24, 32, 48, 64, 96, 128, 160, 200, 300)
AXES = [*"xyzyxhxyzyxh", *map(str, range(78))]
TAKES, SAMPLES, WIND, DURATION, FARTHEST = 10, 100, 3.0, 12.0, 2.0


def ridge():
    return make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-4, 100, 13)))


def library(states):
    """The 12 states, then their 78 products, of which the expert uses none."""
    return evaluate_features(states)[:, 1:]


def regret(expert, policy, random):
    """The share by which `policy` costs more than the expert, over 6 s from the same 30 starts."""
    weights = policy(np.eye(91, 90, k=-1))
    gain, starts, costs = expert.gain, random.normal(size=(30, 12)) * START_SPREAD, []
    for law in (
        lambda states: library(states) @ (weights[1:] - weights[0]) + weights[0],
        lambda states: -states @ gain.T,
    ):
        states, cost = starts, 0.0
        with np.errstate(all="ignore"):
            for _ in range(300):
                inputs = law(states)
                cost += np.sum(states**2 @ expert.q + inputs**2 @ expert.r)
                states = states @ A.T + inputs @ B.T
        costs.append(cost)
    return costs[0] / costs[1] - 1


def linear():
    """Print how many pairs each learner needs to come within 10% on 90% of seeds, and return whether ours wins."""

    def share(learn, pairs):
        within = 0
        for done, seed in enumerate(SEEDS, 1):
            random = np.random.default_rng(seed)
            expert = prompt_expert(random)
            states = random.normal(size=(max(PAIRS), 12)) * START_SPREAD
            inputs = -states @ expert.gain.T
            inputs += expert.noise * inputs.std(axis=0) * random.normal(size=inputs.shape)
            within += regret(expert, learn(library(states[:pairs]), inputs[:pairs]), random) <= 0.1
            if pairs and done - within > 0.1 * len(SEEDS):
                return 0.0
        return within / len(SEEDS)

    learners = {
        "CompressedPolicy()": lfd.CompressedPolicy,
        "grouped by axis": lambda: lfd.CompressedPolicy(groups=AXES),
        "least squares": LinearRegression,
        "ridge": ridge,
    }
    print(f"{'linear quadrotor':20} pairs  seeds within 10%")
    needs = {}
    for name, make in learners.items():
        shares = ((pairs, share(lambda *data, make=make: make().fit(*data).predict, pairs)) for pairs in PAIRS)
        needs[name], reached = next((each for each in shares if each[1]), (np.inf, np.nan))
        print(f"{name:20} {needs[name]:5} {reached:9.0%}", flush=True)
    unit = gain_for(np.ones(12), np.ones(4))
    print(f"{'LQR, unit weights':20} {0:5} {share(lambda *_: lambda rows: -rows[:, :12] @ unit.T, 0):9.0%}")
    return needs["CompressedPolicy()"] <= needs["least squares"] / 2


def cloned(skill):
    """Ridge regression on the 12 errors alone, from as many samples, at the delay whose law hovers the model best."""
    stretches = aligned_stretches(skill.flights, skill, "cloning")
    rows = np.flatnonzero(stretches.ages >= 14)
    rows = rows[np.linspace(0, len(rows) - 1, SAMPLES).round().astype(int)]
    errors, laws = body_errors(stretches.states, stretches.targets), []
    for delay in range(MAX_REACTION_KNOTS + 1):
        answers = ridge().fit(errors[rows - delay], stretches.departures[rows]).predict(np.eye(13, 12, k=-1))
        laws.append((answers[1:] - answers[0]).T)
    return Policy(ERROR_NAMES, max(laws, key=HoverStability(skill.model).decay))


def distances(skill, vehicle, seed, step):
    """From the reference, at each tick of a flight in gusts. A crash is infinitely far."""
    reference = skill.reference
    trial = fly(vehicle, step, reference.states[0], DURATION, seed=seed, wind=WIND)
    targets = np.column_stack([np.interp(trial.flight.times, reference.times, axis) for axis in reference.states.T[:3]])
    return np.linalg.norm(trial.flight.positions - targets, axis=1) + (np.inf if trial.crashed else 0.0)


def in_policy_mode(skill, vehicle, seed):
    try:
        gate_policy(skill)
    except lfd.LfdError:
        return None
    return distances(skill, vehicle, seed, partial(lfd.Controller(skill).step, law=ControlLaw.POLICY))


def bare(skill, vehicle, seed):
    """The law alone, with no model to predict the delay or to trim for the wind."""
    limits, reference = skill.vehicle.limits, skill.reference

    def step(t, state):
        knot = min(int(t / KNOT_PERIOD_S), len(reference.states) - 1)
        target = np.r_[reference.states[knot, :7], np.zeros(6)]
        return np.clip(
            reference.inputs.mean(axis=0) + skill.policy.departure(state, target), limits.lower, limits.upper
        )

    return distances(skill, vehicle, seed, step)


def hover(seeds):
    """Each seed learns from its own five of the scripted pilot's takes. The comparisons use a fifth of the seeds."""
    print(f"{'hover in gusts':36} seeds  refused  held  median RMS m  farthest m")
    met = True
    for vehicle in ("quadrotor", "helicopter"):
        takes = [demonstrate(vehicle, "hover", seed=seed).flight for seed in range(TAKES)]
        rows = {}
        for seed in range(seeds):
            flights = [takes[take] for take in np.random.default_rng(seed).choice(TAKES, 5, replace=False)]
            skill = lfd.learn(flights, vehicle, only="dynamics,trajectory")
            few = replace(skill, policy=learn_policy(flights, skill, SAMPLES)[0])
            flown = {"100 samples": in_policy_mode(few, vehicle, seed)}
            if seed < max(seeds // 5, 1):
                default = lfd.Skill.default(skill.vehicle)
                others = {
                    "all samples": learn_policy(flights, skill)[0],
                    "cloned": cloned(skill),
                }
                flown |= {
                    name: in_policy_mode(replace(skill, policy=each), vehicle, seed) for name, each in others.items()
                }
                flown["100 samples, bare law"] = bare(few, vehicle, seed)
                flown["iLQR, no demonstration"] = distances(default, vehicle, seed, lfd.Controller(default).step)
            for name, each in flown.items():
                rows.setdefault(name, []).append(each)
        for name, results in rows.items():
            flown = [each for each in results if each is not None]
            held = sum(each.max() < FARTHEST for each in flown)
            rms = np.median([np.sqrt(np.mean(each**2)) for each in flown] or [np.nan])
            farthest = max((each.max() for each in flown), default=np.nan)
            counts = f"{len(results):5} {len(results) - len(flown):8} {held:5}"
            print(f"{vehicle:11} {name:24} {counts} {rms:13.2f} {farthest:11.2f}", flush=True)
            met &= name != "100 samples" or held == len(results)
    return met


def large_problems():
    random = np.random.default_rng(0)
    inputs, states = random.normal(size=(2000, 500)), random.normal(size=(2000, 4))
    fourier = np.cos(states @ random.normal(0, 0.5, (4, 500)) + random.uniform(0, 2 * np.pi, 500))
    values = inputs[:, :10] @ random.normal(size=(10, 4))
    return {
        "2 actions": (inputs, values[:, 0] > 0),
        "2 actions, 10% wrong": (inputs, (values[:, 0] > 0) ^ (random.random(2000) < 0.1)),
        "2 actions, Fourier": (fourier, states @ [0.1, 0.5, 1, 1] > 0),
        "4 real actions": (inputs, values + 0.1 * random.normal(size=values.shape)),
    }


def seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def speed():
    print(f"{'CPU s, 2000 by 500':22} penalty 0.01  defaults")
    met = True
    for name, pairs in large_problems().items():
        fixed, default = (seconds(lfd.CompressedPolicy(penalty).fit, *pairs) for penalty in (0.01, None))
        print(f"{name:22} {fixed:12.1f} {default:9.1f}", flush=True)
        met &= fixed <= 3 and default <= 30
        if name.startswith("2 actions"):
            exact = seconds(Level2(np.asarray, 2).add(*pairs).solve, 0.01)
            print(f"{'  Level2':22} {exact:12.1f}", flush=True)
    return met


def solvers():
    inputs, actions = large_problems()["2 actions"]
    print("CPU s for one margin program, 500 by 500")
    simplex = {"solver": "SCIPY", "scipy_options": {"method": "highs-ds", "presolve": False}}
    choices = {"HiGHS, interior point": programs.LINEAR, "HiGHS, simplex": simplex, "Clarabel": programs.CONIC}
    for name, options in choices.items():
        with patch.object(programs, "LINEAR", options):
            took = seconds(programs.least_l1_norm, inputs[:500], actions[:500].astype(int), 2, np.full(500, 0.01))
        print(f"{name:22} {took:5.1f}", flush=True)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--hover-seeds", type=int, default=len(SEEDS))
    options = parser.parse_args()
    parts = {"linear": linear, "hover": lambda: hover(options.hover_seeds), "speed": speed, "solvers": solvers}
    missed = [name for name in options.parts or parts if not parts[name]()]
    sys.exit(f"Missed a target: {', '.join(missed)}" if missed else 0)
