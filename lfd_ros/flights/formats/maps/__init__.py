"""Maps, which say where someone else's CSV or bag holds the state and the inputs."""
