"""The MAVLink link: ports, message rates, time synchronisation and parameters."""
