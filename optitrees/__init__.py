"""Optimal decision trees."""
