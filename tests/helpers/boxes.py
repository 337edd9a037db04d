"""Made-up photos with boxes, saved as each labelling tool does."""

import json
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

CLASSES = ["red", "green & blue", "pale one"]
COLOURS = [(230, 40, 40), (30, 190, 200), (240, 240, 170)]


@dataclass
class Photo:
    name: str
    pixels: np.ndarray
    boxes: list = field(default_factory=list)  # each [class, x, y, width, height]

    @property
    def size(self):
        return self.pixels.shape[1], self.pixels.shape[0]


def iou(a, b):
    """Of two [x, y, width, height]."""
    sides = [max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1)]
    return sides[0] * sides[1] / (a[2] * a[3] + b[2] * b[3] - sides[0] * sides[1])


def make_photos(count, seed=0, sizes=((96, 64), (80, 80), (64, 112))):
    """Each quarter of a photo may hold a patch of its class's colour. Every seventh photo holds none."""
    random = np.random.default_rng(seed)
    photos = []
    for number in range(count):
        width, height = sizes[number % len(sizes)]
        photo = Photo(f"photo {number:03}.png", random.integers(0, 24, (height, width, 3), np.uint8))
        for column, row in np.ndindex(2, 2):
            if number % 7 == 6 or random.random() < 0.25:
                continue
            w, h = (int(random.integers(16, side // 2 - 4)) for side in (width, height))
            x = column * width // 2 + int(random.integers(0, width // 2 - w))
            y = row * height // 2 + int(random.integers(0, height // 2 - h))
            label = int(random.integers(len(CLASSES)))
            photo.pixels[y : y + h, x : x + w] = COLOURS[label]
            photo.boxes.append([label, x, y, w, h])
        photos.append(photo)
    return photos


def save_pictures(photos, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        Image.fromarray(photo.pixels).save(folder / photo.name)


def as_coco(photos):
    """Ids are not positions: box b of photo p is 100 p + b + 1."""
    return {
        "images": [
            {"id": 500 + p, "file_name": photo.name, "width": photo.size[0], "height": photo.size[1]}
            for p, photo in enumerate(photos)
        ],
        "categories": [{"id": 3 * c + 2, "name": name} for c, name in enumerate(CLASSES)],
        "annotations": [
            {
                "id": 100 * p + b + 1,
                "image_id": 500 + p,
                "category_id": 3 * label + 2,
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            for p, photo in enumerate(photos)
            for b, (label, *box) in enumerate(photo.boxes)
        ],
    }


def write_coco(photos, folder, contents=None):
    save_pictures(photos, folder / "images")
    (folder / "boxes.json").write_text(json.dumps(contents or as_coco(photos), indent=1))
    paths = {"annotations": str(folder / "boxes.json"), "images": str(folder / "images")}
    return {"plugin": "coco", "task": "detection", **paths}


def write_yolo(photos, folder, split="train"):
    """A photo without boxes gets no label file."""
    save_pictures(photos, folder / "images" / split)
    (folder / "labels" / split).mkdir(parents=True)
    for photo in photos:
        width, height = photo.size
        rows = [
            f"{c} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
            for c, x, y, w, h in photo.boxes
        ]
        if rows:
            (folder / "labels" / split / photo.name).with_suffix(".txt").write_text("".join(rows))
    splits = "".join(f"{path.name}: images/{path.name}\n" for path in sorted((folder / "images").iterdir()))
    (folder / "data.yaml").write_text(f"{splits}names: {json.dumps(CLASSES)}\n")
    return {"plugin": "yolo", "path": str(folder / "data.yaml"), "split": split}


def write_voc(photos, folder):
    save_pictures(photos, folder / "JPEGImages")
    (folder / "Annotations").mkdir()
    for photo in photos:
        objects = "".join(
            f"\t<object>\n\t\t<name>{escape(CLASSES[c])}</name>\n\t\t<difficult>0</difficult>\n\t\t<bndbox><xmin>{x}</xmin>"
            f"<ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox>\n\t</object>\n"
            for c, x, y, w, h in photo.boxes
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*photo.size)
        contents = f"<annotation>\n\t<filename>{photo.name}</filename>\n\t{size}\n{objects}</annotation>\n"
        (folder / "Annotations" / photo.name).with_suffix(".xml").write_text(contents)
    return {"plugin": "voc", "path": str(folder)}


WRITERS = {"coco": write_coco, "yolo": write_yolo, "voc": write_voc}


def detection(train, transforms=({"plugin": "letterbox", "size": [64, 64]},), val=None, **changes):
    """The keys of a small job."""
    data = {"train": train, "val": val, "transforms": list(transforms), "batch_size": 8}
    return {
        "model": {"plugin": "detector", "width": 16},
        "data": data,
        "signals": ["loss", "boxes"],
        "epochs": 1,
    } | changes


def recorded_boxes(job, split="train"):
    """Those of the last epoch: each photo's name without folders, to its sorted (class, x, y, width, height)."""
    rows = job.rows("instances", split)
    classes = job.classes
    found = {}
    for row in rows[rows.epoch == rows.epoch.max()].itertuples():
        left, top, right, bottom = (round(float(value), 2) for value in row.box)
        box = (classes[row.label], left, top, round(right - left, 2), round(bottom - top, 2))
        found.setdefault(row.sample.split("/")[-1], []).append(box)
    return {name: sorted(boxes) for name, boxes in found.items()}


def true_boxes(photos):
    return {photo.name: sorted((CLASSES[c], *box) for c, *box in photo.boxes) for photo in photos if photo.boxes}
