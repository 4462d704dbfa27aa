"""Benchmarks, scoring, submissions and the ranking. Nothing here imports Gradio."""
