"""Papers: each claim beside what its own protocol and a strict one give, and the ablations."""

import gradio as gr

from demo import pages
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.papers.findings import shipped_findings
from leaderboard.papers.sources import SOURCES
from leaderboard.papers.tables import ablation_rows, claim_rows, percent

DATASETS = {name: benchmark.title for name, benchmark in BENCHMARKS.items()} | {"mmi": "MMI", "private": "Its own set"}


def build() -> None:
    claims, ablations = claim_rows(shipped_findings()), ablation_rows(shipped_findings())
    with gr.Tab("Papers"):
        pages.view(
            pages.render(
                "papers", sources=SOURCES, claims=claims, ablations=ablations, datasets=DATASETS, percent=percent
            )
        )
