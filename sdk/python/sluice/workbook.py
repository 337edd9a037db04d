"""Reads the table in an Excel workbook, and writes the workbook again with edits.

plugins/libraries/tables/workbook.cpp is the other end.
"""

from __future__ import annotations

import bisect
import datetime
import re
import warnings
import zipfile
from dataclasses import dataclass
from typing import Any

from sluice.child import Refusal, first_line, json_bytes, require, serve, warn

ROWS_SEARCHED = 50


def _load(path: str, *, data_only: bool = True) -> Any:
    require("openpyxl")
    import openpyxl  # type: ignore[import-untyped]

    with open(path, "rb") as file:
        if file.read(4) == b"\xd0\xcf\x11\xe0":
            raise Refusal(f"{path}: has a password, or is in Excel's old format; save it as a plain .xlsx or as CSV")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return openpyxl.load_workbook(file, data_only=data_only, keep_vba=path.lower().endswith(".xlsm"))
        except MemoryError:
            raise
        except Exception as error:  # the library raises every kind
            raise Refusal(
                f"{path}: cannot be read as a workbook ({first_line(error)}); save it again as .xlsx or as CSV"
            ) from None


def _spelt(cell: Any) -> str:
    """As a CSV file would have it, but with every digit and no thousands separators."""
    from openpyxl.utils.escape import unescape  # type: ignore[import-untyped]

    value = cell.value
    if value is None or isinstance(value, str):
        return str(unescape(value or "")).strip(" \t\xa0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value.date() if value.time() == datetime.time() else value)
    if isinstance(value, datetime.timedelta):
        return str(value / datetime.timedelta(days=1))
    if isinstance(value, (int, float)) and abs(value) < 2**53 and value == int(value):
        is_padded = not cell.number_format.strip("0")  # as ids and postcodes are
        return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
    return str(value)


@dataclass
class Table:
    sheet: Any
    header_row: int
    first_column: int
    header: list[str]
    rows: dict[int, list[str]]  # by their numbers in the sheet
    has_known_column: bool


def _filled_rows(sheet: Any) -> dict[int, dict[int, str]]:
    rows: dict[int, dict[int, str]] = {}
    # iter_rows would make a cell for each place up to the last one that has a style, which may be a million rows down.
    for (row, column), cell in sorted(sheet._cells.items()):
        if text := _spelt(cell):
            rows.setdefault(row, {})[column] = text
    for merged in sheet.merged_cells.ranges:  # a value that stands beside several rows is that of each
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for row in range(merged.min_row + 1, merged.max_row + 1):
                if row in rows:
                    rows[row][merged.min_col] = text
    return rows


def _without_notes(rows: dict[int, dict[int, str]], marked: Any) -> dict[int, dict[int, str]]:
    """For a range that is formatted as a table. A full row below it is one that the range has not grown to hold."""
    from openpyxl.utils import range_boundaries  # type: ignore[import-untyped]

    left, top, right, bottom = range_boundaries(marked.ref)
    totals = range(bottom + 1 - (marked.totalsRowCount or 0), bottom + 1)
    return {
        row: cells
        for row, cells in rows.items()
        if row >= top and row not in totals and (row <= bottom or 2 * len(cells) > right + 1 - left)
    }


def _table_in(sheet: Any, known_column: str) -> Table | None:
    rows = _filled_rows(sheet)
    if len(sheet.tables) == 1:
        rows = _without_notes(rows, next(iter(sheet.tables.values())))
    if not rows:
        return None
    top = list(rows)[:ROWS_SEARCHED]
    widest = max(len(rows[row]) for row in top)
    wide = [row for row in top if 2 * len(rows[row]) > widest]  # a title has fewer cells
    known = [row for row in top if known_column.lower() in map(str.lower, rows[row].values())]
    start = next((row for row in known if row in wide), (known or wide)[0])
    columns = range(min(rows[start]), max(rows[start]) + 1)
    spread = {row: [cells.get(column, "") for column in columns] for row, cells in rows.items() if row >= start}
    header = spread.pop(start)
    return Table(sheet, start, columns.start, header, {n: row for n, row in spread.items() if any(row)}, bool(known))


def _choose(book: Any, path: str, sheet: str, known_column: str, is_predicting: bool) -> Table:
    sheets = [each for each in book.worksheets if each.sheet_state == "visible"]
    named = [each for each in book.worksheets if each.title.lower() == sheet.lower()]
    if sheet and not named and not is_predicting:
        raise Refusal(f'{path}: has no sheet "{sheet}"; set "sheet" to one of {_titles(book.worksheets)}')
    tables = [table for each in named or sheets if (table := _table_in(each, known_column))]
    if not tables:
        raise Refusal(f"{path}: is empty; it needs a header row and then data")
    tables = [table for table in tables if table.rows] or tables[:1]
    tables = [table for table in tables if table.has_known_column] or tables
    tables = [table for table in tables if len(table.header) > 1] or tables  # others are notes
    if len(tables) > 1:
        titles = _titles([table.sheet for table in tables])
        raise Refusal(f'{path}: has a table in each of the sheets {titles}; name one as "sheet"')
    return tables[0]


def _titles(sheets: list[Any]) -> str:
    return f"[{', '.join(sheet.title for sheet in sheets)}]"


def _has_formulas(path: str) -> bool:
    with zipfile.ZipFile(path) as book:
        sheets = (name for name in book.namelist() if "worksheets/" in name and name.endswith(".xml"))
        return any(re.search(rb"<(\w+:)?f[ >]", book.read(name)) for name in sheets)


def _require_results(path: str, table: Table) -> None:
    """A library that writes a formula stores no result for it."""
    empty = [i for i, name in enumerate(table.header) if name and not any(row[i] for row in table.rows.values())]
    if not empty or not table.rows or not _has_formulas(path):
        return
    written = _load(path, data_only=False)[table.sheet.title]
    for i in empty:
        place = next(iter(table.rows)), table.first_column + i
        if written.cell(*place).data_type == "f" and table.sheet.cell(*place).data_type == "n":
            raise Refusal(
                f'{path}: the formulas in the column "{table.header[i]}" have no results yet; open the workbook in a '
                "spreadsheet program, and save it"
            )


def read(path: str, output: str, **choice: Any) -> None:
    table = _choose(_load(path), path, **choice)
    _require_results(path, table)
    found = {"sheet": table.sheet.title, "header": table.header, "rows": list(table.rows.items())}
    with open(output, "wb") as file:
        file.write(json_bytes(found))


def _columns_of_rows(table: Table) -> range:
    """The table's columns with those that touch them, such as an index or remarks without a heading. What lies beyond
    an empty column is no part of a row, as for a spreadsheet's own sorting.
    """
    cells = table.sheet._cells.items()
    filled = {column for (row, column), cell in cells if row >= table.header_row and cell.value is not None}
    start, stop = table.first_column, table.first_column + len(table.header)
    while start - 1 in filled:
        start -= 1
    while stop in filled:
        stop += 1
    return range(start, stop)


def _split_merged_cells(table: Table, columns: range) -> None:
    for merged in list(table.sheet.merged_cells.ranges):
        if merged.min_row <= table.header_row or merged.max_col < columns.start or merged.min_col >= columns.stop:
            continue
        table.sheet.unmerge_cells(merged.coord)
        first = table.sheet.cell(merged.min_row, merged.min_col)
        for row in range(merged.min_row + 1, merged.max_row + 1):
            if row in table.rows:
                _set(table.sheet.cell(row, merged.min_col), first.value, first.number_format)


def _set(cell: Any, value: Any, number_format: str | None = None) -> None:
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"  # a label that starts with "=" is no formula
    if number_format is not None:
        cell.number_format = number_format


def _rows_after(top: int, bottom: int, gone: list[int]) -> tuple[int, int]:
    return top - bisect.bisect_left(gone, top), bottom - bisect.bisect_right(gone, bottom)


def _remove_rows(sheet: Any, columns: range, gone: list[int]) -> None:
    """In one pass, where delete_rows would take one for each."""
    from openpyxl.worksheet.cell_range import CellRange  # type: ignore[import-untyped]

    cells, sheet._cells = sheet._cells, {}
    for (row, column), cell in cells.items():
        top, bottom = _rows_after(row, row, gone) if column in columns else (row, row)
        if top == bottom:
            cell.row = top
            sheet._cells[top, column] = cell
            if cell.hyperlink is not None:
                cell.hyperlink.ref = cell.coordinate
    for ranged in (sheet.auto_filter, *sheet.tables.values(), *(each.autoFilter for each in sheet.tables.values())):
        if ranged is not None and ranged.ref:
            area = CellRange(ranged.ref)
            if area.max_col >= columns.start and area.min_col < columns.stop:
                area.min_row, area.max_row = _rows_after(area.min_row, area.max_row, gone)
                ranged.ref = area.coord
    heights = dict(sheet.row_dimensions)
    sheet.row_dimensions.clear()
    for row in heights.keys() - set(gone):
        heights[row].index = row - bisect.bisect_left(gone, row)
        sheet.row_dimensions[heights[row].index] = heights[row]


def _keep_formulas_without_results(book: Any, path: str) -> list[Any]:
    """Puts them back into a book that was loaded as its results, and returns their cells."""
    kept, has_results = [], False
    for sheet in _load(path, data_only=False).worksheets if _has_formulas(path) else []:
        for place, written in sheet._cells.items():
            if written.data_type != "f":
                continue
            cell = book[sheet.title].cell(*place)
            if cell.value is None and cell.data_type == "n":
                cell.value = written.value
                kept.append(cell)
            else:
                has_results = True
    if has_results:
        warn(f"{path}: the copy has the results of its formulas in their place, since those would count other rows")
    return kept


def _follow_rows(cell: Any, sheet: Any, columns: range, gone: list[int]) -> None:
    """Corrects a formula's references to `sheet`, as a spreadsheet does when cells are deleted."""
    from openpyxl.formula import Tokenizer  # type: ignore[import-untyped]
    from openpyxl.utils import column_index_from_string

    if cell.data_type != "f" or not isinstance(cell.value, str):
        return
    formula = Tokenizer(cell.value)
    for token in formula.items:
        title, mark, area = token.value.rpartition("!")
        is_there = (title.strip("'").replace("''", "'") or cell.parent.title).lower() == sheet.title.lower()
        ends = [end for part in area.split(":") if (end := re.fullmatch(r"(\$?([A-Za-z]{1,3})\$?)(\d+)", part))]
        if token.subtype != "RANGE" or not is_there or len(ends) != area.count(":") + 1:
            continue
        if all(column_index_from_string(end[2]) in columns for end in ends):
            top, bottom = _rows_after(int(ends[0][3]), int(ends[-1][3]), gone)
            moved = ":".join(f"{end[1]}{row}" for end, row in zip(ends, (top, bottom)))
            token.value = title + mark + moved if top <= bottom else "#REF!"
    cell.value = formula.render()


def copy(path: str, output: str, tables: list[dict[str, Any]]) -> None:
    book = _load(path)
    chosen = [_choose(book, path, edits["sheet"], edits["known_column"], False) for edits in tables]
    formulas = _keep_formulas_without_results(book, path)
    for table, edits in zip(chosen, tables):
        numbers, columns = list(table.rows), _columns_of_rows(table)
        _split_merged_cells(table, columns)
        changes = []
        for cell in edits["cells"]:
            column = table.first_column + table.header.index(cell["column"])
            like = table.sheet.cell(numbers[cell["like"][1]], column) if "like" in cell else None
            new = (cell["value"],) if like is None else (like.value, like.number_format)
            changes.append((table.sheet.cell(numbers[cell["row"]], column), new))
        for place, new in changes:
            _set(place, *new)
        gone = sorted(numbers[row] for row in edits["discarded"])
        _remove_rows(table.sheet, columns, gone)
        for formula in formulas:
            _follow_rows(formula, table.sheet, columns, gone)
    book.save(output)


def _run(step: str, **arguments: Any) -> None:
    return read(**arguments) if step == "read" else copy(**arguments)


if __name__ == "__main__":
    serve(_run)
