"""Results go to standard output or to a whole file, and all else to standard error."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from optitrees.export.files import write_whole

_FORMULA = re.compile(r"\s*[-+=@]\s*\S|\t")
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")


def say(message: str) -> None:
    print(message, file=sys.stderr)


def emit(content: str | bytes, out: Path | None = None) -> None:
    """Write a result, with text in UTF-8 and ending in a line break."""
    data = (content.removesuffix("\n") + "\n").encode() if isinstance(content, str) else content
    if out:
        write_whole(out, data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before a long fit, a file that cannot be written or that would replace another."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ValueError(
                f"{path} is named twice, and would be overwritten. Choose another name."
            )
        taken.add(path.resolve())
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name a file.")
        if not (path.exists() or os.access(path.parent, os.W_OK)):
            raise ValueError(f"Cannot write {path}: its folder does not exist, or is read-only.")


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""
    columns = (x if x.dtype.kind in "biuf" else x.map(_as_text) for _, x in table.items())
    safe = pd.concat(columns, axis=1).rename(columns=_as_text)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)  # unquoted, a lone carriage return would start a new row
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
