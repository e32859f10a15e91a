"""Importing this makes the environments known to Gymnasium."""

import gymnasium

for name in ("Quadrotor", "Helicopter"):
    gymnasium.register(
        f"lfd_ros/{name}-v0", entry_point="lfd_ros.simulation.environment:TrackingEnv", kwargs={"vehicle": name.lower()}
    )
