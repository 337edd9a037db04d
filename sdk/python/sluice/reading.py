"""Reads a run's committed rows, whether it is live, killed or finished. docs/signals.md describes the format."""

from __future__ import annotations

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sluice.errors import SluiceError
from sluice.program import output_of

FORMAT = 1
KEYS = {
    "samples": ["sample"],
    "instances": ["sample", "instance"],
    "embeddings": ["sample"],
    "instance_embeddings": ["sample", "instance"],
    "feature_maps": ["sample"],
    "metrics": [],
}


def require_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise ValueError(f"{path} has format version {found}; install a newer sluice package")


def read_json(path: Path) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(path.read_bytes())
    require_format(path, stored["format"])
    return stored


def own_values(column: h5py.Dataset, file: h5py.File) -> Any:
    """HDF5 lets a column take its values from any file of the reader's."""
    if column.external or column.is_virtual or column.file != file:
        raise OSError("a column is stored elsewhere")
    return column[()]


def read_file(path: Path, table: str) -> tuple[int, pd.DataFrame]:
    """The last attempt that the file covers, and its rows."""
    # Through a file object HDF5 takes no lock, and does not mind that this process has the file open already.
    with path.open("rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                require_format(path, int(file.attrs["sluice_format"]))
                group = file[table] if table in file else {}  # noqa: SIM401 (get would hide a damaged group)
                columns = {name: own_values(group[name], file) for name in group}
                attempt = int(file.attrs["attempt"])
        except (OSError, KeyError, RuntimeError) as error:
            raise OSError(f"{path} is damaged: it is cut short, or a checksum does not match") from error
    return attempt, pd.DataFrame({name: list(v) if v.ndim > 1 else v for name, v in columns.items()})


def committed_rows(run: Path, table: str, split: str) -> pd.DataFrame:
    """After a clean end they are all in signals.h5. Until then, only the program knows which segments count."""
    if (run / "signals.h5").exists():
        attempt, rows = read_file(run / "signals.h5", f"{table}/{split}")
        if attempt >= len(read_json(run / "attempts.json")["attempts"]):
            return rows
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.h5")
        try:
            output_of("export", f"--table={table}", f"--split={split}", f"--hdf5={file}", "--", run)
        except SluiceError as error:
            raise OSError(str(error)) from None
        return read_file(file, f"{table}/{split}")[1]


def require_run(path: str | os.PathLike[str]) -> Path:
    if not Path(path, "attempts.json").exists():
        raise FileNotFoundError(f"{path} holds no run; name the folder that was given to train as --out")
    return Path(path)


def as_ids(names: list[str]) -> NDArray[Any]:
    """Numbers, if all are spelt as such."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return np.array([int(name) for name in names], np.int64)
    return np.array(names, object)


def named_instances(ids: NDArray[Any], names: list[str]) -> NDArray[Any]:
    """The ids of boxes that edits have added count up from the lowest int64."""
    lowest = np.iinfo(np.int64).min
    is_added = ids < lowest + 2**31
    named = as_ids(names)[np.where(is_added, 0, ids)] if names else ids
    if is_added.any():
        named = named.astype(object)
        named[is_added] = [f"added-{number}" for number in ids[is_added] - lowest]
    return named


def read(run: str | os.PathLike[str], table: str = "samples", split: str = "train") -> pd.DataFrame:
    """Return the committed rows of `table`, with the columns of `sluice export`.

    The tables are "samples", "instances", "embeddings", "instance_embeddings", "feature_maps" and "metrics".
    The run may be live; reading never disturbs it. Where a signal did not run, its value is missing.
    """
    folder = require_run(run)
    if table not in KEYS:
        *others, last = (f'"{name}"' for name in KEYS)
        raise ValueError(f'unknown table "{table}"; use {", ".join(others)} or {last}')
    splits = read_json(folder / "data.json")["splits"]
    if split not in splits:
        raise ValueError(f'{folder} has no split "{split}"; use one of {sorted(splits)}')
    rows = committed_rows(folder, table, split)
    if rows.empty:
        return pd.DataFrame(columns=[*KEYS[table], "epoch", "step"])
    if table.endswith("embeddings") and "embedding" in rows and "scale" in rows:
        rows["embedding"] = list(np.stack(rows["embedding"].tolist()) * rows.pop("scale").to_numpy()[:, None])
    for name in rows:
        if rows[name].dtype.kind == "i" and name != "instance":
            absent = rows[name] == np.iinfo(str(rows[name].dtype).lower()).min
            if absent.any():
                rows[name] = rows[name].astype(str(rows[name].dtype).title()).mask(absent)
    if splits[split]["ids"] and "index" in rows:
        rows["index"] = as_ids(splits[split]["ids"])[rows["index"]]
    if "instance" in rows:
        rows["instance"] = named_instances(rows["instance"].to_numpy(), splits[split]["instance_names"])
    return rows.rename(columns={"index": "sample"})
