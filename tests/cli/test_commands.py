import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from optitrees import OptimalTreeClassifier, TriageRuleClassifier, load
from tests.test_docs import ROOT, run_page


@pytest.fixture
def model(fit, table):
    table.to_csv("data.csv", index=False)
    result = fit("data.csv", "--out", "model.json")
    assert result.err == "Training accuracy 100.0%; status optimal.\n"
    assert result.out == load("model.json").to_text() + "\n"
    return load("model.json")


def rows(text):
    return list(csv.reader(io.StringIO(text)))


def test_predict_finds_its_columns_by_name_and_ignores_the_rest(run, model, table):
    table.assign(note="x")[["note", "lactate", "ward"]].to_csv("new.csv", index=False)
    result = run("predict model.json new.csv")
    assert (result.out.split(), result.err) == (["prediction", *table.outcome], "")


def test_predict_with_more_columns_to_a_file(run, model):
    Path("new.csv").write_text("id,WARD,lactate\n007,café ,3\n008,South,1\n", encoding="utf-8")
    result = run("predict model.json new.csv --keep id --proba --reasons --out out.csv")
    assert result.out == "" and "'ward' has 'South' in 1 row (from row 2)" in result.err
    assert "'café ' in 1 row, which is read as the level 'Café'" in result.err
    header, first, _ = rows(Path("out.csv").read_text(encoding="utf-8"))
    assert header == ["id", "prediction", "probability_admit", "probability_home", "reasons"]
    assert first[:4] == ["007", "admit", "1.0", "0.0"]
    assert set(first[4].split(" and ")) == {"ward = Café", "lactate > 2.5"}


@pytest.mark.parametrize(
    ("levels", "written"),
    [
        (["01", "1", "x"], "01\n1\n"),
        (["NA", "EU", "AS"], "NA\nEU\n"),
        ([1, 2, 3], "1.0\n2\n"),
        ([True, False, False], "TRUE\n0\n"),
        (["a", "A", "b"], "a\nA\n"),
        ([" a ", "b", "c"], " a \nb\n"),
        ([" a", "a", "c"], " a\na\n"),
        (["1", "2", "x"], "1.0\n2.0\n"),
    ],
)
def test_predict_reads_levels_as_the_model_saw_them(run, levels, written):
    tree = OptimalTreeClassifier(solver="exact", complexity=0, categorical_features=["x"])
    tree.fit(pd.DataFrame({"x": levels}), ["first", "other", "other"]).save("model.json")
    Path("new.csv").write_text("x\n" + written)
    assert run("predict model.json new.csv")[1:] == ("prediction\nfirst\nother\n", "")


def test_predictions_line_up_with_empty_rows(run):
    OptimalTreeClassifier(solver="exact", complexity=0).fit([[1], [np.nan]], [0, 1]).save("m.json")
    Path("new.csv").write_text("x0\n1\n\n1\n")
    result = run("predict m.json new.csv")
    assert result.out == "prediction\n0\n1\n0\n" and "--skip-empty-rows" in result.err
    assert run("predict m.json new.csv --skip-empty-rows")[1:] == ("prediction\n0\n0\n", "")


def test_formulas_stay_text_and_numbers_stay_numbers(run, fit):
    Path("data.csv").write_text('x,=id,outcome\n1,@SUM(A1),=1+1\n2,-5,-3\n3,"a\r=1",+cmd\n')
    fit("data.csv", "--drop", "=id", "--out", "model.json")
    assert rows(run("predict model.json data.csv --keep =id").out) == [
        ["'=id", "prediction"],
        ["'@SUM(A1)", "'=1+1"],
        ["-5", "-3"],
        ["a\n=1", "'+cmd"],
    ]


def test_show_gives_each_export(run, model):
    exports = {
        "text": model.to_text,
        "dot": model.to_graphviz,
        "sql": model.to_sql,
        "html": model.to_html,
    }
    for name, export in exports.items():
        assert run(f"show model.json --format {name}").out.strip() == export().strip()
    for name, sign in {"png": b"\x89PNG", "pdf": b"/CIDFontType2", "svg": b"<svg"}.items():
        assert run(f"show model.json --out tree.{name}") == (0, "", "")
        assert sign in Path(f"tree.{name}").read_bytes()


def test_flags_become_parameters(fit, model):
    flags = "--max-depth 1 --class-weight admit=20 --seed 4 --criterion gini --solver auto"
    fit("data.csv", *flags.split(), "--out", "model.json")
    expected = {
        "max_depth": 1,
        "class_weight": {"admit": 20},
        "random_state": 4,
        "criterion": "gini",
    }
    assert expected.items() <= load("model.json").get_params().items()


@pytest.mark.parametrize(
    ("line", "words", "status"),
    [
        ("fit data.csv", "Missing option '--target'", 2),
        ("fit data.csv -t outcome --complexity much", "--complexity", 2),
        ("fit data.csv -t outcome --class-weight admit", "LABEL=WEIGHT", 2),
        ("fit data.csv -t outcome --class-weight dead=2", "--class-weight names 'dead'", 1),
        ("fit data.csv -t outcome --max-depth 99", "--max-depth must be", 1),
        ("fit data.csv -t outcome --solver exact --split hyperplane", "--solver exact cannot", 1),
        ("fit data.csv -t outcome --drop age", "no column 'age'", 1),
        ("fit data.csv -t outcome --encoding klingon", "--encoding klingon", 1),
        ("fit data.csv -t outcome --out data.csv", "would be overwritten", 1),
        ("fit data.csv -t outcome --out no/model.json", "folder does not exist", 1),
        ("fit absent.csv -t outcome", "absent.csv: No such file", 1),
        ("predict data.csv model.json", "data.csv is not an optitrees model", 1),
        ("predict model.json data.csv --drop ward", "asks about 'ward'", 1),
        ("show model.json --format doc", "'doc' is not one of", 2),
        ("show model.json --out tree.doc", "Give --format", 1),
        ("triage data.csv -t ward", "two classes", 1),
        ("triage data.csv -t outcome --positive dead", "--positive names 'dead'", 1),
        ("explain data.csv -t platelets", "at least 20 rows", 1),
        ("grow", "No such command", 2),
    ],
)
def test_an_error_is_one_line(run, model, refused, line, words, status):
    refused(run(line), words, status=status)


def test_a_failure_leaves_the_output_file_alone(run, model, refused):
    Path("new.csv").write_text("ward,lactate\nNone,high\n")
    Path("out.csv").write_text("old")
    refused(run("predict model.json new.csv --out out.csv"), "'lactate'", "'high' (row 1)")
    assert Path("out.csv").read_text() == "old"


def test_ctrl_c_prints_the_tree_so_far_and_writes_nothing(fit, model, monkeypatch):
    whole_fit = OptimalTreeClassifier.fit

    def interrupted(self, X, y, groups):
        whole_fit(self, X, y)
        raise KeyboardInterrupt

    monkeypatch.setattr(OptimalTreeClassifier, "fit", interrupted)
    assert fit("data.csv", "--out", "other.json")[:2] == (130, model.to_text() + "\n")
    assert not Path("other.json").exists()


def test_a_real_process_in_an_ascii_locale(model):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "optitrees", "show", "model.json"]
    result = subprocess.run(command, capture_output=True, env=environment, check=True)
    assert (result.stdout.decode(), result.stderr) == (model.to_text() + "\n", b"")


def test_triage(run, table):
    pd.concat([table] * 3).to_csv("data.csv", index=False)
    table.to_csv("test.csv", index=False)
    line = "triage data.csv -t outcome --shape tree --max-depth 2 --complexity 0 --jobs 1"
    result = run(f"{line} --positive admit --test test.csv --out rule.json --report out.html")
    rule = load("rule.json")
    assert isinstance(rule, TriageRuleClassifier) and result.out.startswith(rule.to_text())
    assert "on test.csv: 15 rows, of which 3 are positive (admit)" in result.out
    assert "Sensitivity" in Path("out.html").read_text(encoding="utf-8")
    assert run("predict rule.json test.csv").out.split()[1:] == table.outcome.tolist()
    assert "on its training rows" in run(f"{line} --report out.html").out
    assert "on its training rows" in Path("out.html").read_text(encoding="utf-8")
    assert "CART" in run(f"{line} --folds 2 --report out.html").out
    assert "ward = Café" in Path("out.html").read_text(encoding="utf-8")


def test_explain(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 90, 400), "ward": rng.integers(1, 4, 400)})
    table["stay"] = 0.1 * table.age + rng.normal(size=400) * np.where(table.ward == 2, 8, 1)
    table.to_csv("data.csv", index=False)
    result = run("explain data.csv -t stay --categorical ward --max-depth 1 --report out.html")
    assert "1. ward = 2" in result.out
    assert "ward = 2" in Path("out.html").read_text(encoding="utf-8")


def test_the_commands_in_the_manual(run):
    page = ROOT / "docs/command-line.md"
    run_page(page)
    lines = re.findall(r"^optitrees (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    commands = {"fit", "predict", "show", "alternatives", "triage", "explain"}
    assert {line.split()[0] for line in lines} == commands
    for line in lines:
        result = run(line)
        assert result.status == 0 and "warning" not in result.err, result.err
