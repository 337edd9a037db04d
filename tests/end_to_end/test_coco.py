import json

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

import sluice
from helpers.edits import curate
from helpers.files import exif_with
from helpers.program import run, table

HEIGHT, WIDTH = 24, 32


@pytest.fixture
def coco(job, tmp_path):
    """A job on six images with these annotations. Each image is bright where its masks are."""

    def make(annotations, masks=None, data=None, categories=None, options=None, **changes):
        images = [{"id": 10 * i, "file_name": f"{i}.png", "height": HEIGHT, "width": WIDTH} for i in range(6)]
        for image in images:
            own = [masks[a["id"]] for a in annotations if masks and a["image_id"] == image["id"]]
            Image.fromarray(255 * np.any([np.zeros((HEIGHT, WIDTH)), *own], 0).astype("uint8")).save(
                tmp_path / image["file_name"]
            )
        categories = categories or [{"id": 0, "name": "cell"}, {"id": 90, "name": "spot"}]
        (tmp_path / "coco.json").write_text(
            json.dumps({"images": images, "categories": categories, "annotations": annotations})
        )
        data = {
            "train": {"plugin": "coco", "annotations": str(tmp_path / "coco.json"), **(options or {})},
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


def test_a_false_instance_is_the_first_suspect_and_can_be_discarded(coco):
    true = [box(2 * i, 10 * (i % 6), [2 + 3 * (i % 5), 2 + 11 * (i // 6), 8, 8]) for i in range(12)]
    masks = {a["id"]: rle.decode(rle.frPyObjects(np.array([a["bbox"]], float), HEIGHT, WIDTH))[..., 0] for a in true}
    done = coco(
        [*true, box(98, 20, [27, 9, 4, 4])], masks | {98: masks[0] * 0}, epochs=15, optimizer={"lr": 0.02}
    ).train()
    first = table("suspects", done.out, "--table", "instances").iloc[0]
    assert (first["sample"], first.instance, first.label, first.flagged) == (20, 98, "cell", 1)
    assert table("suspects", done.out)["sample"][0] == 20
    curate(done, "sample,action,value,instance\n20,discard,,98\n")
    last = done.train("--resume", "--set", "epochs=16").rows("instances").query("epoch == 15")
    assert sorted(last.instance) == [a["id"] for a in true]


def test_polygons_that_reach_far_outside_agree_with_pycocotools(coco, random):
    reaches = np.repeat([40, 300, 5000], 20)
    polygons = [(random.uniform(-reach, reach, (6, 2)) * random.choice([0.01, 1], (6, 2))).ravel() for reach in reaches]
    masks = [rle.decode(rle.frPyObjects([polygon.tolist()], HEIGHT, WIDTH))[..., 0] for polygon in polygons]
    annotations = [box(i, 0, []) | {"segmentation": [polygon.tolist()]} for i, polygon in enumerate(polygons)]
    # Step by step, this one would take hours.
    zigzag = [value for i in range(20000) for value in (0, i % HEIGHT, 1e6, 1e6 - i)]
    done = coco([*annotations, box(99, 10, []) | {"segmentation": [zigzag]}], epochs=1).train()
    rows = done.rows("instances").query("instance != 99")
    assert rows.instance.tolist() == [i for i, mask in enumerate(masks) if mask.any()]
    assert all(np.array_equal(row.target, masks[row.instance]) for row in rows.itertuples())
    assert "reaches well outside its 32x24 pixels" in done.log


def test_a_category_that_only_groups_others_is_no_class_and_namesakes_are_one(coco):
    categories = [
        {"id": 5, "name": "things", "supercategory": "none"},
        {"id": 0, "name": "cell", "supercategory": "things"},
        {"id": 1, "name": "unused", "supercategory": "unused"},
        {"id": 2, "name": "nucleus", "supercategory": "cell"},
        {"id": 90, "name": "nucleus", "supercategory": "cell"},
    ]
    done = coco([box(0, 0, [1, 1, 5, 5]), box(1, 0, [9, 9, 5, 5])], categories=categories, epochs=1).train()
    assert done.classes == ["background", "cell", "unused", "nucleus"]
    assert done.rows("instances").label.tolist() == [1, 3]
    assert '"things" only groups others' in done.log
    assert "share a name are one class: [nucleus]" in done.log
    categories[-1]["supercategory"] = "atom"
    assert 'both in "cell" and in "atom"' in coco([box(0, 0, [1, 1, 5, 5])], categories=categories).refusal()


@pytest.mark.parametrize(
    ("telling", "orientation", "upright"),
    [
        ([2, 22, 8, 9], "auto", True),  # it fits only the upright photo
        ([22, 2, 9, 8], "auto", False),
        (None, "upright", True),
        (None, "stored", False),
        (None, "auto", None),
    ],
)
def test_a_sideways_photo_with_its_stored_size_follows_the_others_or_the_option(
    coco, tmp_path, telling, orientation, upright
):
    bounds = [2, 3, 8, 9]
    annotations = [box(i, 10 * i, telling if telling and i == 5 else bounds) for i in range(6)]
    made = coco(annotations, options={"orientation": orientation}, signals=["instances", "witness"], epochs=1)
    x, y, width, height = bounds
    drawn_on = np.zeros((WIDTH, HEIGHT) if upright else (HEIGHT, WIDTH), "uint8")
    drawn_on[y : y + height, x : x + width] = 255
    exif = exif_with(orientation=6)
    for i in range(6):
        Image.fromarray(np.rot90(drawn_on) if upright else drawn_on).save(tmp_path / f"{i}.png", exif=exif)
    if upright is None:
        assert '"orientation": "upright"' in made.refusal()
        return
    done = made.train()
    assert np.array_equal(done.rows("instances").query("sample == 0").target.item(), drawn_on / 255)
    assert np.array_equal(done.rows().input[0][0], drawn_on / 255)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": ["1", "1", "9", "nine"]}, '"bbox" must be four numbers'),
        ({"bbox": [1, 1, 9, 9, 45]}, '"bbox" must be four numbers'),
        ({"segmentation": [[[1, 1], [5, 1], [3, 6]]]}, '"segmentation" must be lists of numbers'),
        ({"segmentation": "mask.png"}, '"segmentation" must be a list of polygons, or an RLE'),
        ({"segmentation": {"counts": [1, 2]}}, 'it needs "size"'),
        ({"segmentation": {"size": [24, 32]}}, 'it needs "counts"'),
        ({"segmentation": {"size": [24, 32], "counts": [1, 1e18]}}, '"counts" must be whole numbers from 0 to'),
        ({"category_id": [1]}, '"category_id" must be a number or a string, not [1]'),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_with_its_place(coco, change, message):
    refusal = coco([box(1, 0, [1, 1, 5, 5]), box(7, 0, [1, 1, 5, 5]) | change]).refusal()
    assert f"coco.json: annotations[1], id 7: {message}" in refusal


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"images": [],\n "annotations": [{"id": NaN}]}', "line 2, column 25, since JSON has no NaN"),
        ('{"images": [{"id": 1', "ends before its JSON is complete"),
        ('{"images": [{"id": 1e999}]}', "images[0]: it has a number beyond"),
        ('{"images": ["0.png"]}', "images[0]: it must be an object"),
        ('{"images": [{"id": 1, "file_name": 1}]}', 'images[0], id 1: "file_name" must be a string, not 1'),
        ('{"images": [], "annotations": "none"}', '"annotations" must be a list'),
    ],
)
def test_a_broken_file_is_refused_in_plain_words(coco, tmp_path, contents, message):
    made = coco([])
    (tmp_path / "coco.json").write_text(contents)
    assert message in made.refusal()


def test_a_missing_image_is_not_replaced_by_a_namesake_of_another_folder(coco, tmp_path):
    made = coco([box(1, 0, [1, 1, 5, 5])])
    contents = json.loads((tmp_path / "coco.json").read_text())
    contents["images"][1]["file_name"] = "exported/1.png"
    (tmp_path / "coco.json").write_text(json.dumps(contents))
    run("check", made.config)
    contents["images"][2]["file_name"] = "monday/0.png"
    (tmp_path / "coco.json").write_text(json.dumps(contents))
    assert "monday/0.png: cannot be opened" in made.train(status=2).log


def test_padding_and_crowds_that_are_no_instances_count_for_no_class(coco, tmp_path):
    always_cell = torch.nn.Conv2d(3, 3, 1)
    always_cell.bias.data = torch.tensor([0.0, 9, 0])
    sluice.export(always_cell, (torch.rand(2, 3, HEIGHT + 4, WIDTH + 6),), tmp_path / "m.zip")
    model = {"plugin": "pytorch", "path": str(tmp_path / "m.zip")}
    annotations = [box(2, 0, [10, 8, 12, 8]), box(4, 0, [8, 6, 6, 12]) | {"iscrowd": 1}]
    transforms = [
        {"plugin": "crop", "size": [HEIGHT + 4, WIDTH + 6], "random": False},
        {"plugin": "flip", "horizontal": 1},
    ]
    signals = ["instances", "witness"]
    data = {"transforms": transforms}
    done = coco(annotations, data=data, options={"crowds": False}, model=model, signals=signals).train()
    empty, full = np.zeros((2, HEIGHT, WIDTH), int)
    full[6:18, 8:14] = -100
    full[8:16, 10:22] = 1
    images = done.rows().set_index(["epoch", "sample"])
    for (_, sample), target in images.target.items():
        expected = np.pad(full if sample == 0 else empty, [(2, 2), (3, 3)], constant_values=-100)
        assert np.array_equal(target, expected[:, ::-1])
    assert done.rows("instances").instance.tolist() == [2, 2]
    assert done.rows("instances").iou.tolist() == pytest.approx([(full == 1).sum() / (full != -100).sum()] * 2)


def test_a_file_in_another_encoding_is_read_by_its_name(coco, tmp_path):
    made = coco([box(0, 0, [1, 1, 5, 5])], options={"encoding": "shift_jis"}, epochs=1)
    contents = (tmp_path / "coco.json").read_text().replace("cell", "細胞")
    (tmp_path / "coco.json").write_text(contents, encoding="shift_jis")
    assert "細胞" in made.train().classes
