q: {px: 100.0, py: 100.0, pz: 100.0, roll: 10.0, pitch: 10.0, yaw: 10.0, vx: 10.0, vy: 10.0, vz: 10.0, wx: 0.1, wy: 0.1, wz: 0.1}
r: {thrust: 0.3, wx: 2.0, wy: 2.0, wz: 2.0}
