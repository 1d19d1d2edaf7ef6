"""The usual study: a triage rule beside CART with swept class weights, on the same folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing

from optitrees.export.files import FilePath
from optitrees.model.arrays import Bools, Floats, Ints
from optitrees.model.schema import Schema
from optitrees.model.table import as_table
from optitrees.problem.training import encode_labels
from optitrees.triage import intervals
from optitrees.triage.classifier import TriageRuleClassifier
from optitrees.triage.evaluation import RuleEvaluation, check_confidence, in_words
from optitrees.triage.labels import positive_class

#: The weights of a case that CART tries, as multiples of the weight that balances the classes.
_CART_WEIGHTS = np.geomspace(1 / 32, 256, 27)
_DIFFERENCES = {
    "tests_saved": "Tests saved",
    "extra_cases_missed": "Extra cases missed",
    "sensitivity_gain": "Gain in sensitivity",
    "specificity_gain": "Gain in specificity",
}


@dataclass(frozen=True, repr=False, eq=False)
class CartComparison:
    """What `compare_with_cart` returns, which also has an example. Print it, or read its parts.

    Attributes
    ----------
    rule, cart : RuleEvaluation
        Each method's answers, from fits that did not see the row.
    table : DataFrame
        The rule against CART, with paired intervals: ``tests_saved`` and ``extra_cases_missed`` in
        rows, ``sensitivity_gain`` and ``specificity_gain`` as shares.
    """

    rule: RuleEvaluation
    cart: RuleEvaluation
    table: pd.DataFrame

    def __repr__(self) -> str:
        parts = self._side_by_side(), "The rule against CART", self._differences()
        return "\n\n".join(map(str, (self.rule._heading, *parts)))

    def to_html(
        self, path: FilePath | None = None, *, title: str = "A triage rule beside CART"
    ) -> str:
        """The comparison as a page that works offline. It is also written to `path`, if given."""
        finding = f"{self.rule._finding('The rule')} {self.cart._finding('CART')}"
        tables = {"Accuracy": self._side_by_side(), "The rule against CART": self._differences()}
        more = (
            "Each row was answered by fits that did not see it. Differences have Tango's interval."
        )
        return self.rule._page(path, title, finding, tables, more)

    def _side_by_side(self) -> pd.DataFrame:
        columns = {}
        for name, evaluation in (("rule", self.rule), ("CART", self.cart)):
            rows = evaluation._formatted().to_numpy()
            columns[name] = [f"{value} ({span})" if span else value for value, span in rows]
        return pd.DataFrame(columns, self.rule._formatted().index)

    def _differences(self) -> pd.DataFrame:
        return in_words(self.table, _DIFFERENCES, self.rule.confidence)


def compare_with_cart(
    rule: TriageRuleClassifier,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
) -> CartComparison:
    """Cross-validate a triage rule and CART on the same folds, and compare them row by row.

    In each fold CART has the rule's `max_depth` and `min_samples_leaf`, and the class weight that
    gives the fewest false alarms at the rule's floor on the training rows. The intervals are
    Tango's, for paired shares. They take the fitted rules as given.

    Parameters
    ----------
    rule : TriageRuleClassifier
        Gives the parameters. It is not changed, and need not be fitted.
    X, y : table and labels
        All the rows of the study.
    cv : int or splitter, default=5
        The number of shuffled, stratified folds, or a splitter that tests no row twice.
    groups : array, optional
        For a splitter that takes groups, such as hospitals.
    confidence : float, default=0.95
        The level of the two-sided intervals.
    random_state : int or RandomState, default=0
        Seeds the folds, and the rule if it has no seed.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> rule = TriageRuleClassifier(shape="list", max_splits=2, complexity=0)
    >>> compare_with_cart(rule, X[:, :3], y, cv=2).table.index[:2].tolist()
    ['tests_saved', 'extra_cases_missed']
    """
    if not isinstance(rule, TriageRuleClassifier):
        raise TypeError(f"rule must be a TriageRuleClassifier, not a {type(rule).__name__}.")
    check_confidence(confidence)
    table = as_table(X)
    classes, codes = encode_labels(y, len(table))
    positive = positive_class(classes, np.bincount(codes), rule.pos_label)
    label, is_case = classes.tolist()[positive], codes == positive
    seed = random_state if rule.random_state is None else rule.random_state
    shown = rule._model() if hasattr(rule, "tree_") else None  # for the page; no fold uses it
    rule = clone(rule).set_params(pos_label=label, random_state=seed)
    numbers = _as_numbers(table, Schema.infer(table, rule.categorical_features))
    folds = _folds(cv, is_case, groups, random_state)
    answers = []
    for train, test in folds:
        rule.fit(_safe_indexing(table, train), classes[codes[train]])
        by_cart = _swept_cart(rule, numbers[train], is_case[train], numbers[test])
        answers.append([rule.predict(_safe_indexing(table, test)) == label, by_cart, is_case[test]])
    by_rule, by_cart, truth = np.concatenate(answers, axis=1)
    return CartComparison(
        RuleEvaluation._of(by_rule, truth, label, confidence, shown),
        RuleEvaluation._of(by_cart, truth, label, confidence),
        _paired(by_rule, by_cart, truth, confidence),
    )


def _folds(cv: Any, is_case: Bools, groups: Any, random_state: Any) -> list[tuple[Ints, Ints]]:
    if isinstance(cv, int | np.integer):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(5).")
        cv = StratifiedKFold(cv, shuffle=True, random_state=random_state)
    folds = list(check_cv(cv).split(is_case[:, None], is_case, groups))
    if np.bincount(np.concatenate([test for _, test in folds])).max() > 1:
        raise ValueError("cv tests some rows twice, which would make the intervals too narrow.")
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("cv fits on rows that it tests, which would flatter both methods.")
    return folds


def _as_numbers(table: Any, schema: Schema) -> Floats:
    """The table for CART: one column for each level, and NaN kept in numbers."""
    matrix = schema.encode(table)
    parts = [
        matrix[:, [j]] == np.arange(len(column.levels)) if column.levels else matrix[:, [j]]
        for j, column in enumerate(schema.columns)
    ]
    return np.hstack(parts, dtype=np.float64)


def _swept_cart(rule: TriageRuleClassifier, X: Floats, is_case: Bools, X_test: Floats) -> Bools:
    """Whom CART flags in the test rows. If no weight meets the floor, it is everyone."""
    fewest, flagged = np.count_nonzero(~is_case), np.ones(len(X_test), np.bool_)
    for weight in _CART_WEIGHTS * (~is_case).sum() / is_case.sum():
        cart = DecisionTreeClassifier(
            max_depth=max(1, rule.max_depth),
            min_samples_leaf=rule.min_samples_leaf,
            random_state=0,
        )
        answers = cart.fit(X, is_case, np.where(is_case, weight, 1)).predict(X)
        alarms = np.count_nonzero(answers[~is_case])
        if answers[is_case].mean() >= rule.min_sensitivity and alarms < fewest:
            fewest, flagged = alarms, cart.predict(X_test)
    return flagged


def _paired(by_rule: Bools, by_cart: Bools, is_case: Bools, confidence: float) -> pd.DataFrame:
    def excess(first: Bools, second: Bools) -> intervals.Estimate:
        only = int((first & ~second).sum()), int((second & ~first).sum())
        return intervals.paired_difference(*only, len(first), confidence)

    rows = [
        excess(by_cart, by_rule).times(len(is_case)),
        excess(by_cart[is_case], by_rule[is_case]).times(is_case.sum()),
        excess(by_rule[is_case], by_cart[is_case]),
        excess(by_cart[~is_case], by_rule[~is_case]),
    ]
    table = pd.DataFrame(rows, pd.Index(list(_DIFFERENCES), name="measure"))
    table.iloc[:2, 0] = table.iloc[:2, 0].round()
    return table
