"""Training errors of local search at depth 3, between CART's and the proven optimum."""

import time

import numpy as np
from common import OPTIMA, data_parser, load_folder, print_header, print_row
from sklearn.tree import DecisionTreeClassifier

from optitrees import OptimalTreeClassifier


def errors(model, X, y):
    return int((model.fit(X, y).predict(X) != y).sum())


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print_header("Set", "CART", "Optimum", "Local search, each seed", "Gap closed, %", "CPU s")
    shares = []
    for name, X, y in load_folder(arguments.data, "continuous", arguments.sets):
        cart = errors(DecisionTreeClassifier(max_depth=3, random_state=0), X, y)
        model = OptimalTreeClassifier(max_depth=3, solver="local_search", complexity=0)
        model.set_params(n_restarts=4).fit(X, y).set_params(n_restarts=100)  # loads the kernels
        start = time.process_time()
        ours = [errors(model.set_params(random_state=s), X, y) for s in range(arguments.seeds)]
        each = (time.process_time() - start) / arguments.seeds
        shares.append(100 * (cart - np.mean(ours)) / (cart - OPTIMA[name][3]))
        print_row(name, cart, OPTIMA[name][3], ", ".join(map(str, ours)), f"{shares[-1]:.1f}", each)
    print(f"\nOn average {np.mean(shares):.1f}% of the gap is closed.")


if __name__ == "__main__":
    main()
