"""Pictures of a set: how often each column is asked, and where the trees disagree."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from optitrees.export import palette
from optitrees.export.wording import one_line
from optitrees.near_optimal.report import share_text
from optitrees.near_optimal.source import Extent

#: Further columns are left to the table.
_MOST_BARS = 25
_LONGEST_NAME = 40


def plot_usage(
    usage: pd.DataFrame, extent: Extent, ax: Axes | None, new_figure: Any = None
) -> Axes:
    shown = usage[(usage.share > 0) | ~usage.share_is_exact].head(_MOST_BARS)
    ax = ax or _new_axes((7, 1.2 + 0.3 * max(len(shown), 2)), new_figure)
    is_needed = shown.needed.fillna(False)
    colours = [palette.CASE if needed else palette.OTHER for needed in is_needed]
    bars = ax.barh(range(len(shown)), shown.share, 0.7, color=colours)
    texts = map(share_text, shown.share, shown.share_is_exact)
    labels = ["needed" if needed else text for needed, text in zip(is_needed, texts, strict=True)]
    ax.bar_label(bars, labels, padding=3, fontsize=9)
    names = [_shortened(one_line(name)) for name in shown.index]
    ax.set_yticks(range(len(shown)), names, parse_math=False)
    n_left_out = len(usage) - len(shown)
    left_out = f"\n({n_left_out:,} of {len(usage):,} columns not shown)" if n_left_out else ""
    ax.set(xlim=(0, 1.17), xticks=np.linspace(0, 1, 5), ylim=(max(len(shown), 1) - 0.4, -0.6))
    ax.set_xlabel(f"Share of the {_trees(extent)} that ask the column{left_out}")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["bottom"].set_bounds(0, 1)
    return ax


def plot_agreement(
    shares: pd.Series, extent: Extent, noun: str, ax: Axes | None, new_figure: Any = None
) -> Axes:
    ax = ax or _new_axes((7, 3.4), new_figure)
    levels, sizes = np.unique(shares, return_counts=True)
    edges = np.append(0, sizes.cumsum()) / len(shares)
    ax.stairs(1 - levels, edges, fill=True, color=palette.OTHER)
    estimated = ", estimated" if shares.name != "agreement" else ""
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_xlabel(f"The {len(shares):,} {noun}, the most disputed first", parse_math=False)
    ax.set_ylabel(f"Share of the {_trees(extent)} that\ndiffer from the best{estimated}")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.set_axisbelow(True)
    ax.grid(color=palette.PALE)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _shortened(name: str) -> str:
    """Long names often differ only at one end, so both ends stay."""
    half = _LONGEST_NAME // 2 - 1
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def _trees(extent: Extent) -> str:
    return f"{extent.kind}s found" if extent.shortfall else f"{extent.kind}s"


def _new_axes(size: tuple[float, float], new_figure: Any) -> Axes:
    if new_figure is None:
        from matplotlib.pyplot import figure as new_figure
    ax: Axes = new_figure(figsize=size, layout="constrained").subplots()
    return ax
