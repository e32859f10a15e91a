"""The vehicle file, its thrust curve, and when a vehicle counts as on the ground."""
