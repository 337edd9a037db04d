"""Writes a Parquet file again, with some rows left out and some cells changed. Run by plugins/libraries/tables."""

from __future__ import annotations

from typing import Any

from sluice.child import Refusal, first_line, require, serve
from sluice.parquet import class_names


def _numbered(label: object, names: list[str]) -> object:
    if isinstance(label, list):
        return [_numbered(item, names) for item in label]
    return names.index(label) if label in names else label


def _edited(path: str, column: Any, cells: list[dict[str, Any]], names: list[str]) -> Any:
    """`column` with the cells changed. Each names a row to copy, or else gives a value."""
    import pyarrow as pa  # type: ignore[import-untyped]

    sources = list(range(len(column)))
    added: list[Any] = []
    for cell in cells:
        sources[cell["row"]] = cell.get("like_row", len(column) + len(added))
        if "like_row" in cell:
            continue
        try:
            added.append(pa.array([_numbered(cell["value"], names)]).cast(column.type))
        except pa.ArrowException as error:
            raise Refusal(
                f'{path}, row {cell["row"] + 1}: the column "{cell["column"]}" holds {column.type}, and so cannot take '
                f"{cell['value']} ({first_line(error)}); relabel the sample, or change the column's type"
            ) from None
    return pa.chunked_array([*column.chunks, *added], column.type).take(sources)


def _compression(file: Any) -> dict[str, str]:
    group = file.metadata.row_group(0)
    columns = map(group.column, range(group.num_columns))
    return {column.path_in_schema: column.compression.replace("UNCOMPRESSED", "NONE") for column in columns}


def copy(path: str, output: str, discarded: list[int], cells: list[dict[str, Any]]) -> None:
    """Keeps the schema, its metadata, the compression and the row groups."""
    require("pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    file = pq.ParquetFile(path)
    schema = file.schema_arrow
    names = class_names(schema)
    edited = {
        name: _edited(path, file.read([name])[name], [c for c in cells if c["column"] == name], names.get(name, []))
        for name in {cell["column"] for cell in cells}
    }
    gone = set(discarded)
    first = 0
    with pq.ParquetWriter(output, schema, compression=_compression(file)) as writer:
        for number in range(file.num_row_groups):
            group = file.read_row_group(number)
            for name, column in edited.items():
                place = schema.get_field_index(name)
                group = group.set_column(place, schema.field(place), column.slice(first, len(group)))
            stays = pa.array((row not in gone for row in range(first, first + len(group))), pa.bool_())
            first += len(group)
            writer.write_table(group.filter(stays))


if __name__ == "__main__":
    serve(copy)
