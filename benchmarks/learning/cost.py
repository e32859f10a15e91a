"""The regret of learned costs on the linear quadrotor, and how well they fly the simulated one.

Run `linear` or `flight` alone by naming it.
"""

import sys
import time
from dataclasses import replace

import numpy as np

import lfd_ros as lfd
from benchmarks.learning.linear_quadrotor import A, B, gain_for, late_expert, prompt_expert
from lfd_ros.learning.cost import learn_cost
from lfd_ros.simulation.trials import demonstrate, fly

SEEDS = 20
CASES = [
    ("prompt", prompt_expert, "likelihood", 1, 0.1),
    ("prompt", prompt_expert, "max_margin", 3, 3.0),
    ("prompt", prompt_expert, "projection", 3, 3.0),
    ("late, gentle", late_expert, "likelihood", 1, 2.0),
    ("late, anticipates applied", lambda random: late_expert(random, "applied"), "likelihood", 1, 2.0),
    ("late, anticipates meant", lambda random: late_expert(random, "meant"), "likelihood", 1, 2.0),
]


def linear():
    """Print the table, and return whether every median is within its target."""
    print(f"{'expert':26} {'method':11} demos  median %  worst %  target %  right delay  CPU s")
    met = True
    for name, make, method, count, target in CASES:
        regrets, right, began = [], 0, time.process_time()
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            expert = make(random)
            cost = lfd.inverse_lqr(A, B, [expert.demonstrate(random) for _ in range(count)], method)
            regrets.append(100 * expert.regret(gain_for(cost.q, cost.r)))
            right += cost.delay == expert.delay
        seconds = (time.process_time() - began) / SEEDS
        figures = f"{np.median(regrets):9.3f} {max(regrets):8.2f} {target:9.1f} {right:9}/{SEEDS} {seconds:6.1f}"
        print(f"{name:26} {method:11} {count:5} {figures}", flush=True)
        met &= np.median(regrets) <= target
    return met


def tracking_error(skill, late=0, wind=0.0):
    """RMS in m, with the commands `late` ticks later than the model knows."""
    controller, commands = lfd.Controller(skill), []

    def step(t, state):
        commands.append(controller.step(t, state))
        return commands[max(len(commands) - 1 - late, 0)]

    trial = fly("quadrotor", step, skill.reference.states[0], skill.reference.duration, wind=wind)
    errors = trial.flight.positions - skill.reference.as_flight().resampled(trial.flight.times).positions
    return np.inf if trial.crashed else np.sqrt(np.nanmean(np.sum(errors**2, axis=1)))


def flight():
    print(f"{'RMS in m':13} {'weights':10}   calm  20 ms late  5 m/s wind  CPU s")
    met = True
    for maneuver in ("figure-eight", "circle", "hover", "flip"):
        flights = [demonstrate("quadrotor", maneuver, seed=seed).flight for seed in range(5)]
        skill = lfd.learn(flights, vehicle="quadrotor", only=["dynamics", "trajectory"])
        for method in (None, "default", "paper"):
            began = time.process_time()
            flown = replace(skill, cost=learn_cost(flights, skill, method)[0]) if method else skill
            seconds = time.process_time() - began
            calm, late, windy = tracking_error(flown), tracking_error(flown, late=2), tracking_error(flown, wind=5.0)
            name = {None: "unlearned", "default": "likelihood", "paper": "max-margin"}[method]
            print(f"{maneuver:13} {name:10} {calm:6.3f} {late:11.3f} {windy:11.3f} {seconds:6.1f}", flush=True)
            met &= calm <= 0.05 and late < np.inf
    return met


if __name__ == "__main__":
    parts = {"linear": linear, "flight": flight}
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"Missed a target: {', '.join(missed)}" if missed else 0)
