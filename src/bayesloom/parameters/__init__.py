"""Learning the numbers of a network whose structure is known."""
