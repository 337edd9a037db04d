"""`sluice duplicates` on photos, texts and tables with planted copies."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance, ImageOps

from helpers import fashion
from helpers.edits import curate
from helpers.files import hdf5, photo, save
from helpers.program import Job, plugin_folders, run, table

pytestmark = pytest.mark.threads

SIDE = 48
ALTERATIONS = {
    "same.png": lambda image: image,
    "encoded.jpg": lambda image: image,
    "halved.png": lambda image: image.resize((SIDE // 2, SIDE // 2)),
    "shifted.png": lambda image: Image.fromarray(np.pad(image, ((3, 0), (2, 0), (0, 0)))[:SIDE, :SIDE]),
    "cropped.png": lambda image: image.crop((2, 2, SIDE - 2, SIDE - 2)),
    "mirrored.png": ImageOps.mirror,
    "darker.png": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
}
SMALL = {"epochs": 1, "model": {"plugin": "mlp", "hidden": [64]}, "signals": ["loss", "classification"]}


def duplicates(job, *arguments):
    return table("duplicates", job.out, *arguments, dtype={"sample": str, "other": str}).set_index(["split", "sample"])


def marked(rows, column="flagged"):
    return {sample for _, sample in rows.index[rows[column] == 1]}


def edit(job, *lines):
    curate(job, "\n".join(["split,sample,action,value", *lines]))


def photo_job(folder, **config):
    """200 training photos. Those from 0 have altered copies in validation; see the tests for 50, 51 and 52."""
    random = np.random.default_rng(0)
    photos = [photo(random, SIDE, SIDE) for _ in range(240)]
    for i, image in enumerate(photos):
        save(image, folder / ("train" if i < 200 else "val") / "ab"[i >= 100 and i % 2] / f"{i}.png")
    for image, (name, alter) in zip(photos, ALTERATIONS.items()):
        save(alter(image), folder / "val/a" / name, quality=40)
    save(photos[50], folder / "train/b/other_label.jpg")
    for quality in range(40, 80):
        save(photos[51], folder / f"val/a/crowd{quality}.jpg", quality=quality)
    for number in range(3):
        save(photos[52], folder / f"train/a/exact{number}.png")
    save(Image.new("RGB", (SIDE, SIDE), "grey"), folder / "train/a/blank.png")
    data = {split: {"plugin": "image_folder", "path": split, "size": [32, 32]} for split in ("train", "val")}
    return Job(folder, SMALL | {"data": data} | config).train()


LEAKS = {f"a/{name}": f"a/{i}.png" for i, name in enumerate(ALTERATIONS)} | {
    f"a/crowd{quality}.jpg": "a/51.png" for quality in range(40, 80)
}
EXACT = {"a/52.png", "a/exact0.png", "a/exact1.png", "a/exact2.png"}
COPIES = {*LEAKS, *LEAKS.values(), *EXACT, "a/50.png", "b/other_label.jpg"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return photo_job(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def found(photos):
    return duplicates(photos)


def test_every_sample_has_a_row_and_only_the_copies_are_flagged(found):
    assert found.groupby("split").size().to_dict() == {"train": 205, "val": 87}
    assert found.score.is_monotonic_decreasing and found.other.notna().all()
    assert marked(found) == COPIES == {sample for _, sample in found.index[found.score >= 0.5]}


def test_a_leak_names_its_twin_in_training_however_many_are_in_validation(found):
    leaks = found.query("leak == 1").loc["val"]
    assert leaks.other.to_dict() == LEAKS and set(leaks.other_split) == {"train"}


def test_copies_share_a_group_of_which_one_is_spared(found):
    groups = found.groupby("group")
    assert sorted(groups.size()) == [2] * 8 + [4, 41]
    spared = groups.size() - groups.redundant.sum()
    assert (spared == 1 + groups.conflict.max()).all()  # of two that conflict, either may be the right one
    assert (found.loc["train"].loc[list(EXACT)].score == 1).all()
    assert found.redundant["train", "a/0.png"] == 1


def test_twins_with_different_labels_conflict(found):
    assert marked(found, "conflict") == {"a/50.png", "b/other_label.jpg"}
    assert list(found.loc[("train", "a/50.png"), ["label", "other_label"]]) == ["a", "b"]


def test_outliers_are_listed_farthest_first(photos):
    done = run("duplicates", photos.out, "--table", "outliers")
    listed = pd.read_csv(io.StringIO(done.stdout))
    assert list(listed.query("flagged == 1")["sample"]) == ["a/blank.png"] == [listed["sample"][0]]
    assert "47 of 87 validation samples" in done.stderr and "outliers: 1" in done.stderr


def test_edits_settle_what_was_found(tmp_path):
    job = photo_job(tmp_path)
    edit(
        job,
        "train,a/0.png,discard,",
        "train,a/exact0.png,discard,",
        "train,b/other_label.jpg,relabel,a",
        *(f"{sample},keep," for sample in ("train,a/1.png", "val,a/encoded.jpg", "train,a/2.png", "train,a/blank.png")),
    )
    after = duplicates(job)
    assert COPIES - marked(after) == {"a/0.png", "a/same.png", "a/exact0.png", "a/1.png", "a/encoded.jpg"}
    assert not {"a/0.png", "a/exact0.png"} & set(after.other)
    assert not marked(after, "conflict") | marked(after, "outlier")
    assert after.redundant["val", "a/halved.png"] == 1

    shutil.copy(tmp_path / "train/a/9.png", tmp_path / "train/a/3.png")
    done = run("duplicates", job.out)
    assert "the first is a/3.png in train: it has changed since the run" in done.stderr
    assert "train,a/3.png,,,,0" in done.stdout

    shutil.rmtree(tmp_path / "train")
    assert 'put the data back, or train with the signal "embedding"' in run("duplicates", job.out, status=2).stderr


def test_a_poor_models_embeddings_hide_no_copy_and_serve_when_the_data_has_gone(tmp_path):
    job = photo_job(tmp_path, signals=["classification", "embedding"], optimizer={"lr": 1e-6})
    assert marked(duplicates(job)) == COPIES
    shutil.rmtree(tmp_path / "val")
    assert "only the model's embeddings are compared" in run("duplicates", job.out).stderr
    rows = duplicates(job)
    assert EXACT | {"a/same.png", "a/encoded.jpg"} <= marked(rows) and len(marked(rows) - COPIES) <= 4
    assert {"a/50.png", "b/other_label.jpg"} <= marked(rows, "conflict")


def test_pictures_that_all_look_alike_are_not_taken_for_copies(tmp_path):
    trousers = fashion.images()[fashion.labels() == 1][:2000]
    pictures = np.concatenate([trousers, trousers[:10] // 2])
    data = {"train": hdf5(tmp_path / "d.h5", pictures, np.arange(len(pictures)) % 2)}
    flagged = marked(duplicates(Job(tmp_path, SMALL | {"data": data}).train()))
    assert {str(i) for i in [*range(10), *range(2000, 2010)]} <= flagged and len(flagged) < 60


def test_lightly_edited_texts_are_found(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 5)) for _ in range(2000)]
    texts = [list(random.choice(words, 12)) for _ in range(400)]
    texts += [texts[0], ["fwd:", *texts[1]], texts[2][:-1], [*texts[3][:5], "other", *texts[3][6:]]]
    (tmp_path / "t.txt").write_text("".join(f"{i % 2}\tdear team, {' '.join(t)}\n" for i, t in enumerate(texts)))
    config = {"model": "bag_of_tokens", "plugin_path": plugin_folders("text_lines", "bag_of_tokens")}
    job = Job(tmp_path, SMALL | config | {"data": {"train": {"plugin": "text_lines", "path": "t.txt"}}}).train()
    twins = duplicates(job).query("flagged == 1").loc["train"].other.to_dict()
    assert twins == {str(a): str(b) for i in range(4) for a, b in ((i, 400 + i), (400 + i, i))}


def test_repeated_rows_leak_into_a_part_that_is_held_out(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(1000, 6)) * [1, 10, 100, 1, 1, 1], columns=list("abcdef"))
    rows = rows.assign(kind=random.choice(list("xyz"), 1000), label=random.normal(size=1000).round(2))
    rows.loc[999, list("abc")] *= 60
    rounded = rows[1:2].round(2).assign(label=7.5)
    pd.concat([rows, rounded, *[rows[:1]] * 100]).to_csv(tmp_path / "t.csv", index=False)
    data = {"train": {"plugin": "csv", "path": "t.csv", "task": "regression"}, "val": {"fraction": 0.2}}
    found = duplicates(Job(tmp_path, SMALL | {"data": data, "signals": ["loss"]}).train())
    repeated = {"0", *map(str, range(1001, 1101))}
    assert marked(found) == repeated | {"1", "1000"}
    assert marked(found, "conflict") == {"1", "1000"} and marked(found, "outlier") == {"999"}
    assert marked(found, "leak") - {"1", "1000"} == set()  # the hold-out has kept the exact copies together


@pytest.mark.parametrize("shape", [(1,), (2,), (5,), (300,), (1, 8, 8), (16, 16, 3)])
def test_clean_data_gets_few_flags_in_any_number_of_dimensions(tmp_path, shape):
    random = np.random.default_rng(0)
    labels = random.integers(0, 10, 2000)
    inputs = (3 * random.normal(size=(10, shape[0]))[labels] if len(shape) == 1 else 0) + random.normal(
        size=(2000, *shape)
    )
    found = duplicates(
        Job(tmp_path, SMALL | {"data": {"train": hdf5(tmp_path / "d.h5", inputs.astype("f4"), labels)}}).train()
    )
    assert len(found) == 2000 and found.flagged.sum() <= 4 and found.outlier.sum() <= 20


@pytest.mark.parametrize(("values", "flags"), [([1, 2], 0), ([1, 1], 2), ([1, 1, 5], 2)])
def test_a_handful_of_samples_is_enough(tmp_path, values, flags):
    data = hdf5(tmp_path / "d.h5", np.array(values, "f4")[:, None], np.arange(len(values)) % 2)
    done = run("duplicates", Job(tmp_path, SMALL | {"data": {"train": data}}).train().out)
    assert pd.read_csv(io.StringIO(done.stdout)).flagged.sum() == flags
    assert "too few different samples" in done.stderr
