"""How often the floor fails on a simulated population, with and without `confidence`."""

import argparse
import warnings

import numpy as np
from common import print_header, print_row

from optitrees import TriageRuleClassifier

FLOOR = 0.95


def measurements(rng, is_case):
    """Six normal columns. Cases are higher in three of them."""
    return rng.normal(size=(len(is_case), 6)) + np.outer(is_case, [2, 1.2, 0.8, 0, 0, 0])


def findings(rng, is_case):
    """Ten yes-or-no findings. Seven are commoner in cases."""
    in_cases = [0.7, 0.6, 0.5, 0.4, 0.3, 0.3, 0.2, 0.06, 0.06, 0.06]
    return 1.0 * (rng.random((len(is_case), 10)) < np.where(is_case[:, None], in_cases, 0.06))


def study(population, n_cases, seed, **parameters):
    """A rule's sensitivity and specificity on 50,000 new cases and as many controls."""
    rng = np.random.default_rng(seed)
    y, new = np.arange(n_cases + 1000) < n_cases, np.arange(100_000) < 50_000
    rule = TriageRuleClassifier(min_sensitivity=FLOOR, random_state=seed, **parameters)
    flagged = rule.fit(population(rng, y), y).predict(population(rng, new))
    return flagged[new].mean(), 1 - flagged[~new].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=50, help="with confidence; a fifth without")
    n_studies = parser.parse_args().studies
    warnings.filterwarnings("ignore", "The rule flags nearly everyone")
    print_header(
        "Population", "Cases", "confidence", "Under the floor", "Sensitivity", "Specificity"
    )
    for population in (measurements, findings):
        for n_cases in (120, 500):
            for confidence, n in ((0.95, n_studies), (None, n_studies // 5)):
                found = np.array(
                    [study(population, n_cases, k, confidence=confidence) for k in range(n)]
                )
                failed, means = (
                    (found[:, 0] < FLOOR).sum(),
                    map("{:.3f}".format, found.mean(axis=0)),
                )
                print_row(population.__name__, n_cases, confidence, f"{failed} of {n}", *means)
