"""sluice export --dataset --split all, and what each format's own library makes of the copy."""

import json
import shlex
import shutil

import h5py
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from helpers.boxes import (
    CLASSES,
    as_coco,
    detection,
    make_photos,
    recorded_boxes,
    save_pictures,
    true_boxes,
    write_voc,
    write_yolo,
)
from helpers.edits import curate
from helpers.program import run

HEADER = "split,sample,action,value,instance\n"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/LICENSE").write_text("CC0")
    return tmp_path / "set"


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


@pytest.fixture
def export(root, copy):
    """Returns the files that the copy lacks, and those that differ or are new. Then the original is deleted."""

    def make(done, *edits):
        curate(done, HEADER + "\n".join(edits))
        before = contents(root)
        told = run("export", done.out, "--dataset", copy, "--split", "all").stderr
        make.settings = shlex.split(told.split("To train on it:")[1])
        assert contents(root) == before
        for path in filter(lambda path: path.is_file(), copy.rglob("*")):
            assert (path.is_symlink(), path.stat().st_nlink) == (False, 2 if path.suffix == ".png" else 1)
        shutil.rmtree(root)
        after = contents(copy)
        return before.keys() - after.keys(), {name for name in after if after[name] != before.get(name)}

    return make


def test_yolo_with_a_test_set_and_paths_that_lead_elsewhere(job, export, root, copy):
    photos = make_photos(6)
    for split, own in (("test", photos[5:]), ("val", photos[3:5]), ("train", photos[:3])):
        dataset = write_yolo(own, root, split)
    (root / "val.txt").write_text("".join(f"{root}/images/val/{photo.name}\r\n" for photo in photos[3:5]))
    rest = "# signs\nnames: {0: 'No', 1: '010', 2: c}\nversion: '1.10'\n"
    (root / "data.yaml").write_text(f"path: {root}\ntrain:\n  - images/train\nval: val.txt\ntest: images/test\n{rest}")
    done = job(**detection(dataset, val=dataset | {"split": "val"})).train()
    assert "never touched" in run("export", done.out, "--dataset", root / "new", "--split", "all", status=2).stderr
    gone, changed = export(
        done, "train,images/train/photo 001.png,discard,,1", "val,images/val/photo 003.png,discard,,"
    )
    assert gone == {"images/val/photo 003.png", "labels/val/photo 003.txt"}
    assert changed == {"data.yaml", "val.txt", "labels/train/photo 001.txt"}
    paths = {"train": "images/train", "val": "val.txt", "test": "images/test"}
    assert yaml.safe_load((copy / "data.yaml").read_text()) == paths | yaml.safe_load(rest)
    assert (copy / "val.txt").read_bytes() == b"./images/val/photo 004.png\r\n"
    run("check", done.config, *export.settings)


def test_roboflows_yolo_with_a_held_out_part_changes_only_by_its_edits(job, export, root):
    photos = make_photos(6)
    for split, own in (("train", photos[:4]), ("valid", photos[4:])):
        write_yolo(own, root / "made")
        for kind in ("images", "labels"):
            shutil.copytree(root / "made" / kind / "train", root / split / kind)
        shutil.rmtree(root / "made")
    (root / "data.yaml").write_text("train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 3\n")
    done = job(**detection({"plugin": "yolo", "path": str(root)}, val=0.25)).train()
    held = done.rows(split="val")["sample"][0]
    label = held.replace("images", "labels").replace(".png", ".txt")
    assert export(done, f"val,{held},discard,,") == ({held, label}, set())


def test_coco_splits_that_share_a_folder_of_photos(job, export, root, copy):
    photos = make_photos(6)  # no file lists the last
    save_pictures(photos, root / "images")
    (root / "annotations").mkdir()
    splits = {"train": as_coco(photos[:3]), "val": as_coco(photos[2:4]), "test": as_coco(photos[4:5])}
    splits["val"]["images"][1]["file_name"] = str(root / "images" / photos[3].name)
    for split, own in splits.items():
        (root / f"annotations/instances_{split}.json").write_text(json.dumps(own))
    train, val = (
        {"plugin": "coco", "task": "detection", "annotations": str(root / f"annotations/instances_{split}.json")}
        for split in ("train", "val")
    )
    done = job(**detection(train, val=val)).train()
    edits = ["train,photo 000.png,discard,,", "train,photo 001.png,move,1 2 3 4,101", "val,photo 002.png,discard,,"]
    gone, changed = export(done, *edits)
    assert (gone, changed) == ({"images/photo 000.png"}, {f"annotations/instances_{s}.json" for s in ("train", "val")})
    splits["val"]["images"][1]["file_name"] = photos[3].name
    next(each for each in splits["train"]["annotations"] if each["id"] == 101).update(bbox=[1, 2, 3, 4], area=12)
    for split in ("train", "val"):
        loaded, own = COCO(copy / f"annotations/instances_{split}.json"), splits[split]
        assert list(loaded.imgs.values()) == own["images"][1:]
        assert list(loaded.anns.values()) == [each for each in own["annotations"] if each["image_id"] != 500]
        assert list(loaded.cats.values()) == own["categories"]
    run("check", done.config, *export.settings)


def test_voc_lists_lose_what_is_discarded_and_keep_what_another_split_has(job, export, root, copy):
    photos = make_photos(5)
    dataset = write_voc(photos, root) | {"classes": CLASSES}
    lists = {"train": "012", "val": "23", "trainval": "0123", "test": "14", "train_train": "012"}
    (root / "ImageSets/Main").mkdir(parents=True)
    for name, numbers in lists.items():
        mark = " -1" if "_" in name else ""
        (root / f"ImageSets/Main/{name}.txt").write_text("".join(f"photo 00{n}{mark}\n" for n in numbers))
    done = job(**detection(dataset, val=dataset)).train()
    edits = [f"{split},photo 00{n}.png,discard,," for split, n in (("train", 0), ("train", 1), ("val", 2))]
    gone, changed = export(done, *edits, "val,photo 003.png,discard,,1")
    assert gone == {"JPEGImages/photo 000.png", "Annotations/photo 000.xml"}
    assert "Annotations/photo 003.xml" in changed
    left = {name: (copy / f"ImageSets/Main/{name}.txt").read_text().splitlines() for name in lists}
    expected = {"train": "2", "val": "3", "trainval": "123", "test": "14", "train_train": "2"}
    assert {name: "".join(line[8] for line in lines) for name, lines in left.items()} == expected
    del photos[3].boxes[0]
    again = job(**detection(dataset, val=dataset)).train(*export.settings)
    assert recorded_boxes(again, "val") == true_boxes(photos[3:4])


def class_folders(root, *splits):
    for number, place in enumerate(np.ndindex(len(splits), 2, 2)):
        path = root / splits[place[0]] / ("cat", "dog")[place[1]] / f"{place[2]}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (20 * number, 0, 0)).save(path)
    return [{"plugin": "image_folder", "path": str(root / split)} for split in splits]


def test_class_folders_as_datasets_loads_them(job, export, root, copy, tmp_path):
    import datasets

    train, val, _ = class_folders(root, "train", "valid", "test")
    done = job(epochs=1, data={"train": train, "val": val}).train()
    gone, changed = export(done, "train,cat/0.png,discard,,", "val,dog/1.png,relabel,cat,")
    assert (gone, changed) == ({"train/cat/0.png", "valid/dog/1.png"}, {"valid/cat/1 (from dog).png"})
    loaded = datasets.load_dataset("imagefolder", data_dir=str(copy), cache_dir=str(tmp_path / "cache"))
    assert loaded["train"].features["label"].names == ["cat", "dog"]
    labels = {split: list(rows["label"]) for split, rows in loaded.items()}
    assert labels == {"train": [0, 1, 1], "validation": [0, 0, 0, 1], "test": [0, 0, 1, 1]}


def test_no_copy_is_written_inside_the_original_by_way_of_a_link(job, root, tmp_path):
    train, val, _ = class_folders(root, "train", "val", "test")
    (root / "train/dog").rename(tmp_path / "dogs")
    (root / "train/dog").symlink_to(tmp_path / "dogs")
    (tmp_path / "link").symlink_to(root / "test")
    done = job(epochs=1, data={"train": train, "val": val}).train()
    for target, split in ((tmp_path / "dogs", "train"), (root / "val", "train"), (tmp_path / "link", "all")):
        assert "lies within" in run("export", done.out, "--dataset", target / "new", "--split", split, status=2).stderr
        assert not list(target.glob("new*"))


def test_hdf5_splits_in_one_file(job, export, root, copy, random):
    arrays = {f"x_{split}": random.random((4, 3), "f4") for split in ("train", "val", "test")}
    arrays |= {f"{kind}_{split}": np.arange(4) % 2 for kind in ("y", "extra") for split in ("train", "val", "test")}
    with h5py.File(root / "all.h5", "w") as file:
        file.update(arrays)
    train, val = (
        {"plugin": "hdf5", "path": str(root / "all.h5"), "inputs": f"x_{split}", "labels": f"y_{split}"}
        for split in ("train", "val")
    )
    done = job(epochs=1, data={"train": train, "val": val}).train()
    assert export(done, "train,0,discard,,", "val,3,discard,,", "val,0,relabel,1,") == (set(), {"all.h5"})
    arrays["y_val"][0] = 1
    rows = {"train": slice(1, 4), "val": slice(0, 3), "test": slice(0, 4)}
    with h5py.File(copy / "all.h5") as file:
        for name, values in arrays.items():
            assert np.array_equal(file[name], values[rows[name.split("_")[1]]]), name


def test_idx_files_with_their_test_set(job, export, root, copy, random):
    for split in ("train", "t10k"):
        (root / f"{split}-images").write_bytes(bytes([0, 0, 8, 2, 0, 0, 0, 3, 0, 0, 0, 2]) + random.bytes(6))
        (root / f"{split}-labels").write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 3, 0, 1, 1]))
    train = {"plugin": "idx", "images": str(root / "train-images"), "labels": str(root / "train-labels")}
    done = job(epochs=1, data={"train": train}).train()
    assert export(done, "train,1,discard,,") == (set(), {"train-images", "train-labels"})
    assert (copy / "train-labels").read_bytes()[7:] == bytes([2, 0, 1])


def test_datasets_of_two_plugins_get_a_folder_each(job, root, copy):
    photos = make_photos(5)
    done = job(**detection(write_yolo(photos[:3], root / "a"), val=write_voc(photos[3:], root / "b"))).train()
    export_all = ["export", done.out, "--dataset", copy, "--split", "all"]
    settings = shlex.split(run(*export_all).stderr.split("To train on it:")[1])
    shutil.rmtree(root)
    assert settings[1::2] == [f"data.train.path={copy}/train/data.yaml", f"data.val.path={copy}/val"]
    run("check", done.config, *settings)


def test_an_unused_split_that_cannot_be_read_stops_the_copy(job, root, copy):
    photos = make_photos(3)
    for split in ("train", "test"):
        save_pictures(photos, root / split)
    (root / "train/_annotations.coco.json").write_text(json.dumps(as_coco(photos)))
    (root / "test/_annotations.coco.json").write_text('{"images": [')
    train = {"plugin": "coco", "task": "detection", "annotations": str(root / "train/_annotations.coco.json")}
    done = job(**detection(train)).train()
    told = run("export", done.out, "--dataset", copy, "--split", "all", status=2).stderr
    assert "test/_annotations.coco.json: its images cannot be copied" in told
    assert not copy.exists()
