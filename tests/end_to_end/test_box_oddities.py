"""Box datasets with the habits of particular tools, and those that a default could misread."""

import json
import shutil

import pytest
import yaml
from PIL import Image

from helpers.boxes import (
    CLASSES,
    WRITERS,
    as_coco,
    detection,
    make_photos,
    recorded_boxes,
    true_boxes,
    write_coco,
    write_voc,
    write_yolo,
)
from helpers.edits import curate
from helpers.program import run, table


@pytest.fixture
def photos():
    return make_photos(6)


def replace_in(path, old, new, encoding="utf-8"):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), encoding)


def names_in(done, split):
    return {sample.split("/")[-1] for sample in done.rows(split=split)["sample"]}


def test_one_yolo_file_for_both_validates_on_its_own_split(job, photos, tmp_path):
    write_yolo(photos[:4], tmp_path / "set")
    dataset = write_yolo(photos[4:], tmp_path / "set", "val")
    del dataset["split"]
    assert names_in(job(**detection(dataset, val=dataset)).train(), "val") == {photo.name for photo in photos[4:]}
    replace_in(tmp_path / "set/data.yaml", "val: images/val", "val: images/train")
    assert "all of its samples are trained on" in job(**detection(dataset, val=dataset)).refusal()


def test_one_voc_folder_for_both_is_split_by_its_lists(job, photos, tmp_path):
    for photo, name in zip(photos, ["photo 1", "photo 2", "photo 0", "a", "b", "photo"]):
        photo.name = f"{name}.png"
    dataset = write_voc(photos, tmp_path / "set")
    assert '"split"' in job(**detection(dataset, val=dataset)).refusal()
    (tmp_path / "set/ImageSets/Main").mkdir(parents=True)
    (tmp_path / "set/ImageSets/Main/train.txt").write_text("photo 1\nphoto 2  1\nphoto 0\na -1\nb\n")
    (tmp_path / "set/ImageSets/Main/val.txt").write_text("photo\n")
    done = job(**detection(dataset, val=dataset | {"split": "val"})).train()
    assert (names_in(done, "train"), names_in(done, "val")) == ({photo.name for photo in photos[:5]}, {"photo.png"})


@pytest.mark.parametrize("kind", WRITERS)
def test_spellings_are_one_class_and_a_copy_keeps_the_files_own_numbers(job, photos, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("helpers.boxes.CLASSES", ["Helmet", "helmet", "vest"])
    photos[0].boxes = [[0, 1, 1, 20, 20], [1, 30, 1, 20, 20], [1, 1, 30, 20, 20], [2, 30, 30, 20, 20]]
    dataset = WRITERS[kind](photos[:1], tmp_path / "set")
    done = job(**detection(dataset)).train()
    assert (done.classes, done.rows("instances").label.tolist()) == (["helmet", "vest"], [0, 0, 0, 1])
    curate(done, f"sample,action,value,instance\n{done.rows()['sample'][0]},relabel,vest,1\n")
    run("export", done.out, "--dataset", tmp_path / "copy")
    copy = json.loads(json.dumps(dataset).replace(str(tmp_path / "set"), str(tmp_path / "copy")))
    assert job(**detection(copy)).train().rows("instances").label.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_box_dragged_backwards_is_a_box_but_corners_for_sizes_are_refused(job, photos, tmp_path, kind):
    expected = true_boxes(photos)
    label, x, y, width, height = photos[0].boxes[0]
    photos[0].boxes[0] = [label, x + width, y + height, -width, -height]
    if kind != "yolo":  # which has no corners
        assert recorded_boxes(job(**detection(WRITERS[kind](photos, tmp_path / "one"))).train()) == expected
    for photo in photos:
        photo.boxes = [[0, 50, 50, 80, 80], [1, 2, 2, 22, 22]]
    assert "6 of its 12 boxes" in job(**detection(WRITERS[kind](photos, tmp_path / "all"))).refusal()


def test_coco_with_quoted_numbers_a_turned_box_and_a_repeated_photo(job, photos, tmp_path):
    photos[0].boxes = [[0, 8, 10, 20.5, 30], [1, 57, 8, 10, 48], [2, 1, 1, 9, 9]]
    contents = as_coco(photos[:2])
    contents["annotations"][0]["bbox"] = [8, 10, "20.50", "30"]
    contents["annotations"][1] |= {"bbox": [38, 27, 48, 10], "attributes": {"rotation": 90.0}}
    contents["annotations"][2]["image_id"] = 7
    contents["images"].append(contents["images"][0] | {"id": 7})
    done = job(**detection(write_coco(photos[:2], tmp_path / "set", contents))).train()
    assert recorded_boxes(done) == true_boxes(photos[:2])
    curate(done, "sample,action,value,instance\nphoto 000.png,move,5 5 9 30,2\nphoto 000.png,discard,,3\n")
    run("export", done.out, "--dataset", tmp_path / "copy")
    copied = json.loads((tmp_path / "copy/boxes.json").read_text())["annotations"]
    assert (copied[1]["bbox"], copied[1]["attributes"], copied[2]["id"]) == ([5, 5, 9, 30], {"rotation": 0}, 101)


def test_coco_takes_the_photos_named_for_its_file_before_their_namesakes(job, photos, tmp_path):
    dataset = write_coco(photos[:1], tmp_path) | {"images": None}
    (tmp_path / "images").rename(tmp_path / "boxes")
    Image.new("RGB", (5, 5)).save(tmp_path / photos[0].name)
    assert recorded_boxes(job(**detection(dataset)).train()) == true_boxes(photos[:1])


def test_voc_in_subfolders_with_sizes_slightly_off_namesakes_and_a_declared_encoding(job, photos, tmp_path):
    dataset, files = write_voc(photos, tmp_path), tmp_path / "Annotations"
    replace_in(files / "photo 000.xml", "<width>96", "<width>95")
    Image.new("RGB", (5, 5)).save(tmp_path / "JPEGImages/photo 001.jpg")
    replace_in(
        files / "photo 002.xml", "<annotation>", '<?xml version="1.0" encoding="GB2312"?><annotation>帽', "gb2312"
    )
    for path in (files / "photo 003.xml", tmp_path / "JPEGImages/photo 003.png"):
        (path.parent / "monday").mkdir()
        path.rename(path.parent / "monday" / path.name)
    assert recorded_boxes(job(**detection(dataset)).train()) == true_boxes(photos)


def test_a_yolo_folder_with_only_its_classes_is_read_and_copied(job, photos, tmp_path):
    dataset = write_yolo(photos, tmp_path / "set") | {"path": str(tmp_path / "set")}
    (tmp_path / "set/data.yaml").unlink()
    names = ["No", "010", "1.10"]
    (tmp_path / "set/classes.txt").write_text("\r\n".join(names))
    (tmp_path / "set/labels/train/photo 001.txt").rename(tmp_path / "set/labels/train/photo 001.png.txt")
    done = job(**detection(dataset)).train()
    assert (done.classes, len(done.rows("instances"))) == (names, sum(len(photo.boxes) for photo in photos))
    assert "never touched" in run("export", done.out, "--dataset", tmp_path / "set/images/train/new", status=2).stderr
    run("export", done.out, "--dataset", tmp_path / "copy")
    assert yaml.safe_load((tmp_path / "copy/data.yaml").read_text()) == {"train": "images/train", "names": names}


def test_yolo_paths_are_those_of_the_tools_that_write_them(job, photos, tmp_path):
    dataset = write_yolo(photos, tmp_path / "set")
    for kind in ("images", "labels"):
        shutil.copytree(tmp_path / "set" / kind / "train", tmp_path / "set/train" / kind)
        shutil.copytree(tmp_path / "set" / kind, tmp_path / "set/held" / kind)
    (tmp_path / "set/held/val.txt").write_text("./images/train/photo 001.png\n")
    (tmp_path / "set/data.yaml").write_text(f"train: project-3/train/images\nval: held/val.txt\nnames: {CLASSES}\n")
    done = job(**detection(dataset, val=dataset | {"split": "val"})).train()
    assert recorded_boxes(done) == true_boxes(photos)
    assert done.rows(split="val")["sample"].tolist() == ["held/images/train/photo 001.png"]


def test_yolo_labels_that_match_no_photo_are_refused(job, photos, tmp_path):
    dataset = write_yolo(photos, tmp_path / "set")
    for path in sorted((tmp_path / "set/labels/train").iterdir())[1:]:
        path.rename(path.with_stem(f"gt_{path.stem}"))
    assert "most photos have no label file" in job(**detection(dataset)).refusal()
    shutil.rmtree(tmp_path / "set/labels")
    assert "none of its 6 photos has a box" in job(**detection(dataset)).refusal()


@pytest.mark.parametrize(
    ("setting", "row", "rows"),
    [
        ("", "0 0 0 0.5 0 0 0.5", ["0 0.5 0.5 0.75 0.5 0.5 1", "0 0 0 0.5 0 0.5 0.5 0 0.5"]),
        ("kpt_shape: [1, 3]", "0 .5 .5 1 1 .6 .6 2", ["0 0.625 0.75 0.25 0.5 .6 .6 2", "0 0.25 0.25 0.5 0.5 0 0 0"]),
    ],
)
def test_a_yolo_copy_keeps_polygons_keypoints_and_the_labels_of_a_photo_named_train(job, tmp_path, setting, row, rows):
    (tmp_path / "set").mkdir()
    Image.new("RGB", (40, 40)).save(tmp_path / "set/train.png")
    files = {"train.txt": row, "all.txt": "./train.png", "d.yaml": f"train: all.txt\nnames: [a]\n{setting}"}
    for name, contents in files.items():
        (tmp_path / "set" / name).write_text(contents)
    done = job(**detection({"plugin": "yolo", "path": str(tmp_path / "set/d.yaml")})).train()
    curate(done, "sample,action,value,instance\ntrain.png,move,20 20 10 20,1\ntrain.png,add,a 0 0 20 20,\n")
    run("export", done.out, "--dataset", tmp_path / "copy")
    assert (tmp_path / "copy/train.txt").read_text().splitlines() == rows


def test_the_detector_finds_more_in_a_larger_photo_than_a_fixed_number(job, photos, tmp_path):
    Image.effect_noise((512, 512), 100).save(tmp_path / "noise.png")
    dataset = write_yolo(photos[:1], tmp_path / "set") | {"size": [512, 512]}
    done = job(**detection(dataset, transforms=[], epochs=10, optimizer={"lr": 0})).train()
    assert len(table("predict", done.out, tmp_path / "noise.png")[["x", "y"]].drop_duplicates()) > 200
