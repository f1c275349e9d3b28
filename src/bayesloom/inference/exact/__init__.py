"""Exact inference on discrete variables: plan once, propagate many times."""
