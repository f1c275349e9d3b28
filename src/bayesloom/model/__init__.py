"""Nodes, Bayesian networks and factor graphs, as immutable values."""
