"""Data that changes between a run's attempts, or during one."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from helpers import files
from helpers.edits import curate
from helpers.program import run, table

LONGER = "--resume", "--set", "epochs=4"


@pytest.fixture
def prices(job, tmp_path, random):
    """A finished regression, its table, and a function that saves the table again."""
    frame = pd.DataFrame({"id": [f"h{i}" for i in range(300)], "x": random.normal(size=300)})
    frame["price"] = 3 * frame.x
    path = tmp_path / "prices.csv"
    frame.to_csv(path, index=False)
    data = {"train": {"plugin": "csv", "path": str(path), "label": "price", "id": "id"}, "val": 0.2}
    done = job(data=data, signals=["loss", "regression"]).train()
    return done, frame, lambda changed, **options: changed.to_csv(path, index=False, **options)


@pytest.fixture
def photos(job, tmp_path, random):
    def make(**changes):
        for number in range(20):
            files.save(files.photo(random, 8, 8), tmp_path / f"photos/{'ab'[number % 2]}/{number}.bmp")
        data = {"train": {"plugin": "image_folder", "path": str(tmp_path / "photos")}, **changes.pop("data", {})}
        return job(data=data, **changes)

    return make


@pytest.mark.parametrize(
    ("column", "says"), [("price", "1 label has changed (h123)"), ("x", "1 input has changed (h123)")]
)
def test_one_changed_cell_is_noticed_by_resume_predict_and_report(prices, column, says):
    done, frame, save = prices
    frame.loc[123, column] += 0.001
    save(frame)
    assert says in done.train(*LONGER, status=2).log
    assert says in run("predict", done.out, status=2).stderr
    assert says in run("report", done.out).stderr
    assert done.summary["epochs"] == 2


def test_a_table_that_is_saved_another_way_or_reordered_is_the_same_data(prices):
    done, frame, save = prices
    shutil.copytree(done.out, done.folder / "copy")
    expected = done.train(*LONGER).weights
    shutil.rmtree(done.out)
    shutil.move(done.folder / "copy", done.out)
    save(frame[::-1], sep=";", lineterminator="\r\n")
    np.testing.assert_equal(done.train(*LONGER).weights, expected)


def test_an_accepted_change_is_recorded_and_the_samples_history_starts_over(prices):
    done, frame, save = prices
    sample = table("suspects", done.out)["sample"][0]
    frame.loc[frame.id == sample, "price"] = 0.125
    save(frame)
    done.train(*LONGER, "--accept-changed-data")
    assert [change["to"] for change in done.summary["changes"] if change["key"] == "data"] == [
        f"1 label has changed ({sample})"
    ]
    own = done.rows().query("sample == @sample and epoch >= 2")
    ranked = table("suspects", done.out, "--score", "loss", index_col="sample").loc[sample]
    assert ranked.label == 0.125
    assert ranked.score == pytest.approx(np.average(own.loss, weights=own.epoch + 1), rel=1e-5)
    assert "changed" not in done.train("--resume", "--set", "epochs=5").log.replace("changes at", "")


def test_new_samples_are_left_out_only_if_that_is_accepted(prices):
    done, frame, save = prices
    save(pd.concat([frame.head(1).assign(id="new"), frame]))
    assert "1 sample has been added (new)" in done.train(*LONGER, status=2).log
    rows = done.train(*LONGER, "--accept-changed-data").rows()
    labels = rows.query("epoch == 3").set_index("sample").label
    np.testing.assert_allclose(labels, frame.set_index("id").price[labels.index], rtol=1e-6)
    done.train("--resume", "--set", "epochs=5")


def test_many_new_samples_are_counted_and_the_first_five_named(prices):
    done, frame, save = prices
    save(pd.concat([frame, frame.head(7).assign(id=list("abcdefg"))]))
    assert "7 samples have been added (a, b, c, d, e and 2 more)" in done.train(*LONGER, status=2).log


def test_a_copy_of_the_photos_is_the_same_data_and_one_changed_byte_is_not(photos, tmp_path):
    done = photos().train()
    shutil.copytree(tmp_path / "photos", tmp_path / "moved", copy_function=shutil.copyfile)
    moved = "--set", f"data.train.path={tmp_path / 'moved'}"
    assert "warning" not in done.train(*LONGER, *moved).log
    contents = bytearray((tmp_path / "moved/a/4.bmp").read_bytes())
    contents[100] ^= 1
    (tmp_path / "moved/a/4.bmp").write_bytes(contents)
    assert "1 input has changed (a/4.bmp)" in done.train(*LONGER, *moved, status=2).log


def test_a_photo_that_stopped_the_run_may_be_repaired(photos, tmp_path):
    broken = photos()
    whole = (tmp_path / "photos/b/7.bmp").read_bytes()
    (tmp_path / "photos/b/7.bmp").write_bytes(whole[:60])
    assert "Fix it" in broken.train(status=2).log
    (tmp_path / "photos/b/7.bmp").write_bytes(whole)
    assert len(broken.train("--resume").rows()) == 40


def test_a_photo_that_is_replaced_during_the_run_stops_it(photos, tmp_path, wait_until):
    live = photos(epochs=10**7)
    process = live.start()
    wait_until((live.out / "summary.json").exists)
    shutil.copyfile(tmp_path / "photos/a/2.bmp", tmp_path / "other.bmp")
    os.replace(tmp_path / "other.bmp", tmp_path / "photos/a/4.bmp")
    assert "changed during the run (1 input has changed (a/4.bmp))" in process.finish(timeout=120)
    assert (process.returncode, live.summary["status"]) == (1, "failed")


@pytest.mark.parametrize("ranks", [1, 2])
def test_with_skip_a_run_stops_once_too_much_is_unreadable_and_can_go_on(photos, tmp_path, ranks):
    done = photos(data={"unreadable": "skip", "max_unreadable": 0.25}).train("--ranks", ranks)
    for number in range(0, 10, 2):
        (tmp_path / f"photos/a/{number}.bmp").unlink()
    done.train("--resume", "--ranks", ranks, "--set", "epochs=3")
    (tmp_path / "photos/a/10.bmp").unlink()
    assert "at least 6 of the 20 samples" in done.train(*LONGER, "--ranks", ranks, status=1).log
    rows = done.train(*LONGER, "--ranks", ranks, "--set", "data.max_unreadable=0.3").rows()
    assert rows.groupby("epoch").size().tolist() == [20, 20, 15, 14]


def test_a_plugin_without_identify_is_checked_by_reading(job):
    done = job(data={"train": {"plugin": "scripted"}}).train()
    # The stored config is made to hide a change of the plugin's options, which stands for a change in its data.
    attempts = json.loads((done.out / "attempts.json").read_text())
    attempts["attempts"][0]["config"]["data"]["train"]["nan_at"] = 37
    (done.out / "attempts.json").write_text(json.dumps(attempts))
    assert "1 input has changed (37)" in done.train(*LONGER, "--set", "data.train.nan_at=37", status=2).log


def test_rows_without_ids_that_have_moved_take_another_runs_edits_but_no_resume(job, tmp_path, random):
    frame = pd.DataFrame({"x": random.normal(size=40), "label": ["a", "b"] * 20})
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    data = {"train": {"plugin": "csv", "path": str(path)}}
    done = job(data=data).train()
    curate(done, "sample,action\n3,discard\n")
    frame.assign(x=frame.x.where(frame.index != 3, 9)).to_csv(path, index=False)
    assert "none of the edited samples" in job(data=data, edits=str(done.out)).refusal()
    frame.sort_values("x").to_csv(path, index=False)
    trained = job(data=data, edits=str(done.out)).train().rows()["sample"]
    assert set(range(40)) - set(trained) == {(frame.x < frame.x[3]).sum()}
    assert "in another order" in done.train(*LONGER, "--accept-changed-data", status=2).log


def test_a_file_that_is_replaced_by_one_of_the_same_size_and_time_is_noticed(photos, tmp_path, random):
    done = photos().train()
    path = tmp_path / "photos/a/0.bmp"
    files.save(files.photo(random, 8, 8), tmp_path / "new.bmp")
    shutil.copystat(path, tmp_path / "new.bmp")
    (tmp_path / "new.bmp").replace(path)
    assert "1 input has changed (a/0.bmp)" in done.train(*LONGER, status=2).log
