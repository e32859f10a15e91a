# The trajectory format of TUM's RGB-D benchmark (Sturm and others, 2012), which evo and many datasets also write.
header: [timestamp, tx, ty, tz, qx, qy, qz, qw]
time: {column: timestamp}
position: {columns: [tx, ty, tz]}
orientation: {columns: [qx, qy, qz, qw], order: xyzw}
