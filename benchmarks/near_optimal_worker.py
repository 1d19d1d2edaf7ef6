"""Time one enumerator on one set, and print the outcome as JSON. `near_optimal.py` runs this."""

import importlib
import json
import resource
import sys
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from exact_worker import as_binary

Job = dict[str, Any]


def by_arborenum(job: Job, X: np.ndarray, y: np.ndarray) -> int:
    """Its exact mode: the lookahead reaches the leaves."""
    from arborenum import ArborEnum

    model = ArborEnum()
    limits = {
        "lambda_reg": job["penalty"] / len(y),
        "depth_budget": job["depth"],
        "lookahead_k": job["depth"] - 1,
        "root_budget": job["best"] + job["slack"],
        "majority_leaf_only": True,
    }
    if job["binary"]:
        model.fit_binarized(X, y, **limits)
    else:
        model.fit(X, y, proxy_mode="continuous", **limits)
    return int(model.count_trees())


def our_set(job: Job, X: np.ndarray, y: np.ndarray) -> Any:
    from optitrees import OptimalTreeClassifier, near_optimal_trees

    model = OptimalTreeClassifier(max_depth=job["depth"], complexity=job["penalty"] / len(y))
    trees = near_optimal_trees(model, X, y, job["slack"] / len(y), idle_splits=True)
    # The peers pay for each leaf, and a tree has one more leaf than it has splits.
    assert (
        trees.is_complete and round(trees.best_objective * len(y)) + job["penalty"] == job["best"]
    )
    return trees


def count_every_threshold(trees: Any, X: np.ndarray) -> int:
    """Count each tree once for each choice among all the table's cuts that divides its rows so."""
    ranks = [np.unique(column, return_inverse=True)[1] for column in X.T]

    def choices(node: Any, rows: np.ndarray) -> int:
        if not hasattr(node, "split"):
            return 1
        is_left = X[rows, node.split.feature] <= node.split.threshold
        own, left, right = ranks[node.split.feature], rows[is_left], rows[~is_left]
        n_cuts = int(own[right].min() - own[left].max())
        return n_cuts * choices(node.left, left) * choices(node.right, right)

    splits, every_row = trees._source.forest.splits, np.arange(len(X))
    return sum(choices(splits.node(shape), every_row) for shape in trees._members.census.listed())


def count(job: Job) -> Job:
    frame = pd.read_csv(job["file"])
    y = pd.factorize(frame.pop("target"), sort=True)[0]
    X = (
        frame.to_numpy(np.float64)
        if not job["binary"]
        else np.hstack([as_binary(frame[name]) for name in frame]).astype(np.uint8)
    )
    is_ours = job["solver"] == "optitrees"
    trees = is_ours and our_set(job, X, y)  # This loads or compiles the kernels.
    if not is_ours:
        importlib.import_module("arborenum")
    times: list[float] = []
    while not times or (sum(times) < 1 and len(times) < 25):
        start = time.perf_counter()
        n_trees = our_set(job, X, y).count if is_ours else by_arborenum(job, X, y)
        times.append(time.perf_counter() - start)
    outcome = {"seconds": float(np.median(times)), "count": n_trees, "as_peer": n_trees}
    if is_ours and not job["binary"]:
        outcome["as_peer"] = count_every_threshold(trees, X)
    return outcome


def use(job: Job) -> Job:
    """All that a user waits for, from an unfitted model on."""
    from sklearn.datasets import make_classification

    from optitrees import OptimalTreeClassifier, near_optimal_trees

    model = OptimalTreeClassifier(max_depth=3, complexity=job["complexity"], random_state=0)
    X, y = make_classification(1000, 20, n_informative=job["informative"], random_state=job["seed"])
    for table in (X[:, :2], X):  # The first table loads the kernels.
        start = time.perf_counter()
        trees = near_optimal_trees(model, table, y, tolerance=0.01 * (table is X))
        diverse, usage = trees.diverse(5), trees.column_usage
    return {
        "seconds": time.perf_counter() - start,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6,
        "price": diverse[0].complexity_,
        "count": trees.count_range[0],
        "complete_within": trees.complete_within,
        "exact_shares": bool(usage.share_is_exact.all()),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    request = json.loads(sys.argv[1])
    print(json.dumps(count(request) if "file" in request else use(request)))
