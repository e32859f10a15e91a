"""What keeps a flight safe: the limits, the supervisor, the geofence, the checks of a skill, and the gate."""
