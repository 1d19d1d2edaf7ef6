"""False alarms of triage rules beside CART with swept class weights, in training and in test."""

import numpy as np
import triage_data
from common import print_header, print_row


def training(arguments):
    print_header("Set", "Depth", "Rule", "CART", "Fewer", "Splits with more")
    for depth in arguments.depths:
        saved = []
        for name in arguments.sets:
            seeds = range(arguments.splits)
            rows = triage_data.beside_cart(
                arguments, name, depth, seeds, shape="tree", complexity=0
            )
            ours, cart = rows.train_alarms, rows.cart_train_alarms
            saved.append(1 - ours.sum() / cart.sum() if cart.any() else 0.0)
            shares = (f"{share:.1%}" for share in (ours.mean(), cart.mean()))
            print_row(name, depth, *shares, f"{saved[-1]:.0%}", (ours > cart).sum())
        print_row("Mean", depth, "", "", f"{np.mean(saved):.0%}", "")


def new_rows(arguments):
    titles = "Sensitivity", "False alarms", "CART, matched", "Fewer", "Fewer than a mixture"
    print_header("Set", "Depth", *titles, "CART at the floor")
    for depth in arguments.depths:
        saved = []
        for name in arguments.sets:
            seeds = range(arguments.splits)
            mean = triage_data.beside_cart(
                arguments, name, depth, seeds, shape=arguments.shape
            ).mean()
            saved.append(1 - mean.alarms / mean[["best", "mixed"]])
            shares = (f"{share:.1%}" for share in mean[["sensitivity", "alarms", "best"]])
            cart = f"{mean.cart_sensitivity:.1%}, {mean.cart_alarms:.1%}"
            print_row(name, depth, *shares, *map("{:.0%}".format, saved[-1]), cart)
        print_row("Mean", depth, "", "", "", *map("{:.0%}".format, np.mean(saved, axis=0)), "")


def head_injury(arguments):
    rows = triage_data.beside_cart(arguments, "headInjury", 3, range(arguments.splits))
    print_header("Method", "Test sensitivity", "Test specificity", "Splits at 0.93 and 0.3")
    for method, prefix in (("Triage rule", ""), ("CART, depth 3", "cart_")):
        sensitivity, specificity = rows[f"{prefix}sensitivity"], 1 - rows[f"{prefix}alarms"]
        met = ((sensitivity >= 0.93) & (specificity >= 0.3)).sum()
        print_row(
            method,
            f"{sensitivity.mean():.3f}",
            f"{specificity.mean():.3f}",
            f"{met} of {len(rows)}",
        )


if __name__ == "__main__":
    studies = {"training": training, "test": new_rows, "head-injury": head_injury}
    parser = triage_data.parser(__doc__, triage_data.SETS, 3)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--shape", default="auto", help="of the rules in the test study")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
