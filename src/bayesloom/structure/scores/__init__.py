"""Decomposable scores: how well a node's parents explain it."""
