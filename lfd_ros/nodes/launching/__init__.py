"""The node graphs, and the processes that run them."""
