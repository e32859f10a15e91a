import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import lfd_ros as lfd
from lfd_ros.geometry.state import state_error

NAMES = ["lfd_ros/Quadrotor-v0", "lfd_ros/Helicopter-v0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_gymnasiums_own_check_passes(name):
    check_env(gymnasium.make(name, wind=2.0).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", NAMES)
def test_the_picture_shows_the_vehicle_turn(name):
    with gymnasium.make(name, render_mode="rgb_array") as env:
        env.reset(seed=0)
        before = env.render()
        for _ in range(30):
            env.step(env.unwrapped.action_for([9.81, 2.0, 0.0, 0.0]))
        assert before.shape == (240, 320, 3)
        assert np.abs(env.render().astype(int) - before)[100:140, 140:180].mean() > 2


def test_the_controller_finishes_an_episode_and_the_reward_is_the_tracking_cost():
    env, cost = gymnasium.make(NAMES[0], maneuver="flip"), lfd.Cost.default()
    reference = lfd.Reference.from_flight(env.unwrapped.reference)
    controller = lfd.Controller(replace(lfd.Skill.default(lfd.Vehicle.load("quadrotor")), reference=reference))
    (seen, info), ended, over = env.reset(seed=1), False, False
    while not (ended or over):
        command = controller.step(info["time"], seen[:13])
        departure = command - seen[26:]
        seen, reward, ended, over, info = env.step(env.unwrapped.action_for(command))
        expected = state_error(seen[:13], seen[13:26]) ** 2 @ cost.q + departure**2 @ cost.r
        assert reward == pytest.approx(-0.01 * expected, rel=0.02)
    assert not ended
    assert info["time"] == pytest.approx(env.unwrapped.reference.duration)


def episode(env, action, seed=0):
    env.reset(seed=seed)
    rewards, ended, over = [], False, False
    while not (ended or over):
        _, reward, ended, over, info = env.step(action)
        rewards.append(reward)
    return rewards, info["crashed"]


def test_crashing_early_is_no_escape_from_the_cost_and_a_reset_forgets_it():
    env = gymnasium.make(NAMES[0], maneuver="hover", wind=1.0)
    drifting = episode(env, env.unwrapped.action_for([10.1, 0, 0, 0]))
    falling, crashed = episode(env, np.array([-1.0, 0, 0, 0]))
    assert crashed
    assert sum(falling) < sum(drifting[0])
    assert episode(env, env.unwrapped.action_for([10.1, 0, 0, 0])) == drifting


@pytest.mark.parametrize("imports", ["gymnasium", "lfd_ros, gymnasium"])
def test_a_new_process_finds_the_environments_and_runs_them_in_workers(imports):
    script = f"""
import {imports}
gymnasium.make("lfd_ros:lfd_ros/Quadrotor-v0").close()
envs = gymnasium.make_vec("lfd_ros:lfd_ros/Helicopter-v0", 2, "async", wind=3.0)
envs.reset(seed=0)
seen = envs.step(envs.action_space.sample())[0]
envs.close()
print(seen.shape, (seen[0] != seen[1]).any())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(2, 30) True\n"
