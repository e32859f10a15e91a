"""The PyBullet world, its vehicles, the scripted pilot and the manoeuvres."""
