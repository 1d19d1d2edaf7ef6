"""`optitrees alternatives`."""

import warnings
from pathlib import Path
from typing import Annotated

import pandas as pd

import optitrees
from optitrees.base import TreeEstimator
from optitrees.cli.commands.edit import OutcomeFlags, read_rows
from optitrees.cli.commands.triage import Noun
from optitrees.cli.options import Data, ModelFile, Reading, Report, flag, with_groups
from optitrees.cli.writing import all_or_nothing, emit

Columns = list[str] | None


@with_groups
def alternatives(
    model: ModelFile,
    data: Data,
    outcome: OutcomeFlags,
    reading: Reading,
    tolerance: Annotated[float, flag("How far above the best objective a tree may be.")] = 0.01,
    without: Annotated[Columns, flag("A column not to ask. Repeatable.", metavar="COLUMN")] = None,
    using: Annotated[Columns, flag("A column to ask. Repeatable.", metavar="COLUMN")] = None,
    show: Annotated[int, flag("How many unlike trees to print.", min=0)] = 3,
    time_limit: Annotated[float | None, flag("Seconds for the search.", min=0)] = None,
    memory_limit: Annotated[float, flag("Megabytes for the search.")] = 300,
    out: Annotated[
        Path | None, flag("Save the best tree that is left as this JSON file.", "--out", "-o")
    ] = None,
    report: Report = None,
    noun: Noun = "rows",
) -> None:
    """Find the other good trees for a saved tree's training table, and the columns they need."""
    with all_or_nothing(out, report, inputs=[model, data]) as (out, report):
        tree = optitrees.load(model)
        if tree._task == "policy":
            raise ValueError("A policy is judged on rewards. Call near_optimal_trees in Python.")
        columns = tree.schema_.columns
        used = {j for j, column in enumerate(columns) if column.kind != "unused"}
        X, y = read_rows(data, reading, outcome, tree, used)
        for name in (*(without or ()), *(using or ())):
            if name not in tree.schema_.names:
                raise ValueError(f"{name!r} is not a column that the model was fitted on.")
        with warnings.catch_warnings():
            # The columns that the fit did not use are not read, so they only seem empty.
            warnings.filterwarnings("ignore", ".* no values, so (it is|they are) not used")
            trees = optitrees.near_optimal_trees(
                tree, _with_levels(X, tree), y, tolerance, time_limit, memory_limit=memory_limit
            )
        trees = trees.without(without or ()).using(using or ())
        if trees._source.extent.is_interrupted:
            emit(str(trees))
            raise KeyboardInterrupt
        if out and not trees.best():
            raise ValueError("No tree is left to save. Raise --tolerance, or name fewer columns.")
        shown = [
            f"Objective {other.objective_:.4g}:\n{other.to_text(noun=noun)}"
            for other in trees.diverse(show)
        ]
        if out:
            trees.best()[0].save(out)
        if report:
            trees.to_html(report, noun=noun)
        emit("\n\n".join([str(trees), *shown]))


def _with_levels(X: pd.DataFrame, tree: TreeEstimator) -> pd.DataFrame:
    """The file does not say which columns are levels, or in what order. The model does."""
    for position, column in enumerate(tree.schema_.columns):
        if column.kind == "categorical":
            values = X.iloc[:, position].astype(object)
            known = values.where(values.isin(column.levels))
            X.isetitem(position, pd.Categorical(known, column.levels, column.ordered))
        elif column.kind == "unused":  # As floats it would be a column of numbers.
            X.isetitem(position, X.iloc[:, position].astype(object))
    return X
