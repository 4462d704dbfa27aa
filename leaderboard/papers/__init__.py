"""The five papers' experiments, run again: what is claimed, how it is split, and what comes out."""
