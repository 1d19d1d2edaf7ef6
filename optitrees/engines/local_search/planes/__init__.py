"""Local search over trees whose splits may be planes. docs/hyperplanes.md has the method."""
