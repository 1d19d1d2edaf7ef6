"""A file as named columns of cells, before anything is known of what they hold."""

import contextlib
import difflib
import itertools
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from optitrees.cli.options import Reading

_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
#: As they are typed after --sep.
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
#: The quotes and dashes that a word processor puts in place of the typed ones.
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_LINES_SEARCHED, _NAMES_SHOWN = 30, 8


@dataclass(frozen=True)
class Sheet:
    """Text for CSV and Excel, and the file's own types for Parquet. Rows count from 1."""

    path: Path
    reading: Reading
    cells: pd.DataFrame

    @classmethod
    def read(cls, path: Path, reading: Reading, wanted: Sequence[str]) -> "Sheet":
        """Open a file. If that fails, the `wanted` columns help to tell which flag it needs."""
        if path.suffix.lower() in _PARQUET:
            cells = _read_parquet(path)
        else:
            excel = path.suffix.lower() in _EXCEL
            grid = _read_excel(path, reading) if excel else _read_text(path, reading, wanted)
            grid = grid[~is_empty(grid).cummin()]  # empty rows above the header
            if grid.empty:
                raise ValueError(f"{path} is empty, or ends above --header-row.")
            cells = grid.iloc[1:].set_axis(grid.iloc[0].tolist(), axis=1)
        cells = cells.set_axis(range(1, len(cells) + 1)).rename(columns=lambda x: str(x).strip())
        sheet = cls(path, reading, cells)
        for name in wanted:
            sheet.find(name)
        if cells.empty:
            raise ValueError(f"{path} has no rows below its header.")
        return sheet

    def find(self, name: str) -> str:
        """The column of that name; or, failing that, the one that differs only in its spelling."""
        names = self.cells.columns.tolist()
        found = [x for x in names if x == name] or [x for x in names if fold(x) == fold(name)]
        if len(found) > 1:
            raise ValueError(f"{self.path} has more than one column named {name!r}. Rename one.")
        if found:
            return str(found[0])
        close = difflib.get_close_matches(name, names, n=1)
        shown = ", ".join(repr(x[:40]) for x in names[:_NAMES_SHOWN])
        advice = _advice(self.path, self.reading, [name]) or (
            f"Did you mean {close[0]!r}?"
            if close
            else f"Its header reads {shown}{', ...' * (len(names) > _NAMES_SHOWN)}."
            + " If that is not the header, set --header-row." * (self.path.suffix not in _PARQUET)
        )
        raise ValueError(f"{self.path} has no column {name!r}. {advice}")

    def find_all(self, listed: Sequence[str] | None) -> list[str]:
        """The columns of a repeatable flag. Commas separate names, unless a name has them."""
        whole = set(map(fold, self.cells.columns))
        parts = ([item] if fold(item) in whole else item.split(",") for item in listed or ())
        return [self.find(name) for name in itertools.chain(*parts)]


def is_empty(rows: pd.DataFrame) -> pd.Series:
    return (rows.isna() | rows.isin([""])).all(axis=1)


def fold(text: str) -> str:
    """Text without the differences of case, spacing, full stop, quotes and Unicode form."""
    plain = unicodedata.normalize("NFKC", text).translate(_AS_TYPED)
    return " ".join(plain.casefold().removesuffix(".").split())


def _separator(path: Path, reading: Reading) -> str:
    if reading.sep is None:
        return "\t" if {".tsv", ".tab"} & {suffix.lower() for suffix in path.suffixes} else ","
    separator = "\t" if reading.sep in ("tab", r"\t") else reading.sep
    if len(separator) != 1:
        raise ValueError(f"--sep must be one character, or tab, not {reading.sep!r}.")
    return separator


def _read_csv(path: Path, reading: Reading, **options: Any) -> pd.DataFrame:
    try:
        return pd.read_csv(
            path,
            sep=_separator(path, reading),
            encoding=reading.encoding,
            skiprows=reading.header_row - 1,
            header=None,  # or pandas would rename repeated names, and take extra cells as an index
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            **options,
        )
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in {reading.encoding}. Give its encoding, such as --encoding "
            "cp1252 (Excel's CSV in Western Europe) or --encoding utf-16 (Excel's Unicode text)."
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {reading.encoding} is unknown. Try cp1252.") from None


def _read_text(path: Path, reading: Reading, wanted: Sequence[str]) -> pd.DataFrame:
    try:
        grid = _read_csv(path, reading)
        if grid.shape[1] == 1 and path.is_file():  # then a blank line is a missing value
            return _read_csv(path, reading, skip_blank_lines=False)
        return grid
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    except (EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    except pd.errors.ParserError as error:
        fault = str(error).rpartition("error: ")[2].strip()
        advice = _advice(path, reading, wanted) or "Mend that line, or set --sep or --header-row."
        raise ValueError(f"{path} is not one table: {fault}. {advice}") from None


def _read_excel(path: Path, reading: Reading) -> pd.DataFrame:
    def as_text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else str(cell).replace(".", reading.decimal)
        return str(cell)

    with _open_workbook(path) as workbook:
        if reading.sheet not in (None, *workbook.sheet_names):
            raise ValueError(f"--sheet must be one of {workbook.sheet_names}.")
        grid = pd.read_excel(
            workbook, reading.sheet or 0, header=None, dtype=object, na_filter=False
        )
    return grid.iloc[reading.header_row - 1 :].map(as_text)


def _open_workbook(path: Path) -> pd.ExcelFile:
    try:
        return pd.ExcelFile(path, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, SyntaxError):  # not a zip; not Excel's; broken XML
        raise ValueError(
            f"{path} is not an .xlsx workbook, or is damaged. Save it as one."
        ) from None


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a Parquet file that can be read: {error}") from None
    return table.reset_index(drop=not any(table.index.names))


def _advice(path: Path, reading: Reading, wanted: Sequence[str]) -> str:
    """The flags under which a header would hold the wanted column, if there are any."""
    if wanted and path.suffix.lower() not in _PARQUET and path.is_file():
        for flags, names in _possible_headers(path, reading):
            if fold(wanted[0]) in map(fold, names):
                return f"Try {' '.join(flags)}." if flags else ""
    return ""


def _possible_headers(path: Path, reading: Reading) -> Iterator[tuple[list[str], list[str]]]:
    def row_flag(row: int) -> list[str]:
        return [] if row == reading.header_row else [f"--header-row {row}"]

    if path.suffix.lower() in _EXCEL:
        with _open_workbook(path) as workbook:
            sheets = pd.read_excel(workbook, None, header=None, nrows=_LINES_SEARCHED, dtype=object)
        for name, grid in sheets.items():
            flags = [] if name == (reading.sheet or next(iter(sheets))) else [f"--sheet {name!r}"]
            for row, cells in enumerate(grid.to_numpy(), start=1):
                yield flags + row_flag(row), list(map(str, cells))
        return
    used = _separator(path, reading)
    for row in range(1, _LINES_SEARCHED + 1):
        for separator in dict.fromkeys([used, *_SEPARATORS]):
            flags = [] if separator == used else [f"--sep {_SEPARATORS[separator]}"]
            other = replace(reading, sep=separator, header_row=row)
            with contextlib.suppress(pd.errors.EmptyDataError, pd.errors.ParserError):
                header = _read_csv(path, other, nrows=1, skip_blank_lines=False)
                yield flags + row_flag(row), header.iloc[0].tolist()
