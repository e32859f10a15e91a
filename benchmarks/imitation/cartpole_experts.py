"""The paper's linear expert: Q-learning on 500 random Fourier features from five kernels."""

from dataclasses import dataclass

import numba
import numpy as np
from sklearn.kernel_approximation import RBFSampler

from benchmarks.imitation.cartpole_world import LIMITS, STEPS, advance, greedy, play

GAMMAS = (0.05, 0.1, 0.5, 1.0, 2.0)
COMPONENTS = 100
DISCOUNT, RATE, EXPLORATION = 0.99, 0.05, 0.2
ROUND = 50
PERFECT = 199


@dataclass(frozen=True, eq=False)
class Expert:
    frequencies: np.ndarray
    phases: np.ndarray
    weights: np.ndarray
    curve: list
    """Its mean return after each `ROUND` episodes of training."""

    def features(self, states):
        # Single precision has a vectorised cosine.
        return np.sqrt(2 / COMPONENTS) * np.cos((states @ self.frequencies + self.phases).astype(np.float32))

    def values(self, states):
        return self.features(states) @ self.weights

    def __call__(self, states):
        return greedy(self.features, self.weights)(states)


def train_expert(seed):
    """Learn until the greedy policy is all but perfect."""
    random = np.random.default_rng(seed)
    samplers = [
        RBFSampler(gamma=gamma, n_components=COMPONENTS, random_state=random.integers(2**31)).fit(LIMITS[None])
        for gamma in GAMMAS
    ]
    # The kernels see the state standardised as if it were uniform within its limits.
    frequencies = np.hstack([each.random_weights_ for each in samplers]) * np.sqrt(3) / LIMITS[:, None]
    phases = np.hstack([each.random_offset_ for each in samplers])
    expert = Expert(frequencies, phases, np.zeros((len(phases), 2), order="F"), [])
    while not expert.curve or expert.curve[-1] < PERFECT:
        _learn(frequencies, phases, expert.weights.T, random)
        expert.curve.append(play([expert], int(random.integers(2**31)))[0].item())
    return expert


@numba.njit
def _learn(frequencies, phases, weights, random):
    for _ in range(ROUND):
        state = random.uniform(-0.05, 0.05, 4)
        features = np.sqrt(2 / COMPONENTS) * np.cos(state @ frequencies + phases)
        for _ in range(STEPS):
            values = weights @ features
            action = int(random.random() < 0.5) if random.random() < EXPLORATION else values.argmax()
            state, fell = advance(state, action)
            following = np.sqrt(2 / COMPONENTS) * np.cos(state @ frequencies + phases)
            target = 1.0 if fell else 1.0 + DISCOUNT * (weights @ following).max()
            weights[action] += RATE * (target - values[action]) * features
            features = following
            if fell:
                break
