"""The lfd command."""
