"""CartPole: Gymnasium's for every return and demonstration, and a compiled copy of its step for training."""

import math

import gymnasium
import numba
import numpy as np

STEPS = 200
EPISODES = 20
LIMITS = np.array([2.4, 2.0, math.radians(12), 2.0])
"""Where an episode ends, in position and angle, and the speeds that are usual before then."""


@numba.njit
def advance(state, action):
    """The next state, and whether the episode has ended."""
    _, speed, angle, spin = state
    sine, cosine = math.sin(angle), math.cos(angle)
    push = (20.0 * action - 10.0 + 0.05 * spin**2 * sine) / 1.1
    spin_up = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine**2 / 1.1))
    after = state + 0.02 * np.array([speed, push - 0.05 * spin_up * cosine / 1.1, spin, spin_up])
    return after, abs(after[0]) > LIMITS[0] or abs(after[2]) > LIMITS[2]


def play(policies, seed, episodes=EPISODES):
    """Each policy's mean return from the same starts, and every state met. A policy maps (episodes, 4) to actions."""
    world = gymnasium.make_vec("CartPole-v1", len(policies) * episodes, "vector_entry_point", max_episode_steps=STEPS)
    states = np.tile(world.reset(seed=seed)[0][:episodes], (len(policies), 1))
    world.unwrapped.state = states.T.astype(float)
    alive, actions = np.ones((len(policies), episodes), dtype=bool), np.zeros((len(policies), episodes), dtype=int)
    returns, met = np.zeros(alive.shape), []
    while alive.any():
        returns += alive
        met.append(states[alive.ravel()])
        for index in np.flatnonzero(alive.any(axis=1)):
            actions[index] = policies[index](states[index * episodes : (index + 1) * episodes])
        states, _, fell, timed_out, _ = world.step(actions.ravel())
        alive &= ~(fell | timed_out).reshape(alive.shape)
    return returns.mean(axis=1), np.concatenate(met).astype(float)


def visited(policy, random, slips=0.0):
    """The states of some episodes, shuffled. A share `slips` of the actions in them is random."""

    def perturbed(states):
        return np.where(random.random(len(states)) < slips, random.integers(2, size=len(states)), policy(states))

    return random.permutation(play([perturbed], int(random.integers(2**31)))[1])


def greedy(features, weights):
    return lambda states: (features(states) @ weights).argmax(axis=1)


def linear(weights):
    return lambda states: (states @ weights > 0).astype(int)


def best_random_linear(random, tries=20, episodes=5):
    """The baseline that sees no demonstration: the best of a few random linear policies, by trying them."""
    candidates = [linear(weights) for weights in random.normal(size=(tries, 4)) / LIMITS]
    return candidates[play(candidates, int(random.integers(2**31)), episodes)[0].argmax()]
