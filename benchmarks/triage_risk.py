"""Risk trees beside CART of the same depth: test AUC, Brier score and calibration error."""

import warnings

import numpy as np
import pandas as pd
import triage_data
from common import one_hot, print_header, print_row
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from optitrees import TriageRuleClassifier


def scores(model, X, y, seed):
    """The calibration error is the mean distance of a leaf's risk from its test rows' rate."""
    train, test = triage_data.split(y, seed)
    risk = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
    observed = pd.Series(y[test]).groupby(risk).transform("mean")
    return (
        roc_auc_score(y[test], risk),
        brier_score_loss(y[test], risk),
        abs(risk - observed).mean(),
    )


def compare(X, y, depth, seed):
    shared = {"max_depth": depth, "random_state": seed}
    ours = TriageRuleClassifier(criterion="entropy", pos_label=True, n_restarts=20, **shared)
    carts = (DecisionTreeClassifier(criterion=name, **shared) for name in ("entropy", "gini"))
    return [scores(ours, X, y, seed), *(scores(cart, one_hot(X), y, seed) for cart in carts)]


def report(name, depth, found):
    """The AUC of all three; the other scores without the Gini tree."""
    print_row(name, depth, *map("{:.4f}".format, [*found[:, 0], *found[:2, 1], *found[:2, 2]]))


if __name__ == "__main__":
    sets = [*triage_data.SETS, "headInjury"]
    arguments = triage_data.parser(__doc__, sets, 2).parse_args()
    warnings.filterwarnings("ignore", "The rule flags nearly everyone")
    titles = "AUC", "CART, entropy", "CART, Gini", "Brier", "CART", "Calibration error", "CART"
    print_header("Set", "Depth", *titles)
    for depth in arguments.depths:
        means = []
        for name in arguments.sets:
            X, y = triage_data.load(arguments.data, name)
            means.append(
                np.mean([compare(X, y, depth, k) for k in range(arguments.splits)], axis=0)
            )
            report(name, depth, means[-1])
        report("Mean", depth, np.mean(means, axis=0))
