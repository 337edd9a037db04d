import json

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from helpers.program import run, table

HEIGHT, WIDTH = 24, 32


@pytest.fixture
def coco(job, tmp_path):
    """A job on six images with these annotations. Each image is bright where its masks are."""

    def make(annotations, masks=None, data=None, **changes):
        images = [{"id": 10 * i, "file_name": f"{i}.png", "height": HEIGHT, "width": WIDTH} for i in range(6)]
        for image in images:
            own = [masks[a["id"]] for a in annotations if masks and a["image_id"] == image["id"]]
            Image.fromarray(255 * np.any([np.zeros((HEIGHT, WIDTH)), *own], 0).astype("uint8")).save(
                tmp_path / image["file_name"]
            )
        categories = [{"id": 0, "name": "cell"}, {"id": 90, "name": "spot"}]
        (tmp_path / "coco.json").write_text(
            json.dumps({"images": images, "categories": categories, "annotations": annotations})
        )
        data = {
            "train": {"plugin": "coco", "annotations": str(tmp_path / "coco.json")},
            "batch_size": 2,
            **(data or {}),
        }
        return job(
            **{"model": {"plugin": "unet", "channels": [4, 4]}, "signals": ["loss", "instances"], "data": data}
            | changes
        )

    return make


def box(number, image, bounds):
    return {"id": number, "image_id": image, "category_id": 90 * (number % 2), "bbox": bounds}


@pytest.fixture
def shapes(random):
    """Annotations of every kind, and their masks according to pycocotools."""
    annotations = []
    for number in range(40):
        entry = box(7 * number, 10 * (number % 4), [*random.uniform(0, 12, 2), *random.uniform(2, 12, 2)])
        polygons = [
            (random.uniform(-0.1, 1.1, (5, 2)) * (WIDTH, HEIGHT)).ravel().tolist() for _ in range(1 + number % 2)
        ]
        packed = rle.merge(rle.frPyObjects(polygons, HEIGHT, WIDTH))
        edges = np.flatnonzero(np.diff(np.r_[0, rle.decode(packed).ravel("F"), 2]))
        entry |= [
            {},
            {"segmentation": polygons},
            {"segmentation": polygons},
            {"segmentation": packed | {"counts": packed["counts"].decode()}},
            {"segmentation": {"size": [HEIGHT, WIDTH], "counts": np.diff(edges, prepend=0).tolist()}, "iscrowd": 1},
        ][number % 5]
        annotations.append(entry)
    reference = COCO()
    reference.imgs = {10 * i: {"height": HEIGHT, "width": WIDTH} for i in range(6)}
    masks = {
        a["id"]: reference.annToMask(a)
        if "segmentation" in a
        else rle.decode(rle.frPyObjects(np.array([a["bbox"]]), HEIGHT, WIDTH))[..., 0]
        for a in annotations
    }
    return annotations, masks


def test_masks_agree_with_pycocotools_and_signals_with_the_logits(coco, shapes):
    annotations, masks = shapes
    done = coco(
        annotations, masks, epochs=1, signals=["instances", {"plugin": "witness", "columns": ["logits", "target"]}]
    ).train()
    instances, images = done.rows("instances"), done.rows().set_index("sample")
    assert sorted(zip(instances.instance, instances["sample"])) == [(a["id"], a["image_id"]) for a in annotations]
    for row in instances.itertuples():
        assert np.array_equal(row.target, masks[row.instance])
        logits, inside = torch.tensor(images.logits[row.sample]), row.target == 1
        assert row.loss == pytest.approx(-logits.log_softmax(0)[row.label].numpy()[inside].mean(), rel=1e-5)
        predicted = logits.argmax(0).numpy() == row.label
        stray = predicted & (images.target[row.sample] != row.label)
        assert row.iou == pytest.approx((predicted & inside).sum() / (stray | inside).sum())
    assert table("export", done.out, "--table", "instances").instance.tolist() == instances.instance.tolist()


def test_masks_and_ids_follow_their_image_through_augmentation(coco, shapes):
    annotations, masks = shapes
    transforms = [{"plugin": "flip", "vertical": 0.5}, {"plugin": "crop", "size": [16, 16], "padding": 2}]
    done = coco(annotations[:4], masks, {"transforms": transforms}, epochs=4, signals=["instances", "witness"]).train()
    images = done.rows().set_index(["epoch", "sample"]).input
    assert len(done.rows("instances")) > 8
    for row in done.rows("instances").itertuples():
        assert row.instance == row.sample // 10 * 7
        assert np.array_equal(row.target, images[row.epoch, row.sample][0])


def test_empty_batches_and_boxes_of_no_height_are_ordinary(coco):
    done = coco([box(1, 50, [1, 1, 5, 5]), box(3153, 0, [1, 1, 5, 0])], data={"shuffle": False}).train()
    assert "no area: [3153]" in done.log
    assert np.isfinite(done.rows().loss).sum() == 12
    assert done.rows("instances").step.tolist() == [2, 5]


def test_an_annotation_of_an_unknown_image_is_refused_by_its_id(coco):
    assert "annotation 5: there is no image with the id 77" in coco([box(5, 77, [1, 1, 5, 5])]).refusal()


def test_a_false_instance_is_the_first_suspect_and_can_be_discarded(coco, tmp_path):
    true = [box(2 * i, 10 * (i % 6), [2 + 3 * (i % 5), 2 + 11 * (i // 6), 8, 8]) for i in range(12)]
    masks = {a["id"]: rle.decode(rle.frPyObjects(np.array([a["bbox"]], float), HEIGHT, WIDTH))[..., 0] for a in true}
    done = coco(
        [*true, box(98, 20, [27, 9, 4, 4])], masks | {98: masks[0] * 0}, epochs=15, optimizer={"lr": 0.02}
    ).train()
    first = table("suspects", done.out, "--table", "instances").iloc[0]
    assert (first["sample"], first.instance, first.label, first.flagged) == (20, 98, "cell", 1)
    assert table("suspects", done.out)["sample"][0] == 20
    (tmp_path / "edits.csv").write_text("sample,action,value,instance\n20,discard,,98\n")
    run("curate", done.out, "--edits", tmp_path / "edits.csv")
    last = done.train("--resume", "--set", "epochs=16").rows("instances").query("epoch == 15")
    assert sorted(last.instance) == [a["id"] for a in true]
