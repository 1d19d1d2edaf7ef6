"""Time the sparse models beside scikit-learn's lasso_path and abess, on planted data.

    python benchmarks/sparse_speed.py [regression] [classification] [--shrink 10]

Regression at full size needs 5 GB with `--peers lasso`, and over 20 GB with abess. Memory is the
process's peak so far, with X and the interpreter in it, so ours is read before a peer runs.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn.linear_model import lasso_path
from sparse_data import lasso_support, planted, recovery

from robust_split import SparseClassifier, SparseRegressor

N_TRUE, NOISE = 10, 0.3


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def peak(X):
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / X.nbytes:.2f} x X"


def report(name, seconds, found, true, note):
    accuracy, false_alarms = recovery(found, true)
    print(f"  {name}: {seconds:.2f} s, {accuracy:.0f}% found, {false_alarms:.0f}% false, {note}")


def time_ours(model, X, y, true):
    _, seconds = timed(model.fit, X, y)
    note = f"{model.status_}, gap {model.gap_ / model.objective_:.2g} of the objective, {peak(X)}"
    report(" ".join(repr(model).split()), seconds, model.support_, true, note)
    return seconds


def time_abess(kind, X, y, true, ours):
    import abess

    peer, seconds = timed(getattr(abess, kind)(support_size=[N_TRUE], thread=0).fit, X, y)
    note = f"{seconds / ours:.1f} times ours, {peak(X)}"
    report("abess", seconds, np.flatnonzero(peer.coef_), true, note)


def time_lasso(X, y, true, ours):
    """The default path of 100 penalties, scored at the first point with enough columns."""
    (_, path, _), seconds = timed(lasso_path, X, y - y.mean(), copy_X=False)
    found = lasso_support(path, N_TRUE)
    report("lasso_path", seconds, found, true, f"{seconds / ours:.1f} times ours")


def regression(args):
    X, y, true = planted(10_000 // args.shrink, 50_000 // args.shrink, N_TRUE, NOISE, args.seed)
    print(f"Regression, {X.shape}")
    ours = time_ours(SparseRegressor(n_nonzero=N_TRUE, gamma=len(y) ** -0.5), X, y, true)
    time_ours(SparseRegressor(), X, y, true)
    if "lasso" in args.peers:
        time_lasso(X, y, true, ours)
    if "abess" in args.peers:
        time_abess("LinearRegression", X, y, true, ours)


def classification(args):
    X, y, true = planted(10_000 // args.shrink, 10_000 // args.shrink, N_TRUE, NOISE, args.seed)
    print(f"Classification, {X.shape}")
    options = {"n_nonzero": N_TRUE, "gamma": len(y) ** -0.5, "time_limit": args.time_limit}
    seconds = [
        time_ours(SparseClassifier(loss=loss, **options), X, y > 0, true)
        for loss in ("logistic", "hinge", "squared_hinge")
    ]
    if "abess" in args.peers:
        time_abess("LogisticRegression", X, (y > 0).astype(int), true, seconds[0])


def main():
    groups = {"regression": regression, "classification": classification}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups), help=", ".join(groups))
    parser.add_argument("--shrink", type=int, default=1, help="divide rows and columns by this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, default=60, help="for each classifier")
    parser.add_argument("--peers", nargs="*", default=["lasso", "abess"], help="lasso, abess")
    args = parser.parse_args()
    for group in args.groups:
        with ProcessPoolExecutor(max_workers=1) as pool:
            pool.submit(groups[group], args).result()


if __name__ == "__main__":
    main()
