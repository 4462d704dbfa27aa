"""Papers: each claim beside what its own protocol and a strict one give, and the ablations."""

import gradio as gr
import plotly.graph_objects as go

from demo import pages
from demo.charts import AMBER, GREY, INDIGO, styled
from leaderboard.papers.findings import shipped_findings
from leaderboard.papers.tables import Row, ablation_rows, claim_rows, percent, with_spread

DATASETS = {"ckplus": "CK+", "jaffe": "JAFFE", "fer2013": "FER2013", "rafdb": "RAF-DB", "mmi": "MMI"}
BARS = {
    "Claimed": ("claimed", None, GREY),
    "Paper's protocol": ("paper_protocol", "paper_spread", AMBER),
    "Strict protocol": ("strict_protocol", "strict_spread", INDIGO),
}


def _chart(rows: list[Row]) -> go.Figure:
    tested = [row for row in rows if row["claimed"] and not row["not_run"]]
    bars = [
        go.Bar(
            name=name,
            y=[f"{row['method']}<br>{DATASETS[row['dataset']]}" for row in tested],
            x=[row[mean] for row in tested],
            error_x={"array": [row.get(spread or "") for row in tested], "color": GREY, "thickness": 1, "width": 2},
            marker_color=colour,
            orientation="h",
            text=[row[mean] and percent(row[mean]) for row in tested],
            insidetextanchor="start",
            textfont={"color": "black" if colour == AMBER else "white"},
            hoverinfo="skip",
        )
        for name, (mean, spread, colour) in BARS.items()
    ]
    axes = {"title": "Accuracy (%)", "range": [0, 102]}, {"autorange": "reversed", "ticklabelstandoff": 8}
    return styled(go.Figure(bars), 100 + 70 * len(tested), *axes)


def _show() -> tuple[go.Figure, str]:
    claims, ablations = claim_rows(shipped_findings()), ablation_rows(shipped_findings())
    tables = pages.render("papers", claims=claims, ablations=ablations, datasets=DATASETS, with_spread=with_spread)
    return _chart(claims), tables


def build() -> None:
    with gr.Tab("Papers") as tab:
        pages.view(pages.render("papers_about"))
        outputs = [gr.Plot(show_label=False), pages.view()]
    tab.select(_show, None, outputs, **pages.DIRECT)
