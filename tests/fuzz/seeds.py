"""Writes a valid input for each parser into FOLDER/PARSER/, for the fuzzer to start from."""

import io
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save

from helpers.fashion import idx_bytes

exif, jpeg = Image.Exif(), io.BytesIO()
exif[0x112] = 6
Image.new("L", (1, 1)).save(jpeg, "jpeg", exif=exif)
shapes = [[[1, 1, 5.5, 1, 3, 6]], {"size": [7, 9], "counts": "5220003N"}, {"size": [7, 9], "counts": [3, 60]}, []]
annotations = [{"id": 1, "image_id": "a", "category_id": 2.0, "bbox": [1, 1, 2, 2], "segmentation": s} for s in shapes]
images = [{"id": "a", "file_name": "a.png", "height": 7, "width": "9"}]
config = {"model": {"plugin": "mlp", "hidden": [1]}, "data": {"train": "synthetic", "val": 0.1}, "signals": ["loss"]}
SEEDS = {
    "coco": json.dumps({"images": images, "categories": [{"id": 2}], "annotations": annotations}),
    "config": "signals.loss.every=2\n" + json.dumps(config | {"optimizer": "sgd", "optimizations": "all"}),
    "csv": 'title\nx;label;y\r\n1,5;"a ""b""";$1.000,00\n(2);c;5 %\nNA;;-\n',
    "edits": "sample,action,value,instance\n1,relabel,'=b,\n"
    'x\\y.png,weight,"0,5",\n1.0,discard,,7\n1,restore,,\n1,add,a 1 2 3 4,\n',
    "exif": jpeg.getvalue(),
    "idx": idx_bytes(np.zeros((2, 2, 2))),
    "jsonl": '{"x": 1.5, "label": ["a", 2]}\n{"y": {"z": null}, "label": "[\'b\', 3]"}\n{"label": "a|c"}\n',
    "lzf": b"\x02abc\x20\x02\xe0\x05\x01",
    "safetensors": save({"a": np.ones((2, 1), "float32")}, {"format": "pt"}),
    "voc": "<annotation><size><width>9</width><height>7</height></size><object><name>a</name><bndbox><xmin>1</xmin>"
    "<ymin>1</ymin><xmax>3.5</xmax><ymax>4</ymax></bndbox></object></annotation>",
    "yolo": "0 0.5 0.5 0.2 1e-1\r\n\n2 0.1 0.1 0.5 0.1 0.3 0.6\n",
}
for parser, seed in SEEDS.items():
    folder = Path(sys.argv[1], parser)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "seed").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
