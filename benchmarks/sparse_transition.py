"""The phase transition of sparse regression, beside the lasso and abess.

    python benchmarks/sparse_transition.py [--seeds 10] [--trials transition.csv]

Plots accuracy, false alarms and CPU time against the number of rows. Also scores abess's support
and the true one on our objective, with NumPy alone: the bound must be under both, and our objective
should not be above abess's. Trials are kept in the CSV file, and a second run goes on from there:
name a new file when the time limit or the correlation changes.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import abess
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import lasso_path
from sparse_data import collect, count_cpu_time, draw, lasso_support, planted, recovery

from robust_split import SparseRegressor

N_COLUMNS, N_TRUE, NOISE = 1000, 10, 0.3
SIZES = [20, 30, 40, 50, 60, 80, 100, 140, 200, 300, 500]
THRESHOLD = 2 * N_TRUE * np.log(N_COLUMNS) / np.log(2 * N_TRUE / NOISE**2 + 1)


def objective(X, y, support, gamma):
    Z, y = (X[:, support] - X[:, support].mean(axis=0)) / X[:, support].std(axis=0), y - y.mean()
    w = np.linalg.solve(Z.T @ Z + np.eye(len(support)) / gamma, Z.T @ y)
    return (np.sum((y - Z @ w) ** 2) + w @ w / gamma) / 2


def trial(n, seed, time_limit, correlation):
    X, y, true = planted(n, N_COLUMNS, N_TRUE, NOISE, seed, correlation)
    ours = SparseRegressor(n_nonzero=N_TRUE, gamma=n**-0.5, time_limit=time_limit)
    peer = abess.LinearRegression(support_size=[N_TRUE])
    methods = {
        "SparseRegressor": lambda: ours.fit(X, y).support_,
        "abess": lambda: np.flatnonzero(peer.fit(X, y).coef_),
        "lasso_path": lambda: lasso_support(lasso_path(X - X.mean(0), y - y.mean())[1], N_TRUE),
    }
    rows = []
    for method, find in methods.items():
        start = time.process_time()
        found = find()
        row = {"method": method, "seconds": time.process_time() - start}
        row["accuracy"], row["false_alarms"] = recovery(found, true)
        rows.append(row | {"objective": objective(X, y, found, ours.gamma)})
    rows[0].update(proven=ours.status_ == "optimal", bound=ours.lower_bound_)
    rows[0].update(truth=objective(X, y, true, ours.gamma))
    return rows


def summarise(table):
    by_method = table.set_index(["method", "n", "seed"]).sort_index()
    ours, peer = by_method.loc["SparseRegressor"], by_method.loc["abess"]
    ratio = ours.objective / peer.objective
    columns = {
        "proven": ours.proven.astype(float),
        "gap": 1 - ours.bound / ours.objective,
        "ours / abess": ratio,
        "ours / truth": ours.objective / ours.truth,
    }
    print(table.pivot_table(["accuracy", "false_alarms", "seconds"], "n", "method").round(3).T)
    print(pd.DataFrame(columns).groupby("n").mean().round(3).T)
    known = np.minimum(ours.truth, np.minimum(ours.objective, peer.objective))
    print(f"Of {len(ours)} fits, worse than abess: {(ratio > 1 + 1e-9).sum()}", end="; ")
    print(f"bound above a known objective: {(ours.bound > known * (1 + 1e-9)).sum()}")


def plot(table, time_limit, path):
    figure, panels = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
    labels = {"accuracy": "True columns found, %", "false_alarms": "False alarms, %"}
    for axes, (column, label) in zip(
        panels, (labels | {"seconds": "CPU seconds"}).items(), strict=True
    ):
        draw(axes, table, column, label)
        axes.axvline(THRESHOLD, color="grey", linestyle="--", label=f"n* = {THRESHOLD:.0f}")
        axes.set_xscale("log")
        axes.set_xticks([20, 50, 100, 200, 500], [20, 50, 100, 200, 500])
        axes.set_xticks([], minor=True)
    panels[2].set(yscale="log", ylabel=f"CPU seconds (our limit: {time_limit:g})")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--time-limit", type=float, default=1, help="CPU seconds for each fit")
    parser.add_argument("--correlation", type=float, default=0, help="of neighbouring columns")
    parser.add_argument("--trials", type=Path, default=Path("transition.csv"))
    parser.add_argument("--image", default="docs/images/sparse_transition.png")
    args = parser.parse_args()
    count_cpu_time()
    run = partial(trial, time_limit=args.time_limit, correlation=args.correlation)
    table = collect(run, SIZES, args.seeds, args.trials)
    with pd.option_context("display.width", 120, "display.max_columns", None):
        summarise(table)
    plot(table, args.time_limit, args.image)


if __name__ == "__main__":
    main()
