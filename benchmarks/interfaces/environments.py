"""Steps a second of our Gymnasium environments, against RotorPy flown by its own controller, at 100 Hz."""

import time

import gymnasium
import numpy as np
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.trajectories.circular_traj import ThreeDCircularTraj
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor


def rotorpy_rate(steps: int = 500) -> float:
    vehicle, controller, path = Multirotor(quad_params, aero=True), SE3Control(quad_params), ThreeDCircularTraj()
    state, began = vehicle.initial_state, time.process_time()
    for t in np.arange(steps) / 100:
        state = vehicle.step(state, controller.update(t, state, path.update(t)), 0.01)
    return steps / (time.process_time() - began)


def our_rate(env: gymnasium.Env, steps: int = 5000) -> float:
    """Random actions, so that the time includes many resets."""
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, 4))
    env.reset(seed=0)
    began = time.process_time()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return steps / (time.process_time() - began)


def main() -> None:
    envs = {name: gymnasium.make(f"lfd_ros:lfd_ros/{name}-v0", wind=5.0) for name in ("Quadrotor", "Helicopter")}
    peer, *ours = np.max([[rotorpy_rate(), *map(our_rate, envs.values())] for _ in range(4)], axis=0)
    print(f"RotorPy     {peer:7.0f} steps/s")
    for name, rate in zip(envs, ours, strict=True):
        print(f"{name:12}{rate:7.0f} steps/s, {rate / peer:.1f} times RotorPy's")


if __name__ == "__main__":
    main()
