"""Which hours of bike rental are hard to predict, and are they still hard a year later?

    python benchmarks/hardest_bike.py --data DIR

Hours of one day are not independent, as explain_hardest takes rows to be. So it sees 2011 only, and
each subgroup is measured again on 2012, under the same model refitted to that year.
"""

import numpy as np
from common import data_parser, load, print_header, print_row
from sklearn.ensemble import HistGradientBoostingRegressor

from optitrees import explain_hardest

HARD_FRACTION = 0.2


def by_year(X, y, estimator):
    """The result for 2011; and the rows of 2012, with their own out-of-fold losses."""
    first, second = X["yr"] == 0, X["yr"] == 1
    found = explain_hardest(X[first], y[first], HARD_FRACTION, estimator, random_state=0)
    later = explain_hardest(X[second], y[second], HARD_FRACTION, estimator, 1, random_state=0)
    return found, X[second], later.losses


def report(title, found, later, losses):
    print(f"\n### {title}\n\nMean absolute error in 2011: {found.losses.mean():.1f}.\n")
    hard, leaves = losses > np.quantile(losses, 1 - HARD_FRACTION), found.tree.apply(later)
    print_header("Subgroup", "Rows", "Mean error", "Hard in 2011", "Hard in 2012")
    for line in found.subgroups.query("confirmed").itertuples():
        print_row(
            f"`{line.rule}`",
            f"{line.row_share:.0%}",
            f"{line.mean_loss:.0f}",
            f"{line.hard_rate:.0%} ({line.hard_rate_low:.0%} to {line.hard_rate_high:.0%})",
            f"{hard[leaves == line.leaf].mean():.0%}",
        )


def main():
    X, y = load(data_parser(__doc__).parse_args().data, "regression/bike_sharing_hourly")
    X = X.drop(columns="dteday").astype({"workingday": bool, "holiday": bool})
    report("Stable regression", *by_year(X, y, None))
    slot = X["workingday"].map({True: "work ", False: "free "}) + X["hr"].astype(str)
    report("With a level for each hour and kind of day", *by_year(X.assign(slot=slot), y, None))
    report("Gradient boosting", *by_year(X, y, HistGradientBoostingRegressor(random_state=0)))


if __name__ == "__main__":
    main()
