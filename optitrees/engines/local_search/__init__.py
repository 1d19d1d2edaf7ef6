"""Local search with random restarts. docs/local-search.md describes the method."""

from optitrees.engines.local_search.search import solve, unsupported

__all__ = ["solve", "unsupported"]
