"""From beliefs to actions: risk, the Bayes error, information and sensitivity."""
