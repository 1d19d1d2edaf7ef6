"""Time HiGHS and CP-SAT to a proof: both formulations at depth 2, and then with constraints.

    python benchmarks/mio_proofs.py --data DIR [--parts formulations constraints] [--solvers cp_sat]

A time is that of a whole `fit` with no penalty, so it includes the warm start and model building.
"""

import time
import warnings

from common import data_parser, geometric_mean, load, print_header, print_row
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from optitrees import OptimalTreeClassifier

SHIPPED = {"iris": load_iris, "wine": load_wine, "breast_cancer": load_breast_cancer}
SETS = ["iris", "wine", "haberman", "monks_1"]
CONSTRAINED = [
    ("iris", {"max_depth": 3, "max_features_used": 2}),
    ("wine", {"max_depth": 2, "max_features_used": 2}),
    ("haberman", {"max_depth": 2, "min_recall": {2: 0.95}}),
    ("breast_cancer", {"max_depth": 1, "min_recall": {0: 0.99}}),
    ("breast_cancer", {"max_depth": 2, "min_recall": {0: 0.99}}),
    ("iris", {"max_depth": 1, "split": "hyperplane"}),
    ("wine", {"max_depth": 1, "split": "hyperplane"}),
]


def table(name, folder):
    if name in SHIPPED:
        return SHIPPED[name](return_X_y=True, as_frame=True)
    return load(folder, f"uci/{name}")


def time_fit(X, y, solver, **parameters):
    """The fitted model, its seconds, and those with the range of errors if there is no proof."""
    model = OptimalTreeClassifier(complexity=0, random_state=0, **parameters)
    model.set_params(solver="local_search").fit(X, y)  # loads the kernels
    OptimalTreeClassifier(solver=solver, complexity=0).fit([[0], [1]], [0, 1])  # and the solver
    start = time.perf_counter()
    model.set_params(solver=solver).fit(X, y)
    seconds = time.perf_counter() - start
    errors = f"{model.lower_bound_ * len(y):.0f} to {model.objective_ * len(y):.0f} errors"
    notes = {"optimal": "", "restricted": " (restricted)"}
    return model, seconds, f"{seconds:.2f}" + notes.get(model.status_, f" (no proof: {errors})")


def compare_formulations(solver, options):
    limits = {"tight": options.limit, "paper": options.paper_limit}
    ratios, is_floor = {}, False
    print_header("Solver", "Set", "Size", "Fewest errors", "Tight, s", "Paper's, s")
    for name in options.sets or SETS:
        X, y = table(name, options.data)
        optimum = time_fit(X, y, "exact", max_depth=2)[0].objective_
        shared = {"max_depth": 2, "n_jobs": options.n_jobs}
        runs = [
            time_fit(X, y, solver, formulation=f, time_limit=limits[f], **shared) for f in limits
        ]
        (tight, paper), seconds, cells = zip(*runs, strict=True)
        if not all(model.lower_bound_ <= optimum <= model.objective_ for model in (tight, paper)):
            raise SystemExit(f"{solver} contradicts the exact search on {name}.")
        print_row(solver, name, "{} x {}".format(*X.shape), round(optimum * len(y)), *cells)
        if tight.status_ == "optimal":  # else the ratio would be no floor
            ratios[name] = min(seconds[1], limits["paper"]) / seconds[0]
            is_floor |= paper.status_ != "optimal"
    if ratios:
        ratio = f"{'at least ' * is_floor}{geometric_mean(ratios.values()):.1f}"
        print(f"\n{solver}: tight is {ratio} times faster on {', '.join(ratios)}\n")


def time_constraints(options):
    print_header("Set", "Size", "Parameters", "Errors", *(f"{s}, s" for s in options.solvers))
    shared = {"time_limit": options.constraints_limit, "n_jobs": options.n_jobs}
    for name, parameters in CONSTRAINED:
        if options.sets and name not in options.sets:
            continue
        X, y = table(name, options.data)
        runs = [time_fit(X, y, solver, **parameters, **shared) for solver in options.solvers]
        models, _, cells = zip(*runs, strict=True)
        best = min(model.objective_ for model in models)
        if any(model.lower_bound_ > best for model in models):
            raise SystemExit(f"The solvers contradict each other on {name}.")
        given = ", ".join(f"`{key}={value!r}`" for key, value in parameters.items())
        print_row(name, "{} x {}".format(*X.shape), given, round(best * len(y)), *cells)


def main():
    parser = data_parser(__doc__.splitlines()[0])
    parts, solvers = ["formulations", "constraints"], ["cp_sat", "highs"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--solvers", nargs="+", choices=solvers, default=solvers)
    parser.add_argument("--limit", type=float, default=60, help="for the tight formulation")
    parser.add_argument("--paper-limit", type=float, default=30)
    parser.add_argument("--constraints-limit", type=float, default=10)
    parser.add_argument("--n-jobs", type=int)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "status_ is 'restricted'")
    if "formulations" in options.parts:
        for solver in options.solvers:
            compare_formulations(solver, options)
    if "constraints" in options.parts:
        time_constraints(options)


if __name__ == "__main__":
    main()
