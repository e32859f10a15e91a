"""Rotations, frames, the state and its tangent space."""
