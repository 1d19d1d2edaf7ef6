"""The sentences about a set. Each says "every tree" only where the set is proven complete."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from optitrees.export import wording
from optitrees.near_optimal.members import Members
from optitrees.near_optimal.range_text import rounded
from optitrees.near_optimal.source import Extent
from optitrees.problem.verdict import TOLERANCE

_MOST_NAMED, _WIDTH = 12, 100


class Facts(NamedTuple):
    members: Members
    count_range: tuple[int, int]
    usage: pd.DataFrame


def headline(members: Members, count_range: tuple[int, int], names: Sequence[str] = ()) -> str:
    """`names` are what the columns are called, if not by their own names."""
    extent, selection, (low, high) = members.source.extent, members.selection, count_range
    names = names or members.source.problem.dataset.schema.names
    number = f"Between {low:,} and {high:,}" if low < high else f"{low:,}" if low else "No"
    subject = f"{number} {extent.kind}{'s' * (high > 1)}"
    filters = [
        f"{word} {' and '.join(wording.one_line(names[j]) for j in sorted(features))}"
        for word, features in (("with", selection.required), ("without", selection.forbidden))
        if features
    ]
    subject = " ".join([subject, " and ".join(filters)]).strip()
    reach = f"within {extent.tolerance:g} of the best objective"
    if extent.shortfall:
        verb = "were" if high > 1 else "was"
        return f"{subject} {verb} found {reach} found, {extent.best_objective:.4g}"
    return f"{subject} {'are' if high > 1 else 'is'} {reach}, {extent.best_objective:.4g}"


def scope(members: Members, noun: str = "rows") -> list[str]:
    extent, problem = members.source.extent, members.source.problem
    proof = "It is proven that there is no other." if members.first else "This is proven."
    if extent.shortfall:
        proof = f"There may be others. {extent.shortfall}"
        if extent.complete_within > 1e-6:
            reach = rounded(extent.complete_within, 3, up=False)
            proof += f" None is missing that is under {reach:g} above the best."
    rows = wording.rows(int(problem.dataset.multiplicity.sum()), noun)
    caveat = (
        f"The objective is the loss on the {rows} of training, plus {problem.complexity:.3g} for "
        f"each split. It does not show how a {extent.kind} does on new {noun}."
    )
    return [proof, *filter(None, [extent.remark, _own_model(extent)]), caveat]


def _own_model(extent: Extent) -> str:
    """A fit may have missed the best tree, and a triage fit gives up training figures by design."""
    excess = extent.own_objective - extent.best_objective
    opening = f"The model's own {extent.kind} has an objective of {extent.own_objective:.4g}"
    if excess > extent.tolerance + TOLERANCE:
        enough = rounded(excess, 2, up=True)
        return f"{opening}, so it is outside the set. A tolerance of {enough:g} reaches it."
    return f"{opening}, which is better than any found." if excess < -TOLERANCE else ""


def share_text(share: float, is_exact: bool) -> str:
    if is_exact:
        return wording.percent(share, 1)
    return (
        "about " + f"{share:.0%}"
        if 0.005 < share < 0.995
        else "nearly all"
        if share > 0.5
        else "few"
    )


def columns(facts: Facts) -> list[str]:
    """Which columns are needed, which are a matter of choice, and which are of no use."""
    extent, usage = facts.members.source.extent, facts.usage
    if not facts.count_range[1]:
        return []
    kind = f"{extent.kind} found" if extent.shortfall else extent.kind
    is_needed, is_unproven = usage.needed.fillna(False).astype(bool), usage.needed.isna()
    is_open = is_unproven & usage.objective_without.isna()
    is_unasked = (usage.share == 0) & usage.share_is_exact
    is_optional = ~(is_needed | is_open | is_unasked)
    optional = [
        f"{row.Index} ({share_text(row.share, row.share_is_exact)})"
        for row in usage[is_optional].itertuples()
    ]
    plural = f"{extent.kind}s found" if extent.shortfall else f"{extent.kind}s"
    choice = f"A matter of choice, with the share of the {plural} that ask"
    if (is_optional & is_unproven).any():
        choice = f"Some of the {plural} ask, with their share"
    lists = {
        f"Every {extent.kind} asks": usage.index[is_needed].tolist(),
        f"Every {kind} asks, though others may not": usage.index[is_open].tolist(),
        choice: optional,
        f"No {kind} asks": usage.index[is_unasked].tolist(),
    }
    lines = [f"{heading}: {_listed(items)}." for heading, items in lists.items() if items]
    return lines if (is_needed | is_unproven).any() else ["No single column is needed.", *lines]


def summary(facts: Facts) -> str:
    first, *rest = scope(facts.members)
    blocks = [[f"{headline(facts.members, facts.count_range)}. {first}"], columns(facts), rest]
    return "\n\n".join(
        "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in block)
        for block in blocks
        if block
    )


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(map(wording.one_line, items[:_MOST_NAMED])) + more
