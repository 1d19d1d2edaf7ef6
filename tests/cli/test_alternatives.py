"""`optitrees alternatives`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optitrees import load, near_optimal_trees

FLAGS = "--max-depth 2 --complexity 0.01 --jobs 1 -o m.json --ordered stage=I,II,III,IV"
FIND = "alternatives m.json data.csv -t outcome --tolerance 0.1"


@pytest.fixture
def study(run):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=80)
    X = pd.DataFrame(
        (severity + rng.normal(0, 0.3, (2, 80))).T.round(1), columns=["costly", "cheap"]
    )
    X["stage"] = pd.cut(severity + rng.normal(0, 0.3, 80), 4, labels=["I", "II", "III", "IV"])
    X["site"], X.loc[:5, "cheap"] = pd.Categorical(rng.integers(1, 4, 80)), np.nan
    y = np.where(severity > 0.2, "admit", "home")
    X.assign(outcome=y).to_csv("data.csv", index=False)
    assert run(f"fit data.csv -t outcome --categorical site {FLAGS}").status == 0
    return X, y


def test_it_finds_the_set_that_python_does(run, study):
    expected = near_optimal_trees(load("m.json"), *study, 0.1).without("costly")
    result = run(f"{FIND} --without costly --show 2 -o other.json --report page.html")
    assert (result.status, result.err) == (0, "") and expected.count > 2
    assert result.out.startswith(str(expected)) and result.out.count("Objective ") == 2
    assert load("other.json").to_text() == expected.best()[0].to_text()
    assert f"{expected.count:,} trees without costly" in Path("page.html").read_text()


def test_mistakes_are_refused(run, study, refused):
    refused(run(f"{FIND} --without Costlier"), "'Costlier' is not a column")
    refused(run(f"{FIND} --tolerance -1"), "tolerance must be")
    none = "--without costly --without cheap --without stage"
    refused(run(f"{FIND} {none} -o other.json"), "No tree is left")
    assert not Path("other.json").exists()


def test_an_identifier_is_not_called_empty_and_another_table_is_warned_of(run, study):
    table = pd.read_csv("data.csv").assign(patient=[f"p{k}" for k in range(80)])
    table.to_csv("data.csv", index=False)
    assert "like an identifier" in run(f"fit data.csv -t outcome {FLAGS}").err
    result = run(FIND)
    assert (result.status, result.err) == (0, "")
    table[:50].to_csv("data.csv", index=False)
    assert "fitted on other rows" in run(FIND).err
