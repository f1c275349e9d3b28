"""Learning the graph."""
