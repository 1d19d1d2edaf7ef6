"""Time both formulations to a proof, in HiGHS and in CP-SAT, at depth 2 with no penalty.

    python benchmarks/mio_proofs.py --data DIR [--solvers cp_sat] [--limit 60] [--paper-limit 60]

DIR holds uci/haberman.csv.gz and uci/monks_1.csv.gz. A time is that of a whole `fit`, with its warm
start and model building. A run without a proof counts as its limit, so a ratio with one in its
numerator is a lower bound.
"""

import argparse
import time
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from sklearn.datasets import load_iris, load_wine

from optitrees import OptimalTreeClassifier

SHIPPED = {"iris": load_iris, "wine": load_wine}


def load(name, folder):
    if name in SHIPPED:
        return SHIPPED[name](return_X_y=True, as_frame=True)
    table = pd.read_csv(folder / "uci" / f"{name}.csv.gz")
    return table.drop(columns="target"), table["target"]


def time_fit(X, y, **parameters):
    model = OptimalTreeClassifier(max_depth=2, complexity=0, random_state=0, **parameters)
    model.fit(X[:2], y[:2])  # loads the solver and the kernels
    start = time.perf_counter()
    model.fit(X, y)
    return model, time.perf_counter() - start


def compare(name, X, y, solver, limits, n_jobs):
    """Print a row of the table. Returns each formulation's seconds, and whether they proved."""
    optimum = time_fit(X, y, solver="exact")[0].objective_
    cells, runs = [], []
    for formulation, limit in limits.items():
        model, seconds = time_fit(
            X, y, solver=solver, formulation=formulation, time_limit=limit, n_jobs=n_jobs
        )
        if not model.lower_bound_ <= optimum <= model.objective_:
            raise SystemExit(f"{solver}, {formulation}, contradicts the exact search on {name}.")
        proven = model.status_ == "optimal"
        reached = (
            f" (no proof: {model.lower_bound_ * len(y):.0f} to {model.objective_ * len(y):.0f})"
        )
        cells.append(f"{seconds:.2f}" + ("" if proven else reached))
        runs.append((min(seconds, limit), proven))
    print(f"| {solver} | {name} | {optimum * len(y):.0f} | {' | '.join(cells)} |", flush=True)
    return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=["iris", "wine", "haberman", "monks_1"])
    parser.add_argument("--solvers", nargs="+", default=["cp_sat", "highs"])
    parser.add_argument("--limit", type=float, default=60)
    parser.add_argument("--paper-limit", type=float, default=60)
    parser.add_argument("--n-jobs", type=int)
    options = parser.parse_args()
    limits = {"tight": options.limit, "paper": options.paper_limit}
    print("| Solver | Set | Fewest errors | Tight, s | Paper's, s |\n|---|---|---|---|---|")
    for solver in options.solvers:
        runs = [
            compare(name, *load(name, options.data), solver, limits, options.n_jobs)
            for name in options.sets
        ]
        if all(tight[1] for tight, _ in runs):
            ratio = geometric_mean(paper[0] / tight[0] for tight, paper in runs)
            bound = "" if all(paper[1] for _, paper in runs) else "at least "
            print(f"{solver}: the tight formulation is {bound}{ratio:.1f} times faster")


if __name__ == "__main__":
    main()
