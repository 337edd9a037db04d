"""Boxes as the labelling tools save them, and as they are written back."""

import json
import re
import shutil

import pytest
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
from helpers.files import exif_with
from helpers.program import run, table


@pytest.fixture
def photos():
    return make_photos(8)


@pytest.fixture
def read(job):
    def boxes_in(dataset):
        done = job(**detection(dataset)).train()
        boxes_in.log = done.log
        return recorded_boxes(done)

    return boxes_in


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_gives_the_same_boxes_under_its_own_ids(job, photos, tmp_path, kind):
    done = job(**detection(WRITERS[kind](photos, tmp_path / "data"))).train()
    assert recorded_boxes(done) == true_boxes(photos)
    assert len(done.rows()) == len(photos)
    own = done.rows("instances").query("sample.str.endswith('photo 001.png')").instance
    assert sorted(own) == [(101 if kind == "coco" else 1) + i for i in range(len(photos[1].boxes))]


@pytest.mark.parametrize(
    "description",
    [
        "path: .\ntrain: images/train\nnames:\n  2: pale one\n  0: red\n  1: green & blue\n",
        "train: ../images/train\nnc: 3\nnames: ['red', 'green & blue', 'pale one']\nroboflow: {version: 1}\n",
        "\ufeffpath: /content/gone\r\ntrain: [images\\train]\r\nnames: [red, green & blue, pale one]  # all\r\n",
        "path: data\ntrain: list.txt\nnames: [red, green & blue, pale one]\n",
    ],
)
def test_yolo_descriptions_as_tools_write_them(read, photos, tmp_path, description):
    dataset = write_yolo(photos, tmp_path / "data")
    (tmp_path / "data/list.txt").write_text("".join(f"./images/train/{photo.name}\r\n" for photo in photos))
    (tmp_path / "data/data.yaml").write_text(description)
    assert read(dataset) == true_boxes(photos)


def test_yolo_rows_may_be_polygons_and_files_may_be_empty_or_lack_a_photo(read, photos, tmp_path):
    dataset = write_yolo(photos, tmp_path / "data")
    labels = tmp_path / "data/labels/train"
    (labels / "photo 001.txt").write_text("\r\n2.0\t0.25 0.25  0.75 0.5 0.5 1 \r\n", "utf-16")
    (labels / "photo 002.txt").write_text("")
    (labels / "lost.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    photos[1].boxes, photos[2].boxes = [[2, 20, 20, 40, 60]], []
    assert read(dataset) == true_boxes(photos)
    assert '1 of the 8 photos in "train" have no label file' in read.log
    assert "lost.txt: no photo has that name" in read.log


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("0 40 40 20 20", "not fractions of the photo's size"),
        ("3 0.5 0.5 0.1 0.1", "the class 3 is not from 0 to 2"),
        ("red 0.5 0.5 0.1 0.1", '"red" is not a number'),
        ("0 0,5 0,5 0,1 0,1", "use decimal points"),
        ("0 0.5 0.5 0.1 0.1 0.93", "and no confidence"),
    ],
)
def test_a_bad_yolo_row_stops_the_run_or_is_skipped_by_name(job, photos, tmp_path, row, says):
    dataset = write_yolo(photos, tmp_path / "data")
    (tmp_path / "data/labels/train/photo 003.txt").write_text(f"0 0.5 0.5 0.2 0.2\n{row}\n")
    error = job(**detection(dataset)).train(status=2).log.splitlines()[-1]
    assert "photo 003.txt, line 2: " in error
    assert says in error
    skipping = job(**detection(dataset)).train("--set", "data.unreadable=skip")
    assert says.replace('"', '""') in (skipping.out / "skipped.csv").read_text()


@pytest.mark.parametrize(
    ("description", "says"),
    [
        ("train: images/train\nnames: [a, b\n", "is not valid YAML at line"),
        ("train: images/train\n", 'it needs "names"'),
        ("train: images/train\nnames: {0: a, 2: b}\n", 'line 2: "names" must number its classes'),
        ("train: images/train\nnc: 2\nnames: [a, b, c]\n", 'line 2: "nc" is not the number of names'),
        ("train: elsewhere\nnames: [a]\n", "elsewhere, which does not exist"),
        ("names: " + "[" * 5000, "is not valid YAML"),
    ],
    ids=range(6),
)
def test_a_bad_yolo_description_is_refused(job, photos, tmp_path, description, says):
    dataset = write_yolo(photos, tmp_path / "data")
    (tmp_path / "data/data.yaml").write_text(description)
    assert says in job(**detection(dataset)).refusal()


@pytest.mark.parametrize("kind", WRITERS)
def test_odd_boxes_are_reported_with_their_file_and_line(read, photos, tmp_path, kind):
    photos[1].boxes = [[0, 10, 10, 20, 20], [0, 30, 30, 0, 10], [1, 90, 10, 20, 20], [2, 60, 50, 40, 20]]
    found = read(WRITERS[kind](photos, tmp_path / "data"))
    assert found["photo 001.png"] == [("pale one", 60, 50, 40, 20), ("red", 10, 10, 20, 20)]
    reports = re.findall(
        r"(/[^:]+), line (\d+): the box (\d+) of .*001.png (has no area|lies outside|reaches outside)", read.log
    )
    assert [(int(box) % 100, what) for _, _, box, what in reports] == [
        (2, "has no area"),
        (3, "lies outside"),
        (4, "reaches outside"),
    ]
    for file, line, box, _ in reports:
        lines = (tmp_path / file).read_text().splitlines()
        if kind == "coco":
            assert lines[int(line)].strip() == f'"id": {box},'
        else:
            assert int(line) == (
                int(box)
                if kind == "yolo"
                else [i + 1 for i, text in enumerate(lines) if "<object>" in text][int(box) - 1]
            )


@pytest.mark.parametrize("kind", ["coco", "voc"])
def test_fractions_in_the_place_of_pixels_are_refused(job, photos, tmp_path, kind):
    for photo in photos:
        photo.boxes = [[label, *(value / 128 for value in box)] for label, *box in photo.boxes]
    assert re.search(
        r", line \d+: .* in fractions", job(**detection(WRITERS[kind](photos, tmp_path / "data"))).refusal()
    )


def test_coco_annotations_with_only_a_segmentation_get_the_box_around_it(read, photos, tmp_path):
    contents = as_coco(photos[:1])
    common = {"image_id": 500, "category_id": 2}
    contents["annotations"] = [
        {"id": "a", "segmentation": [[5, 6, 30, 8, 12, 40]], **common},
        {
            "id": "b",
            "bbox": [],
            "segmentation": {"size": [64, 96], "counts": [64 * 10 + 3, 5, 60, 9, 64 * 85 - 13]},
            **common,
        },
    ]
    assert read(write_coco(photos[:1], tmp_path, contents)) == {
        photos[0].name: [("red", 5, 6, 25, 34), ("red", 10, 3, 2, 10)]
    }


def test_voc_as_labelling_tools_leave_it(read, job, photos, tmp_path):
    write_voc(photos, tmp_path / "data")
    flat = tmp_path / "flat"
    for part in ("Annotations", "JPEGImages"):
        shutil.copytree(tmp_path / "data" / part, flat, dirs_exist_ok=True)
    (flat / "photo 006.xml").unlink()
    first = flat / "photo 000.xml"
    part = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part></object>"
    changed = (
        first.read_text()
        .replace("photo 000.png", "C:\\old.jpg")
        .replace("</object>", part)
        .replace("<width>96", "<width>0")
    )
    first.write_text('<?xml version="1.0" encoding="UTF-16"?>\r\n' + changed.replace("<name>", "<name> "), "utf-16")
    assert read({"plugin": "voc", "path": str(flat)}) == true_boxes(photos)
    assert "1 of the 8 photos have no XML file" in read.log
    first.write_text(changed.replace("</bndbox>", "", 1))
    assert "photo 000.xml, line " in job(**detection({"plugin": "voc", "path": str(flat)})).train(status=2).log


def test_voc_lists_and_difficult_objects(read, photos, tmp_path):
    dataset = write_voc(photos, tmp_path / "data")
    (tmp_path / "data/ImageSets/Main").mkdir(parents=True)
    (tmp_path / "data/ImageSets/Main/some.txt").write_text("photo 000\r\nphoto 001\r\n\r\n")
    file = tmp_path / "data/Annotations/photo 001.xml"
    file.write_text(file.read_text().replace("<difficult>0", "<difficult>1", 1))
    assert read(dataset | {"split": "some"}) == true_boxes(photos[:2])
    del photos[1].boxes[0]
    assert read(dataset | {"split": "some", "difficult": False}) == true_boxes(photos[:2])


@pytest.mark.parametrize("kind", WRITERS)
def test_boxes_are_on_the_upright_photo(job, photos, tmp_path, kind):
    photos[0].boxes = [[0, 60, 10, 30, 20]]
    dataset = WRITERS[kind](photos[:1], tmp_path / "data")
    exif = exif_with(orientation=6)
    Image.fromarray(photos[0].pixels).rotate(90, expand=True).save(next((tmp_path / "data").rglob("*.png")), exif=exif)
    assert job(**detection(dataset)).train().rows("instances").visible_area.tolist() == pytest.approx([600])


@pytest.mark.parametrize("kind", WRITERS)
def test_edits_change_what_is_trained_and_what_is_exported(job, read, photos, tmp_path, kind):
    photos[1].boxes = [[0, 10, 10, 20, 20], [1, 40, 10, 20, 20], [2, 10, 40, 20, 20], [2, 40, 40, 20, 20]]
    dataset = WRITERS[kind](photos, tmp_path / "data")
    before = {path: path.read_bytes() for path in (tmp_path / "data").rglob("*.*")}
    done = job(**detection(dataset)).train()
    folder, first = "images/train/" if kind == "yolo" else "", 101 if kind == "coco" else 1
    edits = [
        f"001.png,relabel,pale one,{first}",
        f"001.png,move,1 2 30 40,{first}",
        f'001.png,move,"44, 12, 20, 24",{first + 1}',
        f"001.png,move,41 41 18 18,{first + 3}",
        f"001.png,discard,,{first + 3}",
        "001.png,add,red 5 5 9 9,",
        "006.png,add,green & blue 8 16 24 32,",
        "006.png,add,green & blue 8 16 24 32,",
        "002.png,discard,,",
    ]
    for rows in (edits, ["001.png,discard,,added-1"]):
        curate(done, "sample,action,value,instance\n" + "".join(f"{folder}photo {row}\n" for row in rows))
    photos[1].boxes = [[2, 1, 2, 30, 40], [1, 44, 12, 20, 24], [2, 10, 40, 20, 20]]
    photos[6].boxes, photos[2].boxes = [[1, 8, 16, 24, 32]], []
    assert recorded_boxes(done.train("--resume", "--set", "epochs=2")) == true_boxes(photos)
    assert "added-1" in set(done.rows("instances").instance) & set(
        table("export", done.out, "--table", "instances").instance
    )

    told = run("export", done.out, "--dataset", tmp_path / "clean").stderr
    cleaned = dataset | dict(re.findall(r"--set '?data\.train\.(\w+)=([^'\s]+)", told))
    assert all(
        str(tmp_path / "clean") in value for key, value in cleaned.items() if key in ("path", "annotations", "images")
    )
    assert read(cleaned) == true_boxes(photos)
    assert "warning" not in read.log
    assert len(list((tmp_path / "clean").rglob("*.png"))) == 7
    assert {path: path.read_bytes() for path in before} == before
    for path in (tmp_path / "data").rglob("photo 000.*"):
        assert (tmp_path / "clean" / path.relative_to(tmp_path / "data")).read_bytes() == before[path]


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("move,1 2 3,1", "must be x y width height"),
        ("move,1 2 3 4 5,1", "must be only x y width height"),
        ("move,1 2 0 4,1", "covers no pixel"),
        ("move,0.1 0.2 0.3 0.4,1", "covers no pixel"),
        ("move,1 2 3 4,", "move needs a box"),
        ("relabel,red,", "relabel needs a box"),
        ("relabel,rde,1", 'unknown class "rde"'),
        ("add,1 2 3 4,", 'unknown class ""'),
        ("add,red 1 2 3 4,1", "leave the instance empty"),
        ("discard,,added-1", "unknown instance"),
        ("accept,,1", "accept needs the columns issue"),
    ],
)
def test_bad_edits_to_boxes_are_refused(job, photos, tmp_path, row, says):
    done = job(**detection(write_voc(photos[:2], tmp_path / "data"))).train()
    assert says in curate(done, f"sample,action,value,instance\nphoto 000.png,{row}\n", status=2)


def test_a_yolo_list_as_cvat_writes_it_and_an_edit_outside_its_photo(job, photos, tmp_path):
    data = write_yolo(photos, tmp_path / "set")
    (tmp_path / "set/train.txt").write_text("".join(f"data/images/train/{photo.name}\n" for photo in photos))
    (tmp_path / "set/data.yaml").write_text(f"path: .\ntrain: train.txt\nnames: {json.dumps(CLASSES)}\n")
    done = job(**detection(data)).train()
    assert len(done.rows("instances")) == sum(len(photo.boxes) for photo in photos)
    edit = f"images/train/{photos[1].name},move,5000 5000 20 20,1"
    curate(done, f"sample,action,value,instance\n{edit}\n")
    assert "puts a box outside it" in run("export", done.out, "--dataset", tmp_path / "copy", status=2).stderr


def test_a_moved_box_in_the_data_is_noticed_on_resume(job, photos, tmp_path):
    done = job(**detection(write_coco(photos, tmp_path))).train()
    photos[1].boxes[0][1] += 1
    write_coco(photos, tmp_path)
    assert "1 label has changed (photo 001.png)" in done.train("--resume", "--set", "epochs=2", status=2).log


@pytest.mark.parametrize("kind", WRITERS)
def test_audit_recognizes_each_format_with_its_validation_set(photos, tmp_path, kind):
    for split, own in (("train", photos), ("val", make_photos(3, seed=1))):
        if kind == "yolo":
            write_yolo(own, tmp_path / "data", split)
        else:
            WRITERS[kind](own, tmp_path / "data" / split)
    smaller = ["--set", "epochs=1", "--set", "data.transforms.letterbox.size=[64,64]"]
    told = run("audit", tmp_path / "data", "--out", tmp_path / "run", "--model", "detector", *smaller).stdout
    assert "no verdict: the model does not find most of the boxes" in told
    stored = json.loads((tmp_path / "run/data.json").read_text())
    assert (sorted(stored["classes"]), [split["count"] for split in stored["splits"].values()]) == (
        sorted(CLASSES),
        [8, 3],
    )
    assert json.loads((tmp_path / "run/config.json").read_text())["data"]["train"]["plugin"] == kind


def test_two_photos_with_one_label_file_are_not_exported_with_the_edits_of_one(job, photos, tmp_path):
    data = write_yolo(photos, tmp_path / "set")
    Image.fromarray(photos[1].pixels).save(tmp_path / "set/images/train/photo 001.jpg")
    done = job(**detection(data)).train()
    curate(done, "sample,action,value,instance\nimages/train/photo 001.png,discard,,1\n")
    assert "discard the other photo" in run("export", done.out, "--dataset", tmp_path / "copy", status=2).stderr
    curate(done, "sample,action\nimages/train/photo 001.jpg,discard\n")
    run("export", done.out, "--dataset", tmp_path / "copy")
    assert (tmp_path / "copy/labels/train/photo 001.txt").read_text().count("\n") == len(photos[1].boxes) - 1


def test_a_link_back_to_a_folder_above_is_refused(job, photos, tmp_path):
    data = write_yolo(photos, tmp_path / "set")
    (tmp_path / "set/images/train/again").symlink_to(".")
    assert "again: leads back to a folder that holds it" in job(**detection(data)).refusal()
