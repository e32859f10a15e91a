"""PyBullet's window and camera."""
