"""Writes a Parquet file again as JSON Lines, which the datasets read. Run by plugins/libraries/tables."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from sluice.child import Refusal, first_line, require, serve


def _plain(value: object) -> object:
    """`value` as JSON can hold it."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return f"<{len(value)} bytes>" if isinstance(value, bytes) else str(value)


def class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face's datasets store a class as its number, and the names among the file's metadata."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    found = {}
    for column, feature in described.get("info", {}).get("features", {}).items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if item.get("_type") == "ClassLabel" and item.get("names"):
            found[column] = item["names"]
    return found


def _named(label: object, names: list[str]) -> object:
    if isinstance(label, list):
        return [_named(item, names) for item in label]
    return names[label] if isinstance(label, int) and 0 <= label < len(names) else label


def _values(column: Any) -> list[object]:
    import pyarrow as pa  # type: ignore[import-untyped]

    try:
        column = column.cast(pa.string()) if pa.types.is_binary(column.type) else column
    except pa.ArrowInvalid:  # it is not text that an old writer left unmarked
        return [_plain(value) for value in column.to_pylist()]
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        column = column.cast(pa.string())  # Python's own types lack nanoseconds
    elif pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # so that 0.1 stays 0.1
    return [_plain(value) for value in column.to_pylist()]


def _rows(path: str) -> Iterator[dict[str, object]]:
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    file = pq.ParquetFile(path)
    header = file.schema_arrow.names
    if twice := [name for name in header if header.count(name) > 1]:
        raise Refusal(f'{path}: the column "{twice[0]}" is there twice; rename one')
    named = class_names(file.schema_arrow)
    # pandas stores a nameless index under such a name.
    kept = [name for name in header if not name.startswith("__index_level_")]
    for batch in file.iter_batches(batch_size=4096):
        columns = {name: _values(batch[name]) for name in kept}
        for name in named.keys() & columns.keys():
            columns[name] = [_named(label, named[name]) for label in columns[name]]
        yield from (dict(zip(kept, cells)) for cells in zip(*columns.values()))


def convert(path: str, output: str, max_bytes: int) -> None:
    require("pyarrow")
    import pyarrow as pa

    encode = json.JSONEncoder(ensure_ascii=False).encode
    written = 0
    with open(output, "wb") as lines:
        try:
            for row in _rows(path):
                written += lines.write(f"{encode(row)}\n".encode())
                if written > max_bytes:
                    raise Refusal(f"{path}: unpacked, it is larger than the limit of {max_bytes >> 20} MiB")
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None) is not None:
                raise
            raise Refusal(
                f"{path}: is not a whole Parquet file ({first_line(error)}); copy or export it again"
            ) from None


if __name__ == "__main__":
    serve(convert)
