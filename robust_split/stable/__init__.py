"""The convex program of stable regression, solved on standardised arrays."""
