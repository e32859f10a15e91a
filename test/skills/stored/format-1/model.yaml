inputs: [thrust, wx, wy, wz]
thrust_lag: 0.03
rate_lag: 0.03
delay: 0.0
force:
  x: {}
  y: {}
  z: {u_thrust: 1.0}
torque:
  x: {wx: -15.0, u_wx: 15.0}
  y: {wy: -15.0, u_wy: 15.0}
  z: {wz: -8.0, u_wz: 8.0}
