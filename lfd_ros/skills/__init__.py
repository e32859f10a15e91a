"""Vehicle, Reference, Cost, Policy and Skill: checked data, and its files."""
