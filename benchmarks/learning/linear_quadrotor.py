"""A quadrotor linearised about hover, scripted experts who fly it, and the regret of a gain. It uses SciPy alone.

The state is position, attitude, velocity and rates. The inputs are thrust per mass and three angular accelerations.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm, solve_discrete_are, solve_discrete_lyapunov
from scipy.signal import lfilter

DT = 0.02
STEPS = 500
START_SPREAD = np.repeat([1.0, 0.2, 0.5, 0.2], 3)


def _discretised():
    joint = np.zeros((16, 16))
    joint[:6, 6:12], joint[8:12, 12:] = np.eye(6), np.eye(4)
    joint[6, 4], joint[7, 3] = 9.81, -9.81
    step = expm(joint * DT)
    return step[:12, :12], step[:12, 12:]


A, B = _discretised()


def gain_for(q, r, a=A, b=B):
    value = solve_discrete_are(a, b, np.diag(q), np.diag(r))
    return np.linalg.solve(np.diag(r) + b.T @ value @ b, b.T @ value @ a)


@dataclass(frozen=True, eq=False)
class Expert:
    q: np.ndarray
    r: np.ndarray
    noise: float = 0.05
    """Of each input, as a share of its RMS in the same flight without noise."""
    memory: float = 0.0
    """The correlation of that noise from one step to the next."""
    delay: int = 0
    """The age of what the expert sees, in steps."""
    anticipates: str | None = None
    """A late expert may predict the present from the inputs "applied" since, or from those "meant", before noise."""
    gusts: float = 0.0
    """The spread of a random acceleration at each step, in m/s²."""

    @property
    def gain(self):
        return gain_for(self.q, self.r)

    def demonstrate(self, random, steps=STEPS):
        """States, (steps + 1, 12), and inputs, (steps, 4), from a random start."""
        start = random.normal(size=12) * START_SPREAD
        pushes = np.zeros((steps, 12))
        pushes[:, 6:9] = self.gusts * DT * random.normal(size=(steps, 3))
        sizes = np.sqrt(np.mean(self._fly(start, pushes, np.zeros((steps, 4)))[1] ** 2, axis=0))
        slips = lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], random.normal(size=(steps, 4)), axis=0)
        return self._fly(start, pushes, self.noise * sizes * slips)

    def regret(self, gain):
        """The share by which this gain costs more than the best, on the hidden weights and from a random start."""

        def cost(gain):
            if np.abs(np.linalg.eigvals(A - B @ gain)).max() >= 1:
                return np.inf
            value = solve_discrete_lyapunov((A - B @ gain).T, np.diag(self.q) + gain.T @ np.diag(self.r) @ gain)
            return np.diag(value) @ START_SPREAD**2

        return cost(gain) / cost(self.gain) - 1

    def _fly(self, start, pushes, slips):
        gain, states, meant = self.gain, np.tile(start, (len(slips) + 1, 1)), np.zeros_like(slips)
        for t in range(len(slips)):
            then = max(t - self.delay, 0)
            seen = states[then]
            for since in range(then, t) if self.anticipates else ():
                seen = A @ seen + B @ (meant[since] + slips[since] * (self.anticipates == "applied"))
            meant[t] = -gain @ seen
            states[t + 1] = A @ states[t] + B @ (meant[t] + slips[t]) + pushes[t]
        return states, meant + slips


def prompt_expert(random):
    """Hidden weights over three orders of magnitude, and 5% of white noise on the inputs."""
    weights = 10 ** random.uniform(-1.5, 1.5, 16)
    return Expert(weights[:12], weights[12:])


def late_expert(random, anticipates=None):
    """180 ms late, in gusts, with 20% of noise that lasts 0.2 s. One who does not anticipate must be gentle."""
    prompt, delay = prompt_expert(random), round(0.18 / DT)
    r = prompt.r
    while not anticipates and not _stable_when_late(gain_for(prompt.q, r), delay + 2):
        r = 2 * r
    return Expert(prompt.q, r, noise=0.2, memory=0.9, delay=delay, anticipates=anticipates, gusts=1.0)


def _stable_when_late(gain, delay):
    loop = np.eye(12 * (delay + 1), k=-12)
    loop[:12, :12], loop[:12, -12:] = A, -B @ gain
    return np.abs(np.linalg.eigvals(loop)).max() < 1
