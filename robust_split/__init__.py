"""Regression on the hardest rows, and exact sparse linear models."""
