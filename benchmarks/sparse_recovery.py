"""Support recovery by stable regression: figures 1 and 2 of Bertsimas and Paskov (2020).

    python benchmarks/sparse_recovery.py [--seeds 30] [--trials recovery.csv]

"Hardest rows" is their problem (4), on the hardest 70% of the rows. "Random rows" is problem (5),
the same program on a random 70%, and "All rows" is (5) with nothing held out. Where s is unknown,
each chooses it by cross-validation on its own rows. Trials are kept in the CSV file, and a second
run goes on from there.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from sparse_data import collect, draw, planted, recovery

from robust_split import StableRegressor

N_COLUMNS, N_TRUE, NOISE, SHARE = 12, 4, 1.0, 0.7
SIZES = [15, 20, 30, 45, 70]


def trial(n, seed):
    X, y, true = planted(n, N_COLUMNS, N_TRUE, NOISE, seed)
    # The rows are independent, so the first 70% are a random 70%.
    methods = {
        "Hardest rows": (SHARE, n),
        "Random rows": (1.0, round(SHARE * n)),
        "All rows": (1.0, n),
    }
    for method, (hard_fraction, n_used) in methods.items():
        for s, n_nonzero in {"known": N_TRUE, "unknown": "auto"}.items():
            model = StableRegressor(hard_fraction=hard_fraction, n_nonzero=n_nonzero)
            model.fit(X[:n_used], y[:n_used])
            row = {"method": method, "s": s, "proven": model.status_ == "optimal"}
            row["accuracy"], row["false_alarms"] = recovery(model.support_, true)
            yield row


def plot(table, path):
    figure, panels = plt.subplots(2, 2, figsize=(8, 5.4), layout="constrained", sharey="col")
    for (left, right), (s, rows) in zip(panels, table.groupby("s"), strict=True):
        draw(left, rows, "accuracy", "True columns found, %")
        draw(right, rows, "false_alarms", "False alarms, %")
        left.set_title(f"Accuracy, s {s}")
        right.set_title(f"False alarms, s {s}")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=Path, default=Path("recovery.csv"))
    parser.add_argument("--image", default="docs/images/sparse_recovery.png")
    args = parser.parse_args()
    table = collect(trial, SIZES, args.seeds, args.trials)
    print(table.pivot_table(["accuracy", "false_alarms"], "n", ["s", "method"]).round(1).T)
    print(f"Proven: {table.proven.sum()} of {len(table)} fits")
    plot(table, args.image)


if __name__ == "__main__":
    main()
