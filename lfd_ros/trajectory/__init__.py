"""References: their knots, differential flatness, smooth moves between them, and their transforms."""
