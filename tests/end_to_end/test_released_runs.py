"""What release 1.1 has stored must always open whole, and go on.

tests/fixtures/make_release.py made the archive, which never changes.
"""

import re
import shutil

import pandas as pd
import pytest
import torch

import sluice
from helpers.program import ROOT, run, table

pytestmark = pytest.mark.every_libtorch

TRAINED = ["coco", "listed", "steered", "table", "text", "voc", "yolo"]


@pytest.fixture
def unpacked(tmp_path, empty_cache):
    """Returns a run's folder, after putting the data's new place into its configs."""
    shutil.unpack_archive(ROOT / "tests/fixtures/release_1_1.tar.xz", tmp_path, filter="data")

    def folder_of(name):
        for path in (tmp_path / name / file for file in ("run.json", "out/config.json", "out/attempts.json")):
            if path.exists():
                path.write_text(path.read_text().replace("/moved/", f"{tmp_path}/"))
        return tmp_path / name

    return folder_of


def assert_tables_are(folder, moment, **tolerance):
    expected = sorted(folder.glob(f"{moment}/*.csv"))
    assert expected
    for path in expected:
        kind, split = path.stem.split("-")
        ours, theirs = table("export", folder / "out", "--table", kind, "--split", split), pd.read_csv(path)
        if tolerance:  # lists of numbers are text here, which rounding would change
            theirs = theirs[[name for name in theirs if name in ("sample", "label") or theirs[name].dtype.kind in "if"]]
        pd.testing.assert_frame_equal(ours[theirs.columns], theirs, check_exact=not tolerance, **tolerance)
        assert kind == "labels" or len(sluice.read(folder / "out", kind, split)) == len(theirs)


@pytest.mark.parametrize("name", TRAINED)
def test_a_trained_run_opens_and_resumes(unpacked, name):
    folder = unpacked(name)
    assert_tables_are(folder, "stored")
    assert len(table("suspects", folder / "out")) > 0
    warnings = re.findall("warning: (.*)", run("report", folder / "out").stderr)
    assert [
        line for line in warnings if not line.startswith(("No verdict", "The validation set has been edited"))
    ] == []
    epochs = pd.read_csv(folder / "resumed/samples-train.csv").epoch.max() + 1
    run("train", folder / "run.json", "--out", folder / "out", "--resume", "--set", f"epochs={epochs}")
    assert_tables_are(folder, "resumed", rtol=1e-3, atol=1e-4)


def test_a_recorded_run_opens_with_its_samples_and_edits_and_goes_on(unpacked):
    out = unpacked("recorded") / "out"
    assert_tables_are(out.parent, "stored")
    assert len(table("duplicates", out)) == 12
    with sluice.Recorder(out, classes=["even", "odd"]) as recorder:
        edits = recorder.edits()
        assert (recorder.last_epoch, set(edits.discarded), dict(edits.labels)) == (1, {4}, {3: 0})
        recorder.log([0], torch.zeros(1, 2), [0], epoch=2)
    assert len(sluice.read(out)) == 25


def test_a_kept_sample_stays_kept(unpacked):
    assert table("suspects", unpacked("table") / "out").query("kept == 1")["sample"].tolist() == ["r1"]


@pytest.mark.parametrize("name", ["listed", "table", "yolo"])
def test_a_datasets_state_of_a_later_version_is_refused(unpacked, name):
    folder = unpacked(name)
    stored = (folder / "out/data.json").read_text()
    (folder / "out/data.json").write_text(stored.replace(b'"format":1'.hex(), b'"format":2'.hex()))
    assert "use a newer Sluice" in run("predict", folder / "out", "--split", "train", status=2).stderr
