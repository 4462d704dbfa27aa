"""Leaderboard. The browser gets a benchmark's rows at once, and sorts, searches and charts them itself."""

import json

import gradio as gr
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from demo import pages, zoo
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.results import REFERENCE, TIERS, Result
from leaderboard.store import Store

UNSEEN = "unseen"
ABOUT = {UNSEEN: board.UNSEEN_ABOUT} | {name: benchmark.about for name, benchmark in BENCHMARKS.items()}
GROUPS = TIERS | {"pending": "kept until this benchmark's answer key is added"}
_IN_DETAILS_ONLY = {"benchmark", "recall", "note", "hardware", "pretraining", "batched_ms", "file_bytes", "p_next"}


def _rows(results: list[Result], benchmark: str) -> list[board.Row]:
    """What the table needs of each entry, the pending ones too. Blank figures are left out."""
    if benchmark == UNSEEN:
        rows, waiting = board.unseen_rows(results), []
    else:
        rows, waiting = board.rows(results), [result for result in results if result.accuracy is None]
    # Only times that we measured make the front.
    front = {row["name"] for row in board.pareto_front([r for r in rows if r["tier"] == "reproduced" and r["rank"]])}
    shown: list[board.Row] = [
        {
            key: value
            for key, value in row.items()
            if value not in (None, "") and value is not False and key not in _IN_DETAILS_ONLY
        }
        | {"beats_next": board.beats_next(row) or None}
        for row in rows
    ]
    titles = {name: zoo.title(name) for name in zoo.names() if zoo.is_shipped(name)}
    for row in (row for row in shown if row["tier"] == "reproduced"):
        row |= {"front": row["name"] in front, "title": titles.get(row["name"])}
    return shown + [{"tier": "pending", "name": r.entry.name, "owner": r.owner, "id": r.id} for r in waiting]


def _details(store: Store, benchmark: str, name: str, tier: str) -> str:
    """A name has one owner, so the entries that share it in a tier are one model's."""
    model = name.casefold(), "scored" if tier == "pending" else tier
    own = [result for result in board.results(store) if (result.entry.name.casefold(), result.tier) == model]
    wanted = board.UNSEEN if benchmark == UNSEEN else [benchmark]
    if not (shown := [result for result in own if result.benchmark in wanted]):
        raise HTTPException(404)
    everywhere = [result for result in own if result.accuracy is not None]
    return pages.render("board_details", shown=shown, everywhere=everywhere, benchmarks=BENCHMARKS)


def routes(store: Store) -> list[Route]:
    sent: dict[str, tuple[list[Result], bytes]] = {}  # each benchmark's last answer, and what it was made from

    def rows(request: Request) -> Response:
        if (benchmark := request.path_params["benchmark"]) not in ABOUT:
            raise HTTPException(404)
        results, last = board.results(store, None if benchmark == UNSEEN else benchmark), sent.get(benchmark)
        if not last or last[0] != results:
            last = sent[benchmark] = results, json.dumps(_rows(results, benchmark), separators=(",", ":")).encode()
        return Response(last[1], media_type="application/json", headers={"Cache-Control": "no-store"})

    def details(request: Request) -> Response:
        name, tier = (request.query_params.get(key, "") for key in ("name", "tier"))
        return HTMLResponse(_details(store, request.path_params["benchmark"], name, tier))

    return [
        Route("/board/{benchmark}", rows, middleware=[Middleware(GZipMiddleware, compresslevel=3)]),
        Route("/board/{benchmark}/details", details),
    ]


def build() -> None:
    with gr.Tab("Leaderboard"):
        page = pages.render(
            "board", benchmarks=BENCHMARKS, about=ABOUT, groups=GROUPS, reference=REFERENCE, unseen=board.UNSEEN
        )
        pages.view(page, "board_rows.js", "board_table.js", "board_chart.js", "board.js")
