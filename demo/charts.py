"""One look for the app's charts, legible on both themes."""

from typing import Any

import plotly.graph_objects as go

GREY, AMBER, INDIGO = "#7c8798", "#de9e00", "#6366f1"
_AXIS = {"gridcolor": "rgba(124,135,152,.2)", "zeroline": False, "automargin": True}


def styled(figure: go.Figure, height: int, x: dict[str, Any], y: dict[str, Any]) -> go.Figure:
    return figure.update_layout(
        template="none",
        height=height,
        margin={"t": 30, "r": 60, "b": 10, "l": 10},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        font={"color": GREY},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis=_AXIS | x,
        yaxis=_AXIS | y,
    )
