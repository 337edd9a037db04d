"""Resuming runs on images: those of the first release, and those whose files have changed."""

import json
import shutil

import pandas as pd
import pytest

from helpers.program import ROOT, Job, run, table


@pytest.fixture
def stored(tmp_path):
    """Photos of 8 and 16 bits, a TIFF and a PNM; annotations with a grouping category; and a run of 1.0 on each."""
    shutil.copytree(ROOT / "tests/fixtures/images_format_1", tmp_path, dirs_exist_ok=True)
    return tmp_path


def job_on(folder, dataset, out):
    job = Job(folder / "elsewhere", {})
    job.config, job.out = folder / f"{dataset}.json", folder / out
    return job


def test_a_run_of_the_first_release_opens_and_names_what_is_read_differently(stored):
    old = job_on(stored, "image_folder", out="image_folder")
    assert "more than 8 bits" not in run("report", old.out).stderr
    assert "b/scan.pnm" in old.train("--resume", "--set", "epochs=2", status=2).log
    for name in ("scan.pnm", "scan.tif"):
        (stored / "photos/b" / name).unlink()
    assert '"depth": "uint8"' in run("predict", old.out, stored / "photos/a", status=None).stderr


def test_a_run_of_the_first_release_goes_on_with_the_depth_that_it_had(stored):
    old = job_on(stored, "coco", out="coco").train("--resume", "--set", "epochs=2", "--set", "data.train.depth=uint8")
    expected = pd.read_csv(stored / "coco_after_2_epochs.csv")
    pd.testing.assert_frame_equal(table("export", old.out), expected, atol=1e-5)
    assert len(table("predict", old.out, "--split", "train")) >= expected["sample"].nunique()


def change_annotation(folder, **changes):
    contents = json.loads((folder / "annotations.json").read_text())
    contents["annotations"][1] |= changes
    (folder / "annotations.json").write_text(json.dumps(contents, indent=1))


def test_resume_notices_a_moved_box_but_not_a_reformatted_file(stored):
    job = job_on(stored, "coco", out="new").train()
    change_annotation(stored, area=4)
    job.train("--resume", "--set", "epochs=2")
    change_annotation(stored, bbox=[1, 1.5, 2, 2])
    assert "changed" in job.train("--resume", "--set", "epochs=3", status=2).log


@pytest.mark.parametrize("dataset", ["image_folder", "coco"])
def test_resume_notices_a_replaced_image_and_can_skip_a_deleted_one(stored, dataset):
    job = job_on(stored, dataset, out="new").train()
    image = stored / "photos/a/bytes.png"
    shutil.copy(stored / "photos/b/bytes.png", image)
    assert "changed" in job.train("--resume", "--set", "epochs=2", status=2).log
    image.unlink()
    job.train("--resume", "--set", "epochs=2")
    assert len(job.rows().query("epoch == 1")) == len(job.rows().query("epoch == 0")) - 1
