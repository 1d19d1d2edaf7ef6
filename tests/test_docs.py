"""The manual's code and the examples run as a reader would run them."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
_BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def python_blocks(page):
    """Each block's code, after blank lines that make a traceback point to its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in _BLOCK.finditer(text)
    ]


def run_page(page):
    namespace = {"__name__": "__main__"}
    try:
        for code in python_blocks(page):
            exec(compile(code, str(page), "exec"), namespace)
    finally:
        pyplot.close("all")
    return namespace


def name(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page)


@pytest.mark.parametrize("script", EXAMPLES, ids=name)
def test_an_example_runs(script, tmp_path):
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_fault_in_a_later_block_is_found_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n```text\nno code\n```\n  ```python\n  1 / x\n  ```\n")
    with pytest.raises(ZeroDivisionError) as caught:
        run_page(page)
    assert caught.traceback[-1].lineno + 1 == 8
