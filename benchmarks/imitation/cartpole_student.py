"""The paper's deep student: a small Q-network in NumPy, whose wide last layer is trained with dropout."""

from itertools import pairwise

import numpy as np

from benchmarks.imitation.cartpole_world import LIMITS, STEPS, advance

SIZES = (4, 32, 256, 2)
DROPOUT, DISCOUNT, RATE, EXPLORATION = 0.5, 0.99, 3e-4, 0.3
BATCH, TARGET_EVERY = 32, 200


class Student:
    """Each layer is a matrix whose last row is its bias."""

    def __init__(self, random):
        self._random = random
        self.layers = [
            random.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs) for inputs, outputs in pairwise(SIZES)
        ]
        self._moments = [np.zeros((2, *layer.shape)) for layer in self.layers]
        self._memory = np.zeros((0, 10))
        self._state, self._age = random.uniform(-0.05, 0.05, 4), 0

    def features(self, states):
        """What the last layer sees, with a 1 for its bias."""
        return _inputs(self.layers, states)[-1]

    def __call__(self, states):
        return (self.features(states) @ self.layers[-1]).argmax(axis=1)

    def train(self, iterations):
        """Each iteration is one step in the world, and one of Adam on a batch from the replay memory."""
        done, self._memory = len(self._memory), np.r_[self._memory, np.zeros((iterations, 10))]
        for count in range(done + 1, done + iterations + 1):
            if (count - 1) % TARGET_EVERY == 0:
                self._target = [layer.copy() for layer in self.layers]
            self._memory[count - 1] = self._explore()
            batch = self._memory[self._random.integers(count, size=BATCH)]
            keep = (self._random.random((BATCH, SIZES[-2])) >= DROPOUT) / (1 - DROPOUT)
            wanted = 1 + DISCOUNT * (1 - batch[:, 9]) * (
                _inputs(self._target, batch[:, 5:9])[-1] @ self._target[-1]
            ).max(axis=1)
            slopes = gradients(self.layers, batch[:, :4], batch[:, 4].astype(int), wanted, keep)
            for layer, slope, (mean, square) in zip(self.layers, slopes, self._moments, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.001 * (slope**2 - square)
                layer -= RATE * np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8)

    def _explore(self):
        """One row of the memory: state, action, next state, and whether the pole fell."""
        state = self._state
        action = int(self._random.integers(2) if self._random.random() < EXPLORATION else self(state[None])[0])
        after, fell = advance(state, action)
        over = fell or self._age + 1 == STEPS
        self._state, self._age = (self._random.uniform(-0.05, 0.05, 4), 0) if over else (after, self._age + 1)
        return [*state, action, *after, fell]


def gradients(layers, states, actions, wanted, keep):
    """Of ½ mean (Q(state, action) − wanted)², with the wide layer's units scaled by `keep`."""
    inputs = _inputs(layers, states)
    inputs[-1][:, :-1] *= keep
    errors = np.eye(SIZES[-1])[actions] * (inputs[-1] @ layers[-1] - wanted[:, None]) / len(states)
    slopes = []
    for layer, seen, scale in zip(layers[::-1], inputs[::-1], (keep, 1, 1), strict=True):
        slopes.insert(0, seen.T @ errors)
        errors = errors @ layer[:-1].T * (seen[:, :-1] > 0) * scale
    return slopes


def _inputs(layers, states):
    ones = np.ones((len(states), 1))
    inputs = [np.concatenate([states / LIMITS, ones], axis=1)]
    for layer in layers[:-1]:
        inputs.append(np.concatenate([np.maximum(inputs[-1] @ layer, 0), ones], axis=1))
    return inputs
