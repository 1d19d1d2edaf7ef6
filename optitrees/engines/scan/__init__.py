"""Compiled split scans, shared by local search and the exact search."""
