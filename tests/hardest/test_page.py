import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

from optitrees import explain_hardest

NAME, LEVEL = 'Na <135 & "low"', "</script><script>alert('O')</script>"


def explain(spread, factor):
    X = pd.DataFrame({NAME: [LEVEL, "plain"] * 200})
    y = spread * np.random.default_rng(1).normal(size=400) * np.where(X[NAME] == LEVEL, factor, 1)
    return explain_hardest(X, y, estimator=DummyRegressor(), random_state=0)


def test_page_shows_the_held_out_figures_and_keeps_text_as_text(open_page, tmp_path):
    found = explain(1, 6)
    html = found.to_html(tmp_path / "hardest.html")
    assert (tmp_path / "hardest.html").read_text(encoding="utf-8") == html
    page, top = open_page(html), found.subgroups.iloc[0]
    page.keyboard.press("Tab")
    row = page.locator(":focus tbody tr").inner_text()
    assert f"{NAME} = {LEVEL}" in row
    assert f"{top.hard_rate_low:.0%} to {top.hard_rate_high:.0%}" in row
    assert page.locator("#columns").inner_text() == f"{NAME}: 100%"


def test_page_without_a_finding_says_so(open_page):
    page = open_page(explain(1, 1).to_html())
    assert page.locator(".lead").inner_text().startswith("No subgroup found")
    assert page.locator("h2").all_inner_texts() == ["Not confirmed"]


def test_page_of_an_exact_fit_has_no_figures(open_page):
    page = open_page(explain(0, 1).to_html())
    assert "predicts every row exactly" in page.locator(".lead").inner_text()
    assert page.locator("table").count() == 0
