name: quadrotor
limits: {thrust: [1.0, 28.0], rates: [12.0, 12.0, 4.0]}  # m/s², rad/s
radius: 0.25  # m
nominal: {rate_gains: [15.0, 15.0, 8.0], thrust_lag: 0.03, rate_lag: 0.03}

# Read by the simulator alone. docs/simulation.md lists every key, with its default.
simulation:
  kind: quadrotor
  mass: 0.9                           # kg
  inertia: [0.0040, 0.0045, 0.0075]   # kg·m²
  motor_lag: 0.033                    # s
  rate_gains: [18.0, 18.0, 7.0]       # 1/s
  thrust_gain: 0.96                   # thrust given, over thrust asked for
  rotor_drag: 0.35                    # 1/s
  drag_areas: [0.018, 0.022, 0.04]    # m²
  command_delay: 0.014                # s
  sensor_delay: 0.01                  # s
