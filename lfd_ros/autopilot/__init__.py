"""The link to a PX4 or ArduPilot autopilot, and the rules for taking control from it and giving it back."""
