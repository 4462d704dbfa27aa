"""Leaderboard: the table, accuracy against latency, and a closer look at chosen rows."""

import html
from typing import Any

import gradio as gr
import pandas as pd
import plotly.graph_objects as go

from demo import pages
from demo.charts import AMBER, GREY, INDIGO, styled
from demo.tabs import submission
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS, get_benchmark
from leaderboard.results import TIERS, Result
from leaderboard.store import Store

SIZES = {"Any size": 0, "Under 1 M parameters": 10**6, "Under 5 M": 5 * 10**6, "Under 20 M": 20 * 10**6}
MOST_CHOSEN = 3
MOST_ROWS = 200  # of each tier; thousands would take the browser seconds, and search reaches the rest


def _rounded(value: float | None, unit: float = 1, places: int = 1) -> float | None:
    return None if value is None else round(value / unit, places)


def _cells(row: board.Row) -> dict[str, Any]:
    return {
        "Name": row["name"],
        "Tier": row["tier"],
        "Rank": row["rank"],
        "Accuracy": row["accuracy"],
        "95% interval": "" if row["accuracy_low"] is None else f"{row['accuracy_low']:.1f}–{row['accuracy_high']:.1f}",
        "Beats next": board.beats_next(row),
        "Mean recall": _rounded(row["mean_recall"]),
        "Macro F1": _rounded(row["macro_f1"]),
        "Calibration error": _rounded(row["calibration_error"]),
        "Time ÷ reference": _rounded(row["runtime_ratio"], places=3),
        "ms, one face": _rounded(row["one_face_ms"], places=2),
        "ms, batched": _rounded(row["batched_ms"], places=2),
        "M parameters": _rounded(row["parameters"], 1e6, 2),
        "MMAC": _rounded(row["macs"], 1e6, 0),
        "MB": _rounded(row["file_bytes"], 1e6),
        "Training data": row["training_data"],
        "Pretraining": row["pretraining"],
        "Hardware": row["hardware"] or "",
        "By": row["owner"],
        "Link": row["link"],
        "Id": row["id"],
    }


def _plot(rows: list[board.Row]) -> go.Figure:
    def points(some: list[board.Row], **style: Any) -> go.Scatter:
        x, y = [row["runtime_ratio"] for row in some], [row["accuracy"] for row in some]
        return go.Scatter(x=x, y=y, text=[html.escape(row["name"]) for row in some], **style)

    timed = {tier: [row for row in rows if row["tier"] == tier and row["runtime_ratio"]] for tier in TIERS}
    ours = timed["reproduced"]  # only times that we measured make the front
    figure = go.Figure(
        [
            points(board.pareto_front(ours), name="Pareto front", mode="lines", line={"shape": "hv", "color": GREY}),
            points(timed["scored"], name="scored (submitter's time)", mode="markers", marker={"color": AMBER}),
            points(ours, name="reproduced", mode="markers+text", marker={"color": INDIGO, "size": 11}),
        ]
    )
    figure.update_traces(textposition="top center", cliponaxis=False, hovertemplate="%{text}: %{y}% at %{x:.3f}")
    time = {"title": "Time for one face ÷ the reference network's", "type": "log", "dtick": "D2", "tickformat": "~g"}
    return styled(figure, 380, time, {"title": "Accuracy (%)"})


def _key(result: Result) -> tuple[str, str]:
    return result.entry.name, result.id


def _details(results: list[Result], chosen: list[tuple[str, str]]) -> str:
    scored = [result for result in results if result.metrics]
    shown = [result for result in results if _key(result) in chosen] or scored[:2]
    return pages.render("board_details", results=shown, benchmarks=BENCHMARKS, most=MOST_CHOSEN)


def build(store: Store) -> None:
    def show(benchmark: str, tiers: list[str], size: str, search: str) -> tuple[Any, ...]:
        results = board.results(store, get_benchmark(benchmark).name)
        pending = sum(result.accuracy is None for result in results)
        small = [r for r in results if not SIZES[size] or 0 < (r.entry.parameters or 0) < SIZES[size]]
        kept = [result for result in small if result.tier in tiers]
        words = (search or "").casefold()
        found = [row for row in board.rows(kept) if words in f"{row['name']} {row['owner']} {row['id']}".casefold()]
        rows = [row for tier in TIERS for row in [row for row in found if row["tier"] == tier][:MOST_ROWS]]
        left_out = len(found) - len(rows)
        about = pages.render("board", benchmark=BENCHMARKS[benchmark], tiers=TIERS, pending=pending, left_out=left_out)
        return (
            about,
            pd.DataFrame([_cells(row) for row in rows] or {"No entry matches": []}),
            _plot(rows),
            _details(kept, []),
            [],
        )

    def choose(event: gr.SelectData, benchmark: str, chosen: list[tuple[str, str]]) -> tuple[Any, ...]:
        key = event.row_value[0], event.row_value[-1]
        chosen = [other for other in chosen if other != key] if key in chosen else [*chosen, key][-MOST_CHOSEN:]
        return _details(board.results(store, benchmark), chosen), chosen

    with gr.Tab("Leaderboard") as tab:
        with gr.Row():
            benchmark = gr.Dropdown(list(BENCHMARKS), value="fer2013", label="Benchmark", filterable=False)
            tiers = gr.CheckboxGroup(list(TIERS), value=list(TIERS), label="Tiers", scale=2)
            size = gr.Dropdown(list(SIZES), value="Any size", label="Size", filterable=False)
            search = gr.Textbox(label="Search", placeholder="name, account or id", max_lines=1)
        about = pages.view()
        table = gr.Dataframe(interactive=False, pinned_columns=1, max_height=620, buttons=[], elem_id="board")
        plot = gr.Plot(show_label=False)
        details, chosen = pages.view(), gr.State([])
        submitted = submission.build(store, benchmark)

    filters = [benchmark, tiers, size, search]
    triggers = [tab.select, submitted.change, benchmark.change, tiers.change, size.change, search.change]
    gr.on(triggers, show, filters, [about, table, plot, details, chosen], trigger_mode="always_last", **pages.DIRECT)
    table.select(choose, [benchmark, chosen], [details, chosen], **pages.DIRECT)
