"""Datasets of faces at their own resolution: one loader each, and the registry of those a user has added."""
