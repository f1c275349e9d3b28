"""Exact inference in Gaussian and mixed networks."""
