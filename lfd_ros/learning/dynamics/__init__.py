"""Learn a vehicle's model from its flights."""

from lfd_ros.learning.dynamics.learn import learn_dynamics

__all__ = ["learn_dynamics"]
