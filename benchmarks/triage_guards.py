"""The guards against overfitting, on splits that no other benchmark uses."""

import pandas as pd
import triage_data
from common import print_header, print_row

GUARDS = [
    {"complexity": 0, "shape": "tree", "n_restarts": 100},
    *({"margin": margin, "reserve": 0} for margin in (0.1, 0.2, 0.3)),
    {"margin": 0.1},
    {},
]

if __name__ == "__main__":
    parser = triage_data.parser(__doc__, triage_data.TUNING, 4)
    parser.set_defaults(depths=[3])
    arguments = parser.parse_args()
    seeds, quick = range(100, 100 + arguments.splits), {"n_restarts": 30, "solver": "local_search"}
    titles = "Sensitivity", "False alarms", "Fewer", "Fewer than a mixture", "Leaves"
    print_header("Guards", *titles)
    for guards in GUARDS:
        sets = pd.DataFrame(
            triage_data.beside_cart(arguments, name, depth, seeds, **(quick | guards)).mean()
            for name in arguments.sets
            for depth in arguments.depths
        )
        print_row(
            ", ".join(f"`{name}={value}`" for name, value in guards.items()) or "Defaults",
            *(f"{share.mean():.1%}" for share in (sets.sensitivity, sets.alarms)),
            *(f"{1 - (sets.alarms / cart).mean():.0%}" for cart in (sets.best, sets.mixed)),
            f"{sets.leaves.mean():.1f}",
        )
