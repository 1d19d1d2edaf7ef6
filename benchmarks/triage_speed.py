"""A triage rule with its frontier on 40,000 x 20 with 1% positives, beside CART's sweep."""

import argparse
from functools import partial

import numpy as np
from common import print_header, print_row, seconds
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
from triage_data import CART_WEIGHTS

from optitrees import TriageRuleClassifier

FITS = [
    {},
    {"max_depth": 4},
    {"max_depth": 4, "confidence": 0.95},
    {"shape": "tree", "complexity": 0},
]


def sweep(X, y):
    carts = (DecisionTreeClassifier(max_depth=3, class_weight={1: w}) for w in CART_WEIGHTS)
    Parallel(2, prefer="threads")(delayed(cart.fit)(X, y) for cart in carts)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    X, y = make_classification(
        40_000, 20, n_informative=6, weights=[0.99], flip_y=0, random_state=0
    )
    few = np.append(np.flatnonzero(y)[:50], range(200))
    TriageRuleClassifier().fit(X[few], y[few])  # compiles
    cart = seconds(partial(sweep, X, y))
    print_header("Parameters", "Seconds", "Times CART's sweep", "Rules on the frontier")
    print_row(f"CART, depth 3, {len(CART_WEIGHTS)} weights", cart, 1, "")
    for parameters in FITS:
        rule = TriageRuleClassifier(n_jobs=2, random_state=0, **parameters)
        taken = seconds(partial(rule.fit, X, y))
        named = ", ".join(f"`{name}={value!r}`" for name, value in parameters.items())
        print_row(named or "Defaults", taken, taken / cart, len(rule.frontier_))
