"""Writes valid inputs for each parser into FOLDER/corpus/PARSER/, and the runs that some need into FOLDER/runs/."""

import io
import json
import shutil
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save

from helpers.every_format import make_runs
from helpers.fashion import idx_bytes


def picture(mode, kind, **options):
    saved = io.BytesIO()
    Image.linear_gradient("L").resize((5, 3)).convert(mode).save(saved, kind, **options)
    return saved.getvalue()


def shard(dialect):
    saved = io.BytesIO()
    members = {"a" * 99 + ".1.png": b"?", "b.cls": b"1", "c.json": b'{"label": ["x\\n", NaN], "y": {}}'}
    with tarfile.open(fileobj=saved, mode="w", format=dialect) as archive:
        for name, contents in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(contents)
            archive.addfile(header, io.BytesIO(contents))
        return saved.getvalue()


def coco():
    shapes = [[[1, 1, 5.5, 1, 3, 6]], {"size": [7, 9], "counts": "5220003N"}, {"size": [7, 9], "counts": [3, 60]}, []]
    annotations = [
        {"id": number, "image_id": "a", "category_id": 2.0, "bbox": [1, 1, 2, 2], "segmentation": shape}
        for number, shape in enumerate(shapes)
    ]
    images = [{"id": "a", "file_name": "a.png", "height": 7, "width": "9"}]
    return {"images": images, "categories": [{"id": 2}], "annotations": annotations}


def seeds_of_data():
    exif = Image.Exif()
    exif[0x112] = 6
    config = {
        "model": {"plugin": "mlp", "hidden": [1]},
        "data": {"train": "synthetic", "val": 0.1},
        "signals": ["loss"],
    }
    return {
        "bmp": [picture(mode, "bmp") for mode in ("1", "P", "RGB", "RGBA")],
        "coco": [coco()],
        "config": ["signals.loss.every=2\n" + json.dumps(config | {"optimizer": "sgd", "optimizations": "all"})],
        "conll": ["-DOCSTART- O\n\n# a\nA B-X\n O\n\nb O\n", "n\tw\ttag\n1\tA b\tS-X\r\n1-2\tc\tO\n", "['a', \"'\" 3]"],
        "csv": [
            'title\nx;label;y\r\n1,5;"a ""b""";$1.000,00\n(2);c;5 %\nNA;;-\n',
            'd,e,label\n2024-01-31T13:05:09.25+01:00,31/01/2024,a\n31 Jan 2024,1.2.2024 1:05 PM,b\n"May 3, 2024",,a\n',
        ],
        "edits": [
            "sample,action,value,instance\n1,relabel,'=b,\n"
            'x\\y.png,weight,"0,5",\n1.0,discard,,7\n1,restore,,\n1,add,a 1 2 3 4,\n'
        ],
        "exif": [picture("L", "jpeg", exif=exif)],
        "idx": [idx_bytes(np.zeros((2, 2, 2)))],
        "jsonl": [
            '{"x": 1.5, "label": ["a", 2]}\n{"y": {"z": null}, "label": "[\'b\', 3]"}\n{"label": "a|c"}\n',
            [{"label": "a"}, {"x": 1}, {"label": ["b"]}],
        ],
        "lzf": [b"\x02abc\x20\x02\xe0\x05\x01"],
        "photo": [
            *(picture(mode, "tiff") for mode in ("1", "P", "LA", "RGBA", "CMYK", "I;16", "F")),
            *(picture(mode, "png", exif=exif) for mode in ("P", "LA", "I;16")),
            picture("RGB", "tiff", compression="tiff_lzw"),
            picture("P", "gif", transparency=0),
            picture("RGBA", "webp", exif=exif),
            picture("CMYK", "jpeg"),
        ],
        "pnm": [picture("RGB", "ppm"), picture("I", "ppm"), "P2 # a\n2 1\n9\n3 4\n"],
        "safetensors": [save({"a": np.ones((2, 1), "float32")}, {"format": "pt"})],
        "tar": [shard(tarfile.GNU_FORMAT), shard(tarfile.PAX_FORMAT)],
        "voc": [
            "<annotation><size><width>9</width><height>7</height></size><object><name>a</name><bndbox><xmin>1</xmin>"
            "<ymin>1</ymin><xmax>3.5</xmax><ymax>4</ymax></bndbox></object></annotation>"
        ],
        "yolo": ["0 0.5 0.5 0.2 1e-1\r\n\n2 0.1 0.1 0.5 0.1 0.3 0.6\n"],
        "yolo_description": ["path: .\ntrain: [., b]\nval: . # c\nnc: 2\nnames:\n  0: a\n  1: &x 'b'\ntest: *x\n"],
    }


def requests():
    ranges = [{"column": "loss", "from": 0, "to": 9}]
    query = {"table": "samples/train", "sort": "last loss", "label": 0, "state": "unflagged", "ranges": ranges}
    edit = {"sample": "r1", "action": "relabel", "value": "a", "instance": "", "split": "train"}
    return [
        *({"route": route, "run": 2, "known": 0} for route in ("overview", "maps", "duplicates")),
        {"route": "cards", "run": 2, "query": query | {"prediction": 0, "search": "1", "other": 0}, "first": 1},
        {"route": "cards", "run": 1, "query": {"table": "instances/train", "step": 1, "issue": "box"}, "count": 3},
        {"route": "sample", "run": 2, "split": "train", "index": 1},
        {"route": "compare", "run": 0, "other": 2},
        {"route": "edit", "run": 0, "edits": [edit]},
        {"route": "edit", "run": 1, "selection": 2, "action": "accept", "value": ""},
        {"route": "undo", "run": 1, "entry": 1},
        {"route": "command", "run": 0, "command": "lr=0.5"},
    ]


def seeds_of_runs(runs):
    rows = next(runs.glob("steered/out/samples/*.rows")).read_bytes()
    header = struct.pack("7q", 0, 0, 0, 1, 2, 1, 1)
    # Not the attempts or the configs, which may name plugins to load.
    stored = [path for path in runs.glob("*/out/**/*.json") if path.stem not in ("attempts", "config")]
    return {
        "copied_sample": [rows[32 : 32 + struct.unpack_from("2q", rows)[1]]],
        "logged_calls": [b"\0" + header + bytes(32), b"\1" + header + struct.pack("2q", 0, 1) + bytes(200)],
        "model": [zipfile.ZipFile(runs / "table/model.zip").read("model.json")],
        "request": requests(),
        "run_files": [{str(path.relative_to(runs)): json.loads(path.read_text())} for path in stored],
    }


root = Path(sys.argv[1]).resolve()
shutil.rmtree(root / "runs", ignore_errors=True)
make_runs(root / "runs")
for parser, seeds in (seeds_of_data() | seeds_of_runs(root / "runs")).items():
    (root / "corpus" / parser).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        contents = json.dumps(seed) if isinstance(seed, dict | list) else seed
        path = root / "corpus" / parser / f"seed-{number}"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
