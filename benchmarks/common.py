"""What the benchmarks share: the data sets under ``--data DIR``, a timer, and Markdown tables."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

#: The proven fewest training errors on `continuous/`, by depth.
OPTIMA = {
    "avila": {2: 4781, 3: 4329, 4: 3731},
    "bank": {2: 82, 3: 19, 4: 0},
    "bean": {2: 3667, 3: 1406, 4: 946},
    "eeg": {2: 4012, 3: 3495, 4: 2934},
    "fault": {2: 647, 3: 494, 4: 386},
    "htru": {2: 300, 3: 275, 4: 243},
    "page": {2: 200, 3: 125, 4: 91},
    "raisin": {2: 91, 3: 76, 4: 59},
    "segment": {2: 786, 3: 208, 4: 76},
    "wilt": {2: 37, 3: 18, 4: 2},
}


def data_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that has ``--data`` and ``--sets``; add a benchmark's own arguments to it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="holds continuous/, uci/, ...")
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    return parser


def load(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The columns and labels of a set such as ``"uci/car"``. Only an empty cell is missing."""
    table = pd.read_csv(data / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return table.drop(columns="target"), table["target"]


def load_folder(
    data: Path, folder: str, only: Sequence[str] | None = None
) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """The name, columns and labels of each set in a folder."""
    names = sorted(path.name.removesuffix(".csv.gz") for path in (data / folder).glob("*.csv.gz"))
    if not names:
        raise SystemExit(f"There is no .csv.gz file in {data / folder}.")
    for name in names:
        if not only or name in only:
            yield name, *load(data, f"{folder}/{name}")


def one_hot(X: pd.DataFrame) -> pd.DataFrame:
    """A table as scikit-learn's trees need it. Missing numbers stay; a missing level is a level."""
    coded = pd.get_dummies(X, dummy_na=True, dtype=float)
    return coded.loc[:, coded.nunique(dropna=False) > 1]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def print_row(*cells: object) -> None:
    """One row of a Markdown table, at once. Floats get three significant digits."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
