"""Compressed imitation: a policy from few demonstrations, on the prior that few of its features matter."""
