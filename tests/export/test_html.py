import numpy as np
import pandas as pd
import pytest

from optitrees.model.splits import SubsetSplit
from optitrees.model.tree import Branch, Leaf
from tests.export.trees import SODIUM, patients, random_model, ward_model, with_tree

#: Answers whatever the form asks, for each of some rows, and collects its predictions.
FILL_IN = """rows => rows.map(row => {
  document.querySelector("button").click();
  const asked = document.getElementById("asked").children;
  for (let k = 0; k < asked.length; k++) {
    const value = row[asked[k].querySelector("legend").textContent];
    const [control, unknown] = asked[k].elements;
    if (control.options) {
      const listed = [...control.options].findIndex(option => option.textContent === value);
      control.selectedIndex = listed < 0 ? control.options.length - 1 : listed;
    } else if (value === null) unknown.checked = true;
    else control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
  }
  return document.querySelector("output .prediction").textContent;
})"""


def questions(page):
    return page.locator("form legend").all_text_contents()


def prediction(page):
    return page.locator("output .prediction").all_text_contents()


@pytest.mark.parametrize("seed", range(2))
def test_the_form_gives_what_predict_gives(open_page, seed):
    model, X = random_model(seed), patients(120, seed + 100, later=True)
    rows = [
        {name: None if pd.isna(value) else str(value) for name, value in row.items()}
        for row in X.to_dict("records")
    ]
    assert open_page(model.to_html()).evaluate(FILL_IN, rows) == model.predict(X).tolist()


def test_by_keyboard_alone_only_the_questions_on_the_path_are_asked(open_page):
    page = open_page(ward_model().to_html())
    keys = page.keyboard
    assert (questions(page), prediction(page)) == (["age"], [])
    keys.press("Tab")
    keys.type("7")
    assert (questions(page), prediction(page)) == (["age"], ["home"])
    keys.type("0\n")
    assert (questions(page), prediction(page)) == (["age", "ward"], [])
    for key in ("Tab", "Tab", "ArrowDown"):
        keys.press(key)
    assert prediction(page) == ["admit"]
    taken = page.locator(".taken > .node .step").all_text_contents()
    assert taken == ["age > 60", "ward in {O'Neil, b} or missing"]
    for key in ("Shift+Tab", "Space"):  # the age is unknown after all
        keys.press(key)
    assert (questions(page), prediction(page)) == (["age"], ["home"])
    for key in ("Tab", "Enter"):  # start again
        keys.press(key)
    keys.type("70")
    assert (questions(page), prediction(page)) == (["age", "ward"], [])


def test_a_number_that_is_unclear_gets_no_prediction(open_page):
    page = open_page(ward_model().to_html())
    for text in ("1,5", "forty", "0x10", "1e999"):
        page.get_by_role("textbox", name="age").fill(text)
        assert "with a point for decimals" in page.locator("output").inner_text()


def test_names_levels_and_labels_stay_text(open_page):
    name, levels = SODIUM + "</template>{{ 1 }}", ["</script><script>alert(1)</script>", 'a"b']
    labels = ["<img src=x onerror=alert(1)>", "O'Neil &amp;"]
    split = SubsetSplit(0, frozenset([0]))
    model = with_tree(pd.DataFrame({name: levels}), labels, Branch(split, Leaf(), Leaf()))
    page = open_page(model.to_html(title="</title><b>"))
    assert (page.title(), questions(page)) == ("</title><b>", [name])
    for level, label in zip(levels, labels, strict=True):
        page.get_by_role("combobox").select_option(label=level)
        assert prediction(page) == [label]
        assert f"{name} = {level}" in page.locator("table").inner_text()
    assert page.locator("img, b").count() == 0


def test_one_leaf_needs_no_question(open_page):
    page = open_page(with_tree(np.ones((2, 1)), ["home"] * 2, Leaf()).to_html())
    assert (questions(page), prediction(page)) == ([], ["home"])


def test_the_page_fits_a_phone_and_paper(open_page):
    page = open_page(random_model(0, depth=5).to_html())
    for media, width in [("screen", 380), ("print", 700)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.locator("form").is_visible()  # an empty form is not printed


def test_a_path_gets_the_page(tmp_path):
    page = ward_model().to_html(tmp_path / "tree.html")
    assert (tmp_path / "tree.html").read_text(encoding="utf-8") == page
