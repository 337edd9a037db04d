"""Writes Parquet and Arrow files again, with some rows left out and some cells changed.

plugins/libraries/tables/table_copy.cpp is the other end.
"""

from __future__ import annotations

import bisect
import itertools
import json
from typing import TYPE_CHECKING, Any

from sluice.child import Refusal, first_line, require, serve

if TYPE_CHECKING:
    from sluice.arrow_files import File

# By a file's path, a column and a row: that cell, as an array of one.
Models = dict[tuple[str, str, int], Any]


def _is_called(label: object, name: str) -> bool:
    """A regression's label is a number, whose class is the one with that number as its name."""
    try:
        return label == (name if isinstance(label, str) else float(name))
    except ValueError:
        return False


def _numbered(label: object, names: list[str], place: str) -> object:
    if not names or label is None:
        return label
    if isinstance(label, list):
        return [_numbered(item, names, place) for item in label]
    number = next((number for number, name in enumerate(names) if _is_called(label, name)), None)
    if number is None:
        raise Refusal(f"{place} is a ClassLabel, and so cannot take {label}, which is none of its names; relabel it")
    return number


def _models(files: list[dict[str, Any]], declared: dict[str, list[str]]) -> Models:
    """The cells that others are to be like."""
    import pyarrow as pa  # type: ignore[import-untyped]

    from sluice.arrow_files import open_file, reading

    wanted: dict[tuple[str, str], set[int]] = {}
    for cell in (cell for file in files for cell in file["cells"] if "like" in cell):
        wanted.setdefault((cell["like"][0], cell["column"]), set()).add(cell["like"][1])
    models: Models = {}
    for (path, name), rows in wanted.items():
        file = open_file(path, declared)
        with reading(path):
            column = file.read(range(len(file.rows)), [name])[name]
        models |= {(path, name, row): pa.concat_arrays(column[row : row + 1].chunks) for row in rows}
    return models


def _edited(file: File, column: Any, first: int, cells: list[dict[str, Any]], models: Models) -> Any:
    """The part of a column that starts at the row `first`, with the cells changed. They are in order."""
    import pyarrow as pa

    parts, done = [], 0
    for cell in cells:
        name = cell["column"]
        place = f'{file.path}, row {cell["row"] + 1}: the column "{name}"'
        parts += column[done : cell["row"] - first].chunks
        done = cell["row"] - first + 1
        try:
            new = models[cell["like"][0], name, cell["like"][1]] if "like" in cell else None
            new = pa.array([_numbered(cell["value"], file.classes.get(name, []), place)]) if new is None else new
            parts.append(new.cast(column.type))
        except pa.ArrowException as error:
            raise Refusal(
                f"{place} holds {column.type}, and so cannot take "
                f"{cell['value']} ({first_line(error)}); relabel the sample, or change the column's type"
            ) from None
    return pa.chunked_array([*parts, *column[done:].chunks], column.type)


def _with_index(schema: Any, rows_left: int) -> tuple[Any, range | None]:
    """pandas stores an index that counts as just its ends. Unless that is the usual 0, 1, 2 ..., its numbers are ids,
    and with rows missing they need a column. Returns the new schema, and the numbers of its last column if it is that.
    """
    import pyarrow as pa

    about = schema.pandas_metadata or {}
    index = next(iter(about.get("index_columns", [])), None)
    if not isinstance(index, dict) or index.get("kind") != "range":
        return schema, None
    numbers = None
    if index["name"] is None and (index["start"], index["step"]) == (0, 1):
        index["stop"] = rows_left
    else:
        numbers = range(index["start"], index["stop"], index["step"])
        name = "__index_level_0__" if index["name"] in (None, *schema.names) else str(index["name"])
        about["index_columns"] = [name]
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        about["columns"].append({"name": index["name"], "field_name": name, **types})
        schema = schema.append(pa.field(name, pa.int64()))
    return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(about)}), numbers


def _counts_its_rows(file: File) -> bool:
    """A shard that was cut from a larger frame has that frame's index, which pandas then passes over."""
    index = next(iter((file.schema.pandas_metadata or {}).get("index_columns", [])), None)
    return isinstance(index, dict) and len(range(index["start"], index["stop"], index["step"])) == sum(file.rows)


def _copy(file: File, output: str, discarded: list[int], cells: list[dict[str, Any]], models: Models) -> None:
    import pyarrow as pa

    from sluice.arrow_files import reading

    renumbers = bool(discarded) and _counts_its_rows(file)
    schema, index = _with_index(file.schema, sum(file.rows) - len(discarded)) if renumbers else (file.schema, None)
    first, edited = 0, [cell["row"] for cell in cells]
    with file.writer(output, schema) as writer:
        for block, count in enumerate(file.rows):
            rows = range(first, first := first + count)
            with reading(file.path):
                table = file.read(range(block, block + 1))
            own = cells[slice(*(bisect.bisect_left(edited, end) for end in (rows.start, rows.stop)))]
            gone = discarded[slice(*(bisect.bisect_left(discarded, end) for end in (rows.start, rows.stop)))]
            columns = [
                _edited(file, column, rows.start, its, models)
                if (its := [c for c in own if c["column"] == name])
                else column
                for name, column in zip(table.schema.names, table.columns)
            ]
            if index is not None:
                columns.append(pa.array(index[rows.start : rows.stop], pa.int64()))
            table = pa.Table.from_arrays(columns, schema=schema)
            # In slices, since Arrow cannot filter every type.
            ends = [-1, *(row - rows.start for row in gone), count]
            table = pa.concat_tables(table[start + 1 : end] for start, end in itertools.pairwise(ends)).combine_chunks()
            if len(table) > 0:
                writer.write_table(table)
            file.release()


def copy(files: list[dict[str, Any]], declared: dict[str, list[str]]) -> None:
    """Keeps each file's schema, its metadata, Parquet's compression and the blocks."""
    require("pyarrow")
    from sluice.arrow_files import open_file

    models = _models(files, declared)
    for each in files:
        _copy(open_file(each["path"], declared), each["output"], each["discarded"], each["cells"], models)


if __name__ == "__main__":
    serve(copy)
