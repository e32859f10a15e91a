# The T-Rex 550 helicopter log of Krishnan and Kumaar (github.com/dronefreak/system-identification-helicopter).
# Its columns a and b are multiples of two sticks, not measurements. It has no heading, so only the rates are a state.
frame: ned
time: {column: t}
rates: {columns: [p, q, r]}
inputs:
  lat: {column: lat}
  lon: {column: lon}
  ped: {column: ped}
  col: {column: col}
