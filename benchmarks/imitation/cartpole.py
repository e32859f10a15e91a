"""The experiments of Lou and Zhao's "Compressed imitation learning" on CartPole, beside fair baselines.

It prints tables of mean return out of 200, and writes the paper's plots as one offline page.
"""

import argparse
import logging
import sys
import warnings
from collections import defaultdict
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lfd_ros as lfd
from benchmarks.imitation.cartpole_experts import train_expert
from benchmarks.imitation.cartpole_plots import write_page
from benchmarks.imitation.cartpole_student import Student
from benchmarks.imitation.cartpole_world import best_random_linear, greedy, linear, play, visited
from lfd_ros.learning.compressed.levels import METHODS, Level1, Level2, Level3, least_pull

SEEDS, QUICK_SEEDS, SCAN_SEEDS = 50, 5, 5
EPISODES = 10
LINEAR_EXPERT, SLIPS, NOISE_INPUTS = (0.1, 0.5, 3.0, 1.0), 0.2, 60
ITERATIONS = 1000
# Lambda is in multiples of the least that gives any weight.
PULLS, EPSILONS = (0.9, 1.2, 2.0, 4.0, 16.0), (-0.1, 0.0, 0.1)
Q_EXPERT, MANY, SCAN, DEEP, LINEAR, NOISY = (
    "Q-learning expert, by pairs",
    "Figure 11: cloning the Q-learning expert, by pairs",
    "Equation 6 from 21 pairs, by lambda",
    "Deep student, by pairs",
    "Linear expert, by pairs",
    "Linear expert and 60 noise inputs, by pairs",
)
MARGIN, OURS = "level 2, margin, linear features added", "CompressedPolicy()"
TARGETS = [
    (Q_EXPERT, "level 1, differences", 21, 175),
    (Q_EXPERT, MARGIN, 21, 165),
    (Q_EXPERT, MARGIN, 50, 190),
    (DEEP, "level 3, nuclear", 20, 150),
    (LINEAR, OURS, 21, 195),
    (NOISY, OURS, 50, 190),
]
CLONES = {
    "cloning, logistic": lambda: LogisticRegression(C=10),
    "cloning, small network": lambda: MLPClassifier((16,), solver="lbfgs", alpha=0.1, max_iter=50, random_state=0),
}
SPARSE_PEER = {"scikit-learn's L1 logistic": lambda: LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)}


def cloning(states, actions, clones=CLONES):
    """By name, a function that learns a policy from these pairs."""

    def learn(make):
        if len(set(actions)) == 1:
            return lambda seen: np.full(len(seen), actions[0])
        scaler, clone = make_pipeline(StandardScaler(), make()).fit(states, actions)
        return unchecked(clone, lambda seen: (seen - scaler.mean_) / scaler.scale_)

    return {name: partial(learn, make) for name, make in clones.items()}


def unchecked(fitted, prepare=lambda seen: seen):
    """`fitted.predict` without its checks of the input, which would take most of this benchmark's time."""
    if isinstance(fitted, lfd.CompressedPolicy):
        return lambda seen: fitted.classes_[(seen @ fitted.coef_.T + fitted.intercept_).argmax(axis=1)]
    if isinstance(fitted, LogisticRegression):
        return lambda seen: (prepare(seen) @ fitted.coef_[0] + fitted.intercept_ > 0).astype(int)
    (first, last), (inner, outer) = fitted.coefs_, fitted.intercepts_
    return lambda seen: (np.maximum(prepare(seen) @ first + inner, 0) @ last[:, 0] + outer > 0).astype(int)


def compressed(states, actions):
    return {OURS: lambda: unchecked(lfd.CompressedPolicy().fit(states, actions))}


def levels(expert, states, target):
    features, spread = expert.features, states.std(axis=0)

    def with_linear(seen):
        return np.c_[features(seen), seen / spread]

    first = Level1(features, 2).add(states, expert.values(states))
    second, wider = (Level2(each, 2).add(states, expert(states)) for each in (features, with_linear))
    return {
        "level 1, equation 3": lambda: greedy(features, first.solve(differences=False)),
        "level 1, differences": lambda: greedy(features, first.solve()),
        "level 2, equation 6": lambda: greedy(features, second.solve_near(target, 2 * least_pull(target))),
        "level 2, equation 6, epsilon -0.1": lambda: greedy(
            features, second.solve_near(target, 2 * least_pull(target), -0.1)
        ),
        "level 2, margin": lambda: greedy(features, second.solve(0.001)),
        MARGIN: lambda: greedy(with_linear, wider.solve(0.03)),
    }


class Run:
    """One seed: its own experts, demonstrations and student. Every policy starts from the same states."""

    def __init__(self, seed, tables):
        self._seed, self._tables, self._random = seed, tables, np.random.default_rng(seed)
        self.expert = train_expert(self._random.integers(2**31))
        self.states, self.target = visited(self.expert, self._random), self._random.normal(size=(500, 2))
        self._unaided = best_random_linear(self._random)

    def score(self, table, column, learners, see=lambda states: states):
        def policy_of(learn):
            try:
                policy = learn()
            except lfd.LfdError:
                # Weights of zero always choose the first action.
                return linear(np.zeros(4))
            return lambda states: policy(see(states))

        returns = play([*map(policy_of, learners.values()), self._unaided], self._seed, EPISODES)[0]
        for name, mean in zip([*learners, "no demonstration"], returns, strict=True):
            self._tables[table][name][column].append(mean)

    def shallow(self):
        for pairs in (21, 50):
            states = self.states[:pairs]
            actions = self.expert(states)
            self.score(Q_EXPERT, pairs, levels(self.expert, states, self.target) | cloning(states, actions))

    def scan(self):
        states, features = self.states[:21], self.expert.features
        level, least = Level2(features, 2).add(states, self.expert(states)), least_pull(self.target)

        def learn(pull, epsilon):
            return greedy(features, level.solve_near(self.target, pull * least, epsilon))

        for pull in PULLS:
            learners = {f"epsilon {epsilon:g}": partial(learn, pull, epsilon) for epsilon in EPSILONS}
            self.score(SCAN, pull, learners | cloning(states, self.expert(states)))

        for pairs in (10, 20, 50, 100, 500, 2000):
            self.score(MANY, pairs, cloning(self.states[:pairs], self.expert(self.states[:pairs])))

    def deep(self):
        states, actions = self.states[:20], self.expert(self.states[:20])
        student = Student(self._random)
        student.train(ITERATIONS)
        self.trained = student.layers[-1].copy()
        level = Level3(student.features, 2).add(states, actions)
        self.rebuilt = level.rebuild(self.trained, "l1")

        def once(method):
            return greedy(student.features, level.rebuild(self.trained, method))

        def between_rounds():
            pupil = deepcopy(student)
            boost = Level3(pupil.features, 2).add(states, actions)
            for _ in range(2):
                pupil.layers[-1] = boost.rebuild(pupil.layers[-1])
                pupil.train(ITERATIONS // 10)
            return greedy(pupil.features, boost.rebuild(pupil.layers[-1]))

        learners = {"student": lambda: student} | {f"level 3, {method}": partial(once, method) for method in METHODS}
        self.score(DEEP, 20, learners | {"level 3, between rounds": between_rounds} | cloning(states, actions))

    def sparse(self):
        expert = linear(LINEAR_EXPERT)
        states = visited(expert, self._random, SLIPS)
        actions = expert(states)

        def with_noise(seen):
            return np.c_[seen, self._random.normal(size=(len(seen), NOISE_INPUTS))]

        shown = states[:21], actions[:21]
        self.score(LINEAR, 21, compressed(*shown) | cloning(*shown))
        noisy = with_noise(states)
        for pairs in (25, 50, 75, 100, 150, 200):
            shown = noisy[:pairs], actions[:pairs]
            self.score(NOISY, pairs, compressed(*shown) | cloning(*shown, SPARSE_PEER | CLONES), with_noise)


def show(title, rows):
    columns = list(rows["no demonstration"])
    print(f"\n{title:44}", *(f"{column:9g}" for column in columns))
    for name in sorted(rows, key=lambda name: name == "no demonstration"):
        cells = [rows[name][column] for column in columns]
        print(f"{name:44}", *(f"{np.mean(cell):5.1f} ±{np.std(cell) / np.sqrt(len(cell)):2.0f}" for cell in cells))


def missed_targets(tables):
    def needs(name):
        return min((pairs for pairs, cell in tables[NOISY][name].items() if np.mean(cell) >= 190), default=np.inf)

    missed = [
        f"{name} from {pairs}" for table, name, pairs, least in TARGETS if np.mean(tables[table][name][pairs]) < least
    ]
    missed += ["a student below 60"] * bool(np.mean(tables[DEEP]["student"][20]) >= 60)
    return missed + ["half the pairs of cloning"] * (needs(OURS) > min(map(needs, CLONES)) / 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"{QUICK_SEEDS} seeds, not {SEEDS}, and no verdict")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/cartpole.html"), help="the page of plots")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    logging.disable(logging.WARNING)

    tables, runs = defaultdict(lambda: defaultdict(lambda: defaultdict(list))), []
    for index in range(QUICK_SEEDS if options.quick else SEEDS):
        print(f"seed {options.first_seed + index}", end="\r", file=sys.stderr)
        runs.append(run := Run(options.first_seed + index, tables))
        run.shallow()
        run.deep()
        run.sparse()
        if index < SCAN_SEEDS:
            run.scan()
    for title, rows in tables.items():
        show(title, rows)
    write_page(options.out, runs, tables)
    print(f"\nMean return ± its standard error. Wrote {options.out}")
    if not options.quick and (missed := missed_targets(tables)):
        sys.exit(f"Missed a target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
