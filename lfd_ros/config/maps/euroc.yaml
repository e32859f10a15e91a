# The EuRoC MAV datasets (Burri and others, 2016), and others in their layout: vicon0 and state_groundtruth_estimate0.
# In the second, the body is the IMU, whose x points up. For its attitude, copy this map and give it a `mounting`.
time: {column: timestamp, unit: ns}
position: {columns: [p_RS_R_x, p_RS_R_y, p_RS_R_z]}
orientation: {columns: [q_RS_w, q_RS_x, q_RS_y, q_RS_z], order: wxyz}
