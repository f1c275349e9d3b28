"""Directed acyclic graphs and what can be read off them."""
