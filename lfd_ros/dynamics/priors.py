"""What any rotorcraft and any wind are like, before a flight has shown more."""

import numpy as np

# Wind acts only through drag, so the fit starts from that of a common rotorcraft.
USUAL_DRAG_1_S = 0.3
FLAP_HEIGHT_M = 0.05  # A rotor that tilts pushes sideways as much as a sensor this far above the centre of mass.
FLAP_TERMS = ("force.x.u_thrust*alpha_y", "force.y.u_thrust*alpha_x")
GUST_SHAPE = np.array([1.0, 1.0, 0.5])  # Near the ground, gusts are half as strong upwards as sideways.
NOTABLE_WIND_M_S = 1.0
