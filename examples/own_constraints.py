"""The quickest way for a car to park behind a pillar: a model, constraints and free time of one's own."""

import numpy as np
import sympy

import lfd_ros as lfd

STEPS = 60

x, y, heading, speed, throttle, steering = sympy.symbols("x y heading speed throttle steering")
pillar_y = sympy.Symbol("pillar_y")
car = lfd.System(
    [x, y, heading, speed],
    [throttle, steering],
    [speed * sympy.cos(heading), speed * sympy.sin(heading), speed * sympy.tan(steering) / 2.5, throttle],
)
# It runs through the pillar, which does not matter.
straight = np.linspace([0, 0, 0, 0], [20, 0, 0, 0], STEPS + 1)
solver = lfd.ILQR(
    car,
    lfd.Weights(q=[0, 0, 1e-3, 1e-5], r=[1e-5, 1e-3]),
    straight,
    dt=0.1,
    limits=[[-4, -0.5], [3, 0.5]],
    terms=[
        lfd.Constraint("pillar", sympy.sqrt((x - 10) ** 2 + (y - pillar_y) ** 2) >= 2),
        lfd.Constraint("speed limit", speed <= 6),
        *(lfd.Constraint("parked", sympy.Eq(error, 0), nodes=-1) for error in (x - 20, y, heading, speed)),
    ],
    data={pillar_y: 0.0},
    free_time=lfd.FreeTime(shortest=0.01, longest=0.2),
)

for place in (-0.5, 0.0, 1.5):
    solver.data[pillar_y][:] = place
    plan = solver.solve(straight[0])
    swerve = max(plan.states[:, 1], key=abs)
    print(
        f"With the pillar at y = {place} m: {plan.stop.value}, in {plan.times[-1]:.2f} s, by way of y = {swerve:.1f} m"
    )
