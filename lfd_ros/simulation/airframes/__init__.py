"""The simulated vehicles' actuators, inner loops and aerodynamics."""
