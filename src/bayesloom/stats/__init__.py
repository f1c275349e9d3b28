"""Statistics that add: counts and moments."""
