"""Bayesian classification in numpy."""
