"""A held-out part shares no exact copy with training."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from helpers import files
from helpers.program import table

ORIGINALS = np.arange(150) % 50


def sides(done):
    splits = json.loads((done.out / "data.json").read_text())["splits"]
    return splits["train"]["members"], splits["val"]["members"]


def assert_apart(done, originals, fraction):
    train, val = sides(done)
    assert not set(originals[train]) & set(originals[val])
    assert len(train) + len(val) == len(originals)
    assert len(val) == pytest.approx(fraction * len(originals), abs=3)


@pytest.fixture
def on_table(job, tmp_path):
    def make(frame, val, **options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return job(epochs=1, data={"train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), **options}, "val": val})

    return make


@pytest.mark.parametrize("stratified", [False, True])
def test_repeated_rows_stay_on_one_side_though_their_ids_and_labels_differ(on_table, random, stratified):
    frame = pd.DataFrame(random.normal(size=(50, 2))[ORIGINALS], columns=["x", "y"])
    frame = frame.assign(name=[f"n{i}" for i in range(150)], label=random.choice(["a", "b"], 150))
    done = on_table(frame, {"fraction": 0.2, "stratified": stratified}, id="name").train()
    assert_apart(done, ORIGINALS, 0.2)
    learnt = json.loads(bytes.fromhex(json.loads((done.out / "data.json").read_text())["fitted"]))
    assert learnt["features"][0]["mean"] == pytest.approx(frame.x[sides(done)[0]].mean())


def test_groups_that_share_a_copy_stay_together_and_their_column_is_no_input(on_table, random):
    patients = np.arange(120) // 3
    frame = pd.DataFrame({"patient": 7 * patients, "x": random.normal(size=120), "label": ["a", "b"] * 60})
    frame.loc[3::6, "x"] = frame.x[::6].to_numpy()
    done = on_table(frame, {"fraction": 0.25, "group": "patient"}).train()
    assert_apart(done, patients // 2, 0.25)
    assert done.weights["layers.0.weight"].shape == (8, 1)
    done.train("--resume", "--set", "epochs=2")
    frame[["x"]].to_csv(done.folder / "new.csv", index=False)
    assert len(table("predict", done.out, done.folder / "new.csv")) == 120


def test_rows_that_a_few_categories_make_equal_are_split_one_by_one(on_table, random):
    frame = pd.DataFrame({"sex": random.choice(["f", "m"], 200), "deck": random.choice(["A", "B", "C"], 200)})
    train, val = sides(on_table(frame.assign(label=["a", "b"] * 100), 0.2).train())
    assert len(val) == 40
    assert len(frame.loc[train].drop_duplicates()) == len(frame.loc[val].drop_duplicates()) == 6


@pytest.mark.parametrize("cache_mb", [0, 10])
def test_repeated_rows_of_an_array_stay_on_one_side(job, tmp_path, random, cache_mb):
    inputs = random.normal(size=(50, 4)).astype("float32")[ORIGINALS]
    train = files.hdf5(tmp_path / "d.h5", inputs, ORIGINALS % 2) | {"cache_mb": cache_mb}
    assert_apart(job(epochs=1, data={"train": train, "val": 0.2}).train(), ORIGINALS, 0.2)


def test_copied_photos_stay_on_one_side(job, tmp_path, random):
    for number in range(20):
        files.save(files.photo(random, 8, 8), tmp_path / f"photos/a/{number:02}.bmp")
    shutil.copytree(tmp_path / "photos/a", tmp_path / "photos/b")
    data = {"train": {"plugin": "image_folder", "path": str(tmp_path / "photos")}, "val": 0.3}
    assert_apart(job(epochs=1, data=data).train(), np.arange(40) % 20, 0.3)
