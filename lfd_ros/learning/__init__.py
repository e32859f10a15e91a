"""The learners: dynamics, reference, cost and policy."""
