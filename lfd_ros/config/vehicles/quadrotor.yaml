name: quadrotor
limits: {thrust: [1.0, 28.0], rates: [12.0, 12.0, 4.0]}  # m/s², rad/s
nominal: {rate_gains: [15.0, 15.0, 8.0], thrust_lag: 0.03, rate_lag: 0.03}
