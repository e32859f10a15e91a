# Crazyflie logs of NanoBench (Ullah and Baca, arXiv:2603.09908): Vicon's pose and velocity, and the gyro's rates.
time: {column: t}
position: {columns: [px, py, pz]}
orientation: {columns: [qx, qy, qz, qw], order: xyzw}
velocity: {columns: [vx, vy, vz]}
rates: {columns: [imu_gyro_x, imu_gyro_y, imu_gyro_z]}
# A rotor's thrust goes roughly as the square of its motor's voltage.
inputs:
  m1: {column: motor_motor_m1, times: pwr_pm_vbat, power: 2}
  m2: {column: motor_motor_m2, times: pwr_pm_vbat, power: 2}
  m3: {column: motor_motor_m3, times: pwr_pm_vbat, power: 2}
  m4: {column: motor_motor_m4, times: pwr_pm_vbat, power: 2}
