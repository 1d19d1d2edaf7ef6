"""Simulated patients, whose true risk is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from optitrees import TriageRuleClassifier


def clinic(n_rows, seed=0):
    """A messy table, its labels ("scan" is rare), and each row's true risk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, n_rows),
            "lactate": rng.lognormal(0, 0.5, n_rows).round(1),
            "vomits": rng.random(n_rows) < 0.15,
            "ward": rng.choice(["a", "b", "O'Neil"], n_rows),
        }
    )
    risk = expit(-4 + 2.5 * (X.age > 65) + 3 * (X.lactate > 1.8) + 2.5 * X.vomits).to_numpy()
    X["lactate"] = X.lactate.mask(rng.random(n_rows) < 0.05)
    return X, np.where(rng.random(n_rows) < risk, "scan", "home"), risk


def findings(n_rows, seed=0):
    """Eight yes-or-no findings. Any one of the first six raises the risk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 8)) < 0.07).add_prefix("sign ")
    return X, rng.random(n_rows) < np.where(X.iloc[:, :6].any(axis=1), 0.3, 0.002)


def quick(**parameters):
    defaults = {"n_restarts": 10, "random_state": 0, "solver": "local_search"}
    return TriageRuleClassifier(**(defaults | parameters))
