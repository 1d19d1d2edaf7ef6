"""Training errors of deep trees for the same time: restarts alone, with kicks, and with all moves.

The whole search runs first. Each lesser search then gets as many restarts as fill the same time.
"""

import time
from unittest import mock

from common import data_parser, geometric_mean, load_folder, print_header, print_row
from sklearn.tree import DecisionTreeClassifier

from optitrees import OptimalTreeClassifier
from optitrees.engines.local_search import refine

WITHOUT = {
    "Restarts alone": {"count_usable_axes": lambda problem: 0, "_KICKS": 0},
    "With kicks": {"count_usable_axes": lambda problem: 0},
}


def errors_and_seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    took = time.process_time() - start
    return int((model.predict(X) != y).sum()), took


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--depth", type=int, default=5)
    parser.add_argument("--restarts", type=int, default=40)
    arguments = parser.parse_args()
    model = OptimalTreeClassifier(
        max_depth=arguments.depth, solver="local_search", complexity=0, random_state=0
    )
    print_header("Set", "CART", *WITHOUT, "With the depth-two move too")
    ratios = []
    for name, X, y in load_folder(arguments.data, "continuous", arguments.sets):
        model.set_params(n_restarts=2).fit(X[::10], y[::10])  # loads the kernels
        results = [errors_and_seconds(model.set_params(n_restarts=arguments.restarts), X, y)]
        for changes in WITHOUT.values():
            with mock.patch.multiple(refine, **changes):
                _, took = errors_and_seconds(model.set_params(n_restarts=10), X, y)
                model.set_params(n_restarts=round(10 * results[-1][1] / took))
                results.insert(-1, errors_and_seconds(model, X, y))
        cart = DecisionTreeClassifier(max_depth=arguments.depth, random_state=0)
        cells = (f"{errors} in {took:.1f} s" for errors, took in results)
        print_row(name, errors_and_seconds(cart, X, y)[0], *cells)
        ratios.append([(errors + 1) / (results[0][0] + 1) for errors, _ in results])
    means = (f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))
    print_row("Geometric mean of errors + 1, relative", "", *means)


if __name__ == "__main__":
    main()
