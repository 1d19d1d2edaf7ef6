"""Time a default hyperplane fit on two threads, and how it grows with the rows beside CART's.

    python benchmarks/hyperplane_speed.py [--rows 5000 50000]

The data are scikit-learn's `make_classification`: 20 columns, half of them informative, with 5% of
the labels drawn at random.
"""

import argparse
from functools import partial

from common import print_header, print_row, seconds
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from optitrees import OptimalTreeClassifier

N_TEST = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[5_000, 50_000])
    sizes = parser.parse_args().rows
    X, y = make_classification(
        max(sizes) + N_TEST, 20, n_informative=10, flip_y=0.05, random_state=0
    )
    ours = OptimalTreeClassifier(split="hyperplane", n_jobs=2, random_state=0)
    cart = DecisionTreeClassifier(max_depth=ours.max_depth, random_state=0)
    ours.fit(X[:200], y[:200])  # compiles
    print_header("Rows", "Method", "Seconds", "Growth", "Test accuracy, %")
    first: dict[str, float] = {}
    for n_rows in sizes:
        for name, model, repeats in (("OCT-H", ours, 1), ("CART", cart, 5)):
            taken = seconds(partial(model.fit, X[:n_rows], y[:n_rows]), repeats)
            accuracy = 100 * model.score(X[-N_TEST:], y[-N_TEST:])
            print_row(f"{n_rows:,}", name, taken, taken / first.setdefault(name, taken), accuracy)


if __name__ == "__main__":
    main()
