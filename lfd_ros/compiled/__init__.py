"""Numba kernels: their cache, vector arithmetic, and code printed from SymPy."""
