"""Optimal control of any system: the Riccati recursion, LQR and iLQR. It knows no aircraft."""
