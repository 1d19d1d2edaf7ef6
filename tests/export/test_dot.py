import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from optitrees.model.splits import SubsetSplit
from optitrees.model.tree import Branch, Leaf
from tests.export.trees import SODIUM, WARDS, ward_model, with_tree

SVG = "{http://www.w3.org/2000/svg}"

pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="needs the Graphviz program")


def drawn(model):
    """What Graphviz itself draws: the lines of text of each node and edge."""
    source = model.to_graphviz().encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    return {
        group.findtext(f"{SVG}title"): [text.text.strip() for text in group.findall(f"{SVG}text")]
        for group in ElementTree.fromstring(svg).iter(f"{SVG}g")
    }


def test_nodes_and_edges():
    parts = drawn(ward_model())
    assert parts["4"] == ["ward", "4 rows"]
    assert parts["4->6"] == ["in {O'Neil, b} or missing"]
    assert parts["3"] == ["predict admit", "3 rows", "admit: 2 (66.7%)", "home: 1 (33.3%)"]


@pytest.mark.parametrize("text", [SODIUM, "<b>x</b>", "ends\\", 'a\\"b', "\\N", *WARDS[:3], "&lt;"])
def test_text_stays_text(text):
    X = pd.DataFrame({text: [text, "~"]})
    split = SubsetSplit(0, frozenset([0]), missing_left=False)
    parts = drawn(with_tree(pd.concat([X, X[1:]]), [text, "~", "~"], Branch(split, Leaf(), Leaf())))
    assert (parts["0"][0], parts["0->1"], parts["1"][0]) == (text, [f"= {text}"], f"predict {text}")


def test_thousands_of_levels_still_draw():
    X = pd.DataFrame({"code": [f"diagnosis {k}" for k in range(4000)] * 2})
    split = SubsetSplit(0, frozenset(range(2000)))
    parts = drawn(with_tree(X, [0, 1] * 4000, Branch(split, Leaf(), Leaf())))
    assert parts["0->1"][-1].endswith("[...]")
