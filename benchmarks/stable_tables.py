"""The tables of Bertsimas and Paskov, "Stable Regression", on its ten real data sets.

    python benchmarks/stable_tables.py --data DIR [--repeats 200] [--lasso-repeats 35]

Each repeat sets a random tenth of the rows aside for testing, and every method gets the same rest.
"""

from pathlib import Path

import highspy
import numpy as np
import pandas as pd
from common import data_parser, geometric_mean, load, print_header, print_row
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from robust_split import StableRegressor
from robust_split.backends import highs_model
from robust_split.stable.problem import Objective
from robust_split.stable.tuning import alpha_grid

PERCENTS = (50, 60, 70, 80, 90)
FOLDS = (5, 10)
PAPER = pd.read_csv(Path(__file__).with_name("stable_paper.csv"), comment="#", index_col=[0, 1, 2])


def median_path(X, y, alphas):
    """Median regression with a lasso penalty, for each alpha: coefficients, then the intercept."""
    n_rows, n_columns = X.shape
    zeros, ones = np.zeros(n_columns + 1), np.ones(n_rows)
    # A rare level that these rows lack must get no coefficient, and not an arbitrary one.
    matrix = sparse.csc_array(np.column_stack([X * (np.ptp(X, axis=0) > 0), ones]).T)
    highs = highs_model(-y, (-ones, ones), matrix, (zeros, zeros), presolve="off")
    path = []
    for alpha in alphas:
        for row in range(n_columns):
            highs.changeRowBounds(row, -alpha * n_rows, alpha * n_rows)
        highs.run()
        assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        path.append(-np.array(highs.getSolution().row_dual))
    return np.array(path)


def validated_path(X, y, alphas, train, validation):
    path = median_path(X[train], y[train], alphas)
    residuals = y[validation] - path[:, :-1] @ X[validation].T - path[:, -1:]
    return path, np.abs(residuals).mean(axis=1)


def fit_all(X, y, lasso):
    """Yield each method's name, coefficients with the intercept last, and penalty."""
    rows = np.arange(len(y))  # already shuffled
    alphas = alpha_grid(X, y, Objective(len(y))) if lasso else [0.0]
    for percent in PERCENTS:
        k = round(percent / 100 * len(y))
        path, errors = validated_path(X, y, alphas, rows[:k], rows[k:])
        yield f"random {percent}", path[errors.argmin()], alphas[errors.argmin()]
        model = StableRegressor(hard_fraction=percent / 100, alpha="auto" if lasso else 0).fit(X, y)
        yield f"stable {percent}", np.append(model.coef_, model.intercept_), model.alpha_
    for n_folds in FOLDS if lasso else ():
        errors = sum(validated_path(X, y, alphas, *split)[1] for split in KFold(n_folds).split(X))
        alpha = alphas[errors.argmin()]
        yield f"{n_folds}-fold", median_path(X, y, [alpha])[0], alpha
    control = LinearRegression().fit(X, y)
    yield "least squares", np.append(control.coef_, control.intercept_), 0.0


def run_trials(data, name, seeds, lasso):
    """One line for each repeat and method on one data set."""
    table, y = load(data, f"regression/{name}")
    y = y.to_numpy(float)
    X = pd.get_dummies(table, drop_first=True).to_numpy(float)
    X = X[:, X.std(axis=0) > 0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    records = []
    for seed in seeds:
        test, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [round(len(y) / 10)])
        for method, coef, alpha in fit_all(X[rest], y[rest], lasso):
            error = np.mean((y[test] - X[test] @ coef[:-1] - coef[-1]) ** 2)
            records.append((seed, method, error, coef[:-1] / y.std(), np.log10(alpha or np.nan)))
    return pd.DataFrame(records, columns=["seed", "method", "error", "coef", "alpha"])


def measure(trials, lasso):
    """The paper's measures for each method."""
    methods = trials.groupby("method")
    measures = {
        "test error": methods["error"].mean(),
        "spread of test error": methods["error"].std(),
        "spread of coefficients": methods["coef"].agg(
            lambda c: np.stack(c).var(axis=0).sum() ** 0.5
        ),
    }
    return measures | ({"spread of penalty": methods["alpha"].std()} if lasso else {})


def figure(value):
    return "" if np.isnan(value) else f"{value:.0f}" if value >= 1000 else f"{value:.3g}"


def print_table(table):
    """Each split's cell is random, then stable."""
    others = [f"{n}-fold" for n in FOLDS] + ["least squares"]
    others = [name for name in others if table[name].notna().any()]
    print_header("Set", *(f"{p}/{100 - p}" for p in PERCENTS), *others)
    for name, row in table.iterrows():
        pairs = (f"{figure(row[f'random {p}'])}, {figure(row[f'stable {p}'])}" for p in PERCENTS)
        print_row(name, *pairs, *(figure(row[other]) for other in others))


def gain(table, peer, stable):
    """How far stable regression is below its peer: the geometric mean over the sets, in percent."""
    if peer not in table:
        return "-"
    ratios = (table[stable] / table[peer]).loc[lambda ratio: np.isfinite(ratio) & (ratio > 0)]
    return f"{round(100 * (1 - geometric_mean(ratios)))}" if len(ratios) else "-"


def print_gains(results):
    """Each cell is the gain here, then the paper's. A fold count meets the split of its size."""
    contests = {f"{p}/{100 - p}": (f"random {p}", f"stable {p}") for p in PERCENTS}
    contests |= {f"{n}-fold": (f"{n}-fold", f"stable {100 - 100 // n}") for n in FOLDS}
    contests |= {"least squares": ("least squares", "stable 50")}
    print_header("Measure", "Penalty", *contests)
    for (penalty, title), table in results.groupby(level=[0, 1], sort=False):
        paper = PAPER.loc[table.index]
        cells = (f"{gain(table, *pair)} ({gain(paper, *pair)})" for pair in contests.values())
        print_row(title, penalty, *(c.replace(" (-)", "") for c in cells))


def print_control(trials):
    """Test error above that of least squares, in percent, with two paired standard errors."""
    contests = [(penalty, p) for penalty in ("none", "lasso") for p in (50, 70, 90)]
    print_header("Set", *(f"{p}/{100 - p}, {penalty}" for penalty, p in contests))
    for name in dict.fromkeys(name for _, name in trials):
        cells = []
        for penalty, percent in contests:
            errors = trials[penalty, name].pivot(index="seed", columns="method", values="error")
            control = errors["least squares"]
            excess = 100 * (errors[f"stable {percent}"] - control) / control.mean()
            cells.append(f"{excess.mean():+.1f} ± {2 * excess.sem():.1f}")
        print_row(name, *cells)


def report(trials):
    rows = {
        (penalty, title, name): values
        for (penalty, name), table in trials.items()
        for title, values in measure(table, penalty == "lasso").items()
    }
    results = pd.DataFrame(rows).T
    print_gains(results)
    print()
    print_control(trials)
    for (penalty, title), table in results.groupby(level=[0, 1], sort=False):
        print(f"\n### {title.capitalize()}, {penalty.replace('none', 'no penalty')}\n")
        print_table(table.droplevel([0, 1]))


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--lasso-repeats", type=int, default=35)
    args = parser.parse_args()
    trials = {}
    for penalty, repeats in (("none", args.repeats), ("lasso", args.lasso_repeats)):
        for name in args.sets or PAPER.index.unique("set"):
            trials[penalty, name] = run_trials(args.data, name, range(repeats), penalty == "lasso")
    report(trials)


if __name__ == "__main__":
    main()
