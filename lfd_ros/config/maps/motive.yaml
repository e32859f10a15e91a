# A CSV export of OptiTrack's Motive, with one rigid body, quaternions and y up.
# For one of several bodies, copy this map and write the body's name in place of `rigid body`.
frame: y_up
time: {column: Time}
position:
  columns: [rigid body/position/x, rigid body/position/y, rigid body/position/z]
  unit_from: Length Units
orientation:
  columns: [rigid body/rotation/x, rigid body/rotation/y, rigid body/rotation/z, rigid body/rotation/w]
  order: xyzw
