"""Test accuracy at depth 4 beside CART, both tuned, over five 75/25 splits of each set."""

import numpy as np
from common import data_parser, load_folder, one_hot, print_header, print_row
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

from optitrees import OptimalTreeClassifier

DEPTH, N_SPLITS = 4, 5


def tuned_cart(X, y, seed):
    """Five-fold cross-validation chooses among all the prunings of CART's tree."""
    cart = DecisionTreeClassifier(max_depth=DEPTH, random_state=seed)
    alphas = np.unique(cart.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0))
    between = np.sqrt(alphas * np.append(alphas[1:], 2 * alphas[-1]))
    folds = KFold(5, shuffle=True, random_state=seed)
    return GridSearchCV(cart, {"ccp_alpha": between[::-1]}, cv=folds).fit(X, y).best_estimator_


def compare(X, y, seed, solver):
    """The accuracy, in percent, and the leaves of CART and then of our tree."""
    train, test = train_test_split(np.arange(len(y)), test_size=0.25, random_state=seed)
    coded, y = one_hot(X).to_numpy(), y.to_numpy()
    cart = tuned_cart(coded[train], y[train], seed)
    ours = OptimalTreeClassifier(max_depth=DEPTH, solver=solver, random_state=seed)
    ours.fit(X.iloc[train], y[train])
    scores = 100 * cart.score(coded[test], y[test]), 100 * ours.score(X.iloc[test], y[test])
    return *scores, cart.get_n_leaves(), ours.get_n_leaves()


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--solver", default="local_search")
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + N_SPLITS)
    print_header("Set", "CART, %", "optitrees, %", "Difference", "CART leaves", "optitrees leaves")

    def report(name, cart, ours, *leaves):
        cells = f"{cart:.1f}", f"{ours:.1f}", f"{ours - cart:+.2f}"
        print_row(name, *cells, *(f"{count:.1f}" for count in leaves))

    results = []
    for name, X, y in load_folder(arguments.data, "uci", arguments.sets):
        results.append([compare(X, y, seed, arguments.solver) for seed in seeds])
        report(name, *np.mean(results[-1], axis=0))
    report("**Mean**", *np.mean(results, axis=(0, 1)))


if __name__ == "__main__":
    main()
