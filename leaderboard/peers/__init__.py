"""Adapters for other packages. Each runs in that package's own environment."""
