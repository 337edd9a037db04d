"""A Parquet or Arrow file as blocks of rows, with what Hugging Face's `datasets` has noted about its columns."""

from __future__ import annotations

import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

from sluice.child import Refusal, first_line

MEDIA = {"Image": "photos", "Audio": "sound", "Video": "video", "Pdf": "documents", "Nifti": "volumes"}
SIGNATURES = {
    "sound": (b"fLaC", b"OggS", b"ID3", b"\xff\xfb"),
    "documents": (b"%PDF",),
    "photos": (b"\xff\xd8", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*", b"BM"),
}
CONTAINERS = {b"WEBP": "photos", b"avif": "photos", b"heic": "photos", b"WAVE": "sound", b"isom": "video"}


@contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, ValueError) as error:
        if isinstance(error, MemoryError):
            raise
        if isinstance(error, OSError) and error.errno is not None:
            raise Refusal(f"{path}: cannot be read ({first_line(error)}); check the path") from None
        kind = "Parquet" if is_parquet(path) else "Arrow"
        raise Refusal(f"{path}: is not a whole {kind} file ({first_line(error)}); copy or export it again") from None


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq"))


def is_bytes(kind: Any) -> bool:
    return str(kind) in ("binary", "large_binary", "binary_view") or pa.types.is_fixed_size_binary(kind)


def is_list(kind: Any) -> bool:
    return str(kind).startswith(("list", "large_list", "fixed_size_list", "map<"))


def stored_type(kind: Any) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        return stored_type(kind.storage_type)
    return stored_type(kind.value_type) if pa.types.is_dictionary(kind) else kind


def _item_of(feature: Any) -> dict[str, Any]:
    """Lists have been described in three ways over the years."""
    while isinstance(feature, list) or (isinstance(feature, dict) and "feature" in feature):
        feature = feature[0] if isinstance(feature, list) else feature["feature"]
    return feature if isinstance(feature, dict) else {}


def _content_of_bytes(start: bytes) -> str:
    try:
        start.decode()
    except UnicodeDecodeError:
        known = (content for content, marks in SIGNATURES.items() if start.startswith(marks))
        return CONTAINERS.get(start[8:12]) or next(known, "bytes")
    return ""  # text that an old writer left unmarked


class File:
    """A block is a row group of Parquet, or a record batch of Arrow."""

    schema: Any
    rows: list[int]

    def __init__(self, path: str, declared: dict[str, list[str]]) -> None:
        self.path = path
        described = json.loads((self.schema.metadata or {}).get(b"huggingface", b"{}"))
        features = described.get("info", {}).get("features") or {}
        self._features = {name: _item_of(feature) for name, feature in features.items()}
        own = {name: item.get("names") for name, item in self._features.items() if item.get("_type") == "ClassLabel"}
        self.classes = {name: names for name, names in (own | declared).items() if names and self._is_numbered(name)}

    def _is_numbered(self, column: str) -> bool:
        kind = self.schema.field(column).type if self.schema.names.count(column) == 1 else pa.null()
        while is_list(kind) and not pa.types.is_map(kind):
            kind = kind.value_type
        return bool(pa.types.is_integer(kind))

    def content(self, column: str) -> str:
        """What the files are that a column holds, such as "photos"; "" for a column of values."""
        kind = stored_type(self.schema.field(column).type)
        if content := MEDIA.get(str(self._features.get(column, {}).get("_type"))):
            return f"lists of {content}" if is_list(kind) else content
        is_file = pa.types.is_struct(kind) and any(f.name == "bytes" and is_bytes(f.type) for f in kind)
        if not is_file and not is_bytes(kind):
            return ""
        values = [value["bytes"] if is_file and value else value for value in self._first_values(column)]
        contents = [content for value in values if value and (content := _content_of_bytes(value))]
        return next((content for content in contents if content != "bytes"), "bytes" if contents or is_file else "")

    def _first_values(self, column: str) -> list[Any]:
        block = next((i for i, rows in enumerate(self.rows) if rows), None)
        if block is None:
            return []
        values = next(self.slices(block, 8, [column]))[column]
        values.validate(full=True)
        return list(values.to_pylist())

    def sizes(self, columns: list[str]) -> list[int]:
        """About how many bytes those columns have in each block."""
        raise NotImplementedError

    def read(self, blocks: range, columns: list[str] | None = None) -> Any:
        """A table. For a struct, "name.path" asks for just that member, though others may come too."""
        raise NotImplementedError

    def slices(self, block: int, rows: int, columns: list[str] | None = None) -> Iterator[Any]:
        """The block in tables of so many rows, of which only one is in memory at a time."""
        raise NotImplementedError

    def writer(self, output: str, schema: Any) -> Any:
        """For a file of the same format."""
        raise NotImplementedError

    def release(self) -> None:
        """Gives back the memory that reading has taken."""


class ParquetFile(File):
    def __init__(self, path: str, declared: dict[str, list[str]]) -> None:
        import pyarrow.parquet as pq  # type: ignore[import-untyped]

        self._file = pq.ParquetFile(pa.OSFile(path), pre_buffer=False)
        self._groups = [self._file.metadata.row_group(i) for i in range(self._file.num_row_groups)]
        self.schema = self._file.schema_arrow
        self.rows = [group.num_rows for group in self._groups]
        super().__init__(path, declared)

    def sizes(self, columns: list[str]) -> list[int]:
        wanted = set(columns)
        leaves = [i for i, path in enumerate(self._file.reader.column_paths) if path[0] in wanted]
        # A column that is stored as a dictionary grows when it is read, above all one of texts.
        least = {i: 128 if self._file.schema.column(i).physical_type == "BYTE_ARRAY" else 8 for i in leaves}
        return [
            sum(max(group.column(i).total_uncompressed_size, least[i] * group.num_rows) for i in leaves)
            for group in self._groups
        ]

    def read(self, blocks: range, columns: list[str] | None = None) -> Any:
        return self._file.read_row_groups(list(blocks), columns, use_threads=columns is None or len(columns) > 1)

    def slices(self, block: int, rows: int, columns: list[str] | None = None) -> Iterator[Any]:
        import pyarrow.parquet as pq

        # A reader has one size for all its batches, so each call needs its own.
        file = pq.ParquetFile(pa.OSFile(self.path), metadata=self._file.metadata, buffer_size=1 << 20, pre_buffer=False)
        return (pa.Table.from_batches([each]) for each in file.iter_batches(rows, [block], columns, use_threads=False))

    def writer(self, output: str, schema: Any) -> Any:
        import pyarrow.parquet as pq

        chunks = [group.column(i) for group in self._groups[:1] for i in range(group.num_columns)]
        codecs = {chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks}
        kinds = set(codecs.values())
        return pq.ParquetWriter(output, schema, compression=kinds.pop() if len(kinds) == 1 else codecs)


class ArrowFile(File):
    """A stream, as `save_to_disk` writes it, or a Feather file."""

    def __init__(self, path: str, declared: dict[str, list[str]]) -> None:
        with open(path, "rb") as file:
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._is_stream = self._mapped[:6] != b"ARROW1"
        reader = (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(pa.py_buffer(self._mapped))
        self.schema = reader.schema
        self._batches = list(reader) if self._is_stream else reader.read_all().to_batches()
        self.rows = [len(batch) for batch in self._batches]
        super().__init__(path, declared)

    def sizes(self, columns: list[str]) -> list[int]:
        return [sum(batch[name].nbytes for name in columns) for batch in self._batches]

    def read(self, blocks: range, columns: list[str] | None = None) -> Any:
        return pa.Table.from_batches(self._batches[blocks.start : blocks.stop], self.schema)

    def slices(self, block: int, rows: int, columns: list[str] | None = None) -> Iterator[Any]:
        return (self.read(range(block, block + 1)).slice(first, rows) for first in range(0, self.rows[block], rows))

    def writer(self, output: str, schema: Any) -> Any:
        return (pa.ipc.new_stream if self._is_stream else pa.ipc.new_file)(output, schema)

    def release(self) -> None:
        self._mapped.madvise(mmap.MADV_DONTNEED)


def open_file(path: str, declared: dict[str, list[str]]) -> File:
    """`declared` has the names of numbered classes that a dataset's card gives, which overrule the file's own."""
    with reading(path):
        return (ParquetFile if is_parquet(path) else ArrowFile)(path, declared)
