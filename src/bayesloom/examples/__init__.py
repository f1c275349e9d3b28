"""Small built-in models and tables."""
