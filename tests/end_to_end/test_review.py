"""keep, accepting suggestions in bulk, and ranking by any column."""

import json

import h5py
import numpy as np
import pytest

from helpers import files
from helpers.edits import curate
from helpers.program import plugin_folders, run, table

TRUE = np.arange(300) % 3


@pytest.fixture
def planted(job, tmp_path, random):
    """The first six labels are wrong, in training and in a validation set of its own."""
    entries = {}
    for split in ("train", "val"):
        inputs = (4 * np.eye(3)[TRUE] + random.normal(0, 0.5, (300, 3))).astype("float32")
        entries[split] = files.hdf5(tmp_path / f"{split}.h5", inputs, (TRUE + (np.arange(300) < 6)) % 3)
    return job(
        epochs=6,
        model={"plugin": "mlp", "hidden": [32]},
        data=entries | {"batch_size": 16},
        optimizer={"lr": 0.01},
        signals=["loss", "classification", "brightness"],
        plugin_path=plugin_folders("brightness"),
    ).train()


def flagged(done, *arguments):
    return set(table("suspects", done.out, *arguments).query("flagged == 1")["sample"])


def test_a_kept_sample_is_not_flagged_again(planted, job):
    assert flagged(planted) == {*range(6)}
    assert "--resume" not in curate(planted, "sample,action\n0,keep\n1,keep\n2,discard\n2,keep\n3,keep\n3,restore\n")
    assert "have not taken effect" not in planted.train("--resume").log
    assert len(planted.train("--resume", "--set", "epochs=8").rows().query("epoch == 7")) == 300
    assert flagged(planted) == {3, 4, 5}
    assert set(table("suspects", planted.out).query("kept == 1")["sample"]) == {0, 1, 2}
    assert flagged(planted, "--split", "val") == {*range(6)}
    assert flagged(job(**json.loads(planted.config.read_text()), edits=str(planted.out)).train()) == {3, 4, 5}


def test_a_keep_ends_when_the_label_that_was_looked_at_changes(planted, tmp_path):
    curate(planted, "sample,action,value\n10,keep,\n11,keep,\n12,keep,\n10,relabel,2\n")
    with h5py.File(tmp_path / "train.h5", "r+") as file:
        file["labels"][11] = 0
    planted.train("--resume", "--accept-changed-data", "--set", "epochs=7")
    assert set(table("suspects", planted.out).query("kept == 1")["sample"]) == {12}


def test_suggestions_are_accepted_in_bulk_but_not_for_what_was_kept(planted):
    curate(planted, "sample,action\n0,keep\n")
    order = table("suspects", planted.out).query("flagged == 1")["sample"].tolist()
    assert table("curate", planted.out, "--accept", "--top", 2, "--dry-run")["sample"].tolist() == order[:2]
    assert "recorded 5 edits as entry 2" in run("curate", planted.out, "--accept").stderr
    assert "flatter" in run("curate", planted.out, "--accept", "--split", "val").stderr
    assert table("export", planted.out, "--table", "labels").label.tolist() == [1, *TRUE[1:]]
    assert table("export", planted.out, "--table", "labels", "--split", "val").label.tolist() == [*TRUE]


def test_the_list_of_validation_suspects_becomes_edits_to_validation(planted):
    listed = table("suspects", planted.out, "--split", "val")
    curate(planted, listed.assign(action=np.where(listed.flagged, "accept", "")).to_csv(index=False))
    assert table("export", planted.out, "--table", "labels", "--split", "val").label.tolist() == [*TRUE]
    assert flagged(planted) == {*range(6)}
    # The last validation has the step at which the edits are taken up, but the old labels.
    rows = planted.train("--resume", "--set", "epochs=7").rows(split="val").query("sample == 0 and epoch == 6")
    ranked = table("suspects", planted.out, "--split", "val", "--score", "margin", index_col="sample")
    assert ranked.margin[0] == pytest.approx(rows.margin.item(), rel=1e-5)


def test_any_recorded_column_ranks(planted):
    means = planted.rows().groupby("sample").brightness.mean()
    for arguments, sign in (((), 1), (("--lowest",), -1)):
        ranked = table("suspects", planted.out, "--score", "brightness", *arguments)
        np.testing.assert_allclose(ranked.brightness, means[ranked["sample"]], atol=1e-5)
        np.testing.assert_allclose(ranked.score, sign * ranked.brightness)
        assert ranked.score.is_monotonic_decreasing
        assert set(ranked.query("flagged == 1")["sample"]) == {*range(6)}
    assert 'did you mean "brightness"?' in run("suspects", planted.out, "--score", "brightnes", status=2).stderr


def test_a_users_signal_ranks_even_if_it_is_the_only_one(job):
    done = job(signals=["brightness", "witness"], plugin_path=plugin_folders("brightness", "witness")).train()
    ranked = table("suspects", done.out, "--score", "brightness")
    assert ranked["sample"][0] == done.rows().groupby("sample").brightness.mean().idxmax()
    assert "has several numbers in a row" in run("suspects", done.out, "--score", "input", status=2).stderr
    assert 'without the signal "classification"' in run("curate", done.out, "--accept", status=2).stderr
