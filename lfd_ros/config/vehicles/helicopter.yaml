name: helicopter
limits: {thrust: [-24.0, 26.0], rates: [3.4, 3.4, 6.0]}  # m/s², rad/s
radius: 1.1  # m
nominal: {rate_gains: [9.0, 9.0, 9.0], thrust_lag: 0.03, rate_lag: 0.04}

# Read by the simulator alone: an X-Cell 60. docs/helicopter.md lists every key, with its default.
simulation:
  kind: helicopter
  mass: 8.2                      # kg
  inertia: [0.18, 0.34, 0.28]    # kg·m²
  rotor_speed: 167.0             # rad/s
  power: 2000.0                  # W
  hub_stiffness: 54.0            # N·m/rad
  servo_lag: 0.02                # s
  drag_areas: [0.10, 0.22, 0.15] # m²
  command_delay: 0.014           # s
  sensor_delay: 0.01             # s
