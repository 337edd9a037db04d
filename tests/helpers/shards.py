"""Photos in tar and Parquet shards."""

import io
import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def encoded(pixels, kind="png", **options):
    saved = io.BytesIO()
    Image.fromarray(pixels).save(saved, kind, **options)
    return saved.getvalue()


def write_tar(path, members, dialect=tarfile.USTAR_FORMAT):
    """`members` are pairs of a name and bytes, a text, or a dictionary for JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=dialect) as shard:
        for name, contents in members:
            text = json.dumps(contents) if isinstance(contents, dict) else contents
            data = text.encode() if isinstance(text, str) else text
            header = tarfile.TarInfo(name)
            header.size = len(data)
            shard.addfile(header, io.BytesIO(data))
    return path


def read_tar(path):
    with tarfile.open(path) as shard:
        return [(member.name, shard.extractfile(member).read()) for member in shard if not member.isdir()]


def write_parquet(path, photos, labels, rows_in_group):
    """As `datasets` stores an Image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pa.StructArray.from_arrays(
        [pa.array(photos, pa.binary()), pa.nulls(len(photos), pa.string())], ["bytes", "path"]
    )
    features = {"image": {"_type": "Image"}, "label": {"dtype": "int64", "_type": "Value"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"image": image, "label": pa.array(labels, pa.int64())}, metadata=about)
    pq.write_table(table, path, row_group_size=rows_in_group)


def write_shards(kind, folder, photos, labels, count, rows_in_group=100):
    """Returns the dataset. A tar sample's key is its position, which is also a Parquet sample's id."""
    each = -(-len(photos) // count)
    for number, first in enumerate(range(0, len(photos), each)):
        rows = range(first, min(first + each, len(photos)))
        path = folder / f"train-{number:05}.{kind}"
        if kind == "tar":
            write_tar(path, [m for i in rows for m in ((f"{i}.png", photos[i]), (f"{i}.cls", str(labels[i])))])
        else:
            write_parquet(path, [photos[i] for i in rows], [labels[i] for i in rows], rows_in_group)
    return dataset_in(kind, folder)


def dataset_in(kind, folder):
    if kind == "tar":
        return {"plugin": "webdataset", "path": str(folder / "train-*.tar")}
    return {"plugin": "image_list", "path": str(folder / "train-*.parquet"), "file": "image", "label": "label"}
