"""Folders laid out as CVAT, Roboflow, Label Studio and LabelImg leave them."""

import json
import math
import shutil

import pytest
from PIL import Image

from helpers.boxes import CLASSES, as_coco, detection, make_photos, recorded_boxes, true_boxes, write_voc, write_yolo
from helpers.boxes import save_pictures as save
from helpers.edits import curate
from helpers.program import Job, run

NAMES = "".join(f"{name}\n" for name in CLASSES)


@pytest.fixture
def photos():
    return make_photos(6)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def put_rows(photos, folder, numbers=(0, 1, 2), name="{}.txt", more=""):
    for photo in photos:
        width, height = photo.size
        rows = [
            f"{numbers[c]} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}{more}\n"
            for c, x, y, w, h in photo.boxes
        ]
        put(folder / name.format(photo.name.removesuffix(".png")), "".join(rows))


def put_xml(photos, annotations, pictures):
    made = annotations.parent / "made"
    write_voc(photos, made)
    shutil.copytree(made / "Annotations", annotations, dirs_exist_ok=True)
    shutil.copytree(made / "JPEGImages", pictures, dirs_exist_ok=True)
    shutil.rmtree(made)


def cvat_darknet(root, train, val):
    put(root / "obj.names", NAMES)
    put(root / "obj.data", "classes = 3\nTrain = data/Train.txt\nValidation = data/Validation.txt\n")
    for split, own in (("Train", train), ("Validation", val)):
        save(own, root / f"obj_{split}_data")
        put_rows(own, root / f"obj_{split}_data")
        put(root / f"{split}.txt", "".join(f"data/obj_{split}_data/{photo.name}\n" for photo in own))


def cvat_tracks(root, train, val):
    put(root / "data.yaml", f"Validation: Validation.txt\nday_1: day_1.txt\npath: .\nnames: {CLASSES}\n")
    for split, own in (("day_1", train), ("Validation", val)):
        save(own, root / "images" / split)
        put_rows(own, root / "labels" / split, more=" 12")
        put(root / f"{split}.txt", "".join(f"data/images/{split}/{photo.name}\n" for photo in own))


def cvat_voc(root, train, val):
    write_voc(train + val, root / "unpacked")
    for split, own in (("Train", train), ("Validation", val)):
        put(root / f"unpacked/ImageSets/Main/{split}.txt", "".join(f"{photo.name[:-4]}\n" for photo in own))


def roboflow_darknet(root, train, val):
    for split, own in (("train", train), ("valid", val)):
        save(own, root / split)
        put_rows(own, root / split)
        put(root / split / "_darknet.labels", NAMES.strip())


def roboflow_voc(root, train, val):
    for photo in train:  # so that only validation has this class
        photo.boxes = [box for box in photo.boxes if box[0] != val[0].boxes[0][0]]
    put_xml(train, root / "train", root / "train")
    put_xml(val, root / "valid", root / "valid")


def labelimg_with_a_list_for_each_split(root, train, val):
    for split, own, numbers in (("train", train, (0, 1, 2)), ("val", val, (2, 1, 0))):
        save(own, root / "images" / split)
        put_rows(own, root / "labels" / split, numbers)
        put(root / "labels" / split / "classes.txt", "".join(f"{CLASSES[number]}\n" for number in numbers))


def yolo_from_another_machine(root, train, val):
    write_yolo(train, root / "set")
    write_yolo(val, root / "set", "val")
    (root / "set/data.yaml").unlink()
    put(root / "val.txt", "".join(f"/content/set/images/val/{photo.name}\n" for photo in val))
    put(root / "data.yaml", f"train: C:\\Users\\me\\set\\images\\train\nval: /content/val.txt\nnames: {CLASSES}\n")


@pytest.mark.parametrize(
    "write",
    [
        cvat_darknet,
        cvat_tracks,
        cvat_voc,
        roboflow_darknet,
        roboflow_voc,
        labelimg_with_a_list_for_each_split,
        yolo_from_another_machine,
    ],
)
def test_audit_finds_both_splits_with_all_their_boxes(photos, tmp_path, write):
    write(tmp_path / "data", photos[:4], photos[4:])
    done = Job(tmp_path / "job", {})
    small = ["epochs=1", "data.transforms.letterbox.size=[64,64]", "optimizations=[]"]
    settings = [word for each in small for word in ("--set", each)]
    run("audit", tmp_path / "data", "--out", done.out, "--model", "detector", *settings)
    assert (recorded_boxes(done), recorded_boxes(done, "val")) == (true_boxes(photos[:4]), true_boxes(photos[4:]))


def test_label_studio_rows_go_by_its_ids_and_by_the_names_before_the_upload(job, photos, tmp_path):
    root = tmp_path / "export"
    save(photos, root / "images")
    put_rows(photos, root / "labels", (7, 1, 2), "0a1b2c3d-{}.txt", more=" 0.5 0.5 2 0 0 0")
    (root / "labels/0a1b2c3d-photo 001.txt").rename(root / "labels/ffeeddcc__photo%20001.txt")
    put(root / "classes.txt", NAMES)
    put(root / "notes.json", json.dumps({"categories": [{"id": i, "name": n} for i, n in zip("712", CLASSES)]}))
    done = job(**detection({"plugin": "yolo", "path": str(root)})).train()
    assert (sorted(done.classes), recorded_boxes(done)) == (sorted(CLASSES), true_boxes(photos))
    curate(done, "sample,action,value,instance\nimages/photo 001.png,relabel,red,1\n")
    run("export", done.out, "--dataset", tmp_path / "copy", "--split", "all")
    assert (tmp_path / "copy/labels/ffeeddcc__photo%20001.txt").read_text().startswith("7 ")
    assert (tmp_path / "copy/notes.json").exists()


def test_coco_with_addresses_brushed_masks_and_ids_missing_or_repeated(job, photos, tmp_path):
    save(photos, tmp_path / "set/images")
    contents = as_coco(photos)
    addresses = ["..\\..\\media\\upload\\4\\{}", "/data/local-files/?d=set%5C{}", "/data/upload/1/0a1b2c3d-{}"]
    for image, address in zip(contents["images"], addresses):
        image |= {"file_name": address.format(image["file_name"].replace(" ", "%20")), "width": ""}
    first, second, *_, last = contents["annotations"]
    first |= {"iscrowd": 1, "segmentation": {"size": [64, 96], "counts": [6144]}, "attributes": {"occluded": False}}
    second["id"] = first["id"]
    del last["id"]
    put(tmp_path / "set/result.json", json.dumps(contents))
    dataset = {"plugin": "coco", "task": "detection", "annotations": str(tmp_path / "set/result.json")}
    found = recorded_boxes(job(**detection(dataset)).train())
    assert sorted(found.values()) == sorted(true_boxes(photos).values())


def test_labelimg_folders_of_any_name_and_a_turned_box(job, photos, tmp_path):
    save(photos, tmp_path / "yolo/shots")
    put_rows(photos, tmp_path / "yolo/saved")
    put(tmp_path / "yolo/saved/classes.txt", NAMES)
    done = job(**detection({"plugin": "yolo", "path": str(tmp_path / "yolo")})).train()
    assert recorded_boxes(done) == true_boxes(photos)

    photos[0].boxes = []
    put_xml(photos, tmp_path / "voc/annots", tmp_path / "voc/shots")
    turned = f"<robndbox><cx>40</cx><cy>30</cy><w>40</w><h>10</h><angle>{math.pi / 2}</angle></robndbox>"
    put(tmp_path / "voc/annots/photo 000.xml", f"<annotation><object><name>red</name>{turned}</object></annotation>")
    photos[0].boxes = [[0, 35, 10, 10, 40]]
    done = job(**detection({"plugin": "voc", "path": str(tmp_path / "voc")})).train()
    assert recorded_boxes(done) == true_boxes(photos)


def class_folders(root, *folders):
    for number, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        Image.new("RGB", (8, 8), (20 * number, 0, 0)).save(root / folder / "0.png")
    return ["audit", root, "--out", root.parent / "run", "--model", "cnn", "--set", "epochs=1"]


def test_class_folders_that_are_wrapped_or_stand_for_no_label(tmp_path):
    train = [f"seg_train/seg_train/{name}" for name in ("fig", "plum", "no_label")]
    run(*class_folders(tmp_path / "data", *train, "seg_test/seg_test/fig", "seg_test/seg_test/kiwi", "seg_pred"))
    stored = json.loads((tmp_path / "run/data.json").read_text())
    assert (stored["classes"], list(stored["splits"])) == (["fig", "plum"], ["train", "val"])


@pytest.mark.parametrize(
    "folders", [["valid", "test"], ["Train", "Test", "extra"], ["JPEGImages", "SegmentationClass"]]
)
def test_neither_splits_nor_masks_are_classes(tmp_path, folders):
    run(*class_folders(tmp_path / "data", *folders), status=2)


def test_roboflows_columns_give_several_labels_if_only_validation_has_a_row_with_two(tmp_path):
    audit = class_folders(tmp_path / "data", "train", "valid")
    shutil.copy(tmp_path / "data/valid/0.png", tmp_path / "data/train/1.png")
    put(tmp_path / "data/train/_classes.csv", "filename, fig, plum\n0.png, 1, 0\n1.png, 0, 1\n")
    put(tmp_path / "data/valid/_classes.csv", "filename, fig, plum\n0.png, 1, 1\n")
    run(*audit)
    assert json.loads((tmp_path / "run/audit.json").read_text())["data"]["val"]["task"] == "multi_label"
