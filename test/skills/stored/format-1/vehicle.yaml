name: my-quad
limits:
  thrust: [2.0, 20.0]
  rates: [6.0, 6.0, 3.0]
thrust_curve:
  throttle: [0.0, 0.35, 1.0]
  thrust: [0.0, 9.81, 30.0]
fence:
  min: [-2.5, -2.5, 0.3]
  max: [2.5, 2.5, 3.0]
  coasting: 1.5
nominal:
  rate_gains: [15.0, 15.0, 8.0]
  thrust_lag: 0.03
  rate_lag: 0.03
  thrust_gain: 1.0
  delay: 0.0
