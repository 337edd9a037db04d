"""Errors that are planted among boxes are found, shown and repaired, in a run of Sluice's own and in a recorded one."""

import copy
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import sluice
from helpers.boxes import CLASSES, detection, iou, make_photos, write_voc
from helpers.program import SAME_BITS, Job, run, table

ISSUES = {"class": 3, "box": 9, "spurious": 13, "missing": 18}  # the photo that has each


def spoilt(photos):
    photos = copy.deepcopy(photos)
    first = {issue: photos[number].boxes[0] for issue, number in ISSUES.items() if photos[number].boxes}
    first["class"][0] = (first["class"][0] - 1) % 3
    first["box"][1] += round(0.45 * first["box"][3])
    photos[ISSUES["spurious"]].boxes.append([1, 20, 20, 24, 24])
    del photos[ISSUES["missing"]].boxes[0]
    return photos


TRUE = make_photos(140)
GIVEN = spoilt(TRUE)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The one wrong class is ranked among the first four with every seed tried, but flagged with only half of them."""
    folder = tmp_path_factory.mktemp("trained")
    transforms = [{"plugin": "letterbox", "size": [96, 96]}, {"plugin": "flip", "vertical": 0.5}]
    settings = {"epochs": 14, "optimizer": {"lr": 0.005}, "schedule": "cosine", "optimizations": "all", "device": "cpu"}
    job = Job(folder / "job", detection(write_voc(GIVEN, folder / "data"), transforms, seed=2, **settings))
    return job.train(env=SAME_BITS).out


class Photos(torch.utils.data.Dataset):
    def __len__(self):
        return len(GIVEN)

    def __getitem__(self, index):
        return torch.from_numpy(GIVEN[index].pixels).permute(2, 0, 1), as_target(GIVEN[index])


def as_target(photo):
    rows = torch.tensor(photo.boxes, dtype=torch.float32).reshape(-1, 5)
    return {"boxes": torch.cat([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:]], 1), "labels": rows[:, 0].long()}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A detector that is always right, in a loop that doubles the size of each photo."""
    out = tmp_path_factory.mktemp("recorded") / "run"
    ids = [photo.name for photo in GIVEN]
    with sluice.Recorder(out, CLASSES, Photos(), task="detection", ids=ids, keep_mb=0.5) as recorder:
        for epoch in range(3):
            for indices in torch.arange(len(GIVEN)).split(16):
                found, targets = ([as_target(photos[i]) for i in indices] for photos in (TRUE, GIVEN))
                found = [
                    one | {"boxes": 2 * one["boxes"], "scores": torch.full([len(one["labels"])], 0.8)} for one in found
                ]
                targets = [one | {"boxes": 2 * one["boxes"], "to_photo": [[0.5, 0, 0], [0, 0.5, 0]]} for one in targets]
                recorder.log(indices, found, targets, epoch=epoch)
    return out


@pytest.fixture(params=["trained", "recorded"])
def out(request, tmp_path):
    return shutil.copytree(request.getfixturevalue(request.param), tmp_path / "run")


def flagged(out):
    return table("suspects", out, "--table", "instances").query("flagged == 1")


def test_each_kind_of_error_is_flagged_with_its_repair_and_nothing_else_is(out):
    rows = flagged(out).set_index("issue")
    assert list(rows["sample"].sort_index().items()) == sorted(
        (issue, GIVEN[number].name) for issue, number in ISSUES.items()
    )
    for issue in ("class", "box", "missing"):
        label, *box = TRUE[ISSUES[issue]].boxes[0]
        assert rows.suggested[issue] == CLASSES[label]
        assert iou([float(value) for value in rows.suggested_box[issue].split()], box) > 0.65
    assert rows.instance.isna().tolist() == [issue == "missing" for issue in rows.index]
    assert iou(rows.loc["missing", ["x", "y", "width", "height"]].tolist(), TRUE[ISSUES["missing"]].boxes[0][1:]) > 0.65
    photos = table("suspects", out).query("flagged == 1")
    assert dict(zip(photos.issue, photos["sample"])) == rows["sample"].to_dict()
    assert len(sluice.Run(out).suspects(table="instances").query("flagged")) == 4
    by_area = table("suspects", out, "--table", "instances", "--score", "visible_area")
    assert by_area.score.isna().tolist() == by_area.instance.isna().tolist()


@pytest.mark.parametrize("verdict", ["accept", "keep"])
def test_a_verdict_beside_each_suspect_settles_it(out, tmp_path, verdict):
    flagged(out).assign(action=verdict).to_csv(tmp_path / "edits.csv", index=False)
    edits = table("curate", out, "--edits", tmp_path / "edits.csv", "--dry-run")
    assert sorted(edits.action) == (
        ["add", "discard", "move", "relabel"] if verdict == "accept" else ["dismiss", *["keep"] * 3]
    )
    if verdict == "accept":
        pd.testing.assert_frame_equal(table("curate", out, "--accept", "--dry-run"), edits)
    run("curate", out, "--edits", tmp_path / "edits.csv")
    assert flagged(out).empty
    assert table("suspects", out).flagged.sum() == 0


def test_discard_beside_a_proposed_box_does_not_take_the_photo(recorded, tmp_path):
    flagged(recorded).assign(action="discard").to_csv(tmp_path / "edits.csv", index=False)
    assert "use accept or dismiss" in run("curate", recorded, "--edits", tmp_path / "edits.csv", status=2).stderr


def test_the_recorder_hands_the_repairs_back_to_the_loop(recorded, tmp_path):
    out = shutil.copytree(recorded, tmp_path / "run")
    run("curate", out, "--accept")
    with sluice.Recorder(out, CLASSES, task="detection", ids=[photo.name for photo in GIVEN]) as recorder:
        mended = sluice.Indexed(Photos(), recorder.edits())
        for index, _, target in (mended[number] for number in ISSUES.values()):
            rows = [
                torch.cat([one["boxes"], one["labels"][:, None]], 1).tolist()
                for one in (target, as_target(TRUE[index]))
            ]
            assert sorted(rows[0]) == sorted(rows[1])
            recorder.log([index], [{"boxes": [], "scores": [], "labels": []}], [target], epoch=3)
    assert "added-1" in set(sluice.read(out, "instances").instance)


def test_edited_boxes_keep_their_class_and_the_pixels_of_their_target():
    class Boxes(torch.Tensor):
        pass

    boxes = torch.tensor([[2.0, 2, 8, 8]]).as_subclass(Boxes)
    boxes.canvas_size = (40, 40)
    target = {"boxes": boxes, "labels": torch.tensor([0]), "to_photo": [[0.5, 0, 0], [0, 0.5, 0]]}
    edits = sluice.Edits(boxes={0: {1: sluice.indexed.BoxEdit(box=[1, 2, 3, 4])}})
    moved = sluice.Indexed([(None, target)], edits)[0][2]["boxes"]
    assert (type(moved), moved.canvas_size, moved.tolist()) == (Boxes, (40, 40), [[2, 4, 6, 8]])


def test_edits_are_not_applied_again_to_the_copy_that_has_them(trained, tmp_path):
    out = shutil.copytree(trained, tmp_path / "run")
    (tmp_path / "edits.csv").write_text(f"sample,action,value\n{GIVEN[0].name},add,{CLASSES[0]} 5 5 20 20\n")
    run("curate", out, "--edits", tmp_path / "edits.csv")
    run("export", out, "--dataset", tmp_path / "copy")
    again = ["train", trained.parent / "run.json", "--set", "epochs=1", "--set", f"edits={out}", "--out"]
    refused = run(*again, tmp_path / "a", "--set", f"data.train.path={tmp_path / 'copy'}", status=2)
    assert "has the edits in it" in refused.stderr
    run(*again, tmp_path / "b")


@pytest.mark.parametrize(
    ("found", "target", "says"),
    [
        ({"scores": [3.0]}, {}, "must be from 0 to 1"),
        ({"scores": [np.nan]}, {}, "must be from 0 to 1"),
        ({"scores": [0.5, 0.5]}, {}, r'"scores" of the shape \[1\]'),
        ({"labels": [3]}, {}, "unknown class 3"),
        ({}, {"boxes": [[30, 30, 10, 10]]}, "left, top, right and bottom"),
        ({}, {"boxes": [[0.1, 0.1, 0.5, 0.5]]}, "in fractions"),
    ],
)
def test_the_recorder_refuses_boxes_of_another_form(tmp_path, found, target, says):
    box = {"boxes": [[1, 2, 30, 40]], "labels": [0]}
    with (
        sluice.Recorder(tmp_path / "run", CLASSES, task="detection") as recorder,
        pytest.raises(sluice.InputError, match=says),
    ):
        recorder.log([0], [box | {"scores": [0.5]} | found], [box | target], epoch=0)


def test_the_report_draws_boxes_on_their_objects_and_its_marks_become_repairs(out, browser_page, tmp_path):
    page = browser_page
    run("report", out)
    page.goto((out / "report.html").as_uri())
    cards = {
        name: page.locator(".card", has=page.locator(f".badge:text-is('{name}')"))
        for name in ("wrong class", "bad box", "spurious", "missing")
    }
    drawn = [
        float(cards["wrong class"].locator("rect.label").get_attribute(name)) for name in ("x", "y", "width", "height")
    ]
    assert drawn == GIVEN[ISSUES["class"]].boxes[0][1:]
    covers = [
        float(cards["wrong class"].locator("image").get_attribute(name)) for name in ("x", "y", "width", "height")
    ]
    assert iou(covers, drawn) == pytest.approx(np.prod(drawn[2:]) / np.prod(covers[2:]))
    assert cards["missing"].locator("rect.prediction").count() == 1

    page.click("#bulk")
    photo = cards["bad box"].locator("svg.photo")
    photo.scroll_into_view_if_needed()
    area = photo.locator("rect.label").bounding_box()
    page.mouse.move(area["x"] + 2, area["y"] + 2)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] - 2)
    page.mouse.up()
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(tmp_path / "edits.csv")
    edits = table("curate", out, "--edits", tmp_path / "edits.csv", "--dry-run").set_index("action")
    assert sorted(edits.index) == ["add", "discard", "move", "relabel"]
    _, x, y, width, height = GIVEN[ISSUES["box"]].boxes[0]
    assert [float(value) for value in edits.value["move"].split()] == pytest.approx([x, y, width / 2, height], abs=2.5)
