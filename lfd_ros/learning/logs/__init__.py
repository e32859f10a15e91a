"""What in a log can be learned from, and what is wrong with it."""
