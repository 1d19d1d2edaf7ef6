"""Sets of near-optimal trees, beside ArborEnum in its exact mode. Everything uses one thread.

count   build and count the set, on 0/1 columns and on raw ones
use     find the set, five unlike trees and the use of each column, on generated tables
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import data_parser, print_header, print_row

HERE = Path(__file__).resolve().parent
#: The set, the depth, and in errors: the price of a leaf, the best cost, and the slack above it.
SETS = [
    ("uci/tic_tac_toe", 3, 10, 280, 14),
    ("uci/tic_tac_toe", 4, 10, 250, 25),
    ("uci/tic_tac_toe", 5, 10, 244, 24),
    ("uci/kr_vs_kp", 4, 32, 349, 34),
    ("uci/german_credit", 3, 10, 298, 14),
    ("uci/german_credit", 4, 10, 298, 5),
    ("continuous/bank", 3, 11, 94, 5),
    ("continuous/raisin", 3, 7, 116, 6),
    ("continuous/wilt", 3, 43, 117, 6),
]
#: The informative columns of 20, the seed, and `complexity`.
TABLES = [(2, 0, "auto"), (2, 1, "auto"), (5, 0, "auto"), (5, 1, "auto"), (5, 0, 0), (2, 0, 0)]


def run(python: str, **job: Any) -> dict[str, Any]:
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | threads | {"PYTHONPATH": str(HERE.parent)}
    command = [python, str(HERE / "near_optimal_worker.py"), json.dumps(job)]
    output = subprocess.check_output(command, env=environment, text=True)
    return json.loads(next(line for line in output.splitlines() if line.startswith("{")))


def count(args: argparse.Namespace) -> None:
    print_header("Set", "Depth", "Trees", "optitrees, s", "ArborEnum, s", "Ratio", "Its count")
    for path, depth, penalty, best, slack in SETS:
        folder, name = path.split("/")
        if args.sets and name not in args.sets:
            continue
        job = {"file": str(args.data / f"{path}.csv.gz"), "binary": folder == "uci"}
        job |= {"depth": depth, "penalty": penalty, "best": best, "slack": slack}
        ours = run(sys.executable, solver="optitrees", **job)
        peer = run(args.peer_python, solver="arborenum", **job)
        times = ours["seconds"], peer["seconds"], peer["seconds"] / ours["seconds"]
        print_row(name, depth, f"{ours['count']:,}", *times, f"{peer['count']:,}")
        if ours["as_peer"] != peer["count"]:
            raise SystemExit(f"Counted as ArborEnum does, our set has {ours['as_peer']:,} trees.")


def use(args: argparse.Namespace) -> None:
    titles = "Informative columns", "Seed", "`complexity`", "Trees", "Complete within", "Shares"
    print_header(*titles, "Seconds", "Peak MB")
    for informative, seed, complexity in TABLES:
        done = run(sys.executable, informative=informative, seed=seed, complexity=complexity)
        price = f"auto: {done['price']:.2g}" if complexity == "auto" else complexity
        shares = "exact" if done["exact_shares"] else "estimated"
        figures = f"{done['count']:,}", done["complete_within"], shares
        print_row(informative, seed, price, *figures, done["seconds"], done["megabytes"])


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--only", choices=["count", "use"])
    parser.add_argument("--peer-python", default=sys.executable, help="has arborenum")
    arguments = parser.parse_args()
    for part in (count, use):
        if arguments.only in (None, part.__name__):
            part(arguments)
            print()
