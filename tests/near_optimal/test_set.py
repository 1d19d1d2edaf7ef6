"""What a user does with a set: limits, errors, wording, estimators and pictures."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.tree import DecisionTreeClassifier

from optitrees import (
    OptimalPolicyTree,
    OptimalSurvivalTree,
    OptimalTreeClassifier,
    OptimalTreeRegressor,
    TriageRuleClassifier,
    load,
    near_optimal_trees,
)
from optitrees.engines.near_optimal import store
from optitrees.engines.near_optimal.expansion import ScanExpander
from optitrees.near_optimal import usage

X, Y = load_iris(return_X_y=True, as_frame=True)
X.columns = ["sepal", "sepal_width", "petal", "petal_width"]
MODEL = OptimalTreeClassifier(complexity=0.005)
TIMES = pd.DataFrame({"time": np.exp(X.petal / 2 + X.index % 5), "event": X.index % 4 > 0})


def words(trees):
    return " ".join(str(trees).split())


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (OptimalTreeClassifier(), Y),
        (OptimalTreeRegressor(), X.petal + Y),
        (OptimalSurvivalTree(), TIMES),
        (OptimalPolicyTree(), pd.DataFrame({"a": X.petal, "b": 3.5})),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_trees_are_estimators_like_the_fit(model, y, tmp_path):
    model = clone(model).set_params(max_depth=2, random_state=0, n_restarts=2)
    unfitted = near_optimal_trees(model, X, y)
    assert not hasattr(model, "tree_")
    found = near_optimal_trees(model.fit(X, y), X, y)
    best = found.best()[0]
    assert found.count == unfitted.count and best.get_params() == model.get_params()
    assert best.complexity_ == model.complexity_ and best.status_ == "optimal"
    assert best.objective_ == pytest.approx(model.objective_)
    other = found.sample(random_state=0)[0]
    other.save(tmp_path / "tree.json")
    np.testing.assert_array_equal(load(tmp_path / "tree.json").predict(X), other.predict(X))
    assert "CASE" in other.to_sql() and found.agreement().between(0, 1).all()


def test_numbers_agree_within_a_margin():
    found = near_optimal_trees(OptimalTreeRegressor(max_depth=1, complexity=0), X, Y, 0.1)
    gaps = abs(np.array([tree.predict(X) for tree in found]) - found.best()[0].predict(X))
    np.testing.assert_allclose(found.agreement(within=0.05), (gaps <= 0.05).mean(axis=0))
    assert 0 < found.agreement(within=0.05).min() < found.agreement(within=9).min() == 1


def test_estimates_are_labelled_and_close(monkeypatch):
    exact = near_optimal_trees(MODEL, X, Y, 0.007)
    shares, agreement = exact.column_usage.share, exact.agreement()
    assert 150 < exact.count <= 1000 and agreement.name == "agreement"
    for name, value in {"PANEL": 150, "_MOST_WORK": 0, "_DRAWS_FOR_SHARES": 150}.items():
        monkeypatch.setattr(usage, name, value)
    found = near_optimal_trees(MODEL, X, Y, 0.007)
    assert found.agreement().name == "estimated_agreement" and "(about " in words(found)
    assert not found.column_usage.share_is_exact.all()
    assert abs(found.column_usage.share - shares).max() < 0.15
    assert abs(found.agreement() - agreement).max() < 0.15


def test_the_memory_limit_keeps_the_best_trees_and_says_how_far_it_got():
    whole = near_optimal_trees(MODEL, X, Y, 0.04)
    with pytest.warns(UserWarning, match="not proven complete.*memory_limit"):
        part = near_optimal_trees(MODEL, X, Y, 0.04, memory_limit=1)
    assert not part.is_complete and not part.without("sepal").is_complete
    assert 0 < part.complete_within < 0.04 and part.count < whole.count
    assert part.count >= near_optimal_trees(MODEL, X, Y, part.complete_within - 1e-6).count
    assert "trees were found" in words(part) and "There may be others" in words(part)
    assert "proven that there is no other" in words(whole)
    for name in ("needed", "objective_without"):
        pd.testing.assert_series_equal(*(s.column_usage[name].sort_index() for s in (part, whole)))


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"memory_limit": 1e-6}])
def test_a_search_that_is_stopped_at_once_still_gives_a_tree(limit):
    table, y = make_classification(400, 8, flip_y=0.2, random_state=0)
    model = OptimalTreeClassifier(max_depth=5 if "time_limit" in limit else 3, complexity=0)
    with pytest.warns(UserWarning, match=next(iter(limit))):
        found = near_optimal_trees(model, table, y, **limit)
    best = found.best()[0]
    assert not found.is_complete and found.count >= 1 and found.complete_within == 0
    assert best.objective_ == pytest.approx(1 - best.score(table, y))
    if "time_limit" in limit:
        assert best.status_ == "time_limit" and not found.column_usage.needed.any()
        assert "Every tree asks" not in words(found) and "No tree asks" not in words(found)


def test_ctrl_c_returns_what_was_found(monkeypatch):
    def interrupt(self):
        stop_flags[0].set("interrupted")

    stop_flags, create = [], ScanExpander.__init__
    monkeypatch.setattr(ScanExpander, "expand", interrupt)
    monkeypatch.setattr(
        ScanExpander, "__init__", lambda *args: stop_flags.append(args[-1]) or create(*args)
    )
    with pytest.warns(UserWarning, match="interrupted"):
        found = near_optimal_trees(MODEL, X, Y)
    assert (found.count, found.is_complete) == (1, False)
    assert found.best()[0].objective_ == pytest.approx(clone(MODEL).fit(X, Y).objective_)


def test_a_column_of_many_levels_is_not_called_complete():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"site": rng.choice(list("abcdefghijklmnopqrst"), 400), "x": rng.random(400).round(1)}
    )
    y = table.site.isin(list("adgjmps")) & (table.x > 0.3) ^ (rng.random(400) < 0.1)
    table.loc[:9, "site"] = None
    for complexity in (0.01, "auto"):
        model = OptimalTreeClassifier(max_depth=2, complexity=complexity, random_state=0).fit(
            table, y
        )
        with pytest.warns(UserWarning, match="'site'.*Group rare levels"):
            found = near_optimal_trees(model, table, y)
        best = found.best()[0]
        assert not found.is_complete and best.status_ == "heuristic"
        assert best.score(table, y) >= model.score(table, y) - 0.01
        assert best.objective_ == pytest.approx(found.best_objective)


def test_empty_sets_and_tables_without_a_split():
    empty = near_optimal_trees(MODEL, X, Y).without("petal", "petal_width")
    assert empty.count == 0 and "No tree without petal and petal_width is within" in words(empty)
    assert empty.best(2) == empty.diverse(2) == empty.sample(2) == empty.families() == []
    assert not empty.column_usage.needed.any() and "No tree without" in empty.to_html()
    with pytest.raises(ValueError, match="empty"):
        empty.agreement()
    for model, table in [(clone(MODEL).set_params(max_depth=0), X), (MODEL, X * 0)]:
        leaf = near_optimal_trees(model, table, Y)
        assert leaf.count == 1 and leaf.diverse()[0].get_n_leaves() == 1
        assert "1 tree is within" in leaf.to_html()


def test_pictures():
    found = near_optimal_trees(MODEL, X, Y, 0.007)
    ax, shown = found.plot(Figure().subplots()), found.column_usage.query("share > 0")
    assert [label.get_text() for label in ax.get_yticklabels()] == shown.index.tolist()
    assert [bar.get_width() for bar in ax.patches] == shown.share.tolist()
    heights, edges, _ = found.plot_agreement(ax=Figure().subplots()).patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1 - found.agreement().mean())


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        (MODEL, {"tolerance": -0.01}, "tolerance must be .* 0 or more"),
        (MODEL, {"tolerance": np.nan}, "tolerance must be"),
        (MODEL, {"tolerance": "1%"}, "tolerance must be"),
        (MODEL, {"tolerance": 50}, "Lower tolerance"),
        (MODEL, {"time_limit": -1}, "time_limit must be"),
        (MODEL, {"memory_limit": 0}, "memory_limit must be"),
        (DecisionTreeClassifier(), {}, "takes OptimalTreeClassifier.*DecisionTreeClassifier"),
        (OptimalTreeClassifier, {}, "Pass an instance"),
        (OptimalTreeClassifier(max_depth=-1), {}, "max_depth"),
        (OptimalTreeClassifier(split="hyperplane"), {}, "Use split='axis'"),
        (OptimalTreeClassifier(criterion="gini"), {}, "over two classes. Use the default"),
        (OptimalTreeClassifier(min_recall={0: 0.9}), {}, "min_recall. Use class_weight"),
        (OptimalTreeClassifier(max_features_used=2), {}, "max_features_used. Use max_splits"),
        (OptimalTreeRegressor(monotonic_cst={"petal": 1}), {}, "monotonic_cst. Set it to None"),
        (OptimalTreeRegressor(leaves="linear"), {}, "Use leaves='constant'"),
        (OptimalPolicyTree(min_samples_arm=3), {}, "Use min_samples_leaf"),
        (TriageRuleClassifier(criterion="entropy"), {}, "pass OptimalTreeClassifier"),
    ],
)
def test_what_cannot_be_served_is_refused_with_a_way_out(model, more, message):
    with pytest.raises((ValueError, TypeError), match=message):
        near_optimal_trees(model, X, Y, **more)


def test_bad_arguments_of_a_set():
    found = near_optimal_trees(MODEL, X, Y, 0)
    with pytest.raises(ValueError, match=r"without names 'Petal'.*'petal'"):
        found.without("Petal")
    with pytest.raises(ValueError, match="k is a number of trees"):
        found.best(-1)
    with pytest.raises(ValueError, match="within is for trees that predict numbers"):
        found.agreement(within=0.1)


def test_no_column_is_called_dispensable_while_the_best_objective_is_unproven():
    table, y = make_classification(400, 4, flip_y=0.2, random_state=0)
    model = OptimalTreeClassifier(max_depth=5, complexity=0, random_state=0)
    with pytest.warns(UserWarning, match="time_limit"):
        found = near_optimal_trees(model, np.hstack([table, table]), y, time_limit=0)
    assert found.column_usage.objective_without.notna().any()
    assert found.column_usage.needed.isna().all()
    assert not found.without(0).column_usage.needed["x0"]


def test_a_long_name_keeps_both_ends_in_the_picture():
    found = near_optimal_trees(MODEL, X.add_prefix("measured_" * 6), Y, 0.007)
    names = [label.get_text() for label in found.plot(Figure().subplots()).get_yticklabels()]
    assert len(set(names)) == len(names) > 1
    assert all(name.startswith("measured_") and len(name) < 45 for name in names)


@pytest.mark.parametrize(
    ("scale", "thresholds", "tolerance", "line"),
    [
        (1, None, 0.05, "age <= 49 may be anything from <= 44 to <= 54"),
        (1, None, 0, None),
        (4, None, 0.05, "age <= 12.4 may be anything from <= 11 to < 13.75"),
        (1, {"age": 5}, 0.05, "age < 50 may be any cut-off from < 45 to < 55"),
        (1, {"age": [20, 50, 80]}, 0.05, None),
    ],
)
def test_a_range_names_only_questions_that_the_tree_may_ask(scale, thresholds, tolerance, line):
    age = np.arange(100)
    model = OptimalTreeClassifier(max_depth=1, complexity=0, thresholds=thresholds)
    found = near_optimal_trees(model, pd.DataFrame({"age": age / scale}), age >= 50, tolerance)
    text = str(found.families(1)[0])
    assert text.endswith(line) if line else "can move" not in text


def test_a_memory_limit_beyond_the_machine_is_no_error(monkeypatch):
    def small_machine(params, n_rows, most_bytes, n_spare):
        if most_bytes > 1e9:
            raise MemoryError
        return reserved(params, n_rows, most_bytes, n_spare)

    assert near_optimal_trees(MODEL, X, Y, 0, memory_limit=np.inf).is_complete
    reserved = store._reserved
    monkeypatch.setattr(store, "_reserved", small_machine)
    assert near_optimal_trees(MODEL, X, Y, 0, memory_limit=16_000).is_complete


def test_other_rows_than_those_of_the_fit_are_warned_of():
    weight = 1 + X.index % 3
    model = clone(MODEL).set_params(max_depth=2).fit(X, Y, weight)
    for table, y in [(X, Y), (X[::2], Y[::2]), (X.drop(columns="sepal"), Y)]:
        with pytest.warns(UserWarning, match="fitted on other rows, columns or weights"):
            near_optimal_trees(model, table, y)
    with warnings.catch_warnings(action="error"):
        near_optimal_trees(model, X[::-1], Y[::-1], sample_weight=weight[::-1])
        near_optimal_trees(model.set_params(complexity=0.02), X, Y, sample_weight=weight)


def test_an_edited_model_gives_only_its_parameters_and_says_so_once():
    edited = clone(MODEL).fit(X, Y).edit({0: ("sepal", ">=", 6)}, X, Y)
    with pytest.warns(UserWarning, match="its own tree plays no part") as caught:
        best = near_optimal_trees(edited, X, Y, 0).best(2)
    assert len(caught) == 1 and best[0].status_ == "optimal"


def test_best_says_why_it_gives_nothing_from_a_set_that_has_trees():
    table = pd.DataFrame({"signal": np.arange(40) % 2, "noise": np.arange(40) // 20})
    found = near_optimal_trees(MODEL, table, table.signal, 0.02).using("noise")
    assert found.count == 1 and found.agreement().min() == 1
    for choose in (found.best, found.diverse):
        with pytest.warns(UserWarning, match="no tree without a useless split"):
            assert choose(2) == []


def test_limits_in_the_summary_are_rounded_to_the_safe_side():
    model = clone(MODEL).set_params(max_depth=1).fit(X, Y).set_params(max_depth=2)
    found = near_optimal_trees(model, X, Y)
    enough = float(re.search(r"A tolerance of (\S+) reaches it", words(found))[1])
    assert 0 <= enough - (model.objective_ - found.best_objective) < 0.01
    extent = found._source.extent._replace(shortfall="Stopped.", complete_within=0.003667)
    found._members.source = replace(found._source, extent=extent)
    assert "under 0.00366 above" in words(found)
