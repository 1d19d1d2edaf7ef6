"""The five commands. Their docstrings are their help."""

import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import pandas as pd
import typer

import optitrees
from optitrees.cli import tables
from optitrees.cli.options import Reading, Search, Seed, Training, flag, with_groups
from optitrees.cli.sheet import Sheet
from optitrees.cli.writing import check_outputs, emit, say, to_csv
from optitrees.estimator import TreeEstimator

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")]
ModelFile = Annotated[Path, typer.Argument(help="A model that fit or triage saved.")]
SaveAs = Annotated[Path | None, flag("Save the model as this JSON file.", "--out", "-o")]
Out = Annotated[Path | None, flag("Write here, not to standard output.", "--out", "-o")]
Report = Annotated[Path | None, flag("Also write a page, as this HTML file.")]

Format = Literal["text", "dot", "sql", "html", "png", "pdf", "svg"]
_FORMAT_OF = {f".{name}": name for name in get_args(Format)} | {
    "": "text",
    ".txt": "text",
    ".gv": "dot",
}


def _show_version(asked: bool) -> None:
    if asked:
        emit(f"optitrees {metadata.version('optitrees')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, flag("Show the version.", "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Optimal decision trees, from a table."""


@app.command()
@with_groups
def fit(
    data: Data,
    training: Training,
    reading: Reading,
    search: Search,
    out: SaveAs = None,
    split: Annotated[
        Literal["axis", "hyperplane"], flag("Ask about one column, or about weighted sums too.")
    ] = "axis",
    criterion: Annotated[
        Literal["misclassification", "gini", "entropy"], flag("The loss; entropy suits risks.")
    ] = "misclassification",
    class_weight: Annotated[
        list[str] | None, flag("balanced, or LABEL=WEIGHT. Repeatable.", metavar="WEIGHT")
    ] = None,
    max_features_used: Annotated[int | None, flag("The most columns in the tree.")] = None,
    max_hyperplane_features: Annotated[int | None, flag("The most columns in a sum.")] = None,
) -> None:
    """Fit a tree, and print it."""
    check_outputs([out], [data])
    parameters = search.parameters()
    X, y, categorical = tables.read_training(data, reading, training, classes=True)
    model = optitrees.OptimalTreeClassifier(
        split=split,
        criterion=criterion,
        class_weight=_class_weight(class_weight, y, reading),
        max_features_used=max_features_used,
        max_hyperplane_features=max_hyperplane_features,
        categorical_features=categorical or "from_dtype",
        **parameters,
    )
    _fit(model, X, y)
    say(f"Training accuracy {model.score(X, y):.1%}; status {model.status_}.")
    if out:
        model.save(out)
    emit(model.to_text())


@app.command()
@with_groups
def predict(
    model: ModelFile,
    data: Data,
    reading: Reading,
    out: Out = None,
    keep: Annotated[
        list[str] | None,
        flag("Columns to copy to the output, as id,name. Repeatable.", metavar="COLUMNS"),
    ] = None,
    proba: Annotated[bool, flag("Add each class's probability.", "--proba")] = False,
    reasons: Annotated[bool, flag("Add each row's conditions.", "--reasons")] = False,
    skip_empty_rows: Annotated[
        bool, flag("Leave out rows that have no values.", "--skip-empty-rows")
    ] = False,
) -> None:
    """Predict each row of a table, as CSV."""
    check_outputs([out], [model, data])
    tree = optitrees.load(model)
    X, sheet = tables.read_new(data, reading, tree)
    X = X[tables.rows_to_predict(sheet, skip_empty_rows)]
    answers = {"prediction": tree.predict(X)}
    if proba:
        names = (f"probability_{label}" for label in tree.classes_)
        answers |= zip(names, tree.predict_proba(X).T, strict=True)
    table = pd.DataFrame(answers, X.index)
    if reasons:
        table["reasons"] = [" and ".join(conditions) for conditions in tree.explain(X)]
    emit(to_csv(pd.concat([sheet.cells.loc[X.index, sheet.find_all(keep)], table], axis=1)), out)


@app.command()
def show(
    model: ModelFile,
    format: Annotated[
        Format | None,
        flag("The form.", "--format", "-f", show_default="by the ending of --out, or text"),
    ] = None,
    out: Out = None,
) -> None:
    """Show a saved tree as text, Graphviz, SQL, a page or a picture."""
    check_outputs([out], [model])
    tree = optitrees.load(model)
    chosen = format or _FORMAT_OF.get(out.suffix.lower() if out else "")
    if chosen is None:
        raise ValueError(f"The ending of {out} names no format. Give --format.")
    exports: dict[str, Callable[[], str]] = {
        "text": tree.to_text,
        "dot": tree.to_graphviz,
        "sql": tree.to_sql,
        "html": tree.to_html,
    }
    if chosen in exports:
        emit(exports[chosen](), out)
    elif out is None and sys.stdout.isatty():
        raise ValueError(f"A terminal cannot show a picture. Give --out tree.{chosen}.")
    else:
        from optitrees.export.plot import to_picture

        emit(to_picture(tree._model(), chosen), out)


@app.command()
@with_groups
def triage(
    data: Data,
    training: Training,
    reading: Reading,
    search: Search,
    positive: Annotated[str | None, flag("The class to catch.", show_default="the rarer")] = None,
    min_sensitivity: Annotated[float, flag("The least share of the cases to flag.")] = 0.95,
    confidence: Annotated[
        float | None, flag("Make that floor hold on new rows with this probability, such as 0.95.")
    ] = None,
    shape: Annotated[
        Literal["auto", "list", "tree"], flag("A chain of questions that each flag, or a tree.")
    ] = "auto",
    test: Annotated[Path | None, flag("Evaluate on this table, written as DATA is.")] = None,
    folds: Annotated[
        int | None, flag("Evaluate by cross-validation, beside CART, in this many folds.", min=2)
    ] = None,
    out: SaveAs = None,
    report: Report = None,
) -> None:
    """Find the rule that catches nearly every case and flags the fewest rows, and evaluate it."""
    if test and folds:
        raise typer.BadParameter("give one or the other.", param_hint="--test and --folds")
    check_outputs([out, report], [data, test])
    parameters = search.parameters()
    X, y, categorical = tables.read_training(data, reading, training, classes=True)
    if test:
        Sheet.read(test, reading, [training.target])  # so that a wrong file costs no fit
    rule = optitrees.TriageRuleClassifier(
        min_sensitivity=min_sensitivity,
        confidence=confidence,
        shape=shape,
        pos_label=None
        if positive is None
        else tables.find_label(positive, y, reading, "--positive"),
        categorical_features=categorical or "from_dtype",
        **parameters,
    )
    _fit(rule, X, y)
    if out:
        rule.save(out)
    emit(rule.to_text())
    result: Any
    if folds:
        source = f"in {folds}-fold cross-validation"
        result = optitrees.compare_with_cart(rule, X, y, cv=folds)
    elif test:
        source = f"on {test.name}"
        X, y, _ = tables.read_test(test, reading, training, rule)
        result = optitrees.evaluate_rule(rule, X, y)
    else:
        source = "on its training rows, which flatter it"
        say("For figures that hold on new rows, give --test or --folds.")
        result = optitrees.evaluate_rule(rule, X, y)
    emit(f"\nThe rule {source}: {result}")
    if report:
        result.to_html(report, title=f"A triage rule {source}")


@app.command()
@with_groups
def explain(
    data: Data,
    training: Training,
    reading: Reading,
    hard_fraction: Annotated[float, flag("The share of the rows to call hard.")] = 0.5,
    max_depth: Annotated[int, flag("The most conditions in a subgroup's rule.")] = 3,
    seed: Seed = 0,
    report: Report = None,
) -> None:
    """Find the subgroups of rows whose target a linear model predicts worst."""
    check_outputs([report], [data])
    X, y, categorical = tables.read_training(data, reading, training, classes=False)
    X = X.astype(dict.fromkeys(categorical, "category"))
    found = optitrees.explain_hardest(X, y, hard_fraction, max_depth=max_depth, random_state=seed)
    emit(str(found))
    if report:
        found.to_html(report)


def _fit(model: TreeEstimator, X: pd.DataFrame, y: pd.Series) -> None:
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        if hasattr(model, "tree_"):
            say("Interrupted. This is the best tree so far; no file is written.")
            emit(model.to_text())
        raise


def _class_weight(items: list[str] | None, y: pd.Series, reading: Reading) -> Any:
    if not items or items == ["balanced"]:
        return "balanced" if items else None
    try:
        weights = [(label, float(weight)) for label, weight in (x.rsplit("=", 1) for x in items)]
    except ValueError:
        message = "give balanced, or LABEL=WEIGHT, such as yes=20."
        raise typer.BadParameter(message, param_hint="--class-weight") from None
    return {tables.find_label(label, y, reading, "--class-weight"): x for label, x in weights}
