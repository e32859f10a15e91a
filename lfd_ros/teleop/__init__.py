"""Flying by hand: gamepad profiles, sticks, flight modes and buttons."""
