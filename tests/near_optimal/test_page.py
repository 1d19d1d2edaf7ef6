"""The page of a set, in a browser."""

import itertools

import numpy as np
import pandas as pd
import pytest

from optitrees import OptimalTreeClassifier, near_optimal_trees

NAMES = ["costly", "cheap", "<b>age</b>", "</script><script>alert(1)</script>"]


@pytest.fixture(scope="module")
def trees():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=120)
    noisy = signal[:, None] + rng.normal(0, [0.3, 0.35, 0.45, 2], (120, 4))
    X = pd.DataFrame(noisy.round(1), columns=NAMES)
    model = OptimalTreeClassifier(max_depth=2, complexity=0.005)
    return near_optimal_trees(model, X, np.where(signal > 0, "<i>ill", "well"), tolerance=0.06)


def each_combination(page, trees):
    """The line that the page shows, the objective of its tree, and the true best tree."""
    for ticks in itertools.product([True, False], repeat=len(NAMES)):
        for name, tick in zip(NAMES, ticks, strict=True):
            page.get_by_role("checkbox", name=name, exact=True).set_checked(tick)
        absent = [name for name, tick in zip(NAMES, ticks, strict=True) if not tick]
        shown = page.locator("[data-tree]:visible").all_inner_texts()
        assert len(shown) <= 1 and not any(name in text for text in shown for name in absent)
        case = page.locator("[data-case]:visible").get_attribute("data-case")
        yield case, "".join(shown), trees.without(absent).best()


def test_every_combination_shows_the_best_tree_left(trees, open_page):
    page = open_page(trees.to_html(title="<u>Tests</u>", noun="patients"))
    assert page.locator("h1").inner_text() == "<u>Tests</u>" and not page.locator("b, u").count()
    cases = set()
    for case, text, best in each_combination(page, trees):
        cases.add(case)
        assert case == ("best" if best else "none")
        assert f"patients is {best[0].objective_:.4g}" in text if best else not text
    assert cases == {"best", "none"}


def test_a_page_that_cannot_hold_every_answer_says_which_are_unproven(
    trees, open_page, monkeypatch
):
    monkeypatch.setattr("optitrees.near_optimal.page.MOST_TREES", 2)
    cases = set()
    for case, text, best in each_combination(open_page(trees.to_html()), trees):
        cases.add(case)
        assert case != "none" or not best
        assert case != "best" or f"is {best[0].objective_:.4g}" in text
    assert {"best", "unknown"} <= cases


def test_the_page_of_an_incomplete_set_claims_no_proof(open_page):
    X = pd.DataFrame({"site": [f"s{k % 15}" for k in range(90)], "x": np.arange(90) % 4})
    with pytest.warns(UserWarning, match="not proven complete"):
        found = near_optimal_trees(
            OptimalTreeClassifier(max_depth=1, complexity=0), X, X.index % 3 > 0
        )
    page = open_page(found.to_html(labels={"site": "Hospital"}))
    assert "not proven that there is no better" in page.locator("#verdict").inner_text()
    page.get_by_label("Hospital").uncheck()
    assert "not proven that there is none" in page.locator("#verdict").inner_text()
