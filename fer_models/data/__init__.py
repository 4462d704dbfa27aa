"""Datasets as 48×48 grey crops: one loader each, and the registry of those a user has added."""
