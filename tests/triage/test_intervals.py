import math

import numpy as np
import pytest

from optitrees.triage import intervals


@pytest.mark.parametrize(
    ("count", "total", "lower", "upper"),
    [
        (81, 263, 0.2527, 0.3676),
        (15, 148, 0.0578, 0.1617),
        (0, 20, 0, 0.1684),
        (1, 29, 0.0009, 0.1776),
    ],
)
def test_share_matches_newcombe_1998(count, total, lower, upper):
    found = intervals.share(count, total, 0.95)
    assert found[1:] == pytest.approx((lower, upper), abs=5e-5)


def test_ratio_matches_koopman_1984():
    assert intervals.ratio(36, 40, 16, 80, 0.95) == pytest.approx((4.5, 2.94, 7.15), abs=5e-3)


def test_paired_difference_matches_fagerland_2014():
    found = intervals.paired_difference(1, 7, 21, 0.95)
    assert found == pytest.approx((-0.286, -0.517, -0.026), abs=5e-4)


def test_every_small_table_has_an_interval_around_its_estimate():
    for a, b in np.ndindex(5, 7):
        if a or b:
            estimate, lower, upper = intervals.ratio(a, 4, b, 6, 0.95)
            assert lower <= estimate <= upper and lower < upper
            assert (lower == 0, upper == math.inf) == (a == 0, b == 0)
            if a and b:
                assert intervals.ratio(b, 6, a, 4, 0.95).upper == pytest.approx(1 / lower)
        if a + b <= 6:
            estimate, lower, upper = intervals.paired_difference(a, b, 6, 0.95)
            assert -1 <= lower <= estimate <= upper <= 1 and upper - lower > 0.1
            assert intervals.paired_difference(b, a, 6, 0.95).upper == pytest.approx(-lower)
