"""The reference: what the pilot meant to fly, or what a user asked for, in a form that the vehicle can fly."""

from lfd_ros.learning.trajectory.learner import learn_reference

__all__ = ["learn_reference"]
