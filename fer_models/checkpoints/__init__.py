"""Checkpoints without torch: their config and files, the Hub, running them, and explaining their answers."""
