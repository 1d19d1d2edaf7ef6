"""The wording of a hardest-set result, for its text and for its page."""

import textwrap
from typing import Any

import pandas as pd

from optitrees.export.wording import one_line

_MOST_IN_TEXT = 5
_LEAST_IMPORTANCE = 0.005


def findings(subgroups: pd.DataFrame, importances: pd.Series, overall_loss: float) -> list[str]:
    """The confirmed subgroups and the columns that matter, as lines of a short report."""
    lines = []
    for rank, subgroup in enumerate(subgroups.head(_MOST_IN_TEXT).itertuples(), start=1):
        rule = textwrap.wrap(
            f"{rank}. {subgroup.rule}",
            width=100,
            subsequent_indent="   ",
            break_on_hyphens=False,
            max_lines=4,
            placeholder=" ... (in full in .subgroups)",
        )
        lines += ["", *rule, *_describe(subgroup, overall_loss)]
    if len(subgroups) > _MOST_IN_TEXT:
        lines += ["", f"{len(subgroups) - _MOST_IN_TEXT} more in .subgroups."]
    if shares := list(columns_that_matter(importances).items())[:_MOST_IN_TEXT]:
        lines += ["", "Columns that matter: " + ", ".join(map(" ".join, shares))]
    return lines


def columns_that_matter(importances: pd.Series) -> dict[str, str]:
    """The names and shares of the columns whose share does not round to nothing."""
    shares = importances[importances > _LEAST_IMPORTANCE]
    return {one_line(name): f"{share:.0%}" for name, share in shares.items()}


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def interval(subgroup: Any, name: str) -> str:
    """The interval of one of a subgroup's figures: ``83% to 90%``."""
    write = number if name in ("mean_loss", "lift") else percent
    return " to ".join(write(getattr(subgroup, name + end)) for end in ("_low", "_high"))


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _describe(subgroup: Any, overall_loss: float) -> list[str]:
    return [
        f"   rows       {subgroup.n_rows:,}, or {percent(subgroup.row_share)}",
        f"   hard       {percent(subgroup.hard_rate)} ({interval(subgroup, 'hard_rate')}), "
        f"{subgroup.lift:.1f} times the average",
        f"   mean loss  {number(subgroup.mean_loss)} ({interval(subgroup, 'mean_loss')}), against "
        f"{number(overall_loss)} overall; {percent(subgroup.loss_share)} of the total loss",
    ]
