"""Hands columns of Parquet and Arrow files to the datasets, as Arrow's own buffers in a few plain types.

plugins/libraries/tables/arrow_table.cpp is the other end, and arrow_array.cpp reads what `_describe_array` writes.
"""

from __future__ import annotations

import functools
import itertools
import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sluice.child import Buffers, Refusal, require, serve_requests

if TYPE_CHECKING:
    from sluice.arrow_files import File

Classes = dict[str, list[str]]

# The blocks that are being read in slices, each under the request that would continue it.
_under_way: dict[tuple[object, ...], Iterator[Any]] = {}
MOST_UNDER_WAY = 8


@functools.lru_cache(maxsize=64)
def _opened(path: str, stamp: str, declared: str) -> File:
    from sluice.arrow_files import open_file

    return open_file(path, json.loads(declared))


def _describe_columns(file: File) -> list[dict[str, Any]]:
    import pyarrow as pa  # type: ignore[import-untyped]

    from sluice.arrow_files import is_list, stored_type

    if twice := [name for name in file.schema.names if file.schema.names.count(name) > 1]:
        raise Refusal(f'{file.path}: the column "{twice[0]}" is there twice; rename one')
    columns = []
    for field in file.schema:
        if field.name.startswith("__index_level_"):  # pandas stores a nameless index under such a name
            continue
        kind = stored_type(field.type)
        is_number = pa.types.is_floating(kind) or (pa.types.is_integer(kind) and kind != pa.uint64())
        columns.append(
            {
                "name": field.name,
                "content": file.content(field.name),
                "classes": file.classes.get(field.name, []),
                "is_list": is_list(kind),
                "is_number": is_number and field.name not in file.classes,
            }
        )
    return columns


def describe(buffers: Buffers, paths: list[str], stamps: list[str], declared: Classes) -> dict[str, Any]:
    """The columns, and for each file its blocks: their rows, their bytes of values, and those of packed files."""
    from sluice.arrow_files import reading

    columns: dict[str, dict[str, Any]] = {}
    files, schema = [], None
    for path, stamp in zip(paths, stamps):
        file = _opened(path, stamp, json.dumps(declared))
        with reading(path):
            if schema is None or not schema.equals(file.schema, check_metadata=True):
                own = {column["name"]: column for column in _describe_columns(file)}
                if schema is not None and (odd := sorted(own.keys() ^ columns.keys())):
                    raise Refusal(
                        f'{path}: {"has a" if odd[0] in own else "lacks the"} column "{odd[0]}", unlike {paths[0]}; '
                        "name only the shards of one table"
                    )
                for name, column in own.items():
                    known = columns.setdefault(name, column)
                    known["is_number"] &= column["is_number"]
                    known["is_list"] |= column["is_list"]
                    known["content"] = known["content"] or column["content"]
                    known["classes"] = list(dict.fromkeys(known["classes"] + column["classes"]))
                schema = file.schema
            values = [name for name, column in columns.items() if not column["content"]]
            packed = {name: file.sizes([name]) for name, column in columns.items() if column["content"]}
            files.append({"rows": file.rows, "sizes": file.sizes(values), "packed": packed})
            file.release()
    return {"columns": list(columns.values()), "files": files}


def _named(numbers: Any, names: list[str], place: str) -> Any:
    """A negative number stands for no label."""
    import pyarrow as pa
    import pyarrow.compute as pc  # type: ignore[import-untyped]

    if (highest := pc.max(numbers).as_py() or 0) >= len(names):
        raise Refusal(f"{place} has the label {highest}, but only {len(names)} names of classes; correct either")
    return pa.array(names, pa.large_string()).take(pc.if_else(pc.less(numbers, 0), None, numbers))


def _as_text(array: Any) -> Any:
    import pyarrow as pa

    from sluice.arrow_files import is_bytes

    try:
        return array.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        spell = (lambda value: f"<{len(value)} bytes>") if is_bytes(array.type) else str
        return pa.array([value if value is None else spell(value) for value in array.to_pylist()], pa.large_string())


def _describe_array(array: Any, buffers: Buffers, names: list[str], place: str, is_file: bool = False) -> Any:
    import pyarrow as pa

    from sluice.arrow_files import is_bytes, is_list

    if pa.types.is_dictionary(array.type) and str(array.type.value_type) == "string_view":  # Arrow cannot decode those
        array = array.dictionary.cast(pa.large_string()).take(array.indices)
    while isinstance(array.type, pa.BaseExtensionType) or pa.types.is_dictionary(array.type):
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array.storage
    kind, keys, children = array.type, [], []
    if pa.types.is_struct(kind):
        form, keys = "struct", [field.name for field in kind]
        children = [_describe_array(array.field(i), buffers, [], place, is_file) for i in range(len(keys))]
    elif is_list(kind):
        item = pa.struct([kind.key_field, kind.item_field]) if pa.types.is_map(kind) else kind.value_type
        form, array = "list", (array.cast(pa.list_(item)) if pa.types.is_map(kind) else array).cast(pa.large_list(item))
        children = [_describe_array(array.values, buffers, names, place)]
    elif names:
        form, array = "text", _named(array.cast(pa.int64()), names, place)
    elif is_file and is_bytes(kind):
        form, array = "text", array.cast(pa.large_binary())
    elif pa.types.is_boolean(kind):
        form = "bool"
    elif pa.types.is_integer(kind):
        form, array = ("uint64", array) if kind == pa.uint64() else ("int64", array.cast(pa.int64()))
    elif pa.types.is_floating(kind):
        form, array = ("float32", array) if kind == pa.float32() else ("float64", array.cast(pa.float64()))
    else:
        form, array = "text", _as_text(array)
    own = array.buffers()[: array.type.num_buffers]
    places = [-1 if buffer is None else buffers.add(buffer) for buffer in own]
    return {"type": form, "offset": array.offset, "buffers": places, "keys": keys, "children": children}


def _names_of_files(column: Any) -> Any:
    import pyarrow as pa

    has_names = pa.types.is_struct(column.type) and column.type.get_field_index("path") >= 0
    return column.flatten()[column.type.get_field_index("path")] if has_names else pa.chunked_array([], pa.string())


def _slice(file: File, block: int, size: int, number: int, columns: list[str]) -> Any:
    key = (file, block, size, *columns)
    slices = _under_way.pop((*key, number), None) or itertools.islice(file.slices(block, size, columns), number, None)
    table = next(slices)
    if (number + 1) * size < file.rows[block]:
        _under_way[(*key, number + 1)] = slices
    if len(_under_way) > MOST_UNDER_WAY:
        del _under_way[next(iter(_under_way))]
    return table


def read(
    buffers: Buffers, path: str, stamp: str, declared: Classes, span: dict[str, int], columns: list[list[str]]
) -> list[Any]:
    """Each column comes with what is wanted of it: its "values", its "files", or their "names"."""
    import pyarrow as pa

    from sluice.arrow_files import reading

    file = _opened(path, stamp, json.dumps(declared))
    block, rows = span["block"], span["rows"]
    wanted = [f"{name}.path" if part == "names" else name for name, part in columns]
    buffers.afterwards = file.release
    with reading(path):
        if span["slice_rows"] > 0:
            table = _slice(file, block, span["slice_rows"], span["slice"], wanted)
        else:
            table = file.read(range(block, block + span["blocks"]), wanted)
        arrays = []
        for name, part in columns:
            column = table[name] if name in table.schema.names else pa.chunked_array([], pa.string())
            column = _names_of_files(column) if part == "names" else column
            if part == "names" and len(column) == 0:
                column = pa.chunked_array([pa.nulls(rows, pa.string())])
            if len(column) != rows:
                raise ValueError("a column has other rows than its footer says")
            column.validate(full=True)
            if column.num_chunks > 1 and column.type == pa.string():  # together they may pass 2 GiB
                column = column.cast(pa.large_string())
            is_whole = column.num_chunks == 1 and span["slice_rows"] == 0  # a slice has the buffers of all its block
            array = column.chunk(0) if is_whole else pa.concat_arrays(column.chunks)
            place = f'{path}: the column "{name}"'
            arrays.append(_describe_array(array, buffers, file.classes.get(name, []), place, part == "files"))
        return arrays


def _answer(buffers: Buffers, step: str, **arguments: Any) -> object:
    require("pyarrow")
    return describe(buffers, **arguments) if step == "describe" else read(buffers, **arguments)


class _WithoutPandas:
    """pyarrow imports pandas if it can, which takes longer than all else."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


if __name__ == "__main__":
    sys.meta_path.insert(0, _WithoutPandas())
    serve_requests(_answer)
