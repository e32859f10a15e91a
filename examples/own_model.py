"""Swing up a pole on a cart with iLQR, then hold it with LQR. The model is written once, in SymPy."""

import numpy as np
import sympy

import lfd_ros as lfd

position, angle, speed, spin, push, length = sympy.symbols("position angle speed spin push length")
cart_pole = lfd.System(
    states=[position, angle, speed, spin],  # The angle is zero when the pole is upright.
    inputs=[push],
    derivative=[speed, spin, push, (9.81 * sympy.sin(angle) - push * sympy.cos(angle)) / length],
    parameters=[length],
)

solver = lfd.ILQR(
    cart_pole,
    lfd.Weights(q=[1.0, 1.0, 0.1, 0.1], r=[0.05], final=[500.0] * 4),
    reference=np.zeros((151, 4)),
    dt=0.02,
    limits=[[-10.0], [10.0]],
    parameters=[0.5],
)
swing = solver.solve(start=[0.0, np.pi, 0.0, 0.0])
print(
    f"{swing.stop.value} after {swing.iterations} iterations, with the pole {swing.states[-1, 1]:.3f} rad from upright"
)

_, a, b = cart_pole.linearise(np.zeros((1, 4)), np.zeros((1, 1)), dt=0.02, parameters=[0.5])
gain = lfd.lqr(a[0], b[0], Q=[1.0, 1.0, 0.1, 0.1], R=[0.05]).gain
print(f"push = -{gain.round(1).tolist()} @ state then holds it")
