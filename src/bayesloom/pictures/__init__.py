"""Drawings of models and of their answers."""
