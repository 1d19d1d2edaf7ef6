"""Time StableRegressor: against the paper's primal program, on a million rows, and on wide data.

    python benchmarks/stable_speed.py [primal] [million] [paper] [--shrink 10]

The data are the paper's: standard normal columns and noise, a fifth of the coefficients 1 or -1.
Each fit runs in a process of its own, so that the peak memory is its own, data included.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import sparse

from robust_split import StableRegressor
from robust_split.backends import highs_model, run_highs
from robust_split.status import Deadline

FITS = {
    "primal": [(20_000, 20, {})],
    "million": [
        (1_000_000, 20, {}),
        (1_000_000, 20, {"loss": "squared"}),
        (1_000_000, 20, {"alpha": 0.01, "l1_ratio": 0.5}),
    ],
    "paper": [
        (30_000, 1_000, {"hard_fraction": 0.5}),
        (1_000, 30_000, {"hard_fraction": 0.5}),
        (1_000, 30_000, {"hard_fraction": 0.5, "alpha": 0.05}),
    ],
}


def make_data(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(n_rows, n_columns)), np.zeros(n_columns)
    support = rng.choice(n_columns, n_columns // 5, replace=False)
    coef[support] = rng.choice([-1, 1], len(support))
    return X, X @ coef + rng.normal(size=n_rows)


def time_fit(n_rows, n_columns, parameters):
    StableRegressor(**parameters).fit(*make_data(700, 5))  # loads the solver
    X, y = make_data(n_rows, n_columns)
    start = time.perf_counter()
    model = StableRegressor(**parameters).fit(X, y)
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"{n_rows:,} x {n_columns:,} {parameters}: {seconds:.3f} s, {gigabytes:.2f} GB, "
        f"{model.status_}, objective {model.objective_:.12g}, gap {model.gap_:.1g}, "
        f"{np.count_nonzero(model.coef_)} coefficients",
        flush=True,
    )
    return seconds


def time_primal(n_rows, n_columns, method, time_limit, our_seconds):
    """`min k * theta + sum(u)` with `theta + u >= |y - X @ w - b|`; building it is not timed."""
    X, y = make_data(n_rows, n_columns)
    k, ones = round(StableRegressor().hard_fraction * n_rows), np.ones((n_rows, 1))
    model, ceiling = sparse.csr_array(np.hstack([X, ones])), sparse.eye_array(n_rows)
    ceiling = sparse.hstack([ones, ceiling])
    lower = np.append(np.full(n_columns + 2, -np.inf), np.zeros(n_rows))
    highs = highs_model(
        np.concatenate([np.zeros(n_columns + 1), [k], np.ones(n_rows)]),
        (lower, np.full_like(lower, np.inf)),
        sparse.block_array([[model, ceiling], [-model, ceiling]]),
        (np.concatenate([y, -y]), np.full(2 * n_rows, np.inf)),
        solver=method,
    )
    start = time.perf_counter()
    solved = run_highs(highs, Deadline(time_limit))
    seconds = time.perf_counter() - start
    outcome = f"objective {highs.getObjectiveValue() / k:.12g}" if solved else "not finished"
    print(f"  primal, {method}: {seconds:.1f} s, {seconds / our_seconds:.0f} times ours, {outcome}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(FITS), help=", ".join(FITS))
    parser.add_argument("--shrink", type=int, default=1, help="divide the large sizes by this")
    parser.add_argument("--primal-time-limit", type=float, default=90)
    args = parser.parse_args()
    for group in args.groups:
        for *shape, parameters in FITS[group]:
            shape = [size // args.shrink if size >= 1000 else size for size in shape]
            with ProcessPoolExecutor(max_workers=1) as pool:
                seconds = pool.submit(time_fit, *shape, parameters).result()
            if group == "primal":
                time_primal(*shape, "ipm", args.primal_time_limit, seconds)
                # Simplex is the slower method here, and runs only long enough to show the margin.
                time_primal(*shape, "simplex", min(args.primal_time_limit, 100 * seconds), seconds)


if __name__ == "__main__":
    main()
