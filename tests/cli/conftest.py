from typing import NamedTuple

import pandas as pd
import pytest

from optitrees.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Run the command in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run_(line, *more):
        status = main([*line.split(), *more])
        out, err = capsysbinary.readouterr()
        return Run(status, out.decode(errors="replace"), err.decode())

    return run_


@pytest.fixture
def fit(run):
    def fit_(file, *flags):
        return run(f"fit {file} --target outcome --solver exact --complexity 0 --jobs 1", *flags)

    return fit_


@pytest.fixture
def refused():
    def check(result, *words, status=1):
        assert (result.status, result.out) == (status, "")
        assert result.err.startswith("error: ") and result.err.count("\n") == 1
        assert all(word in result.err for word in words), result.err

    return check


@pytest.fixture
def table():
    """Patients are admitted if they are in the Café ward with a lactate above 2.5 or missing."""
    rows = [
        (ward, lactate, platelets)
        for ward in ("Café", "None", "North wing")
        for lactate, platelets in [(-0.5, 900), (2.25, 1500), (2.75, 900), (3.5, 1500), (None, 900)]
    ]
    frame = pd.DataFrame(rows, columns=["ward", "lactate", "platelets"])
    admitted = (frame.ward == "Café") & ~(frame.lactate <= 2.5)
    return frame.assign(outcome=admitted.map({True: "admit", False: "home"}))
