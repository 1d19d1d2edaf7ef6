"""A column of text as numbers, booleans or levels. What could be read in two ways is refused."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from optitrees.cli.options import Reading
from optitrees.cli.sheet import fold
from optitrees.model.column import Level

#: Not "None", which is as often a level, as in None, Mild, Severe.
_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
_BOOLEANS = {"true": True, "false": False}
_CODE = r"0[0-9]+"
_MARKED_NUMBER = r"[-+(]?[$€£]? ?[0-9]+([.,' ][0-9]+)* ?[-)%$€£]?"
_WITH_UNIT = r"[-+]?[0-9][0-9.,]* ?[^0-9]{1,12}"
_DATE = (
    r"([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
    r"|[0-9]{1,2}[- ][A-Za-z]{3,9}[- ][0-9]{2,4}|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4})([ T].*)?"
    r"|[0-9]{1,2}:[0-9]{2}:[0-9]{2}"
)
#: Text such as "10 mg" with no more different values than this is a set of levels.
_MOST_DOSES = 12


def clean(cells: pd.Series, reading: Reading, levels: Sequence[Level] = ()) -> pd.Series:
    """Text without its outer spaces, and NaN for the words for "missing" that are not `levels`."""
    if not _is_text(cells):
        return cells
    text = _normalized(cells.str.strip(), "NFC")
    return text.mask(text.isin({*_MISSING, *(reading.na or ())} - set(levels)))


def infer(cells: pd.Series, reading: Reading, categorical: bool = False) -> pd.Series:
    """A cleaned column as what it holds. If `categorical`, any mix of words and numbers will do."""
    if not _is_text(cells):
        if cells.dtype.kind in "mM" or pd.api.types.infer_dtype(cells) in ("date", "time"):
            return cells.map(str, na_action="ignore") if categorical else _refuse_dates(cells)
        return cells
    distinct = pd.Series(cells.dropna().unique(), dtype=cells.dtype)
    if distinct.empty:
        return pd.Series(np.nan, cells.index)
    digits = _digits(distinct, reading)
    codes = digits.str.fullmatch(_CODE).any()  # 007 is not 7
    if digits.notna().all() and not codes:
        return as_numbers(cells, reading)
    if digits.isna().all() and distinct.str.lower().isin(_BOOLEANS).all():
        return cells.str.lower().map(_BOOLEANS).astype("boolean")
    if not (categorical or codes):
        if distinct.str.fullmatch(_DATE).mean() > 0.5:
            _refuse_dates(cells)
        if _meant_as_numbers(distinct, digits):
            return as_numbers(cells, reading)
    return cells


def with_spellings(cells: pd.Series, merged: bool) -> pd.Series:
    """Levels that differ only in spelling take the commonest one if `merged`; else, a warning.

    They are not merged unasked, because case can matter, as in the genotypes AA, Aa and aa.
    """
    if not _is_text(cells):
        return cells
    first: dict[str, str] = {}
    usual = {x: first.setdefault(fold(x), x) for x in cells.value_counts().index}
    if merged:
        return cells.map(usual)
    if rare := next((level for level in usual if usual[level] != level), None):
        warnings.warn(
            f"Column {cells.name!r} has both {usual[rare]!r} and {rare!r}, which count as "
            "different. If they are the same, pass --merge-spellings.",
            stacklevel=1,
        )
    return cells


def as_numbers(cells: pd.Series, reading: Reading) -> pd.Series:
    """A cleaned column as numbers. The first cell that is not one is named in an error."""
    if not _is_text(cells):
        return cells
    digits = _digits(cells, reading)
    if (stray := digits.isna() & cells.notna()).any():
        row = stray.idxmax()
        raise ValueError(
            f"Column {cells.name!r} is numbers except for {cells[row]!r} (row {row}). "
            + _remedy(cells[row], reading)
        )
    if digits.notna().all() and digits.str.fullmatch(r"[-+]?[0-9]{1,18}").all():
        return digits.astype(object).astype(np.int64)
    return digits.astype(object).astype(np.float64)  # by Python's float, which rounds correctly


def as_levels(cells: pd.Series, reading: Reading, levels: Sequence[Level]) -> pd.Series:
    """A cleaned column in the levels of training, however this file spells them."""
    text = cells if _is_text(cells) else cells.astype(object).map(str, na_action="ignore")
    distinct = pd.Series(text.dropna().unique(), dtype="string")
    exact = {str(level): level for level in levels}
    alike: dict[Any, set[Level]] = {}
    for level in levels:
        alike.setdefault(fold(str(level)), set()).add(level)
    numbers = {level: level for level in levels if not isinstance(level, str)}
    meaning: dict[str, Level] = {}
    for word, digits in zip(distinct, _digits(distinct, reading), strict=True):
        if word in exact:
            meaning[word] = exact[word]
        elif len(similar := alike.get(fold(word), set())) == 1:
            meaning[word] = next(iter(similar))
        elif pd.notna(digits) and float(digits) in numbers:
            meaning[word] = numbers[float(digits)]
    return pd.Series([meaning.get(word, word) for word in text], cells.index, object, cells.name)


def _is_text(cells: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(cells) == "string")


def _normalized(text: pd.Series, form: str) -> pd.Series:
    """Pandas normalises cell by cell in Python, which would be most of the time of reading."""
    return text.str.normalize(form) if text.str.contains("[^ -~]", na=False).any() else text


def _digits(text: pd.Series, reading: Reading) -> pd.Series:
    """Each number as Python writes it, and NaN for any other text."""
    if reading.thousands == reading.decimal:
        raise ValueError("--thousands and --decimal must differ.")
    whole, point = "[0-9]+", re.escape(reading.decimal)
    text = text.astype(pd.StringDtype("pyarrow", np.nan))
    text = _normalized(text, "NFKC").str.replace("\N{MINUS SIGN}", "-")  # and wide digits
    mark = unicodedata.normalize("NFKC", reading.thousands or "")
    if mark:
        whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})+)"
    number = f"[-+]?(({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?|[Ii]nf(inity)?)"
    text = text.where(text.str.fullmatch(number))
    return (text.str.replace(mark, "") if mark else text).str.replace(reading.decimal, ".")


def _meant_as_numbers(distinct: pd.Series, digits: pd.Series) -> bool:
    distinct = _normalized(distinct, "NFKC")
    like_numbers = digits.notna() | distinct.str.fullmatch(_MARKED_NUMBER)
    if len(distinct) > _MOST_DOSES:
        like_numbers |= distinct.str.fullmatch(_WITH_UNIT)
    return bool(like_numbers.mean() > 0.5)


def _remedy(cell: str, reading: Reading) -> str:
    other = "," if reading.decimal == "." else "."
    if re.fullmatch(r"[-+]?[0-9][0-9.,' ]*", cell := unicodedata.normalize("NFKC", cell)):
        if other in cell:
            return (
                f"If {other!r} is the decimal mark, pass --decimal {other!r}; if it separates "
                f"thousands, --thousands {other!r}."
            )
        if mark := re.search(r"[' ]", cell):
            return f"If that separates thousands, pass --thousands {mark[0]!r}."
    return (
        f"Mend it; or pass --na {cell!r} if it means missing; or, when you fit, list the column "
        "in --categorical or --drop."
    )


def _refuse_dates(cells: pd.Series) -> NoReturn:
    raise ValueError(
        f"Column {cells.name!r} holds dates or times. Make it a number, such as days since "
        f"admission, or pass --drop {cells.name!r}."
    )
