"""`optitrees edit` and `optitrees recount`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

import optitrees
from optitrees.base import TreeEstimator
from optitrees.cli import conditions, tables
from optitrees.cli.commands.survival import seen_events
from optitrees.cli.options import Data, ModelFile, Reading, SaveAs, Training, flag, with_groups
from optitrees.cli.writing import all_or_nothing, emit
from optitrees.model.column import Column


@dataclass(frozen=True)
class OutcomeFlags:
    """Where the table has what the tree predicts."""

    target: Annotated[str, flag("The column that the tree predicts.", "--target", "-t")]
    event: Annotated[str | None, flag("As for survival.", metavar="COLUMN")] = None
    event_value: Annotated[str | None, flag("As for survival.")] = None
    skip_unlabelled: Annotated[
        bool, flag("Leave out rows that have no target.", "--skip-unlabelled")
    ] = False


@with_groups
def edit(
    model: ModelFile,
    data: Data,
    outcome: OutcomeFlags,
    change: Annotated[
        list[str],
        flag(
            "As '0:age>=70', 4:leaf or 4:LABEL. show --format nodes lists the nodes. Repeatable.",
            metavar="NODE:CHANGE",
        ),
    ],
    reading: Reading,
    out: SaveAs = None,
) -> None:
    """Change the questions or answers of a saved tree, and count it on a table."""
    with all_or_nothing(out, inputs=[model, data]) as (draft,):
        tree = optitrees.load(model)
        edits = dict(_read_change(item, tree) for item in change)
        asked = {tree.schema_.names.index(x[0]) for x in edits.values() if isinstance(x, tuple)}
        X, y = read_rows(data, reading, outcome, tree, asked | tree._features_to_edit())
        _finish(tree.edit(edits, X, y), draft)


@with_groups
def recount(
    model: ModelFile, data: Data, outcome: OutcomeFlags, reading: Reading, out: SaveAs = None
) -> None:
    """Count a saved tree on a table. Its questions and answers stay."""
    with all_or_nothing(out, inputs=[model, data]) as (draft,):
        tree = optitrees.load(model)
        _finish(tree.recount(*read_rows(data, reading, outcome, tree, set())), draft)


def _read_change(item: str, tree: TreeEstimator) -> tuple[int, Any]:
    node, _, text = (part.strip() for part in item.partition(":"))
    if not (node.isdecimal() and text):
        raise ValueError(f"--change takes a node and its change, as '0:age>=70', not {item!r}.")
    answers = tree._answers()
    if (
        answers
        and (label := conditions.typed_value(Column("", levels=(*answers,)), text)) in answers
    ):
        return int(node), label
    if text == "leaf":
        return int(node), None
    name, operator, value = conditions.column_and_test(text, tree.schema_.names)
    column = tree.schema_.columns[tree.schema_.names.index(name)]
    return int(node), conditions.typed_condition(column, operator, value)


def read_rows(
    path: Path, reading: Reading, outcome: OutcomeFlags, tree: TreeEstimator, features: set[int]
) -> tuple[pd.DataFrame, Any]:
    if tree._task == "policy":
        raise ValueError("A policy is counted on rewards. Call its edit or recount in Python.")
    if (tree._task == "survival") != bool(outcome.event):
        raise ValueError("A survival tree needs --event, and no other tree takes it.")
    training = Training(outcome.target, skip_unlabelled=outcome.skip_unlabelled)
    X, sheet = tables.read_new(
        path, reading, tree, [outcome.target], training.skip_without, features
    )
    X, y, _ = tables.with_labels(X, sheet, training, tree)
    if not outcome.event:
        return X, y
    seen = seen_events(tables.column(sheet, outcome.event, X.index), outcome.event_value, reading)
    return X, pd.DataFrame({"time": y, "event": seen})


def _finish(tree: TreeEstimator, draft: Path | None) -> None:
    if draft:
        tree.save(draft)
    emit(tree.to_text())
