"""Time explain_hardest on a large table, and check that it finds the subgroup planted there.

    python benchmarks/hardest_speed.py [--rows 100000]

The peer is the usual recipe: a linear model's out-of-fold losses, then CART on the hard rows.
"""

import argparse
import time

import numpy as np
import pandas as pd
from common import one_hot, print_header, print_row, seconds
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from optitrees import explain_hardest

N_COLUMNS = 30


def make_data(n_rows, raw, labels):
    """The rows with x0 and x1 above 0.5, about a tenth, have three times the noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, N_COLUMNS))).add_prefix("x")
    inside = ((X["x0"] > 0.5) & (X["x1"] > 0.5)).to_numpy()
    y = X.iloc[:, 2:10].sum(axis=1) + rng.normal(size=n_rows) * np.where(inside, 3, 1)
    if raw:
        for name in X.columns[10:20]:
            X[name] = X[name].mask(rng.random(n_rows) < 0.1)
        for name in X.columns[20:]:
            X[name] = rng.choice(list("abcdefgh"), n_rows)
    return X, y > 0 if labels else y, inside


def cart_recipe(X, y):
    X, y = one_hot(X).fillna(0), y.astype(float)
    losses = np.abs(y - cross_val_predict(LinearRegression(), X, y))
    DecisionTreeClassifier(criterion="entropy", max_depth=3).fit(X, losses > losses.median())


def run(title, n_rows, raw, labels):
    # Among labels, half of the rows would be mostly those near the class boundary.
    hard_fraction = 0.05 if labels else 0.5
    explain_hardest(*make_data(2000, raw, labels)[:2], random_state=0)  # loads the kernels
    X, y, inside = make_data(n_rows, raw, labels)
    start = time.perf_counter()
    found = explain_hardest(X, y, hard_fraction, random_state=0)
    ours = time.perf_counter() - start
    top = found.hardest_subgroup(X)
    peer = seconds(lambda: cart_recipe(X, y))
    print_row(title, ours, ours / peer, (top & inside).sum() / (top | inside).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    n_rows = parser.parse_args().rows
    print_header("Table", "Seconds", "Times the CART recipe", "Jaccard index")
    run("Numbers", n_rows, raw=False, labels=False)
    run("Ten text columns, ten with gaps", n_rows, raw=True, labels=False)
    run("The same, with class labels", n_rows, raw=True, labels=True)


if __name__ == "__main__":
    main()
