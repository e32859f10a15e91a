"""Riccati, iLQR, the tracking controller and the safety rules."""
