"""Bayesian classifiers as scikit-learn estimators."""
