"""How often explain_hardest reports a subgroup: in pure noise, and where one was planted.

python benchmarks/hardest_calibration.py [NAME ...] [--runs 100]
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor

from optitrees import explain_hardest


def numbers(rng, n_rows, n_columns=5):
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, X["x0"] - 2 * X["x1"]


def normal(rng, n_rows=600, n_columns=5):
    X, signal = numbers(rng, n_rows, n_columns)
    return X, signal + rng.normal(size=n_rows)


def heavy_tails(rng):
    X, signal = numbers(rng, 600)
    return X, signal + rng.standard_t(2, 600)


def skewed(rng):
    X, signal = numbers(rng, 600)
    return X, signal + rng.lognormal(size=600)


def counts(rng):
    return numbers(rng, 600)[0], rng.poisson(1.0, 600).astype(float)


def with_levels(rng, shares):
    X, y = normal(rng, 1000, 3)
    X["site"] = rng.choice(len(shares), len(X), p=shares / shares.sum()).astype(str)
    X["site"] = "s" + X["site"]
    X["x2"] = X["x2"].mask(rng.random(len(X)) < 0.1)
    return X, y


def labels(rng, share):
    return numbers(rng, 600)[0], rng.random(600) < share


def planted(rng, n_rows, share, factor):
    X, signal = numbers(rng, n_rows)
    ranks = X[["x2", "x3"]].rank(pct=True)
    inside = (ranks <= np.sqrt(share)).all(axis=1).to_numpy()
    return X, signal + rng.normal(size=n_rows) * np.where(inside, factor, 1), inside


NOISE = {
    "normal": (normal, {}),
    "normal, hard_fraction=0.1": (normal, {"hard_fraction": 0.1}),
    "100 rows": (lambda rng: normal(rng, 100), {}),
    "heavy tails": (heavy_tails, {}),
    "skewed, hard_fraction=0.1": (skewed, {"hard_fraction": 0.1}),
    "counts": (counts, {}),
    "rare levels, long tail": (lambda rng: with_levels(rng, 1 / np.arange(1, 61)), {}),
    "rare levels, one common": (lambda rng: with_levels(rng, np.append(30, np.ones(30))), {}),
    "labels, even": (lambda rng: labels(rng, 0.5), {}),
    "labels, one in ten": (lambda rng: labels(rng, 0.1), {}),
    "nearest neighbours": (
        lambda rng: (numbers(rng, 600)[0], rng.normal(size=600)),
        {"estimator": KNeighborsRegressor()},
    ),
}
#: Rows, the subgroup's share of them, how many times noisier it is, and hard_fraction.
PLANTED = {
    "planted, large": (1000, 0.25, 2.0, 0.5),
    "planted, small": (4000, 0.05, 2.0, 0.1),
    "planted, small, in fewer rows": (1000, 0.05, 3.0, 0.1),
}


def run_noise(name, runs):
    make, options = NOISE[name]
    p_values = np.array(
        [
            explain_hardest(
                *make(np.random.default_rng(seed)), random_state=seed, **options
            ).p_value
            for seed in range(runs)
        ]
    )
    print(f"{name}: p < 0.05 in {np.mean(p_values < 0.05):.1%} of {runs} runs")


def run_planted(name, runs):
    *design, hard_fraction = PLANTED[name]
    overlaps = []
    for seed in range(runs):
        X, y, inside = planted(np.random.default_rng(seed), *design)
        top = explain_hardest(X, y, hard_fraction, random_state=seed).hardest_subgroup(X)
        if top.any():
            overlaps.append((top & inside).sum() / (top | inside).sum())
    print(
        f"{name}: a finding in {len(overlaps) / runs:.0%} of {runs} runs, "
        f"median Jaccard index {np.median(overlaps):.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--runs", type=int, default=100, help="a planted case gets a fifth")
    args = parser.parse_args()
    for name in NOISE | PLANTED:
        if args.names and not any(part in name for part in args.names):
            continue
        if name in NOISE:
            run_noise(name, args.runs)
        else:
            run_planted(name, args.runs // 5)


if __name__ == "__main__":
    main()
