"""Searches over graphs, one a file. Each takes a `Problem` and returns a matrix of arcs."""
